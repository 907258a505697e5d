"""A local stand-in for Telegram's Bot API. See stand_in.py."""

import io
import itertools
import json
import math
import re
import secrets
import time

from PIL import Image

from tests.support.loopback_http import Response, channel_toml
from tests.support.stand_in import Refusal, Shown, StandIn, fields_of

BOT = {"id": 7001, "is_bot": True, "first_name": "Waybill"}


class TelegramServer(StandIn):
    def __init__(self, **options):
        self.token = f"{BOT['id']}:{secrets.token_urlsafe(24)}"
        self.chat = {"type": "supergroup", "permissions": {"can_send_messages": True}}
        self.member = {"status": "member"}
        self._numbers = itertools.count(1)
        super().__init__(**options)

    def toml(self, name, **keys):
        defaults = {"kind": "telegram", "url": self.url, "access_token": self.token}
        return channel_toml(name, **defaults | keys)

    def create_room(self):
        self.rooms[room := f"-100{next(self._numbers)}"] = {}
        return room

    def serve(self, request):
        _, token, method = request.target.split("/")
        if token != f"bot{self.token}":
            return failure(401, "Unauthorized")
        fields = fields_of(request)
        _require(method == "getMe" or fields["chat_id"] in self.rooms, "chat not found")
        return Response(200, {"ok": True, "result": getattr(self, f"_{method}")(fields)})

    def _getMe(self, fields):
        return BOT

    def _getChat(self, fields):
        return {"id": int(fields["chat_id"])} | self.chat

    def _getChatMember(self, fields):
        return {"user": BOT} | self.member

    def _sendMessage(self, fields):
        return self._send(fields, _text(fields, "text", 4096), [])

    def _sendPhoto(self, fields):
        return self._send(fields, _text(fields, "caption", 1024), [_photo(fields["photo"])])

    def _editMessageText(self, fields):
        return self._edit(fields, _text(fields, "text", 4096), of_photo=False)

    def _editMessageCaption(self, fields):
        return self._edit(fields, _text(fields, "caption", 1024), of_photo=True)

    def _editMessageMedia(self, fields):
        media = json.loads(fields["media"])
        photo = _photo(fields[media["media"].removeprefix("attach://")])
        return self._edit(fields, _text(media, "caption", 1024), of_photo=True, posters=[photo])

    def _deleteMessage(self, fields):
        room = self.rooms[fields["chat_id"]]
        message = room.get(str(fields["message_id"]))
        _require(message, "message to delete not found")
        _require(time.time() - message.time < 48 * 3600, "message can't be deleted for everyone")
        del room[message.id]
        return True

    def _send(self, fields, text, posters):
        room = fields["chat_id"]
        if wait := self.wait_for(room, 20, 60) or self.wait_for((room, "burst"), 2, 2):
            raise Refusal(failure(429, "Too Many Requests", retry_after=math.ceil(wait)))
        message = Shown(str(next(self._numbers)), "bot", "", posters)
        self.rooms[room][message.id] = message
        return self._show(message, fields, text)

    def _edit(self, fields, text, of_photo, posters=None):
        message = self.rooms[fields["chat_id"]].get(str(fields["message_id"]))
        _require(message, "message to edit not found")
        _require(bool(message.posters) == of_photo, "there is no such part in the message to edit")
        _require(posters or text != message.raw["text"], "message is not modified: it is the same")
        message.posters = posters or message.posters
        return self._show(message, fields, text)

    def _show(self, message, fields, text):
        message.raw["text"], message.text = text, text.replace("\u2060", "")
        message.interpreted = "parse_mode" in fields or bool(re.search(r"(?<!\w)@\w", text))
        chat = {"id": int(fields["chat_id"]), "type": self.chat["type"]}
        return {"message_id": int(message.id), "date": int(message.time), "chat": chat}


def failure(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return Response(status, body | ({"parameters": parameters} if parameters else {}))


def _text(fields, name, limit):
    _require(len(fields[name].encode("utf-16-le")) <= 2 * limit, f"message {name} is too long")
    return fields[name]


def _photo(jpeg):
    short, long = sorted(Image.open(io.BytesIO(jpeg)).size)
    _require(short + long <= 10_000 and long <= 20 * short, "PHOTO_INVALID_DIMENSIONS")
    return jpeg, ""


def _require(condition, description):
    if not condition:
        raise Refusal(failure(400, f"Bad Request: {description}"))
