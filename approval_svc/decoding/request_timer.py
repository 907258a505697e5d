"""Tells a slow store from a slow file after the child that knew has been killed."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import RawValue

_MANY_REQUESTS = 20
_PROMPT_SECONDS = 0.25


class RequestTimer:
    """The time that a child has spent on requests, in memory that it shares with its parent."""

    def __init__(self) -> None:
        self._total = RawValue(ctypes.c_double)
        self._requests = RawValue(ctypes.c_long)
        self._is_waiting = RawValue(ctypes.c_bool)

    @property
    def total(self) -> float:
        return self._total.value

    @property
    def is_waiting(self) -> bool:
        return self._is_waiting.value

    @property
    def answered_promptly(self) -> bool:
        return self._requests.value >= max(_MANY_REQUESTS, self.total / _PROMPT_SECONDS)

    def reset(self) -> None:
        self._total.value, self._requests.value, self._is_waiting.value = 0, 0, False

    @contextmanager
    def waiting(self) -> Iterator[None]:
        began = time.monotonic()
        self._is_waiting.value = True
        try:
            yield
        finally:
            self._total.value += time.monotonic() - began
            self._requests.value += 1
            self._is_waiting.value = False
