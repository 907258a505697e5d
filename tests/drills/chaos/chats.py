"""A room on every other kind of channel, each behind a gateway that misbehaves."""

import json
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from tests.drills.chaos import markers
from tests.drills.chaos.communities import CHATS, Room
from tests.drills.chaos.receiver import Arrival
from tests.drills.chaos.temper import Temper
from tests.support.discord_server import DiscordServer
from tests.support.fault_proxy import FaultProxy, is_send
from tests.support.slack_server import SlackServer
from tests.support.synapse import Synapse
from tests.support.telegram_server import TelegramServer
from tests.support.tencent_server import TencentServer

_SHARE_SPOILED = 0.05
# The vendors' own limits would leave most of a run's posts waiting at its end.
_UNPACED = {"rate_per_second": 1000, "room_rate_per_second": 1000}
_RECEIPT_FIELDS = ("event_id", "ts", "id", "message_id", "MsgSeq")


class _Chat(NamedTuple):
    url: str
    destination: str
    toml: Callable
    # The text of each message that a member sees, by its id.
    shown: Callable


class Gateway(FaultProxy):
    """Adds each send that the chat system took to the receiver's record."""

    def __init__(self, channel, chat, receiver, seed):
        self.channel, self.destination, self.shown = channel, chat.destination, chat.shown
        self.temper = Temper(f"{seed} {channel}", _SHARE_SPOILED)
        self._receiver = receiver
        super().__init__(chat.url)
        self.toml = chat.toml(channel, url=self.url, **_UNPACED)

    def answer(self, request):
        return self.temper.treat(request, partial(self._accept, request), scripted=is_send(request))

    def _accept(self, request):
        response = self._forward(request)
        if is_send(request) and response.status == 200 and (message_id := _receipt(response)):
            sent = request.body.decode(errors="replace")
            room = Room(re.search(r"/posts/([0-9a-f-]{36})", sent)[1], CHATS.index(self.channel))
            arrival = Arrival(time.monotonic(), self.channel, message_id, markers.caption_in(sent))
            with self._receiver.lock:
                self._receiver.announcements[room].append(arrival)
        return response


def _receipt(response):
    reply = json.loads(response.body)
    fields = reply.get("result", reply)
    return next((str(fields[name]) for name in _RECEIPT_FIELDS if fields.get(name)), None)


@contextmanager
def running_chats(folder, receiver, seed):
    """Gives the gateways, by channel."""
    with ExitStack() as cleanup:
        synapse = cleanup.enter_context(Synapse(folder / "synapse"))
        slack, discord, telegram, tencent = (
            cleanup.enter_context(server())
            for server in (SlackServer, DiscordServer, TelegramServer, TencentServer)
        )
        slack.token, discord.token = f"xoxb-{markers.secret()}", markers.secret()
        telegram.token, tencent.secret = f"7001:{markers.secret()}", markers.secret()
        hooked = _stand_in(discord)
        chats = {
            "matrix": _matrix(synapse),
            "slack": _stand_in(slack),
            "discord": _stand_in(discord),
            "discord_webhook": hooked._replace(
                toml=partial(discord.webhook_toml, room=hooked.destination)
            ),
            "telegram": _stand_in(telegram),
            "tencent": _tencent(tencent),
        }
        yield {
            channel: cleanup.enter_context(Gateway(channel, chats[channel], receiver, seed))
            for channel in CHATS
        }


def _matrix(synapse):
    bot = synapse.create_user()
    room = synapse.create_room(bot)
    return _Chat(
        synapse.url,
        room,
        partial(synapse.toml, user=bot, dedupe_window_seconds=86_400),
        lambda: {id_: content["body"] for id_, content in synapse.shown(room, bot).items()},
    )


def _tencent(server):
    group = server.create_group()
    return _Chat(
        server.url,
        group,
        partial(server.toml, dedupe_window_seconds=server.dedupe_seconds),
        lambda: {str(message.sequence): message.text for message in server.messages(group)},
    )


def _stand_in(server):
    room = server.create_room()
    return _Chat(
        server.url, room, server.toml, lambda: {m.id: m.text for m in server.messages(room)}
    )
