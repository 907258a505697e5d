"""Slack channels, through the Web API."""

import hashlib
import html
import json
import re
import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, ClassVar
from urllib.parse import urlencode, urlsplit

from pydantic import SecretStr

from community_svc.channels import captions, checks, messages
from community_svc.channels.adapters import slack_codes
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.messages import Answer
from community_svc.channels.settings import BaseUrl, ChannelSettings, NoWindow, Positive, Token
from community_svc.channels.transport import Endpoint, Reply
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

PAGE_SIZE = 200
MAX_PAGES = 25
MAX_SECTION_LENGTH, MAX_ALT_TEXT_LENGTH, MAX_FALLBACK_BYTES = 3000, 2000, 4000
# Besides these, the history of public or of private channels.
SCOPES = ("chat:write", "files:read", "files:write")
_REMEMBERED_UPLOADS = 4096
_ID = re.compile(r"[A-Z0-9]{2,32}")
_TS = re.compile(r"[0-9]{1,12}\.[0-9]{1,12}")
_UPLOAD_URL = re.compile(
    r"(?P<origin>https?://(?P<host>[a-z0-9.-]+)(?::(?P<port>[0-9]{1,5}))?)(?P<path>/[!-~]*)",
    re.ASCII,
)
_NO_CHANNEL_ID = Refused("the destination must be a channel id, such as C0123456789", False)


class SlackSettings(ChannelSettings):
    url: BaseUrl = SecretStr("https://slack.com/api")
    access_token: Token
    dedupe_window_seconds: NoWindow = None
    # An app has 100 uploads a minute, and one message a second in a channel.
    rate_per_second: Positive | None = 1.5
    room_rate_per_second: Positive | None = 0.8

    def build(self, send_timeout_seconds: float) -> Channel:
        return SlackChannel(self, send_timeout_seconds)


class SlackChannel:
    """A label's sender is the bot's user id and, after spaces, TAG:FILE_ID for each poster."""

    max_posters: ClassVar[int] = 10
    prepares_offline: ClassVar[bool] = False
    can_look_up: ClassVar[bool] = True
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: SlackSettings, timeout_seconds: float):
        url = settings.url.get_secret_value()
        self._endpoint = Endpoint(url, timeout_seconds, max_reply_bytes=16 * 1024 * 1024)
        self._host = urlsplit(url).hostname
        self._upload_endpoint = lru_cache(4)(partial(Endpoint, timeout_seconds=timeout_seconds))
        self._authorization = f"Bearer {settings.access_token.get_secret_value()}"
        self._bot: str | None = None
        # A refused send is prepared anew, and goes on from the posters that it has uploaded.
        self._uploads: dict[tuple[str, str, bytes], str] = {}

    def prepare(self, message: Message) -> Envelope | Refused:
        if not _ID.fullmatch(message.destination):
            return _NO_CHANNEL_ID
        deadline = self._endpoint.deadline()
        bot = self._who_am_i(deadline)
        if isinstance(bot, Refused):
            return bot
        key = messages.announcement_key(message)
        posters = self._upload_posters(key, message, deadline)
        if isinstance(posters, Refused):
            return posters
        sender = " ".join([bot, *(f"{tag}:{file_id}" for tag, file_id in posters.items())])
        label = messages.label_for(message, key=key, sender=sender)
        content = _content(label, message)
        if isinstance(content, Refused):
            return content
        plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        return Envelope(label, messages.encode(content | plain))

    def send(self, envelope: Envelope) -> Outcome:
        answer = self._call("chat.postMessage", envelope.body)
        return _receipt(answer) if isinstance(answer, dict) else answer

    def can_deduplicate(self, label: Label) -> bool:
        return False

    def look_up(self, label: Label, since: datetime) -> Outcome:
        query = {
            "channel": label.destination,
            "oldest": f"{(since - messages.CLOCK_SKEW).timestamp():.6f}",
            "include_all_metadata": "true",
            "limit": str(PAGE_SIZE),
        }
        deadline = self._endpoint.deadline()
        for _page in range(MAX_PAGES):
            page = self._call("conversations.history", query, deadline)
            if not isinstance(page, dict):
                return messages.failed_look_up(page)
            for message in messages.objects(page.get("messages")):
                if _is_labelled(message, label):
                    return _receipt(message)
            # A page may be short, or empty, and still not be the last.
            cursor = messages.mapping(page.get("response_metadata")).get("next_cursor")
            if not cursor or not isinstance(cursor, str):
                return Uncertain("not found in the channel's history")
            query["cursor"] = cursor
        return Uncertain(f"not found in {MAX_PAGES} pages of the channel's history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        content = _content(label, message) if message_id else messages.NO_ID_TO_UPDATE
        if isinstance(content, Refused):
            return content
        answer = self._call("chat.update", messages.encode(content | {"ts": message_id}))
        return _receipt(answer) if isinstance(answer, dict) else answer

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        if not message_id:
            return messages.NO_MESSAGE_ID
        if not _TS.fullmatch(message_id):
            # Slack would not find it, which would pass for a retraction.
            return Refused("the message id is not a ts, such as 1700000000.000100", retryable=False)
        calls = [("chat.delete", {"channel": label.destination, "ts": message_id})]
        calls += [("files.delete", {"file": file_id}) for file_id in _posters_of(label).values()]
        deadline = self._endpoint.deadline()
        for method, arguments in calls:
            answer = self._call(method, arguments, deadline)
            if not isinstance(answer, dict) and answer not in slack_codes.ALREADY_GONE:
                return answer
        return Delivered(message_id)

    def check(self, destination: str) -> list[Check]:
        deadline = self._endpoint.deadline()
        reply = self._request("auth.test", {}, deadline)
        credentials = checks.of_credentials(slack_codes.answer("auth.test", reply))
        if not credentials.ok or not isinstance(reply, Reply):
            return [credentials]
        history: Answer = _NO_CHANNEL_ID
        if _ID.fullmatch(destination):
            query = {"channel": destination, "limit": "1"}
            history = self._call("conversations.history", query, deadline)
        permissions = Check("permissions", None, "the token's scopes were not listed")
        if listed := re.findall(r"[\w:.]+", reply.headers.get("x-oauth-scopes", "")):
            permissions = checks.of_permissions({scope: scope in listed for scope in SCOPES})
        membership = checks.of_answer("membership", history, "the bot reads the channel")
        return [credentials, membership, permissions]

    def probe(self) -> bool | None:
        return checks.is_up(self._call("auth.test", {}))

    def _who_am_i(self, deadline: float) -> str | Refused:
        if self._bot is None:
            answer = self._call("auth.test", {}, deadline)
            if not (bot := _id_in(answer, "user_id")):
                return messages.before_sending("auth.test", answer)
            self._bot = bot
        return self._bot

    def _upload_posters(
        self, key: str, message: Message, deadline: float
    ) -> dict[str, str] | Refused:
        """Shared into the channel, a file would be a message of its own, with no receipt."""
        if len(self._uploads) >= _REMEMBERED_UPLOADS:
            self._uploads.clear()
        file_ids = {}
        for file in message.files:
            if file.poster:
                upload = (key, messages.tag(file), hashlib.sha256(file.poster.jpeg).digest())
                file_id = self._uploads.get(upload) or self._upload(file.poster.jpeg, deadline)
                if not isinstance(file_id, str):
                    return messages.before_sending("poster upload", file_id)
                file_ids[upload] = self._uploads[upload] = file_id
        for upload, file_id in file_ids.items():
            answer = self._wait_until_processed(file_id, deadline)
            if answer in slack_codes.ALREADY_GONE:
                self._uploads.pop(upload, None)
                return Refused("poster upload: the file was deleted", retryable=True)
            if not isinstance(answer, dict):
                return messages.before_sending("poster upload", answer)
        return {tag: file_id for (_, tag, _), file_id in file_ids.items()}

    def _upload(self, jpeg: bytes, deadline: float) -> str | Answer:
        request = {"filename": "poster.jpg", "length": str(len(jpeg))}
        slot = self._call("files.getUploadURLExternal", request, deadline)
        url = _UPLOAD_URL.fullmatch(str(messages.mapping(slot).get("upload_url")))
        if not url or int(url["port"] or 0) > 65_535 or not (file_id := _id_in(slot, "file_id")):
            return slot
        is_slacks = url["origin"].startswith("https:") and url["host"].endswith(".slack.com")
        if not is_slacks and url["host"] != self._host:
            return Refused("the address for it is not Slack's", retryable=False)
        headers = {"Content-Type": "application/octet-stream"}
        endpoint = self._upload_endpoint(url["origin"])
        reply = endpoint.request("POST", url["path"], headers, jpeg, deadline)
        if not isinstance(reply, Reply):
            return reply
        if reply.status != 200:
            return Uncertain(f"HTTP {reply.status}")
        files = {"files": json.dumps([{"id": file_id}])}
        done = self._call("files.completeUploadExternal", files, deadline)
        return file_id if isinstance(done, dict) else done

    def _wait_until_processed(self, file_id: str, deadline: float) -> Answer:
        """Until a file has its type, a block that shows it is invalid."""
        pause = 0.5
        while True:
            answer = self._call("files.info", {"file": file_id}, deadline)
            if not isinstance(answer, dict) or messages.mapping(answer.get("file")).get("mimetype"):
                return answer
            if time.monotonic() + 2 * pause > deadline:
                return slack_codes.STILL_PROCESSING
            time.sleep(pause)
            pause *= 2

    def _call(
        self, method: str, arguments: bytes | dict[str, str], deadline: float | None = None
    ) -> Answer:
        return slack_codes.answer(method, self._request(method, arguments, deadline))

    def _request(
        self, method: str, arguments: bytes | dict[str, str], deadline: float | None
    ) -> Reply | Refused | Uncertain:
        """Bytes are JSON, which the methods that read do not take."""
        content_type = "application/json; charset=utf-8"
        if isinstance(arguments, dict):
            content_type = "application/x-www-form-urlencoded"
            arguments = urlencode(arguments, errors="replace").encode()
        headers = {"Authorization": self._authorization, "Content-Type": content_type}
        return self._endpoint.request("POST", f"/{method}", headers, arguments, deadline)


def _content(label: Label, message: Message) -> dict[str, Any] | Refused:
    """What a send and an update have in common."""
    uploaded = _posters_of(label)
    posters = [file for file in message.files if messages.tag(file) in uploaded]
    link = message.post_url and f"<{_escape(message.post_url.replace('|', '%7C'))}>"
    footer = captions.lines(captions.more_files(message, len(posters)), link)
    caption = captions.caption_of(message)
    shown = captions.above("", caption, _fits(MAX_SECTION_LENGTH), _escape)
    # For notifications and screen readers.
    fallback = captions.above(footer, caption, _fits_as_fallback, _escape)
    if shown is None or fallback is None or len(footer) > MAX_SECTION_LENGTH:
        return captions.LINK_TOO_LONG
    text = {"type": "plain_text", "text": shown, "emoji": False}
    blocks: list[dict[str, Any]] = [{"type": "section", "block_id": label.key, "text": text}]
    for file in posters:
        file_id = uploaded[messages.tag(file)]
        alt_text = captions.shorten(file.alt_text or file.kind, _fits(MAX_ALT_TEXT_LENGTH))
        blocks.append({"type": "image", "slack_file": {"id": file_id}, "alt_text": alt_text})
    if footer:
        small_print = {"type": "mrkdwn", "text": footer, "verbatim": True}
        blocks.append({"type": "context", "elements": [small_print]})
    return {
        "channel": label.destination,
        "text": fallback,
        "blocks": blocks,
        "parse": "none",
        "link_names": False,
        "metadata": {
            "event_type": "waybill_announcement",
            "event_payload": {"post_id": str(label.post_id), "key": label.key},
        },
    }


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


def _fits(length: int) -> Callable[[str], bool]:
    return lambda text: captions.utf16_length(text) <= length


def _fits_as_fallback(text: str) -> bool:
    return len(text.encode(errors="replace")) <= MAX_FALLBACK_BYTES


def _posters_of(label: Label) -> dict[str, str]:
    return dict(re.findall(r" (\w+):(\w+)", label.sender))


def _id_in(answer: Answer, key: str) -> str | None:
    value = messages.mapping(answer).get(key)
    return value if isinstance(value, str) and _ID.fullmatch(value) else None


def _receipt(message: dict[str, Any]) -> Delivered | Uncertain:
    ts = message.get("ts")
    return (
        Delivered(ts) if isinstance(ts, str) and _TS.fullmatch(ts) else Uncertain("ok without a ts")
    )


def _is_labelled(message: dict[str, Any], label: Label) -> bool:
    payload = messages.mapping(messages.mapping(message.get("metadata")).get("event_payload"))
    # Slack drops metadata that it does not accept, with no more than a warning.
    block_ids = [block.get("block_id") for block in messages.objects(message.get("blocks"))]
    is_ours = message.get("user") == label.sender.partition(" ")[0]
    return is_ours and label.key in (payload.get("key"), *block_ids)
