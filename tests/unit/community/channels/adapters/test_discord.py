from datetime import UTC, datetime

import pytest

from community_svc.channels import Check, messages, uploads
from community_svc.channels.adapters import discord as adapter
from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.channel_journey import files
from tests.support.discord_server import (
    ADMINISTRATOR,
    ATTACH,
    BOT,
    GUILD,
    HISTORY,
    ROLE,
    SEND,
    too_many_requests,
)
from tests.support.fault_proxy import FaultProxy, Refuse


@pytest.fixture
def room(discord):
    return discord.create_room()


@pytest.fixture
def proxy(discord):
    with FaultProxy(discord.url) as server:
        yield server


@pytest.fixture
def channel(discord, proxy, adapter_from):
    return adapter_from(discord.toml("chat", url=proxy.url))


@pytest.fixture
def post(announcement, room):
    return lambda **fields: announcement(room, **{"files": files(1, posters=1)} | fields)


@pytest.fixture
def webhook(discord, proxy, adapter_from, room):
    return adapter_from(discord.webhook_toml("chat", room, url=proxy.url))


def find(channel, envelope):
    return channel.look_up(envelope.label, datetime.now(UTC))


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (
            Refuse(429, too_many_requests(0.25).body),
            Refused("HTTP 429", True, True, 0.25, False, True),
        ),
        (Refuse(429, too_many_requests(2, True).body), Refused("HTTP 429", True, True, 2, True)),
        (
            Refuse(429, b"banned", {"Retry-After": "600"}),
            Refused("HTTP 429", True, True, 600, True),
        ),
        (Refuse(400, {"code": 50035}), Refused("HTTP 400 code 50035", False)),
        (Refuse(403, b"<h1>Blocked</h1>"), Uncertain("HTTP 403")),
        (Refuse(500, {"code": 0}), Uncertain("HTTP 500")),
        (Refuse(204), Uncertain("HTTP 204 without a message id")),
    ],
)
def test_a_reply_means_what_discord_documents(proxy, channel, post, fault, expected):
    proxy.inject(fault)
    assert channel.send(channel.prepare(post())) == expected


def test_a_resend_of_a_message_that_was_deleted_meanwhile_is_settled(discord, channel, post, room):
    envelope = channel.prepare(post())
    channel.send(envelope)
    discord.rooms[room].clear()
    receipt = channel.send(envelope)
    assert channel.retract(envelope.label, receipt.message_id) == receipt == Delivered("deleted")
    assert channel.update(envelope.label, receipt.message_id, post()) == messages.GONE
    assert discord.messages(room) == []


def test_a_look_up_pages_past_copies_of_the_marker(discord, channel, post, room, monkeypatch):
    monkeypatch.setattr(adapter, "PAGE_SIZE", 2)
    envelope = channel.prepare(post())
    marker = f"-# ref {envelope.label.key}"
    for _ in range(4):
        discord.say(room, marker)
    channel.send(channel.prepare(post(text=marker, post_url="")))
    assert isinstance(find(channel, envelope), Uncertain)
    assert channel.send(envelope) == find(channel, envelope)


def test_an_update_does_not_rewrite_another_posts_message(channel, post):
    other = channel.send(channel.prepare(post())).message_id
    assert channel.update(channel.prepare(post()).label, other, post()) == messages.GONE


def test_an_address_in_a_caption_is_not_broken_by_escapes(discord, channel, post, room):
    channel.send(channel.prepare(post(text="See https://example.com/a_b-c, not_this", post_url="")))
    content = discord.messages(room)[0].raw["content"]
    assert content.splitlines()[0] == r"See <https://example.com/a_b-c>, not\_this"


def test_posters_that_would_make_the_request_too_large_are_counted_instead(
    discord, channel, post, room, monkeypatch
):
    attached = files(3, posters=3)
    monkeypatch.setattr(uploads, "MAX_BYTES", 2.5 * len(attached[0].poster.jpeg))
    channel.send(channel.prepare(post(files=attached, post_url="")))
    [message] = discord.messages(room)
    assert (len(message.posters), message.text) == (2, "A heron at dawn\n+1 more file")


@pytest.mark.parametrize(
    ("role", "overwrites", "missing"),
    [
        (None, [(GUILD, 0, SEND | HISTORY)], "Send Messages, Read Message History"),
        (None, [(ROLE, SEND, 0), (GUILD, 0, SEND), ("9", 0, ATTACH)], None),
        (None, [(BOT, 0, ATTACH), (ROLE, ATTACH, 0)], "Attach Files"),
        (ADMINISTRATOR, [(BOT, 0, SEND)], None),
    ],
)
def test_a_check_applies_the_channels_overwrites_in_order(
    discord, channel, room, role, overwrites, missing
):
    discord.role_permissions = role or discord.role_permissions
    discord.overwrites = [{"id": i, "allow": str(a), "deny": str(d)} for i, a, d in overwrites]
    check = channel.check(room)[-1]
    assert check == Check("permissions", False, f"missing: {missing}") if missing else check.ok


def test_a_webhooks_limit_holds_for_all_its_destinations(proxy, webhook, post):
    proxy.inject(Refuse(429, too_many_requests(1).body))
    assert webhook.send(webhook.prepare(post())) == Refused("HTTP 429", True, True, 1, True, True)


def test_another_webhook_does_not_claim_to_have_retracted(
    discord, adapter_from, webhook, post, room
):
    envelope = webhook.prepare(post())
    receipt = webhook.send(envelope)
    successor = adapter_from(discord.webhook_toml("chat", discord.create_room()))
    assert successor.retract(envelope.label, receipt.message_id).retryable is False
    assert len(discord.messages(room)) == 1
