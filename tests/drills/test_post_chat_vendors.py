"""A real worker announces on the stand-ins for Slack, Discord and Telegram."""

import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support.discord_server import DiscordServer, too_many_requests
from tests.support.fault_proxy import FaultProxy, HangUp, Refuse, Stall, is_send
from tests.support.posting import ALT_TEXT, Club, drill_stack
from tests.support.slack_server import SlackServer
from tests.support.stand_in import StandIn
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb

WORKER = "community_worker"
KILLS = 20
SERVERS = {
    "slack": SlackServer,
    "discord": DiscordServer,
    "discord_webhook": DiscordServer,
    "telegram": TelegramServer,
}
SENT, UNKNOWN = pb.DELIVERY_STATE_SENT, pb.DELIVERY_STATE_UNKNOWN


@dataclass
class Vendor:
    server: StandIn
    proxy: FaultProxy
    room: str

    def toml(self, name):
        """A name that ends in "-limited" has the default rates. The others are not paced."""
        keys = {"url": self.proxy.url}
        if not name.endswith("-limited"):
            keys |= {"rate_per_second": 1000, "room_rate_per_second": 1000}
        if name.startswith("discord_webhook"):
            return self.server.webhook_toml(name, self.room, **keys)
        return self.server.toml(name, **keys)


@pytest.fixture(scope="module")
def vendors():
    """By channel. Those that are limited enforce their vendor's rate limits."""
    with ExitStack() as cleanup:

        def start(kind, rate_limits):
            server = cleanup.enter_context(SERVERS[kind](rate_limits=rate_limits))
            return Vendor(
                server, cleanup.enter_context(FaultProxy(server.url)), server.create_room()
            )

        limited = {f"{kind}-limited": start(kind, rate_limits=True) for kind in SERVERS}
        yield {kind: start(kind, rate_limits=False) for kind in SERVERS} | limited


@pytest.fixture(scope="module")
def running(vendors):
    with drill_stack("".join(vendor.toml(name) for name, vendor in vendors.items())) as stack:
        yield stack


@pytest.fixture
def stack(running, vendors):
    yield running
    for vendor in vendors.values():
        vendor.proxy.heal()


def mirrored(stack, vendors, names):
    home, *mirrors = [{"channel": name, "destination": vendors[name].room} for name in names]
    return Club(stack.tenant(), **home, mirrors=mirrors)


def until_each(club, post, states):
    def arrived():
        return [each.state for each in club.read(post).announcements] == states

    eventually(arrived, timeout=120, interval=0.05)


def sending(text):
    return lambda request: is_send(request) and text.encode() in request.body


@pytest.mark.timeout(900)  # Twenty starts of a worker, beside other drills.
def test_twenty_kills_between_acceptance_and_receipt_make_no_second_message(stack, vendors):
    club = mirrored(stack, vendors, SERVERS)
    posts = []
    for number in range(KILLS):
        # This shows that the worker is back, and keeps the channels from looking dead.
        until_each(club, club.post(text="Unharmed"), [SENT] * 4)
        text = f"Interrupted {number:02}"
        stalls = [vendors[kind].proxy.inject(Stall(), when=sending(text)) for kind in SERVERS]
        posts.append(club.post(text=text))
        for stall in stalls:
            stall.wait_until_accepted()
        stack.restart(WORKER)

    for post in posts:
        until_each(club, post, [SENT, SENT, UNKNOWN, UNKNOWN])
    until_each(club, club.post(text="Unharmed"), [SENT] * 4)

    once_each = Counter({post.text: 1 for post in posts}, Unharmed=KILLS + 1)
    for position, kind in enumerate(SERVERS):
        shown = vendors[kind].server.messages(vendors[kind].room)
        assert Counter(message.text.splitlines()[0] for message in shown) == once_each
        assert all(ALT_TEXT in (m.posters[0][1] or m.text) for m in shown)
        ids = {message.text: message.id for message in shown}
        for post in posts:
            announcement = club.read(post).announcements[position]
            named = {"post_id": post.post_id, "announcement_id": announcement.announcement_id}
            attempts = club.moderator.ListAnnouncementAttempts(**named).attempts
            # The kill came before any timeout: the first attempt was never heard of again.
            assert not attempts[-1].HasField("end_time")
            assert not any(attempt.risk_accepted_by or attempt.found_by for attempt in attempts)
            if announcement.state == SENT:
                assert announcement.message_id == ids[post.text]
            else:
                assert announcement.reason == pb.DELIVERY_REASON_LEASE_EXPIRED
                assert (len(attempts), announcement.HasField("next_attempt_time")) == (1, False)


def test_the_default_rates_keep_a_burst_under_each_vendors_limit(stack, vendors):
    names = [f"{kind}-limited" for kind in SERVERS]
    club = mirrored(stack, vendors, names)
    # One more than any of them takes at once.
    for post in [club.post() for _ in range(6)]:
        until_each(club, post, [SENT] * 4)

    for vendor in map(vendors.get, names):
        assert len(vendor.server.messages(vendor.room)) == 6
        assert 429 not in {response.status for _, response in vendor.server.exchanges}


@pytest.fixture
def two_rooms(stack, vendors):
    def clubs(kind):
        rooms = (vendors[kind].server.create_room() for _ in range(2))
        return [Club(stack.tenant(), kind, room) for room in rooms]

    return clubs


def until_rate_limited(club, post):
    eventually(lambda: club.read(post).announcement.reason == pb.DELIVERY_REASON_RATE_LIMITED)


def test_a_routes_limit_in_one_room_holds_up_neither_other_rooms_nor_retractions(
    vendors, two_rooms
):
    discord, (busy, other) = vendors["discord"], two_rooms("discord")
    earlier = busy.until(busy.post(), "SENT")
    discord.proxy.inject(Refuse(429, too_many_requests(600).body))
    until_rate_limited(busy, busy.post())

    waiting = busy.post(text="Waiting")
    other.until(other.post(), "SENT")
    busy.delete(earlier)
    busy.until(earlier, "RETRACTED")

    assert busy.read(waiting).announcement.attempts == 0
    assert discord.server.messages(busy.destination) == []


def test_a_global_limit_holds_up_every_room(vendors, two_rooms):
    discord, (busy, other) = vendors["discord"], two_rooms("discord")
    other.let_the_outbox_turn()
    discord.proxy.inject(Refuse(429, too_many_requests(3, is_global=True).body))
    submission = busy.submission()
    before_the_limit = time.time()
    until_rate_limited(busy, busy.author.SubmitPost(**submission).post)

    other.until(other.post(), "SENT")

    assert discord.server.messages(other.destination)[-1].time >= before_the_limit + 3


def test_a_limit_on_reading_holds_up_look_ups_in_every_room_but_no_send(vendors, two_rooms):
    # The pause outlasts this test, so it is on the channel that no other test looks up in.
    slack, clubs = vendors["slack-limited"], two_rooms("slack-limited")

    def is_read(request):
        return request.target.endswith("conversations.history")

    slack.proxy.requests.clear()
    limit = slack.proxy.inject(Refuse(429, b"", {"Retry-After": "600"}), when=is_read)
    for club in clubs:
        slack.proxy.inject(HangUp())
        in_doubt = club.until(club.post(), "UNKNOWN")
        limit.wait_until_reached()
        club.let_the_outbox_turn()
        club.let_the_outbox_turn()
        assert club.read(in_doubt).announcement.state == UNKNOWN

    assert len(list(filter(is_read, slack.proxy.requests))) == 1
