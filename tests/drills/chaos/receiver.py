"""A webhook receiver that misbehaves, and keeps its own record of what it accepted."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError

from tests.drills.chaos import markers
from tests.drills.chaos.communities import room_at
from tests.drills.chaos.temper import Temper
from tests.support.loopback_http import LoopbackServer, Response, channel_toml

# Longer than any run, so that every pause is within it.
DEDUPE_WINDOW_SECONDS = 24 * 3600
WINDOWS = {"plain": None, "deduplicating": DEDUPE_WINDOW_SECONDS}
_SHARE_SPOILED = 0.02


class Arrival(NamedTuple):
    """An accepted request. Those that were de-duplicated share a message id."""

    # On the journal's clock.
    time: float
    channel: str
    message_id: str
    caption: str
    # Only a webhook has these. The release's has no revision.
    alt_texts: list | None = None
    revision: int | None = None
    webhook_id: str = ""
    body: bytes = b""


class Receiver(LoopbackServer):
    def __init__(self, seed, port):
        # Arrivals by Room. A retraction has the id of the message that it takes back.
        self.announcements, self.updates, self.retractions = (defaultdict(list) for _ in range(3))
        self.temper = Temper(f"{seed} receiver", _SHARE_SPOILED)
        self.unverified = 0
        self._secret, self._path = f"whsec_{markers.secret()}", markers.secret()
        self._message_ids = {}
        self._numbers = count(1)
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
        try:
            event = Webhook(self._secret).verify(request.body, request.headers)
        except WebhookVerificationError:
            self.unverified += 1
            return Response(401)
        response = self.temper.treat(request, lambda: self._accept(request, event))
        is_receipt = response and response.status == 200 and event["type"] == "post.announced"
        if is_receipt and not self._released.is_set():
            self._holding.set()
            self._released.wait()
        return response

    def _accept(self, request, event):
        channel, webhook_id = request.target.rpartition("/")[2], request.headers["webhook-id"]
        data = event["data"]
        record = {
            "post.announced": self.announcements,
            "post.updated": self.updates,
            "post.retracted": self.retractions,
        }[event["type"]]
        with self.lock:
            message_id = f"message-{next(self._numbers)}"
            if WINDOWS[channel]:
                message_id = self._message_ids.setdefault(webhook_id, message_id)
            arrival = Arrival(
                time.monotonic(),
                channel,
                data.get("message_id", message_id),
                markers.caption_in(data.get("text", "")),
                [file.get("alt_text") for file in data.get("attachments", [data])],
                data.get("revision"),
                webhook_id,
                request.body,
            )
            record[room_at(data["post_id"], data["destination"])].append(arrival)
        return Response(200, {"message_id": message_id})
