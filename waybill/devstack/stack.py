"""The whole of Waybill on 127.0.0.1."""

import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from waybill.client.private_files import write_private
from waybill.devstack import channels
from waybill.devstack.data_dir import DataDir, StackInfo
from waybill.devstack.errors import StackError
from waybill.devstack.plan import DATABASE, Plan
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.provision import provision_database, provision_storage
from waybill.devstack.supervisor import Supervisor


class DevStack:
    """Runs for the length of a `with` block, which begins once every process is healthy.

    `environment` is laid over this process's own. With `replicas`, each service has that many API
    processes and workers: `community_api`, `community_api_2` and so on.
    """

    def __init__(
        self,
        data_dir: Path,
        *,
        config: Path | None = None,
        free_ports: bool = False,
        replicas: int = 1,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.data_dir = DataDir(data_dir)
        self._environment = {**os.environ, **(environment or {})}
        named_config = self._environment.pop("WAYBILL_CONFIG", None)
        self._config = config or (Path(named_config) if named_config else None)
        self._free_ports = free_ports
        self._replicas = replicas
        self._cleanup = ExitStack()
        self._publishing = threading.Lock()
        self._is_up = False

    @property
    def info(self) -> StackInfo:
        """Addresses, secrets and current process ids, as in `stack.json`."""
        return self.data_dir.info()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(self.data_dir.claimed())
            ports = Ports(any_free=self._free_ports)
            plan = Plan(self.data_dir, install_programs(), ports, self._environment, self._replicas)
            write_private(
                plan.channels_file,
                channels.with_inbox(self._config, plan.inbox_url, plan.inbox_secret),
            )
            self._plan = plan
            self._supervisor = Supervisor(
                self.data_dir.logs,
                on_restart=self._publish,
                remove_at_exit=[self.data_dir.stack_file],
            )
            cleanup.callback(self._stop)
            self._start_servers()
            self._start_services()
            self._is_up = True
            self._publish()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start_servers(self) -> None:
        plan = self._plan
        others = [program for program in (plan.minio, plan.inbox, plan.console) if program]
        self._supervisor.start(*others)
        if plan.postgres:
            plan.postgres.start(self._supervisor)
            plan.postgres.ensure_database(DATABASE)
        provision_database(plan.database_url, plan.accounts)
        self._supervisor.wait_for(*others)
        provision_storage(plan.store, plan.accounts)

    def _start_services(self) -> None:
        try:
            self._supervisor.run(*self._plan.migrations)
            self._supervisor.run(*self._plan.services)
        except StackError as error:
            # The service names the file that it read, but the one to mend is the user's.
            generated = str(self._plan.channels_file)
            raise StackError(
                str(error).replace(generated, str(self._config or generated))
            ) from None

    def _publish(self) -> None:
        # Also called on the supervisor's thread: an older list of pids must not be written last.
        with self._publishing:
            if self._is_up:
                self.data_dir.publish(self._plan.info(self._supervisor.pids()))

    def _stop(self) -> None:
        try:
            with self._publishing:
                self._is_up = False
                self.data_dir.stack_file.unlink(missing_ok=True)
        finally:
            self._supervisor.stop()
