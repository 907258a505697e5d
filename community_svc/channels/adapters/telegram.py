"""Telegram groups and channels, through the Bot API."""

import io
import json
import re
from datetime import datetime
from typing import Any, ClassVar

from PIL import Image
from pydantic import SecretStr, field_validator

from community_svc.channels import captions, checks, messages, uploads
from community_svc.channels.contract import Channel, Check, File, Message, Poster
from community_svc.channels.messages import Answer
from community_svc.channels.settings import BaseUrl, ChannelSettings, NoWindow, Positive
from community_svc.channels.transport import Endpoint, Reply, bounded_delay
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

# In UTF-16 units.
MAX_CAPTION_LENGTH, MAX_TEXT_LENGTH = 1024, 4096
BLANK = "[removed]"
_NO_PREVIEW = {"link_preview_options": {"is_disabled": True}}
_UNCHANGED = Refused("the message already says this", retryable=False)
_UNDELETABLE = Refused("a bot cannot delete a message after 48 hours", retryable=False)
# Telegram tells its refusals apart by their words alone.
_REFUSALS = {
    "message is not modified": _UNCHANGED,
    "message to edit not found": messages.GONE,
    "message to delete not found": messages.GONE,
    "message can't be deleted": _UNDELETABLE,
    "chat not found": Refused("no such chat, or the bot is not in it", retryable=False),
    "bot was kicked": Refused("the bot was removed from the chat", retryable=False),
    "not enough rights": Refused("the bot lacks a permission in the chat", retryable=False),
}
_ADDRESS_OR_MENTION = re.compile(r"(?P<address>https?://[^\s/]+/\S*)|(?<![A-Za-z0-9])@(?=\w)")


class TelegramSettings(ChannelSettings):
    url: BaseUrl = SecretStr("https://api.telegram.org")
    access_token: SecretStr
    dedupe_window_seconds: NoWindow = None
    # A bot has 30 messages a second, and 20 a minute in a group.
    rate_per_second: Positive | None = 25
    room_rate_per_second: Positive | None = 0.3

    @field_validator("access_token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[0-9]+:[\w-]+", token.get_secret_value(), re.ASCII):
            raise ValueError("must be digits, a colon and a key, as BotFather gives it")
        return token

    def build(self, send_timeout_seconds: float) -> Channel:
        return TelegramChannel(self, send_timeout_seconds)


class TelegramChannel:
    """A label's sender is the bot's id and, after a space, the tag of the file that it shows."""

    # An album would be several messages.
    max_posters: ClassVar[int] = 1
    prepares_offline: ClassVar[bool] = False
    can_look_up: ClassVar[bool] = False
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: TelegramSettings, timeout_seconds: float):
        token = settings.access_token.get_secret_value()
        url = f"{settings.url.get_secret_value().rstrip('/')}/bot{token}"
        self._endpoint = Endpoint(url, timeout_seconds)
        self._bot, _, _ = token.partition(":")

    def prepare(self, message: Message) -> Envelope | Refused:
        photo = message.files[0] if message.files else None
        poster = photo.poster if photo else None
        if photo and poster and _is_accepted(poster) and (words := _words(message, photo)):
            sender = f"{self._bot} {messages.tag(photo)}"
            posters = {"photo": ("poster.jpg", poster.jpeg)}
        elif words := _words(message, photo=None):
            sender, posters = self._bot, {}
        else:
            return captions.LINK_TOO_LONG
        label = messages.label_for(message, key=messages.announcement_key(message), sender=sender)
        return Envelope(label, uploads.pack({"chat_id": message.destination} | words, posters))

    def send(self, envelope: Envelope) -> Outcome:
        payload, posters = uploads.unpack(envelope.body)
        sent = self._call("sendPhoto" if posters else "sendMessage", payload, None, posters)
        if not isinstance(sent, dict):
            return sent
        number = messages.integer(sent.get("message_id"))
        return Delivered(str(number)) if number else Uncertain("ok without a message id")

    def can_deduplicate(self, label: Label) -> bool:
        return False

    def look_up(self, label: Label, since: datetime) -> Outcome:
        return Uncertain("a Telegram bot cannot read the history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        target = self._target(label, message_id) if message_id else messages.NO_ID_TO_UPDATE
        if isinstance(target, Refused):
            return target
        _, _, tag = label.sender.partition(" ")
        photo = next((file for file in message.files if messages.tag(file) == tag), None)
        if tag and not photo:
            return Refused("the message shows a file that the post no longer has", retryable=False)
        if not (words := _words(message, photo)):
            return captions.LINK_TOO_LONG
        method = "editMessageCaption" if photo else "editMessageText"
        answer = self._call(method, target | words)
        if isinstance(answer, dict) or answer == _UNCHANGED:
            return Delivered(str(message_id))
        return answer

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        target = self._target(label, message_id) if message_id else messages.NO_MESSAGE_ID
        if isinstance(target, Refused):
            return target
        deadline = self._endpoint.deadline()
        answer = self._call("deleteMessage", target, deadline)
        if isinstance(answer, dict) or answer == messages.GONE:
            return Delivered(str(message_id))
        return self._blank(label, target, deadline) if answer == _UNDELETABLE else answer

    def check(self, destination: str) -> list[Check]:
        deadline = self._endpoint.deadline()
        credentials = checks.of_credentials(self._call("getMe", {}, deadline))
        if not credentials.ok:
            return [credentials]
        ids = {"chat_id": destination, "user_id": int(self._bot)}
        member = self._call("getChatMember", ids, deadline)
        match member:
            case {"status": "left" | "kicked"} | {"is_member": False}:
                member = Refused("the bot is not in the chat", retryable=False)
        found = [credentials, checks.of_answer("membership", member, "the bot is in the chat")]
        if isinstance(member, dict):
            chat = self._call("getChat", {"chat_id": destination}, deadline)
            found.append(_permissions(member, chat))
        return found

    def probe(self) -> bool | None:
        return checks.is_up(self._call("getMe", {}))

    def _target(self, label: Label, message_id: str) -> dict[str, Any] | Refused:
        if not re.fullmatch(r"[0-9]{1,18}", message_id):
            return Refused("the message id is not a number", retryable=False)
        if label.sender.partition(" ")[0] != self._bot:
            # In a small group, each bot has its own numbers for the messages.
            return Refused("the message was sent by another bot", retryable=False)
        return {"chat_id": label.destination, "message_id": int(message_id)}

    def _blank(self, label: Label, target: dict[str, Any], deadline: float) -> Outcome:
        if _is_photo(label):
            grey = io.BytesIO()
            Image.new("L", (320, 32), "grey").save(grey, "JPEG")
            media = {"media": {"type": "photo", "media": "attach://grey", "caption": BLANK}}
            posters = {"grey": ("grey.jpg", grey.getvalue())}
            answer = self._call("editMessageMedia", target | media, deadline, posters)
        else:
            answer = self._call("editMessageText", target | {"text": BLANK}, deadline)
        if isinstance(answer, dict) or answer == _UNCHANGED:
            result = "it was blanked"
        elif messages.is_final(answer):
            result = "nor could it be blanked"
        else:
            return answer
        return Refused(f"{_UNDELETABLE.detail}; {result}; delete it by hand", retryable=False)

    def _call(
        self,
        method: str,
        payload: dict[str, Any],
        deadline: float | None = None,
        posters: uploads.Posters | None = None,
    ) -> Answer:
        body, content_type = messages.encode(payload), "application/json"
        if posters:
            fields = {k: v if isinstance(v, str) else json.dumps(v) for k, v in payload.items()}
            body, content_type = uploads.form(fields, posters)
        headers = {"Content-Type": content_type}
        reply = self._endpoint.request("POST", f"/{method}", headers, body, deadline)
        if not isinstance(reply, Reply):
            return reply
        if reply.status == 200 and reply.json.get("ok") is True:
            return messages.mapping(reply.json.get("result"))
        return _failure(reply)


def _is_photo(label: Label) -> bool:
    return " " in label.sender


def _is_accepted(poster: Poster) -> bool:
    """Telegram would refuse the whole message for a long screenshot or a panorama."""
    try:
        with Image.open(io.BytesIO(poster.jpeg), formats=["JPEG"]) as image:
            short, long = sorted(image.size)
    except OSError:
        return False
    return len(poster.jpeg) <= uploads.MAX_BYTES and short + long <= 10_000 and long <= 20 * short


def _words(message: Message, photo: File | None) -> dict[str, Any] | None:
    caption = captions.caption_of(message)
    if photo and photo.alt_text not in ("", caption):
        # A photo has no other place for its alt text.
        caption += f"\n{photo.kind.capitalize()}: {photo.alt_text}"
    limit = MAX_CAPTION_LENGTH if photo else MAX_TEXT_LENGTH
    footer = captions.lines(captions.more_files(message, 1 if photo else 0), message.post_url)
    text = captions.above(
        footer, caption, lambda text: captions.utf16_length(text) <= limit, _defuse
    )
    if text is None:
        return None
    return {"caption": text} if photo else {"text": text} | _NO_PREVIEW


def _defuse(text: str) -> str:
    """Telegram finds @names even in plain text. An invisible word joiner hides them."""

    def defused(found: re.Match[str]) -> str:
        return found[0].replace("@", "%40" if found["address"] else "@\u2060")

    return _ADDRESS_OR_MENTION.sub(defused, text)


def _permissions(member: dict[str, Any], chat: Answer) -> Check:
    if not isinstance(chat, dict):
        return Check("permissions", None, chat.detail)
    if chat.get("type") == "channel":
        return checks.of_permissions({"can_post_messages": member.get("can_post_messages") is True})
    # What an administrator or a private chat does not mention is allowed.
    rights = (
        messages.mapping(chat.get("permissions")) if member.get("status") == "member" else member
    )
    needed = ("can_send_messages", "can_send_photos")
    return checks.of_permissions({name: rights.get(name) is not False for name in needed})


def _failure(reply: Reply) -> Refused | Uncertain:
    detail = f"HTTP {reply.status}"
    parameters = messages.mapping(reply.json.get("parameters"))
    if reply.status == 429:
        delay = bounded_delay(parameters.get("retry_after")) or reply.retry_after_seconds
        return Refused(detail, retryable=True, rate_limited=True, retry_after_seconds=delay)
    description = str(reply.json.get("description")).lower()
    is_refusal = reply.json.get("ok") is False and reply.status in (400, 401, 403, 404, 413)
    # "Logged out" also answers a send that was already on its way.
    if not is_refusal or "logged out" in description:
        return Uncertain(detail)
    if new_id := messages.integer(parameters.get("migrate_to_chat_id")):
        return Refused(f"the group has a new id; make {new_id} the destination", retryable=False)
    known = (refusal for words, refusal in _REFUSALS.items() if words in description)
    return next(known, Refused(detail, retryable=False))
