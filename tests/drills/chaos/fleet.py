"""Two APIs and two workers of each service: first the release's, and then this tree's."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tests.support.stack import Stack
from tests.upgrade import release
from waybill.devstack.provision import provision_database, provision_storage
from waybill.devstack.supervisor import Supervisor


class Fleet(Stack):
    """What `waybill dev` would run, with a supervisor apiece, so that each can be replaced."""

    def __init__(self, plan, data_dir):
        super().__init__(None, data_dir, None)
        self._plan = plan
        self._programs = {each.name: each for each in (*plan.migrations, *plan.services)}
        self._supervisors = {}

    @property
    def info(self):
        running = list(self._supervisors.values())
        return self._plan.info({name: pid for each in running for name, pid in each.pids().items()})

    def start_the_release(self, channels):
        plan = self._plan
        provision_database(plan.database_url, plan.accounts)
        provision_storage(plan.store, plan.accounts)
        plan.channels_file.write_text(channels)
        for programs in (plan.migrations, plan.services):
            self._run(*map(self._as_released, programs))

    def upgrade(self, channels):
        """The steps of docs/upgrading.md."""
        approval, community = (
            [each for each in self._plan.services if each.name.startswith(service)]
            for service in ("approval", "community")
        )
        self._run(self._programs["approval_migrate"])
        for program in approval:
            self._stop(program.name)
            self._run(program)
        self._stop(*(program.name for program in community))
        self._run(self._programs["community_migrate"])
        self._plan.channels_file.write_text(channels)
        self._run(*community)

    def stop(self):
        self._stop(*self._supervisors)

    def _as_released(self, program):
        module = program.command[program.command.index("-m") :]
        apart = release.isolated(self.data_dir, program.environment)
        command = [*release.python(), *module]
        return replace(program, command=command, cwd=apart["cwd"], environment=apart["env"])

    def _run(self, *programs):
        for program in programs:
            self._supervisors[program.name] = Supervisor(self.data_dir / "logs")
            self._supervisors[program.name].start(program)
        for program in programs:
            self._supervisors[program.name].wait_for(program, timeout=280)
            if not program.is_ready:
                self._stop(program.name)

    def _stop(self, *names):
        with ThreadPoolExecutor(len(self._programs)) as threads:
            list(threads.map(Supervisor.stop, [self._supervisors.pop(name) for name in names]))
