"""The time that the current call has left, for everything that waits on its behalf."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def remaining(at_most: float = math.inf) -> float:
    return max(0, min(at_most, _deadline.get() - time.monotonic()))


def with_margin(seconds: float) -> float:
    """The part of `seconds` that can be spent while still answering in time."""
    return seconds - min(seconds / 4, 0.5)
