"""Matrix rooms, through the client-server API."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from PIL import Image
from pydantic import Field

from community_svc.channels import captions, checks, messages
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.messages import Answer
from community_svc.channels.settings import BaseUrl, ChannelSettings, Positive, Token
from community_svc.channels.transport import Endpoint, Reply, bounded_delay
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

PAGE_SIZE = 100
MAX_PAGES = 100
_MAX_EVENT_BYTES = 65_536
# These leave room in an edit for its other keys and the homeserver's signatures.
_MAX_TEXT_BYTES, _MAX_FALLBACK_LENGTH = 58_000, 500
_REMEMBERED_UPLOADS = 4096
_WHO_AM_I = "/_matrix/client/v3/account/whoami"
_REFUSALS = (400, 401, 403, 404, 413)
_FORBIDDEN = Refused("HTTP 403 M_FORBIDDEN", retryable=False)
_NO_ROOM_ID = Refused("the destination must be a room id, starting with !", retryable=False)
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
    can_update: ClassVar[bool] = True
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
            return _NO_ROOM_ID
        deadline = self._endpoint.deadline()
        sender = self._who_am_i(deadline)
        if isinstance(sender, Refused):
            return sender
        key = messages.announcement_key(announcement)
        label = messages.label_for(announcement, key=key, sender=sender)
        # A moderator's message would be accepted there, and read by nobody.
        if self._was_upgraded(label.destination, deadline):
            return _ROOM_REPLACED
        poster = announcement.files[0].poster if announcement.files else None
        text = captions.plain(announcement, 1 if poster else 0, _fits)
        if text is None:
            return captions.LINK_TOO_LONG
        content: dict[str, Any] = {
            "msgtype": "m.text",
            "body": text,
            # Without this key, servers and clients look for "@room" and names in the body.
            "m.mentions": {},
            "waybill.announcement": {"post_id": str(announcement.post_id), "key": key},
        }
        if poster:
            uri = self._upload(key, poster.jpeg, deadline)
            if isinstance(uri, Refused):
                return uri
            content |= {
                "msgtype": "m.image",
                "url": uri,
                "info": _image_info(poster.jpeg),
                **_file_name(text),
            }
        return Envelope(label, messages.encode(content))

    def send(self, envelope: Envelope) -> Outcome:
        path = _room_path(envelope.label.destination, "send", "m.room.message", envelope.label.key)
        return self._put_event(path, envelope.body)

    def can_deduplicate(self, label: Label) -> bool:
        _, _, device = label.sender.partition(" ")
        return bool(device) and label.sender == self._who_am_i(self._endpoint.deadline())

    def look_up(self, label: Label, since: datetime) -> Outcome:
        for event in self._own_messages(label, since.timestamp(), self._endpoint.deadline()):
            if not isinstance(event, dict):
                return messages.failed_look_up(event)
            if _carries(event, label.key):
                return _receipt(event)
        return Uncertain("not found in the room's history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        if not message_id:
            return messages.NO_ID_TO_UPDATE
        deadline = self._endpoint.deadline()
        sender = self._who_am_i(deadline)
        if isinstance(sender, Refused):
            return sender
        # An edit replaces all of the content, so the picture has to be named again.
        event = self._event(label.destination, message_id, deadline)
        if not isinstance(event, dict):
            return event
        content = event.get("content")
        if not isinstance(content, dict) or not content or not _carries(event, label.key):
            return messages.GONE
        if event.get("sender") != sender.partition(" ")[0]:
            # The homeserver would take the edit, and clients would ignore it.
            return Refused("only the account that sent a message can edit it", retryable=False)
        text = captions.plain(message, 1 if "url" in content else 0, _fits)
        if text is None:
            return captions.LINK_TOO_LONG
        content = content | {"body": text} | (_file_name(text) if "url" in content else {})
        edit = {
            # For clients that know no edits.
            "msgtype": "m.text",
            "body": "* " + captions.shorten(text, lambda shown: len(shown) <= _MAX_FALLBACK_LENGTH),
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": message_id},
        }
        # Clients show the latest edit, so a repeat must be a new event to outrank a straggler.
        transaction = "edit_" + messages.digest(label.key, message.revision, message.serial)
        path = _room_path(label.destination, "send", "m.room.message", transaction)
        outcome = self._put_event(path, messages.encode(edit), deadline)
        return Delivered(message_id) if isinstance(outcome, Delivered) else outcome

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        if not message_id:
            return messages.NO_MESSAGE_ID
        deadline = self._endpoint.deadline()
        event_ids = self._events_to_redact(label, message_id, deadline)
        if not isinstance(event_ids, list):
            return event_ids
        for event_id in event_ids:
            path = _room_path(
                label.destination, "redact", event_id, messages.retraction_key(label, event_id)
            )
            outcome = self._put_event(path, b"{}", deadline)
            if outcome == _FORBIDDEN:
                upgraded = self._was_upgraded(label.destination, deadline)
                return _NO_REDACTION_AFTER_UPGRADE if upgraded else _NO_REDACTION
            if not isinstance(outcome, Delivered):
                return outcome
        return Delivered(message_id)

    def check(self, destination: str) -> list[Check]:
        deadline = self._endpoint.deadline()
        account = self._call("GET", _WHO_AM_I, deadline=deadline)
        credentials = checks.of_credentials(account)
        if not isinstance(account, dict):
            return [credentials]
        user = messages.clean_id(account.get("user_id"))
        member = self._membership(destination, user, deadline)
        found = [credentials, checks.of_answer("membership", member, "joined")]
        if isinstance(member, dict):
            found.append(self._check_power(destination, user, deadline))
        return found

    def probe(self) -> bool | None:
        # Unlike /versions, this is not a page that a proxy serves or caches.
        return checks.is_up(self._call("GET", _WHO_AM_I))

    def _membership(self, room: str, user: str, deadline: float) -> Answer:
        if not room.startswith("!"):
            return _NO_ROOM_ID
        member = self._state(room, "m.room.member", deadline, user)
        if not isinstance(member, dict):
            return member
        if member.get("membership") != "join":
            return Refused("the account has not joined the room", retryable=False)
        return _ROOM_REPLACED if self._was_upgraded(room, deadline) else member

    def _check_power(self, room: str, user: str, deadline: float) -> Check:
        levels = self._state(room, "m.room.power_levels", deadline)
        if not isinstance(levels, dict):
            return Check("permissions", None, levels.detail)

        def level(table: str, key: str) -> int:
            default = levels.get(f"{table}_default")
            return messages.integer(messages.mapping(levels.get(table)).get(key, default)) or 0

        # From version 12, a room's id is that of its first event, whose sender may do anything.
        first = self._event(room, "$" + room[1:], deadline)
        is_creator = messages.mapping(first).get("sender") == user
        return checks.of_permissions(
            {
                event: is_creator or level("users", user) >= level("events", event)
                for event in ("m.room.message", "m.room.redaction")
            }
        )

    def _events_to_redact(
        self, label: Label, message_id: str, deadline: float
    ) -> list[str] | Refused | Uncertain:
        """The edits, which hold the caption too, oldest first; then the message.

        The message is last because Synapse does not list the edits of a redacted one. Those have
        to be searched for in the history.
        """
        event = self._event(label.destination, message_id, deadline)
        if not isinstance(event, dict):
            return [message_id] if messages.is_final(event) else event
        match event.get("unsigned"):
            case {"redacted_because": dict(redaction)}:
                # Our own redaction came after those of all the edits that there were by then.
                start = redaction if redaction.get("sender") == _user(label) else event
                since = (messages.integer(start.get("origin_server_ts")) or 0) / 1000
                candidates, event_ids = self._own_messages(label, since, deadline), []
            case _:
                path = _room_path(
                    label.destination, "relations", message_id, "m.replace", version="v1"
                )
                candidates, event_ids = self._pages(path, {}, "next_batch", deadline), [message_id]
        for candidate in candidates:
            if not isinstance(candidate, dict):
                return event_ids if event_ids and messages.is_final(candidate) else candidate
            if candidate.get("sender") == _user(label) and _replaces(candidate, message_id):
                event_ids.insert(0, messages.clean_id(candidate.get("event_id")))
        return event_ids

    def _own_messages(self, label: Label, since: float, deadline: float) -> Iterator[Answer]:
        """The sender's messages, newest first, back to a Unix time."""
        oldest_ms = (since - messages.CLOCK_SKEW.total_seconds()) * 1000
        query = {"filter": json.dumps({"senders": [_user(label)], "types": ["m.room.message"]})}
        for event in self._pages(_room_path(label.destination, "messages"), query, "end", deadline):
            if not isinstance(event, dict) or event.get("sender") == _user(label):
                yield event
            time = messages.integer(event.get("origin_server_ts")) if isinstance(event, dict) else 0
            if time and time < oldest_ms:
                return

    def _pages(
        self, path: str, query: dict[str, str], cursor: str, deadline: float
    ) -> Iterator[Answer]:
        """Events, newest first. If there were more to read, the last item says why not."""
        query = query | {"dir": "b", "limit": str(PAGE_SIZE)}
        for _page in range(MAX_PAGES):
            page = self._call("GET", f"{path}?{urlencode(query)}", deadline=deadline)
            if not isinstance(page, dict):
                yield page
                return
            yield from messages.objects(page.get("chunk"))
            if not isinstance(position := page.get(cursor), str):
                return
            query["from"] = position.encode(errors="replace").decode()
        yield Uncertain(f"gave up after the newest {MAX_PAGES} pages of the room's history")

    def _event(self, room: str, event_id: str, deadline: float) -> Answer:
        return self._call("GET", _room_path(room, "event", event_id), deadline=deadline)

    def _state(self, room: str, event_type: str, deadline: float, key: str = "") -> Answer:
        return self._call("GET", _room_path(room, "state", event_type, key), deadline=deadline)

    def _was_upgraded(self, room: str, deadline: float) -> bool:
        """False also if the homeserver does not say."""
        tombstone = self._state(room, "m.room.tombstone", deadline)
        return isinstance(tombstone, dict) and bool(tombstone.get("replacement_room"))

    def _who_am_i(self, deadline: float) -> str | Refused:
        # A token belongs to one user and device for life, so one answer is enough.
        if self._sender is None:
            reply = self._call("GET", _WHO_AM_I, deadline=deadline)
            if not isinstance(reply, dict) or not messages.clean_id(reply.get("user_id")):
                return messages.before_sending("whoami", reply)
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
            return messages.before_sending("poster upload", reply)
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
    ) -> Answer:
        headers = {"Authorization": self._authorization, "Content-Type": content_type}
        reply = self._endpoint.request(method, path, headers, body, deadline)
        if not isinstance(reply, Reply):
            return reply
        return reply.json if reply.status == 200 else _failure(reply)


def _user(label: Label) -> str:
    return label.sender.partition(" ")[0]


def _fits(text: str) -> bool:
    return len(messages.encode({"body": text})) <= _MAX_TEXT_BYTES


def _file_name(text: str) -> dict[str, str]:
    # The body is shown as a caption only if it differs from the file name.
    return {"filename": "poster.jpeg" if text == "poster.jpg" else "poster.jpg"}


def _room_path(room: str, *segments: str, version: str = "v3") -> str:
    quoted = (quote(segment, safe="") for segment in (room, *segments))
    return f"/_matrix/client/{version}/rooms/" + "/".join(quoted)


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
        # The allowance is the account's.
        return Refused(detail, True, rate_limited=True, retry_after_seconds=delay, all_rooms=True)
    # Without an errcode, the answer is not the homeserver's own.
    if reply.status in _REFUSALS and errcode and isinstance(errcode, str):
        return Refused(detail, retryable=False)
    return Uncertain(detail)


def _carries(event: dict[str, Any], key: str) -> bool:
    match event:
        case {"content": {"waybill.announcement": {"key": found}}}:
            return bool(found == key)
        # A redaction empties the content, but the sending device still sees its transaction id.
        case {"unsigned": {"transaction_id": found}}:
            return bool(found == key)
        case _:
            return False


def _replaces(event: dict[str, Any], message_id: str) -> bool:
    match event:
        case {"content": {"m.relates_to": {"rel_type": "m.replace", "event_id": target}}}:
            return bool(target == message_id)
        case _:
            return False


def _image_info(jpeg: bytes) -> dict[str, Any]:
    info: dict[str, Any] = {"mimetype": "image/jpeg", "size": len(jpeg)}
    # The size only lets clients reserve the space; a message without it is still good.
    with suppress(OSError), Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        info |= {"w": image.width, "h": image.height}
    return info
