"""How a chat system misbehaves: now and then by itself, and in spells when it is told to."""

import random
import threading
import time
from collections import Counter, deque
from typing import NamedTuple

from tests.support.loopback_http import Response

SEND_TIMEOUT_SECONDS = 2


class Manner(NamedTuple):
    accepts: bool
    # None hangs up.
    status: int | None
    # In send timeouts.
    delay_before_accepting: float = 0
    delay_before_answering: float = 0


PROPER = Manner(True, 200)
HABITS = {
    "stalls": {"accepts, then stalls": Manner(True, None, delay_before_answering=1.5)},
    "hangs up or fails": {
        "accepts, then hangs up": Manner(True, None),
        "accepts, then answers 502": Manner(True, 502),
        "drops and hangs up": Manner(False, None),
        "drops and answers 500": Manner(False, 500),
    },
    "refuses": {f"refuses with {status}": Manner(False, status) for status in (400, 408, 429)},
    "answers late": {
        "accepts and answers after the timeout": Manner(True, 200, delay_before_accepting=1.5),
        "answers just in time": Manner(True, 200, delay_before_answering=0.8),
    },
}
MANNERS = {name: manner for habit in HABITS.values() for name, manner in habit.items()}


class Temper:
    def __init__(self, seed, share_spoiled):
        self.spoiled = Counter()
        self.in_flight = 0
        self._random = random.Random(seed)
        self._share_spoiled = share_spoiled
        self._script = deque()
        self._lock = threading.Lock()

    def spoil(self, manners):
        """Treat the next requests in these ways, whenever they come."""
        with self._lock:
            self._script.extend(manners)

    def behave(self):
        with self._lock:
            self._share_spoiled = 0
            self._script.clear()

    def treat(self, request, accept, *, scripted=True):
        """`accept()` does what the request asks, and gives the proper response."""
        with self._lock:
            self.in_flight += 1
            manner = self._next_manner(scripted)
        try:
            time.sleep(manner.delay_before_accepting * SEND_TIMEOUT_SECONDS)
            response = accept() if manner.accepts else None
            time.sleep(manner.delay_before_answering * SEND_TIMEOUT_SECONDS)
        finally:
            with self._lock:
                self.in_flight -= 1
        if manner.status == 200:
            return response
        # Error pages quote the request, which must not carry a caption or the URL into a log.
        quote = {"error": f"{request.target}: {request.body.decode(errors='replace')}"}
        headers = {"Retry-After": "0.3"} if manner.status == 429 else {}
        return manner.status and Response(manner.status, quote, headers)

    def _next_manner(self, scripted):
        if scripted and self._script:
            name = self._script.popleft()
        elif self._random.random() < self._share_spoiled:
            name = self._random.choice(list(MANNERS))
        else:
            return PROPER
        self.spoiled[name] += 1
        return MANNERS[name]
