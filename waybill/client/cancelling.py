"""How a cancelled asyncio task stops the blocking code that a thread is running for it."""

import threading
from contextvars import ContextVar

# Set only in such a thread.
stop_signal: ContextVar[threading.Event | None] = ContextVar("stop_signal", default=None)


class Cancelled(BaseException):
    """Like Ctrl-C, it is no failure of the work, which can be resumed."""


def stop_if_cancelled() -> None:
    if (stop := stop_signal.get()) and stop.is_set():
        raise Cancelled
