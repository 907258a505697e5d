"""A chat system whose rooms misbehave as their names say, until it is mended."""

import json
import threading

from tests.support.loopback_http import Response
from tests.support.webhook_receiver import WebhookReceiver

_REFUSALS = {
    ("refusing", "post.announced"): Response(400),
    ("busy", "post.announced"): Response(429, headers={"Retry-After": "20"}),
    ("keeping", "post.retracted"): Response(400),
}


class Chat(WebhookReceiver):
    """It does not de-duplicate, so it shows how often each message was sent."""

    def __init__(self):
        self.mended = threading.Event()
        super().__init__()

    def serve(self, *sites):
        for site in sites:
            site.chat = self
            site.write_channels()

    def answer(self, request):
        if self.mended.is_set():
            return super().answer(request)
        event = json.loads(request.body)
        room = event["data"]["destination"]
        if refusal := _REFUSALS.get((room, event["type"])):
            return refusal
        receipt = super().answer(request)
        if room == "stalling":
            self.mended.wait(120)
        return None if room == "silent" else receipt

    def counts(self, post_id):
        """How often the post was announced, and how often retracted."""
        return len(self.announcements(post_id=post_id)), len(self.retractions(post_id=post_id))
