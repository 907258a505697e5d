"""Waiting on a condition, so that no test sleeps for a fixed time."""

import time


def eventually(condition, timeout=60.0, interval=0.05):
    """Call `condition` until it gives something truthy, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            name = getattr(condition, "__qualname__", repr(condition))
            raise AssertionError(f"{name} still gave {result!r} after {timeout:g} s")
        time.sleep(interval)
    return result
