"""A semaphore that tenants share evenly, and that serves each one's waiters in order."""

import math
import threading
from collections import Counter
from typing import NamedTuple


class _Waiter(NamedTuple):
    turn: threading.Lock
    tenant_id: str
    at_most: float


class FairSemaphore:
    """A freed slot goes to the tenant that holds the fewest, and to its longest waiter.

    threading.Semaphore lets a newcomer take a freed slot, and sends the waiter that it woke to
    the back of the line. Under load, that can go on until the waiter's time is up.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._held: Counter[str] = Counter()
        self._line: list[_Waiter] = []

    def acquire(self, timeout: float, tenant_id: str = "", at_most: float = math.inf) -> bool:
        """Also waits while the tenant holds `at_most` slots."""
        with self._lock:
            if self._free and self._held[tenant_id] < at_most:
                self._take(tenant_id)
                return True
            waiter = _Waiter(threading.Lock(), tenant_id, at_most)
            waiter.turn.acquire()
            self._line.append(waiter)
        if waiter.turn.acquire(timeout=timeout):
            return True
        with self._lock:
            # The slot may have been handed over just as the time ran out.
            if waiter not in self._line:
                return True
            self._line.remove(waiter)
            return False

    def release(self, tenant_id: str = "") -> None:
        with self._lock:
            self._free += 1
            self._held[tenant_id] -= 1
            if not self._held[tenant_id]:
                del self._held[tenant_id]
            if ready := [each for each in self._line if self._held[each.tenant_id] < each.at_most]:
                waiter = min(ready, key=lambda each: self._held[each.tenant_id])
                self._line.remove(waiter)
                self._take(waiter.tenant_id)
                waiter.turn.release()

    def _take(self, tenant_id: str) -> None:
        self._free -= 1
        self._held[tenant_id] += 1
