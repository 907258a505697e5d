"""One room on each kind of chat system. `request` is pytest's, and gives the servers."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support import discord_server, telegram_server
from tests.support.fault_proxy import Refuse


@dataclass
class ChatSystem:
    url: str
    destination: str
    toml: Callable
    # The (message id, text) pairs that a member sees.
    visible: Callable
    wrong_credentials: dict
    slow_down: Refuse
    # The (JPEG, alt text) pairs of each message, where the system has a place for both.
    posters: Callable | None = None


def webhook_system(request):
    receiver = request.getfixturevalue("receiver")

    def visible():
        retracted = {event.data["announcement_id"] for event in receiver.retractions()}
        shown = [e for e in receiver.announcements() if e.webhook_id not in retracted]
        return [(event.message_id, newest(event).data["text"]) for event in shown]

    def newest(event):
        versions = [event, *receiver.updates(announcement_id=event.webhook_id)]
        return max(versions, key=lambda version: version.data["revision"])

    return ChatSystem(
        receiver.url, "lobby", receiver.toml, visible, {"secret": "whsec_d3Jvbmc="}, Refuse(429)
    )


def matrix_system(request):
    synapse = request.getfixturevalue("synapse")
    bot = synapse.create_user()
    room = synapse.create_room(bot)
    return ChatSystem(
        synapse.url,
        room,
        lambda name, **keys: synapse.toml(name, bot, **keys),
        lambda: [(id_, content["body"]) for id_, content in synapse.shown(room, bot).items()],
        {"access_token": "syt_wrong"},
        Refuse(429, {"errcode": "M_LIMIT_EXCEEDED"}),
    )


def tencent_system(request):
    tencent = request.getfixturevalue("tencent")
    group = tencent.create_group()
    return ChatSystem(
        tencent.url,
        group,
        tencent.toml,
        lambda: [(str(message.sequence), message.text) for message in tencent.messages(group)],
        {"secret": "wrong"},
        Refuse(200, {"ActionStatus": "FAIL", "ErrorCode": 60007}),
    )


def slack_system(request):
    slow_down = Refuse(429, {"ok": False, "error": "ratelimited"})
    return _stand_in(request.getfixturevalue("slack"), {"access_token": "xoxb-wrong"}, slow_down)


def discord_system(request):
    slow_down = Refuse(429, discord_server.too_many_requests(0.5).body)
    return _stand_in(request.getfixturevalue("discord"), {"access_token": "wrong"}, slow_down)


def discord_webhook_system(request):
    server, system = request.getfixturevalue("discord"), discord_system(request)
    system.toml = lambda name, **keys: server.webhook_toml(name, system.destination, **keys)
    system.wrong_credentials = {"token": "wrong"}
    return system


def telegram_system(request):
    slow_down = Refuse(429, telegram_server.failure(429, "Too Many Requests", retry_after=1).body)
    system = _stand_in(request.getfixturevalue("telegram"), {"access_token": "7001:no"}, slow_down)
    system.posters = None
    return system


def _stand_in(server, wrong_credentials, slow_down):
    room = server.create_room()

    def visible():
        assert not any(message.interpreted for message in server.messages(room))
        return [(message.id, message.text) for message in server.messages(room)]

    def posters():
        return [message.posters for message in server.messages(room)]

    return ChatSystem(server.url, room, server.toml, visible, wrong_credentials, slow_down, posters)


SYSTEMS = {
    "discord": discord_system,
    "discord_webhook": discord_webhook_system,
    "matrix": matrix_system,
    "slack": slack_system,
    "telegram": telegram_system,
    "tencent": tencent_system,
    "webhook": webhook_system,
}
