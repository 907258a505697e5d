"""Background threads that outlive faults and stop together."""

import threading
import time
from collections.abc import Callable

import structlog

from shared.errors import Transient
from shared.process.logs import fault_name

log = structlog.get_logger()

_PAUSE_AFTER_FAULT_SECONDS = 1


class Background:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._on_stop: list[Callable[[], None]] = []

    def repeat(
        self,
        name: str,
        run_once: Callable[[], object],
        idle_seconds: float,
        wake: threading.Event | None = None,
    ) -> None:
        """Call `run_once` again at once if it did any work, else after `idle_seconds` or `wake`."""

        def loop() -> None:
            while not self.stopping.is_set():
                if wake:
                    wake.clear()
                if not self.survive(name, run_once) and not self.stopping.is_set():
                    (wake or self.stopping).wait(idle_seconds)

        self.start(name, loop, on_stop=wake.set if wake else None)

    def start(
        self, name: str, run: Callable[[], None], on_stop: Callable[[], None] | None = None
    ) -> None:
        """Run a thread that watches `stopping` itself. `on_stop` interrupts its waiting."""
        thread = threading.Thread(target=run, name=name, daemon=True)
        self._threads.append(thread)
        if on_stop:
            self._on_stop.append(on_stop)
        thread.start()

    def survive(self, name: str, run_once: Callable[[], object]) -> object:
        """The result of `run_once`; after a fault, which is logged, a pause and None."""
        try:
            return run_once()
        except Transient as fault:
            log.warning(
                "duty interrupted", duty=name, dependency=fault.dependency, error=fault_name(fault)
            )
        except Exception as error:
            log.error("duty failed", duty=name, exc_info=error)
        time.sleep(_PAUSE_AFTER_FAULT_SECONDS)
        return None

    def stop(self, grace_seconds: float) -> None:
        """Let the threads finish what they have started, for up to `grace_seconds` in all."""
        self.stopping.set()
        for interrupt in self._on_stop:
            interrupt()
        end = time.monotonic() + grace_seconds
        for thread in self._threads:
            thread.join(max(0, end - time.monotonic()))
            if thread.is_alive():
                log.warning("duty cut short", duty=thread.name)
