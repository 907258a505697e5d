"""A webhook receiver that misbehaves, and keeps its own record of what it accepted."""

import random
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import contextmanager
from typing import NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError

from tests.drills.chaos import markers
from tests.drills.chaos.communities import room_at
from tests.support.loopback_http import LoopbackServer, Response, channel_toml

# Longer than any run, so that every pause is within it.
DEDUPE_WINDOW_SECONDS = 24 * 3600
WINDOWS = {"plain": None, "deduplicating": DEDUPE_WINDOW_SECONDS}
_SHARE_SPOILED = 0.02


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


class Arrival(NamedTuple):
    """An accepted request. Those that were de-duplicated share a message id."""

    # Its place among all that the receiver accepted.
    number: int
    channel: str
    webhook_id: str
    message_id: str
    body: bytes
    data: dict


class Receiver(LoopbackServer):
    def __init__(self, seed, port, send_timeout):
        # Arrivals by Room.
        self.announcements, self.updates, self.retractions = (defaultdict(list) for _ in range(3))
        self.spoiled = Counter()
        self.unverified = 0
        self.in_flight = 0
        self._secret, self._path = f"whsec_{markers.secret()}", markers.secret()
        self._send_timeout = send_timeout
        self._random = random.Random(f"{seed} receiver")
        self._share_spoiled = _SHARE_SPOILED
        self._script = deque()
        self._message_ids = {}
        self._accepted = 0
        self._holding, self._released = threading.Event(), threading.Event()
        self._released.set()
        super().__init__(port)

    def channels_toml(self):
        return "".join(
            channel_toml(
                name,
                kind="webhook",
                url=f"{self.url}/{self._path}/{name}",
                secret=self._secret,
                dedupe_window_seconds=window,
            )
            for name, window in WINDOWS.items()
        )

    def message_id_of(self, room):
        """What a person who looks in the channel finds."""
        with self.lock:
            return next((each.message_id for each in self.announcements.get(room, ())), None)

    def spoil(self, manners):
        """Treat the next requests in these ways, whenever they come."""
        with self.lock:
            self._script.extend(manners)

    def behave(self):
        with self.lock:
            self._share_spoiled = 0
            self._script.clear()

    @contextmanager
    def holding_a_receipt(self, patience):
        """The block starts once a worker is waiting for the receipt of an accepted announcement."""
        self._holding.clear()
        self._released.clear()
        try:
            self._holding.wait(patience)
            yield
        finally:
            self._released.set()

    def answer(self, request):
        if request.method == "HEAD":
            # The probe of a channel that is DOWN.
            return Response(405)
        with self.lock:
            self.in_flight += 1
            manner = self._next_manner()
        try:
            return self._answer(request, manner)
        except WebhookVerificationError:
            self.unverified += 1
            return Response(401)
        finally:
            with self.lock:
                self.in_flight -= 1

    def _next_manner(self):
        if self._script:
            name = self._script.popleft()
        elif self._random.random() < self._share_spoiled:
            name = self._random.choice(list(MANNERS))
        else:
            return PROPER
        self.spoiled[name] += 1
        return MANNERS[name]

    def _answer(self, request, manner):
        event = Webhook(self._secret).verify(request.body, request.headers)
        time.sleep(manner.delay_before_accepting * self._send_timeout)
        message_id = self._accept(request, event) if manner.accepts else None
        time.sleep(manner.delay_before_answering * self._send_timeout)
        if manner is PROPER and event["type"] == "post.announced" and not self._released.is_set():
            self._holding.set()
            self._released.wait()
        if manner.status == 200:
            return Response(200, {"message_id": message_id})
        # Error pages quote the request, which must not carry a caption or the URL into a log.
        quote = {"error": f"{request.target}: {request.body.decode()}"}
        headers = {"Retry-After": "0.3"} if manner.status == 429 else {}
        return manner.status and Response(manner.status, quote, headers)

    def _accept(self, request, event):
        channel, webhook_id = request.target.rpartition("/")[2], request.headers["webhook-id"]
        data = event["data"]
        record = {
            "post.announced": self.announcements,
            "post.updated": self.updates,
            "post.retracted": self.retractions,
        }[event["type"]]
        with self.lock:
            self._accepted += 1
            message_id = f"message-{self._accepted}"
            if WINDOWS[channel]:
                message_id = self._message_ids.setdefault(webhook_id, message_id)
            arrival = Arrival(self._accepted, channel, webhook_id, message_id, request.body, data)
            record[room_at(data["post_id"], data["destination"])].append(arrival)
        return message_id
