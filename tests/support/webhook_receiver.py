"""A webhook receiver that verifies signatures and records what its members would see.

with WebhookReceiver(deduplicate=True) as receiver:
    config.write_text(receiver.toml("team", dedupe_window_seconds=3600))
    receiver.script(Response(429, headers={"Retry-After": "1"}))
    receiver.script(Response(502), store=True)
    ...
    assert len(receiver.announcements(post_id=post_id)) == 1

For stalls and late arrivals, put a FaultProxy before it.
"""

import base64
import secrets
from collections import deque
from dataclasses import dataclass

from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.loopback_http import LoopbackServer, Response, channel_toml


@dataclass(frozen=True)
class Event:
    webhook_id: str
    message_id: str
    type: str
    timestamp: str
    data: dict


class WebhookReceiver(LoopbackServer):
    def __init__(self, *, deduplicate=False, port=0):
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        self.deduplicate = deduplicate
        # Every POST, also those that were refused or were duplicates.
        self.requests = []
        self.events = []
        self._by_webhook_id = {}
        self._script = deque()
        super().__init__(port)

    def toml(self, name, **keys):
        defaults = {"kind": "webhook", "url": self.url, "secret": self.secret}
        return channel_toml(name, **defaults | keys)

    def script(self, response, *, store=False, times=1):
        """Give the next requests this answer (None hangs up), keeping their event if `store`."""
        with self.lock:
            self._script.extend([(response, store)] * times)

    def clear_script(self):
        with self.lock:
            self._script.clear()

    def announcements(self, **data):
        """The stored announcements whose `data` has these values."""
        return self._stored("post.announced", data)

    def updates(self, **data):
        return self._stored("post.updated", data)

    def retractions(self, **data):
        return self._stored("post.retracted", data)

    def answer(self, request):
        if request.method != "POST":
            return Response(405)
        with self.lock:
            self.requests.append(request)
            try:
                payload = Webhook(self.secret).verify(request.body, request.headers)
            except WebhookVerificationError:
                return Response(401)
            webhook_id = request.headers["webhook-id"]
            if not self._script:
                return Response(200, {"message_id": self._store(webhook_id, payload).message_id})
            response, store = self._script.popleft()
            if store:
                self._store(webhook_id, payload)
            return response

    def _store(self, webhook_id, payload):
        if not (self.deduplicate and webhook_id in self._by_webhook_id):
            event = Event(webhook_id, f"message-{len(self.events) + 1}", **payload)
            self.events.append(event)
            self._by_webhook_id[webhook_id] = event
        return self._by_webhook_id[webhook_id]

    def _stored(self, kind, data):
        wanted = {name: str(value) for name, value in data.items()}.items()
        with self.lock:
            return [e for e in self.events if e.type == kind and wanted <= e.data.items()]
