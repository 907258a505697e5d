"""Signed HTTP events, after the Standard Webhooks specification."""

import re
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from standardwebhooks import Webhook

from community_svc.channels import messages
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.settings import ChannelSettings, Url
from community_svc.channels.transport import Endpoint, Reply
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain


class WebhookSettings(ChannelSettings):
    url: Url
    # During a rotation: the new one and the old one.
    secrets: list[SecretStr] | None = Field(default=None, min_length=1, max_length=2)
    secret: SecretStr | None = Field(default=None, validate_default=True)
    probe_with_head: bool = True

    @field_validator("secrets")
    @classmethod
    def _check_secrets(cls, secrets: list[SecretStr]) -> list[SecretStr]:
        return [_checked(secret) for secret in secrets]

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        # A list that was refused is absent from the data, and has its own error.
        has_list = info.data.get("secrets", "refused") is not None
        if has_list == (secret is not None):
            raise ValueError("give either this or secrets, not both" if has_list else "is required")
        return None if secret is None else _checked(secret)

    @property
    def signing_secrets(self) -> list[SecretStr]:
        return [self.secret] if self.secret else self.secrets or []

    def build(self, send_timeout_seconds: float) -> Channel:
        return WebhookChannel(self, send_timeout_seconds)

    def warnings(self) -> list[str]:
        sizes = (len(_base64_digits(secret)) * 6 // 8 for secret in self.signing_secrets)
        if all(24 <= size <= 64 for size in sizes):
            return []
        return ["the webhook secret should be 24 to 64 random bytes"]


class WebhookChannel:
    max_posters: ClassVar[int] = 0
    prepares_offline: ClassVar[bool] = True
    can_look_up: ClassVar[bool] = False
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = True

    def __init__(self, settings: WebhookSettings, timeout_seconds: float):
        url = settings.url.get_secret_value()
        self._endpoint = Endpoint(url, timeout_seconds)
        self._signers = [Webhook(secret.get_secret_value()) for secret in settings.signing_secrets]
        self._probe_with_head = settings.probe_with_head
        # A receiver at another address has not seen the ids that this one has.
        self._sender = messages.digest(url)

    def prepare(self, announcement: Message) -> Envelope | Refused:
        key = messages.announcement_key(announcement)
        label = messages.label_for(announcement, key=key, sender=self._sender)
        body = _event("post.announced", announcement.create_time, label, **_content(announcement))
        return Envelope(label, body)

    def send(self, envelope: Envelope) -> Outcome:
        return self._post(envelope.label.key, envelope.body)

    def can_deduplicate(self, label: Label) -> bool:
        return label.sender == self._sender

    def look_up(self, label: Label, since: datetime) -> Delivered | Uncertain:
        return Uncertain("a webhook has no history to search")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        body = _event(
            "post.updated",
            datetime.now(UTC),
            label,
            announcement_id=label.key,
            message_id=message_id,
            **_content(message),
        )
        return self._post("update_" + messages.digest(label.key, message.revision), body)

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        body = _event(
            "post.retracted",
            datetime.now(UTC),
            label,
            announcement_id=label.key,
            message_id=message_id,
        )
        return self._post(messages.retraction_key(label, message_id), body)

    def check(self, destination: str) -> list[Check]:
        secret = Check(
            "credentials", None, "only an event can show that the receiver has the secret"
        )
        return [self._knock(), secret]

    def probe(self) -> bool | None:
        return self._knock().ok

    def _knock(self) -> Check:
        """An unsigned HEAD is no event. Proxies pass it on, but many answer OPTIONS themselves."""
        if not self._probe_with_head:
            return Check("connection", None, "probe_with_head is off")
        reply = self._endpoint.request("HEAD", "", {"Cache-Control": "no-cache"})
        if not isinstance(reply, Reply):
            return Check("connection", False, reply.detail)
        # 501 is how some servers refuse a method. A healthy receiver may trip over it with a 500.
        alive = None if reply.status == 500 else reply.status <= 501
        return Check("connection", alive, f"HEAD was answered with HTTP {reply.status}")

    def _post(self, webhook_id: str, body: bytes) -> Outcome:
        now = datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(
                each.sign(webhook_id, now, body) for each in self._signers
            ),
        }
        reply = self._endpoint.request("POST", "", headers, body)
        if not isinstance(reply, Reply):
            return reply
        if 200 <= reply.status < 300:
            return Delivered(messages.clean_id(reply.json.get("message_id")) or webhook_id)
        detail = f"HTTP {reply.status}"
        if reply.status in (408, 429):
            return Refused(
                detail,
                retryable=True,
                rate_limited=reply.status == 429,
                retry_after_seconds=reply.retry_after_seconds,
            )
        return Refused(detail, retryable=False) if 300 <= reply.status < 500 else Uncertain(detail)


def _checked(secret: SecretStr) -> SecretStr:
    # The library skips what is not base64, and would sign with a key that nobody meant.
    key = _base64_digits(secret)
    if not re.fullmatch(r"[A-Za-z0-9+/]+", key) or len(key) % 4 == 1:
        raise ValueError("must be whsec_ followed by the key in base64")
    return secret


def _base64_digits(secret: SecretStr) -> str:
    return secret.get_secret_value().removeprefix("whsec_").rstrip("=")


def _content(message: Message) -> dict[str, Any]:
    return {
        "author_id": message.author_id,
        "text": message.text,
        "alt_text": message.alt_text,
        "post_url": message.post_url,
        "revision": message.revision,
        "attachments": [
            {
                "kind": file.kind,
                "alt_text": file.alt_text,
                "size_bytes": file.size_bytes,
                "width": file.width,
                "height": file.height,
            }
            for file in message.files
        ],
    }


def _event(kind: str, time: datetime, label: Label, **data: object) -> bytes:
    subject = {
        "post_id": str(label.post_id),
        "community_id": label.community_id,
        "destination": label.destination,
    }
    timestamp = time.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return messages.encode({"type": kind, "timestamp": timestamp, "data": subject | data})
