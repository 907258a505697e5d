"""A local stand-in for Discord's API: one bot, and a webhook for each channel. See stand_in.py."""

import itertools
import json
import re
import secrets
import time
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback_http import Response, channel_toml
from tests.support.stand_in import Refusal, Shown, StandIn, fields_of

BOT, GUILD, ROLE = "1001", "2002", "3003"
VIEW, SEND, ATTACH, HISTORY, ADMINISTRATOR = 1 << 10, 1 << 11, 1 << 15, 1 << 16, 1 << 3
_LITERAL = re.compile(r"\\([^0-9A-Za-z\s])|<(https?://[^\s>]+)>")
_MARKUP = re.compile(r"[*_~`|<\[]|^ *(>|#|-|\d+\.) |:\w+:|@everyone|@here", re.MULTILINE)
_SMALL_PRINT = re.compile(r"\n-# ref \w+\Z")


class DiscordServer(StandIn):
    def __init__(self, **options):
        self.token = secrets.token_urlsafe(24)
        self.role_permissions = VIEW | SEND | ATTACH | HISTORY
        self.overwrites = []
        self._numbers = itertools.count()
        self._nonces = {}
        super().__init__(**options)

    def toml(self, name, url=None, **keys):
        defaults = {"url": f"{url or self.url}/api/v10", "access_token": self.token}
        return channel_toml(name, kind="discord", **defaults | keys)

    def webhook_toml(self, name, room, url=None, token=None, **keys):
        """A channel's webhook has the channel's id."""
        url = f"{url or self.url}/api/webhooks/{room}/{token or self.token}"
        return channel_toml(name, kind="discord_webhook", url=url, **keys)

    def create_room(self):
        self.rooms[room := self._snowflake()] = {}
        return room

    def say(self, room, content, sender="4004"):
        message = Shown(self._snowflake(), sender, content, raw={"content": content, "files": {}})
        self.rooms[room][message.id] = message
        return message

    def serve(self, request):
        _require(re.fullmatch(r"DiscordBot \(.+, .+\)", request.headers["user-agent"]), 403, 40333)
        address = urlsplit(request.target)
        query = dict(parse_qsl(address.query))
        path = address.path.removeprefix("/api/v10/").split("/")
        if path[0] == "webhooks":
            _, room, token, *rest = path
            _require(room in self.rooms, 404, 10015)
            _require(token == self.token, 401, 50027)
            if rest:
                return self._one(request, room, room, rest[1])
            if request.method == "GET":
                return Response(200, {"id": room, "channel_id": room})
            self._limit(("webhook", room), 5, 2)
            self._limit(("webhooks", room), 30, 60)
            created = self._create(request, room, room)
            return created if query.get("wait") == "true" else Response(204)
        _require(request.headers.get("authorization") == f"Bot {self.token}", 401, 0)
        _require(path[0] != "channels" or path[1] in self.rooms, 404, 10003)
        match [request.method, *path]:
            case ["GET", "users", "@me"]:
                return Response(200, _user(BOT))
            case ["GET", "guilds", _]:
                roles = {GUILD: 0, ROLE: self.role_permissions, "5005": ADMINISTRATOR}
                listed = [{"id": id_, "permissions": str(bits)} for id_, bits in roles.items()]
                return Response(200, {"id": GUILD, "roles": listed})
            case ["GET", "guilds", _, "members", _]:
                return Response(200, {"roles": [ROLE]})
            case ["GET", "channels", room]:
                channel = {"id": room, "guild_id": GUILD, "permission_overwrites": self.overwrites}
                return Response(200, channel)
            case ["GET", "channels", room, "messages"]:
                return self._history(room, int(query["after"]), int(query["limit"]))
            case ["POST", "channels", room, "messages"]:
                self._limit(room, 5, 5)
                return self._create(request, room, BOT)
            case [_, "channels", room, "messages", message_id]:
                return self._one(request, room, BOT, message_id)
        return Response(404, {"code": 0, "message": "404: Not Found"})

    def _create(self, request, room, sender):
        fields = fields_of(request)
        payload = json.loads(fields["payload_json"]) if "payload_json" in fields else fields
        nonce = payload.get("nonce", "")
        _require(len(nonce) <= 25, 400, 50035)
        if payload.get("enforce_nonce") and nonce in self._nonces:
            first_room, first = self._nonces[nonce]
            _require(first in self.rooms[first_room], 404, 10008)
            return Response(200, _object(first_room, self.rooms[first_room][first]))
        _validate(payload)
        message = self.say(room, "", sender)
        for entry in payload["attachments"]:
            message.raw["files"][self._snowflake()] = entry | {
                "jpeg": fields[f"files[{entry['id']}]"]
            }
        _show(message, payload)
        self._nonces[nonce] = (room, message.id)
        return Response(200, _object(room, message))

    def _one(self, request, room, sender, message_id):
        message = self.rooms[room].get(message_id)
        _require(message and sender in (BOT, message.sender), 404, 10008)
        _require(request.method == "GET" or message.sender == sender, 403, 50013)
        if request.method == "DELETE":
            del self.rooms[room][message_id]
            return Response(204)
        if request.method == "PATCH":
            _validate(payload := fields_of(request))
            files = message.raw["files"]
            message.raw["files"] = {a["id"]: files[a["id"]] | a for a in payload["attachments"]}
            _show(message, payload)
        return Response(200, _object(room, message))

    def _history(self, room, after, limit):
        readable = self.rooms[room].values() if self.role_permissions & HISTORY else []
        page = [_object(room, message) for message in readable if int(message.id) > after][:limit]
        return Response(200, page[::-1])

    def _limit(self, scope, count, seconds):
        if wait := self.wait_for(scope, count, seconds):
            raise Refusal(too_many_requests(wait))

    def _snowflake(self):
        return str((int(time.time() * 1000) - 1_420_070_400_000 << 22) + next(self._numbers))


def too_many_requests(seconds, is_global=False):
    body = {"code": 0, "message": "Slow down.", "retry_after": seconds, "global": is_global}
    return Response(429, body, {"Retry-After": int(seconds) + 1})


def _validate(payload):
    _require(0 < len(payload["content"]) <= 2000 and len(payload["attachments"]) <= 10, 400, 50035)
    _require(all(len(a.get("description", "")) <= 1024 for a in payload["attachments"]), 400, 50035)


def _show(message, payload):
    message.raw["content"] = payload["content"]
    content = _SMALL_PRINT.sub("", payload["content"])
    message.text = _LITERAL.sub(lambda found: found[1] or found[2], content)
    message.posters = [
        (file["jpeg"], file["description"]) for file in message.raw["files"].values()
    ]
    may_ping = payload.get("allowed_mentions") != {"parse": []}
    message.interpreted = may_ping or bool(_MARKUP.search(_LITERAL.sub("\0", content)))


def _user(user_id):
    absent = dict.fromkeys(["avatar", "global_name", "primary_guild"])
    return absent | {
        "id": user_id,
        "username": "u",
        "discriminator": "0",
        "flags": 0,
        "public_flags": 0,
    }


def _object(room, message):
    addresses = dict.fromkeys(["url", "proxy_url"], "https://cdn.example/poster.jpg")
    return {
        "id": message.id,
        "channel_id": room,
        "author": _user(message.sender),
        "content": message.raw["content"],
        "attachments": [
            {"id": id_, "filename": file["filename"], "size": len(file["jpeg"]), **addresses}
            for id_, file in message.raw["files"].items()
        ],
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(message.time)),
        "edited_timestamp": None,
        **dict.fromkeys(["type", "flags"], 0),
        **dict.fromkeys(["mentions", "mention_roles", "embeds", "components"], ()),
        **dict.fromkeys(["pinned", "mention_everyone", "tts"], False),
    }


def _require(condition, status, code):
    if not condition:
        raise Refusal(Response(status, {"code": code, "message": "Refused"}))
