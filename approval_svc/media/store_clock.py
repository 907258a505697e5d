"""Tells a slow store from a slow file after the child that knew has been killed."""

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import RawValue


class StoreClock:
    """The time that a child has spent on requests, in memory that it shares with its parent."""

    def __init__(self) -> None:
        self._total = RawValue(ctypes.c_double)
        self._is_waiting = RawValue(ctypes.c_bool)

    @property
    def total(self) -> float:
        return self._total.value

    @property
    def is_waiting(self) -> bool:
        return self._is_waiting.value

    def reset(self) -> None:
        self._total.value, self._is_waiting.value = 0, False

    @contextmanager
    def waiting(self) -> Iterator[None]:
        began = time.monotonic()
        self._is_waiting.value = True
        try:
            yield
        finally:
            self._total.value += time.monotonic() - began
            self._is_waiting.value = False
