"""A local stand-in for Slack's Web API. See stand_in.py."""

import html
import itertools
import json
import math
import re
import secrets
import time
from dataclasses import dataclass

from tests.support.loopback_http import Response, channel_toml
from tests.support.stand_in import Refusal, Shown, StandIn, fields_of

BOT = "U0000000BOT"


@dataclass
class Upload:
    # How many more times files.info shows it as being processed.
    unready: int
    jpeg: bytes | None = None
    complete: bool = False


class SlackServer(StandIn):
    def __init__(self, **options):
        self.token = f"xoxb-{secrets.token_hex(12)}"
        self.scopes = ["chat:write", "files:read", "files:write", "channels:history"]
        self.files = {}
        self.processing_polls = 0
        self.page_size = 999
        self.keeps_metadata = True
        self._numbers = itertools.count(100)
        self._joined = set()
        super().__init__(**options)

    def toml(self, name, url=None, **keys):
        defaults = {"kind": "slack", "url": f"{url or self.url}/api", "access_token": self.token}
        return channel_toml(name, **defaults | keys)

    def create_room(self, *, joined=True):
        room = f"C{next(self._numbers):010}"
        self.rooms[room] = {}
        if joined:
            self._joined.add(room)
        return room

    def say(self, room, sender="U000MEMBER", **raw):
        ts = f"{int(time.time())}.{next(self._numbers) * 100:06}"
        self.rooms[room][ts] = Shown(ts, sender, raw.get("text", ""), raw=raw)
        return self.rooms[room][ts]

    def serve(self, request):
        if request.target.startswith("/upload/"):
            assert "authorization" not in request.headers
            self.files[request.target.removeprefix("/upload/")].jpeg = request.body
            return Response(200, b"OK")
        _require(request.headers.get("authorization") == f"Bearer {self.token}", "invalid_auth")
        name = request.target.removeprefix("/api/").replace(".", "_")
        is_json = "json" in request.headers["content-type"]
        _require(not is_json or name.startswith("chat_"), "invalid_arguments")
        result = getattr(self, f"_{name}")(fields_of(request))
        return Response(200, {"ok": True} | result, {"X-OAuth-Scopes": ",".join(self.scopes)})

    def _auth_test(self, fields):
        return {"user_id": BOT, "bot_id": "B0000000BOT"}

    def _chat_postMessage(self, fields):
        self._room(fields)
        if wait := self.wait_for(fields["channel"], 2, 2):  # One a second, and short bursts.
            body = {"ok": False, "error": "ratelimited"}
            raise Refusal(Response(429, body, {"Retry-After": math.ceil(wait)}))
        rendered = self._render(fields)
        message = self.say(fields["channel"], BOT)
        vars(message).update(rendered)
        return {"channel": fields["channel"], "ts": message.id}

    def _chat_update(self, fields):
        message = self._room(fields).get(fields["ts"])
        _require(message, "message_not_found")
        _require(message.sender == BOT, "cant_update_message")
        vars(message).update(self._render(fields))
        return {"channel": fields["channel"], "ts": message.id}

    def _chat_delete(self, fields):
        _require(self._room(fields).pop(fields["ts"], None), "message_not_found")
        return {}

    def _conversations_history(self, fields):
        oldest = float(fields.get("oldest", 0))
        history = [m for m in reversed(self._room(fields).values()) if float(m.id) > oldest]
        start = int(fields.get("cursor", 0))
        end = start + min(int(fields["limit"]), self.page_size)
        with_metadata = self.keeps_metadata and fields.get("include_all_metadata") == "true"
        kept = ("text", "blocks", "metadata") if with_metadata else ("text", "blocks")
        page = [
            {"ts": m.id, "user": m.sender} | {key: m.raw[key] for key in kept if key in m.raw}
            for m in history[start:end]
        ]
        cursor = str(end) if end < len(history) else ""
        return {"messages": page, "response_metadata": {"next_cursor": cursor}}

    def _files_getUploadURLExternal(self, fields):
        file_id = f"F{next(self._numbers):010}"
        self.files[file_id] = Upload(self.processing_polls)
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _files_completeUploadExternal(self, fields):
        assert "channel_id" not in fields, "this would be a message of its own"
        for file in json.loads(fields["files"]):
            self.files[file["id"]].complete = bool(self.files[file["id"]].jpeg)
        return {}

    def _files_info(self, fields):
        file = self.files.get(fields["file"])
        _require(file, "file_deleted")
        file.unready = max(file.unready - 1, 0)
        return {"file": {"mimetype": "" if file.unready else "image/jpeg"}}

    def _files_delete(self, fields):
        _require(self.files.pop(fields["file"], None), "file_deleted")
        return {}

    def _room(self, fields):
        _require(fields["channel"] in self.rooms, "channel_not_found")
        _require(fields["channel"] in self._joined, "not_in_channel")
        return self.rooms[fields["channel"]]

    def _render(self, fields):
        _require(len(fields["text"].encode()) <= 4000, "msg_too_long")
        posters = []
        for block in fields["blocks"]:
            if block["type"] == "image":
                file = self.files.get(block["slack_file"]["id"])
                is_ready = file and file.complete and not file.unready
                _require(is_ready, "invalid_blocks", errors=["invalid slack file"])
                _require(0 < len(block["alt_text"]) <= 2000, "invalid_blocks")
                posters.append((file.jpeg, block["alt_text"]))
        texts = _texts(fields["blocks"])
        _require(all(0 < len(text["text"]) <= 3000 for text in texts), "invalid_blocks")
        interpreted = re.search(r"<[!@#]", json.dumps([fields["text"], texts])) or any(
            text["type"] == "mrkdwn" and re.search(r"[*_~`@]", _LINK.sub("", text["text"]))
            for text in texts
        )
        text = as_read(fields["blocks"])
        return {"text": text, "posters": posters, "interpreted": bool(interpreted), "raw": fields}


_LINK = re.compile(r"<(https?://[^>|]*)>")


def as_read(blocks):
    return "\n".join(html.unescape(_LINK.sub(r"\1", text["text"])) for text in _texts(blocks))


def _texts(blocks):
    worded = (block for block in blocks if block["type"] != "image")
    return [text for block in worded for text in block.get("elements") or [block["text"]]]


def _require(condition, error, **more):
    if not condition:
        raise Refusal(Response(200, {"ok": False, "error": error, **more}))
