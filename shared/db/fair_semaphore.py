"""A semaphore that serves its waiters in the order in which they came."""

import threading
from collections import deque


class FairSemaphore:
    """threading.Semaphore lets a newcomer take a freed slot, and sends the waiter that it woke to
    the back of the line. Under load, that can go on until the waiter's time is up."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._line: deque[threading.Lock] = deque()

    def acquire(self, timeout: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            turn = threading.Lock()
            turn.acquire()
            self._line.append(turn)
        if turn.acquire(timeout=timeout):
            return True
        with self._lock:
            # The slot may have been handed over just as the time ran out.
            if turn not in self._line:
                return True
            self._line.remove(turn)
            return False

    def release(self) -> None:
        with self._lock:
            if self._line:
                self._line.popleft().release()
            else:
                self._free += 1
