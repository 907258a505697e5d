"""Matrix rooms, through the client-server API."""

import hashlib
import io
import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from PIL import Image
from pydantic import Field

from community_svc.channels import messages
from community_svc.channels.contract import Channel, Message
from community_svc.channels.settings import BaseUrl, ChannelSettings, Positive, Token
from community_svc.channels.transport import Endpoint, Reply, bounded_delay
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

PAGE_SIZE = 100
MAX_PAGES = 100
_MAX_EVENT_BYTES = 65_536
_REMEMBERED_UPLOADS = 4096
_REFUSALS = (400, 401, 403, 404, 413)
_FORBIDDEN = Refused("HTTP 403 M_FORBIDDEN", retryable=False)
_ROOM_REPLACED = Refused(
    "the room was upgraded; join the account to the new room and make that the destination",
    retryable=False,
)
_NO_REDACTION_AFTER_UPGRADE = Refused(
    "the room was upgraded; make the account a moderator of the old room, or redact the message "
    "by hand, and retry",
    retryable=False,
)
_NO_REDACTION = Refused(
    "the account may not redact in the room; check that it is a member and may send "
    "m.room.redaction, or redact the message by hand, and retry",
    retryable=False,
)


class MatrixSettings(ChannelSettings):
    url: BaseUrl
    access_token: Token
    # Synapse keeps a transaction id for a day.
    dedupe_window_seconds: Positive | None = Field(default=None, le=86_400)

    def build(self, send_timeout_seconds: float) -> Channel:
        return MatrixChannel(self, send_timeout_seconds)


class MatrixChannel:
    """A label's sender is the user id and, after a space, the device id if the token has one."""

    max_posters: ClassVar[int] = 1
    prepares_offline: ClassVar[bool] = False
    can_look_up: ClassVar[bool] = True
    can_update: ClassVar[bool] = False
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: MatrixSettings, timeout_seconds: float):
        self._endpoint = Endpoint(
            settings.url.get_secret_value(),
            timeout_seconds,
            max_reply_bytes=PAGE_SIZE * _MAX_EVENT_BYTES,
        )
        self._authorization = f"Bearer {settings.access_token.get_secret_value()}"
        self._sender: str | None = None
        # Each rate-limited send is prepared anew, and would leave another copy on the homeserver.
        self._uploads: dict[tuple[str, bytes], str] = {}

    def prepare(self, announcement: Message) -> Envelope | Refused:
        if not announcement.destination.startswith("!"):
            return Refused("the destination must be a room id, starting with !", retryable=False)
        deadline = self._endpoint.deadline()
        sender = self._who_am_i(deadline)
        if isinstance(sender, Refused):
            return sender
        key = messages.announcement_key(announcement)
        label = messages.label_for(announcement, key=key, sender=sender)
        # A moderator's message would be accepted there, and read by nobody.
        if self._was_upgraded(label, deadline):
            return _ROOM_REPLACED
        text = messages.with_link(announcement.text or announcement.alt_text, announcement.post_url)
        content: dict[str, Any] = {
            "msgtype": "m.text",
            "body": text,
            # Without this key, servers and clients look for "@room" and names in the body.
            "m.mentions": {},
            "waybill.announcement": {"post_id": str(announcement.post_id), "key": key},
        }
        if poster := announcement.files and announcement.files[0].poster:
            uri = self._upload(key, poster.jpeg, deadline)
            if isinstance(uri, Refused):
                return uri
            content |= {
                "msgtype": "m.image",
                "url": uri,
                "info": _image_info(poster.jpeg),
                # The body is shown as a caption only if it differs from the file name.
                "filename": "poster.jpeg" if text == "poster.jpg" else "poster.jpg",
            }
        return Envelope(label, messages.encode(content))

    def send(self, envelope: Envelope) -> Outcome:
        path = _room_path(envelope.label, "send", "m.room.message", envelope.label.key)
        return self._put_event(path, envelope.body)

    def can_deduplicate(self, label: Label) -> bool:
        _, _, device = label.sender.partition(" ")
        return bool(device) and label.sender == self._who_am_i(self._endpoint.deadline())

    def look_up(self, label: Label, since: datetime) -> Delivered | Uncertain:
        user, _, _ = label.sender.partition(" ")
        oldest_ms = (since - messages.CLOCK_SKEW).timestamp() * 1000
        query = {
            "dir": "b",
            "limit": str(PAGE_SIZE),
            "filter": json.dumps({"senders": [user], "types": ["m.room.message"]}),
        }
        deadline = self._endpoint.deadline()
        for _page in range(MAX_PAGES):
            path = f"{_room_path(label, 'messages')}?{urlencode(query)}"
            page = self._call("GET", path, deadline=deadline)
            if not isinstance(page, dict):
                return Uncertain(f"look-up failed: {page.detail}")
            events = messages.objects(page.get("chunk"))
            for event in events:
                if event.get("sender") == user and _carries(event, label.key):
                    return _receipt(event)
            times = (messages.integer(event.get("origin_server_ts")) for event in events)
            end = page.get("end")
            if not isinstance(end, str) or any(time and time < oldest_ms for time in times):
                return Uncertain("not found in the room's history")
            query["from"] = end.encode(errors="replace").decode()
        return Uncertain(f"not found in the newest {MAX_PAGES} pages of the room's history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        return Refused("this channel cannot edit a message", retryable=False)

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        if not message_id:
            return messages.NO_MESSAGE_ID
        path = _room_path(label, "redact", message_id, messages.retraction_key(label, message_id))
        deadline = self._endpoint.deadline()
        outcome = self._put_event(path, b"{}", deadline)
        if outcome == _FORBIDDEN:
            return self._judge_forbidden_redaction(label, message_id, deadline)
        return outcome

    def _judge_forbidden_redaction(self, label: Label, message_id: str, deadline: float) -> Outcome:
        """Only the room's moderators can get past its power levels, and one may have done so."""
        event = self._call("GET", _room_path(label, "event", message_id), deadline=deadline)
        match event:
            case {"unsigned": {"redacted_because": dict()}}:
                return Delivered(message_id)
            case Refused(retryable=True) | Uncertain():
                return event
        return _NO_REDACTION_AFTER_UPGRADE if self._was_upgraded(label, deadline) else _NO_REDACTION

    def _was_upgraded(self, label: Label, deadline: float) -> bool:
        """False also if the homeserver does not say."""
        path = _room_path(label, "state", "m.room.tombstone", "")
        tombstone = self._call("GET", path, deadline=deadline)
        return isinstance(tombstone, dict) and bool(tombstone.get("replacement_room"))

    def _who_am_i(self, deadline: float) -> str | Refused:
        # A token belongs to one user and device for life, so one answer is enough.
        if self._sender is None:
            reply = self._call("GET", "/_matrix/client/v3/account/whoami", deadline=deadline)
            if not isinstance(reply, dict) or not messages.clean_id(reply.get("user_id")):
                return _before_sending("whoami", reply)
            ids = (messages.clean_id(reply.get(name)) for name in ("user_id", "device_id"))
            self._sender = " ".join(ids).strip()
        return self._sender

    def _upload(self, key: str, jpeg: bytes, deadline: float) -> str | Refused:
        upload = (key, hashlib.sha256(jpeg).digest())
        if uri := self._uploads.get(upload):
            return uri
        reply = self._call("POST", "/_matrix/media/v3/upload", jpeg, deadline, "image/jpeg")
        uri = messages.clean_id(reply.get("content_uri")) if isinstance(reply, dict) else ""
        if not uri.startswith("mxc://"):
            return _before_sending("poster upload", reply)
        if len(self._uploads) >= _REMEMBERED_UPLOADS:
            self._uploads.clear()
        self._uploads[upload] = uri
        return uri

    def _put_event(self, path: str, content: bytes, deadline: float | None = None) -> Outcome:
        reply = self._call("PUT", path, content, deadline)
        return _receipt(reply) if isinstance(reply, dict) else reply

    def _call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        deadline: float | None = None,
        content_type: str = "application/json",
    ) -> dict[str, Any] | Refused | Uncertain:
        headers = {"Authorization": self._authorization, "Content-Type": content_type}
        reply = self._endpoint.request(method, path, headers, body, deadline)
        if not isinstance(reply, Reply):
            return reply
        return reply.json if reply.status == 200 else _failure(reply)


def _room_path(label: Label, *segments: str) -> str:
    quoted = (quote(segment, safe="") for segment in (label.destination, *segments))
    return "/_matrix/client/v3/rooms/" + "/".join(quoted)


def _receipt(event: dict[str, Any]) -> Delivered | Uncertain:
    event_id = messages.clean_id(event.get("event_id"))
    return Delivered(event_id) if event_id else Uncertain("HTTP 200 without an event id")


def _failure(reply: Reply) -> Refused | Uncertain:
    errcode = reply.json.get("errcode")
    detail = f"HTTP {reply.status}"
    if isinstance(errcode, str) and re.fullmatch(r"M_[A-Z_]{1,48}", errcode):
        detail += f" {errcode}"
    if reply.status == 429:
        delay = reply.retry_after_seconds
        milliseconds = messages.integer(reply.json.get("retry_after_ms"))
        if delay is None and milliseconds is not None:
            delay = bounded_delay(milliseconds / 1000)
        return Refused(detail, retryable=True, rate_limited=True, retry_after_seconds=delay)
    # Without an errcode, the answer is not the homeserver's own.
    if reply.status in _REFUSALS and errcode and isinstance(errcode, str):
        return Refused(detail, retryable=False)
    return Uncertain(detail)


def _before_sending(step: str, reply: dict[str, Any] | Refused | Uncertain) -> Refused:
    """However a preparatory call ended, the room has seen nothing."""
    if isinstance(reply, Refused):
        return Refused(
            f"{step}: {reply.detail}",
            reply.retryable,
            reply.rate_limited,
            reply.retry_after_seconds,
        )
    detail = reply.detail if isinstance(reply, Uncertain) else "unreadable reply"
    return Refused(f"{step}: {detail}", retryable=True)


def _carries(event: dict[str, Any], key: str) -> bool:
    match event:
        case {"content": {"waybill.announcement": {"key": found}}}:
            return bool(found == key)
        # A redaction empties the content, but the sending device still sees its transaction id.
        case {"unsigned": {"transaction_id": found}}:
            return bool(found == key)
        case _:
            return False


def _image_info(jpeg: bytes) -> dict[str, Any]:
    info: dict[str, Any] = {"mimetype": "image/jpeg", "size": len(jpeg)}
    # The size only lets clients reserve the space; a message without it is still good.
    with suppress(OSError), Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        info |= {"w": image.width, "h": image.height}
    return info
