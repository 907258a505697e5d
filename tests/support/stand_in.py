"""What the local stand-ins for Slack, Discord and Telegram share.

Each is written from its vendor's public documentation, and keeps what a member would see.
tests/support/outside checks them, and what the adapters send them, against other people's work.
"""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from urllib.parse import parse_qsl

from tests.support.loopback_http import LoopbackServer


@dataclass
class Shown:
    id: str
    sender: str
    # As a member reads it.
    text: str
    # (JPEG, alt text) pairs
    posters: list = field(default_factory=list)
    # Whether it pinged someone, or some of it was taken for markup.
    interpreted: bool = False
    time: float = field(default_factory=time.time)
    # The vendor's own form of it.
    raw: dict = field(default_factory=dict)


class Refusal(Exception):
    """Carries the response."""


class StandIn(LoopbackServer):
    """A subclass defines `serve(request)`, which returns a Response or raises a Refusal."""

    def __init__(self, *, rate_limits=False):
        self.rate_limits = rate_limits
        self.rooms = {}
        # (request, response) pairs
        self.exchanges = []
        self._uses = defaultdict(list)
        super().__init__()

    def messages(self, room):
        """Oldest first."""
        with self.lock:
            return list(self.rooms[room].values())

    def answer(self, request):
        with self.lock:
            try:
                response = self.serve(request)
            except Refusal as refusal:
                [response] = refusal.args
            self.exchanges.append((request, response))
            return response

    def wait_for(self, scope, count, seconds):
        """How long until `scope` may be used again. If that is 0, this is a use."""
        now, uses = time.monotonic(), self._uses[scope]
        if self.rate_limits and len(uses) >= count and now - uses[-count] < seconds:
            return uses[-count] + seconds - now
        uses.append(now)
        return 0


def fields_of(request):
    """The body, whether JSON, a form or multipart. A file is bytes."""
    content_type = request.headers.get("content-type", "")
    if content_type.startswith("application/json"):
        return json.loads(request.body)
    if not content_type.startswith("multipart/form-data"):
        return dict(parse_qsl(request.body.decode()))
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    fields = {}
    for part in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts():
        value = part.get_payload(decode=True)
        name = part.get_param("name", header="content-disposition")
        fields[name] = value if part.get_filename() else value.decode()
    return fields
