"""What a Discord bot and a Discord webhook have in common: messages, and what replies mean."""

import re
from typing import Any

from community_svc.channels import captions, messages, uploads
from community_svc.channels.contract import File, Message
from community_svc.channels.messages import Answer
from community_svc.channels.transport import Endpoint, Reply, bounded_delay
from community_svc.domain.outcomes import Delivered, Outcome, Refused, Uncertain

MAX_POSTERS = 10
MAX_CONTENT_LENGTH = 2000
MAX_DESCRIPTION_LENGTH = 1024
UNKNOWN_MESSAGE = Refused("HTTP 404 code 10008: no such message", retryable=False)
_NO_SNOWFLAKE = Refused("the message id is not one of Discord's", retryable=False)
_SUPPRESS_EMBEDS = 1 << 2
_CAUSES = {
    10003: "no such channel",
    10015: "no such webhook",
    50001: "the bot cannot see the channel",
    50013: "the bot lacks a permission",
}
# An address, which a backslash would break; else one character that could start markup.
_MARKUP = re.compile(
    r"(?P<address>(?<!\S)https?://[\w.~/?#&=%+:@-]*[\w/=#-](?=[.,:;!?)]*(?:\s|\Z)))"
    r"|[\\*_~`|<>\[\]@]|(?<!\S)[#-]|:(?=[\w+-]+:)|(?<=\d)\.(?=\s)",
    re.ASCII,
)


class Api:
    """The routes below one URL. A `path` is that of a collection of messages."""

    def __init__(self, url: str, timeout_seconds: float, authorization: str | None = None):
        # A page of history is a hundred messages with their embeds.
        self._endpoint = Endpoint(url, timeout_seconds, max_reply_bytes=8 * 1024 * 1024)
        self.deadline = self._endpoint.deadline
        # Discord blocks an agent of any other form.
        self._headers = {"User-Agent": "DiscordBot (waybill, 1)"}
        if authorization:
            self._headers["Authorization"] = authorization

    def create(self, path: str, packed: bytes) -> Outcome:
        payload, posters = uploads.unpack(packed)
        body, content_type = messages.encode(payload), "application/json"
        if posters:
            body, content_type = uploads.form({"payload_json": body.decode()}, posters)
        return _receipt(self.request("POST", path, None, body, content_type))

    def edit(self, path: str, message_id: str | None, message: Message, last_line: str) -> Outcome:
        if not message_id or not is_snowflake(message_id):
            return _NO_SNOWFLAKE if message_id else messages.NO_ID_TO_UPDATE
        path, deadline = f"{path}/{message_id}", self.deadline()
        sent = self.get(path, deadline)
        if not isinstance(sent, dict):
            return messages.GONE if sent == UNKNOWN_MESSAGE else sent
        if not str(sent.get("content")).endswith(last_line):
            return messages.GONE
        # An attachment that is not listed would be removed.
        files = {_file_name(file): file for file in message.files}
        kept = [
            {"id": attachment.get("id")} | _description(files.get(str(attachment.get("filename"))))
            for attachment in messages.objects(sent.get("attachments"))
        ]
        payload = _payload(message, kept, last_line)
        if isinstance(payload, Refused):
            return payload
        return _receipt(self.request("PATCH", path, deadline, messages.encode(payload)))

    def delete(self, path: str, message_id: str | None) -> Outcome:
        if not message_id or not is_snowflake(message_id):
            return _NO_SNOWFLAKE if message_id else messages.NO_MESSAGE_ID
        reply = self.request("DELETE", f"{path}/{message_id}")
        if isinstance(reply, Reply):
            return (
                Delivered(message_id) if reply.status == 204 else Uncertain(f"HTTP {reply.status}")
            )
        return Delivered(message_id) if reply == UNKNOWN_MESSAGE else reply

    def get(self, path: str, deadline: float | None = None) -> Answer:
        reply = self.request("GET", path, deadline)
        if not isinstance(reply, Reply):
            return reply
        return reply.json or Uncertain(f"HTTP {reply.status} without an object")

    def request(
        self,
        method: str,
        path: str,
        deadline: float | None = None,
        body: bytes | None = None,
        content_type: str = "application/json",
    ) -> Reply | Refused | Uncertain:
        headers = self._headers | ({"Content-Type": content_type} if body else {})
        reply = self._endpoint.request(method, path, headers, body, deadline)
        return _failure(reply) if isinstance(reply, Reply) and reply.status // 100 != 2 else reply


def render(message: Message, last_line: str = "", **fields: object) -> bytes | Refused:
    """What `Api.create` takes."""
    posters: dict[str, tuple[str, bytes]] = {}
    attachments: list[dict[str, Any]] = []
    room = uploads.MAX_BYTES
    for file in message.files[:MAX_POSTERS]:
        if file.poster and len(file.poster.jpeg) <= room:
            room -= len(file.poster.jpeg)
            name = _file_name(file)
            attachments.append({"id": str(len(posters)), "filename": name} | _description(file))
            posters[f"files[{len(posters)}]"] = (name, file.poster.jpeg)
    payload = _payload(message, attachments, last_line)
    return payload if isinstance(payload, Refused) else uploads.pack(payload | fields, posters)


def is_snowflake(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9]{1,20}", value))


def _payload(
    message: Message, attachments: list[dict[str, Any]], last_line: str
) -> dict[str, Any] | Refused:
    link = message.post_url and f"<{message.post_url.replace('>', '%3E')}>"
    footer = captions.lines(captions.more_files(message, len(attachments)), link, last_line)
    content = captions.above(
        footer, captions.caption_of(message), lambda text: len(text) <= MAX_CONTENT_LENGTH, _escape
    )
    if content is None:
        return captions.LINK_TOO_LONG
    return {
        "content": content,
        "attachments": attachments,
        # Also in an edit, which would otherwise look for mentions anew.
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS,
    }


def _escape(text: str) -> str:
    return _MARKUP.sub(lambda found: f"<{found[0]}>" if found["address"] else "\\" + found[0], text)


def _file_name(file: File) -> str:
    return f"poster-{messages.tag(file)}.jpg"


def _description(file: File | None) -> dict[str, str]:
    def fits(text: str) -> bool:
        return len(text) <= MAX_DESCRIPTION_LENGTH

    return {"description": captions.shorten(file.alt_text, fits)} if file else {}


def _receipt(reply: Reply | Refused | Uncertain) -> Outcome:
    if not isinstance(reply, Reply):
        return reply
    if is_snowflake(reply.json.get("id")):
        return Delivered(reply.json["id"])
    return Uncertain(f"HTTP {reply.status} without a message id")


def _failure(reply: Reply) -> Refused | Uncertain:
    detail = f"HTTP {reply.status}"
    if reply.status == 429:
        delay = bounded_delay(reply.json.get("retry_after"))
        # One that does not say is a block of our address.
        everything = reply.json.get("global") is not False
        return Refused(
            detail,
            retryable=True,
            rate_limited=True,
            retry_after_seconds=reply.retry_after_seconds if delay is None else delay,
            all_rooms=everything,
            this_route_only=not everything,
        )
    code = messages.integer(reply.json.get("code"))
    # Without a code, the answer is not Discord's own.
    if code is None or reply.status not in (400, 401, 403, 404, 413):
        return Uncertain(detail)
    if code == 10008:
        return UNKNOWN_MESSAGE
    cause = f": {_CAUSES[code]}" if code in _CAUSES else ""
    return Refused(f"{detail} code {code}{cause}", retryable=False)
