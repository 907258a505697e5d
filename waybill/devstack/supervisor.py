"""Starts processes, restarts those that die, and leaves none behind."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from waybill.devstack import watchdog
from waybill.devstack.errors import StackError

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_STEADY_AFTER_SECONDS = 5.0
_LONGEST_RESTART_DELAY_SECONDS = 2.0
_QUOTED_LOG_LINES = 20


@dataclass(frozen=True)
class Program:
    """A server if it has `is_ready`, and otherwise a task that runs once."""

    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str]
    is_ready: Callable[[], bool] | None = None
    cwd: Path | None = None
    stdin: int = subprocess.DEVNULL
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 10.0
    # Must be certain to end the program.
    kill_signal: signal.Signals = signal.SIGKILL
    # Lower numbers have ended before higher ones are asked to.
    stop_order: int = 0


@dataclass
class _Child:
    program: Program
    log: Path
    log_start: int
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    start_due_at: float = 0.0
    restart_delay: float = 0.0
    has_been_ready: bool = False
    # How it ended, once it will not be started again.
    ending: str | None = None
    succeeded: bool = False

    def failure(self, what_happened: str) -> StackError:
        with self.log.open(errors="replace") as log:
            log.seek(self.log_start)
            last_lines = log.read().strip().splitlines()[-_QUOTED_LOG_LINES:]
        headline = f"{self.program.name} {what_happened} (log: {self.log})"
        return StackError("\n  ".join([headline, *last_lines]))


class Supervisor:
    """Runs each program in a process group of its own, with its output in `log_dir/NAME.log`.

    A server is restarted only once it has been ready: one that dies before that is misconfigured,
    and `wait_for` says so. Processes are started on the supervisor's thread, so that a Ctrl-C in
    the caller's cannot fall between starting one and recording it.
    """

    def __init__(
        self,
        log_dir: Path,
        *,
        on_restart: Callable[[], None] = lambda: None,
        remove_at_exit: Sequence[Path] = (),
    ) -> None:
        log_dir.mkdir(mode=0o700, exist_ok=True)
        self._log_dir = log_dir
        self._on_restart = on_restart
        self._children: dict[str, _Child] = {}
        self._stopping = threading.Event()
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, *remove_at_exit],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._thread.start()

    def start(self, *programs: Program) -> None:
        for program in programs:
            log = self._log_dir / f"{program.name}.log"
            log.touch()
            self._children[program.name] = _Child(program, log, log.stat().st_size)

    def wait_for(self, *programs: Program, timeout: float = 180.0) -> None:
        """Return once these servers are ready and these tasks have succeeded."""
        deadline = time.monotonic() + timeout
        waiting = [self._children[program.name] for program in programs]
        while waiting := [child for child in waiting if not self._has_arrived(child)]:
            if time.monotonic() > deadline:
                raise waiting[0].failure(f"was not ready after {timeout:g} s")
            time.sleep(_POLL_SECONDS)

    def run(self, *programs: Program) -> None:
        self.start(*programs)
        self.wait_for(*programs)

    def pids(self) -> dict[str, int]:
        return {child.program.name: process.pid for child, process in self._running()}

    def stop(self) -> None:
        """Ask every process to end. Those that take too long, or all after a Ctrl-C, are killed."""
        self._stopping.set()
        try:
            self._thread.join()
            for order in sorted({child.program.stop_order for child, _ in self._running()}):
                self._stop_together(order)
        finally:
            for child, process in self._running():
                self._clear_away(child, process)
            self._watchdog.communicate()

    def _running(self) -> list[tuple[_Child, subprocess.Popen[bytes]]]:
        children = list(self._children.values())
        return [(child, process) for child in children if (process := child.process)]

    @staticmethod
    def _has_arrived(child: _Child) -> bool:
        if child.ending is not None:
            if not child.succeeded:
                raise child.failure(child.ending)
            return True
        if child.process and child.program.is_ready and child.program.is_ready():
            child.has_been_ready = True
            return True
        return False

    def _supervise(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            for child in list(self._children.values()):
                try:
                    self._tend(child)
                except OSError as error:
                    if child.has_been_ready:
                        logger.warning("Trouble restarting %s: %s", child.program.name, error)
                        child.start_due_at = time.monotonic() + _LONGEST_RESTART_DELAY_SECONDS
                    else:
                        child.ending = f"could not be started: {error}"

    def _tend(self, child: _Child) -> None:
        if child.process and child.process.poll() is not None:
            self._handle_exit(child, child.process)
        if not child.process and not child.ending and time.monotonic() >= child.start_due_at:
            self._spawn(child)
            if child.has_been_ready:
                self._on_restart()

    def _spawn(self, child: _Child) -> None:
        with child.log.open("ab") as log:
            child.process = subprocess.Popen(
                child.program.command,
                env=child.program.environment,
                cwd=child.program.cwd,
                stdin=child.program.stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        child.started_at = time.monotonic()
        self._tell_watchdog()

    def _handle_exit(self, child: _Child, process: subprocess.Popen[bytes]) -> None:
        self._clear_away(child, process)
        status = process.returncode
        ending = f"ended with status {status}" if status >= 0 else f"was ended by signal {-status}"
        if not child.has_been_ready:
            child.succeeded = status == 0 and child.program.is_ready is None
            child.ending = ending
            return
        logger.warning("%s %s; restarting it", child.program.name, ending)
        now = time.monotonic()
        if now - child.started_at > _STEADY_AFTER_SECONDS:
            child.restart_delay = 0.0
        child.start_due_at = now + child.restart_delay
        child.restart_delay = min(2 * child.restart_delay + 0.1, _LONGEST_RESTART_DELAY_SECONDS)

    def _stop_together(self, order: int) -> None:
        stage = [pair for pair in self._running() if pair[0].program.stop_order == order]
        for child, process in stage:
            process.send_signal(child.program.stop_signal)
            _signal_group(process, signal.SIGCONT)  # A paused process cannot hear the request.
        asked_at = time.monotonic()
        for child, process in stage:
            try:
                process.wait(asked_at + child.program.stop_seconds - time.monotonic())
            except subprocess.TimeoutExpired:
                logger.warning("%s did not stop in time; killing it", child.program.name)
            self._clear_away(child, process)

    def _clear_away(self, child: _Child, process: subprocess.Popen[bytes]) -> None:
        """Kill whatever is left of a process and of those that it started."""
        _signal_group(process, child.program.kill_signal)
        _signal_group(process, signal.SIGCONT)
        process.wait()
        child.process = None
        self._tell_watchdog()

    def _tell_watchdog(self) -> None:
        assert self._watchdog.stdin
        groups = " ".join(
            f"{process.pid}:{child.program.kill_signal:d}" for child, process in self._running()
        )
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(f"{groups}\n".encode())


def _signal_group(leader: subprocess.Popen[bytes], signal_number: signal.Signals) -> None:
    # macOS refuses permission for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, signal_number)
