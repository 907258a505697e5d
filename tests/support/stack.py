"""The real `waybill dev`, in a temporary folder and on free ports.

with running_stack(env={"WAYBILL_LEASE_SECONDS": "3"}, config=toml_text, replicas=2) as stack:
    stack.community, stack.jwt_secret, stack.pids    # any key of stack.json, read anew each time
    Inbox(stack.inbox).messages(post_id=...)
    stack.wait_for_restart("community_worker", stack.kill("community_worker"))
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.waiting import eventually
from waybill.client.tokens import mint_token
from waybill.devstack import probes
from waybill.devstack.data_dir import DataDir
from waybill.devstack.programs import POSTGRES_VERSION
from waybill.devstack.servers import minio_answers

WAYBILL = (sys.executable, "-m", "waybill.cli")


def clean_environment(**variables):
    """This process's variables, less the Waybill settings of whoever runs the tests."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("WAYBILL_")
        or name in ("WAYBILL_CACHE_DIR", "WAYBILL_POSTGRES_VERSION")
    } | {name: str(value) for name, value in variables.items()}


def let_postgres_in(*folders):
    """Before version 16 it must be able to walk the path to its data, also as `nobody`."""
    if int(POSTGRES_VERSION) < 16:
        for folder in folders:
            folder.mkdir(exist_ok=True)
            folder.chmod(0o711)


def run_waybill(*arguments, **variables):
    """Run a `waybill` command to its end."""
    return subprocess.run(
        [*WAYBILL, *arguments],
        env=clean_environment(**variables),
        capture_output=True,
        text=True,
        timeout=240,
    )


def is_alive(pid):
    """A zombie is not."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family(pid):
    """The ids of a process and of all its descendants."""
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


class Stack:
    def __init__(self, process, data_dir, output):
        self.process = process
        self.data_dir = data_dir
        self._output = output
        self._paused = {}

    @property
    def info(self):
        return DataDir(self.data_dir).info()

    def __getattr__(self, key):
        if key.startswith("_"):
            raise AttributeError(key)
        return getattr(self.info, key)

    def token(self, *roles, actor="member-1", tenant="acme"):
        return mint_token(self.jwt_secret, actor=actor, tenant=tenant, roles=roles)

    def kill(self, name, signal_number=signal.SIGKILL):
        """Signal a process, and return its id for `wait_for_restart`."""

        def signalled():
            # A process that has just died is listed, or missing, until its successor starts.
            with suppress(KeyError, ProcessLookupError):
                pid = self.pids[name]
                os.kill(pid, signal_number)
                return pid

        pid = eventually(signalled)
        if signal_number != signal.SIGSTOP:
            self.resume(name)  # Frozen children would never notice that their parent has gone.
        return pid

    def pause(self, name):
        """Freeze a process with its children, such as Postgres's connections."""
        self._paused[name] = family(self.kill(name, signal.SIGSTOP))
        _signal_each(self._paused[name], signal.SIGSTOP)

    def resume(self, name):
        _signal_each(self._paused.pop(name, ()), signal.SIGCONT)

    def wait_for_restart(self, name, old_pid, timeout=120):
        """Return the id of the process that replaced `old_pid`, once it is ready."""

        def replaced():
            pid = self.pids.get(name, old_pid)
            return pid != old_pid and self.is_ready(name) and pid

        return eventually(replaced, timeout)

    def restart(self, name, signal_number=signal.SIGKILL):
        return self.wait_for_restart(name, self.kill(name, signal_number))

    def is_ready(self, name):
        info = self.info
        if name == "postgres":
            return probes.postgres_answers(info.database_url)
        if name == "minio":
            return minio_answers(info.s3["endpoint"])
        if name in ("inbox", "console"):
            return probes.http_answers(f"{getattr(info, name)}/health")
        if name in info.apis:
            return probes.api_is_ready(info.apis[name], info.metrics[name])
        return probes.metrics_answer(info.metrics[name])

    def log(self, name):
        return (self.data_dir / "logs" / f"{name}.log").read_text(errors="replace")

    def logs(self):
        """Every process's log, by its name."""
        return {path.stem: self.log(path.stem) for path in (self.data_dir / "logs").glob("*.log")}

    def output(self):
        """What `waybill dev` itself has printed."""
        return self._output.read_text()

    def stop(self):
        for name in list(self._paused):
            self.resume(name)
        self.process.terminate()
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()


def _signal_each(pids, signal_number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal_number)


@contextmanager
def running_stack(
    env=None, config=None, *, replicas=1, data_dir=None, python=WAYBILL[:1], options=()
):
    """`config` is the text of a channels file. Give `data_dir` to run twice on the same data."""
    with tempfile.TemporaryDirectory(prefix="waybill-") as scratch:
        data_dir = data_dir or Path(scratch, "data")
        let_postgres_in(Path(scratch), data_dir)
        arguments = ["dev", "--free-ports", "--data-dir", data_dir, "--replicas", str(replicas)]
        arguments += options
        if config is not None:
            Path(scratch, "channels.toml").write_text(config, encoding="utf-8")
            arguments += ["--config", Path(scratch, "channels.toml")]
        output = Path(scratch, "output")
        with output.open("wb") as sink:
            process = subprocess.Popen(
                [*python, *WAYBILL[1:], *arguments],
                env=clean_environment(**(env or {})),
                stdout=sink,
                stderr=sink,
            )
        stack = Stack(process, data_dir, output)
        try:
            eventually(
                lambda: process.poll() is not None or "Waybill is running" in stack.output(), 280
            )
            assert process.poll() is None, f"waybill dev did not start:\n{stack.output()}"
            yield stack
        finally:
            stack.stop()
