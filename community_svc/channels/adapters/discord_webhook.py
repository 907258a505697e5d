"""One Discord channel, through a webhook. The URL decides which, so the destination is unused."""

import re
from dataclasses import replace
from datetime import datetime
from typing import ClassVar

from pydantic import SecretStr, field_validator

from community_svc.channels import checks, messages
from community_svc.channels.adapters import discord_api
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.settings import BaseUrl, ChannelSettings, NoWindow, Positive
from community_svc.domain.outcomes import Envelope, Label, Outcome, Refused, Uncertain

_URL = re.compile(r".+/webhooks/(?P<id>[0-9]+)/[\w-]+/?", re.ASCII)
# This one would answer "no such message", which would pass for a retraction.
_ANOTHER_WEBHOOK = Refused("the message was sent through another webhook", retryable=False)


class DiscordWebhookSettings(ChannelSettings):
    url: BaseUrl
    dedupe_window_seconds: NoWindow = None
    # A channel takes 30 messages a minute from its webhooks.
    rate_per_second: Positive | None = 0.4

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        if not _URL.fullmatch(url.get_secret_value()):
            raise ValueError("must end in /webhooks/ID/TOKEN, as Discord gives it")
        return url

    def build(self, send_timeout_seconds: float) -> Channel:
        return DiscordWebhookChannel(self, send_timeout_seconds)


class DiscordWebhookChannel:
    """A label's sender is the webhook's id."""

    max_posters: ClassVar[int] = discord_api.MAX_POSTERS
    prepares_offline: ClassVar[bool] = False
    can_look_up: ClassVar[bool] = False
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: DiscordWebhookSettings, timeout_seconds: float):
        # As Discord gives it, the URL names no version, and gets a deprecated one.
        url = settings.url.get_secret_value().replace("/api/webhooks/", "/api/v10/webhooks/")
        self._api = discord_api.Api(url.rstrip("/"), timeout_seconds)
        [self._webhook_id] = _URL.findall(url)

    def prepare(self, message: Message) -> Envelope | Refused:
        key = messages.announcement_key(message)
        label = messages.label_for(message, key=key, sender=self._webhook_id)
        body = discord_api.render(message)
        return body if isinstance(body, Refused) else Envelope(label, body)

    def send(self, envelope: Envelope) -> Outcome:
        # Without `wait`, the answer is 204 even if nothing was saved.
        return _for_all_rooms(self._api.create("?wait=true", envelope.body))

    def can_deduplicate(self, label: Label) -> bool:
        return False

    def look_up(self, label: Label, since: datetime) -> Outcome:
        return Uncertain("a Discord webhook cannot read the history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        if label.sender != self._webhook_id:
            return _ANOTHER_WEBHOOK
        return _for_all_rooms(self._api.edit("/messages", message_id, message, last_line=""))

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        if label.sender != self._webhook_id:
            return _ANOTHER_WEBHOOK
        return _for_all_rooms(self._api.delete("/messages", message_id))

    def check(self, destination: str) -> list[Check]:
        return [checks.of_credentials(self._api.get(""))]

    def probe(self) -> bool | None:
        return checks.is_up(self._api.get(""))


def _for_all_rooms(outcome: Outcome) -> Outcome:
    """Every destination shares the webhook's limits."""
    if isinstance(outcome, Refused) and outcome.rate_limited:
        return replace(outcome, all_rooms=True)
    return outcome
