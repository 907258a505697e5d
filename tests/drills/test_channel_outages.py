"""Outages of a webhook, against real processes with the default breaker and concurrency.

Everything is counted at the receiver. `pytest -s` prints the figures of docs/reliability.md.
"""

import base64
import json
import re
import secrets
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import urllib3

from tests.support.calls import new_id
from tests.support.installation import Installation
from tests.support.loopback_http import Response
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.v1 import community_post_pb2 as pb

API, WORKER, SECOND_WORKER = "community serve", "community work", "community work 2"
CONCURRENCY = 16
# Beyond the sends under way: four before the fifth doubt, and a try in two other rooms.
MORE_DOUBTS = 6


class Receiver(WebhookReceiver):
    """`fault` meets every request, as at a dead proxy. The room `broken` always answers 500."""

    def __init__(self):
        self.fault, self.mended = None, threading.Event()
        # The post of each POST, whatever its answer.
        self.asked, self.probes = [], 0
        super().__init__()

    def answer(self, request):
        data = json.loads(request.body)["data"] if request.method == "POST" else {}
        with self.lock:
            self.probes += not data
            self.asked += [data["post_id"]] if data else []
        if self.fault == "stall":
            self.mended.wait()
            return None
        if self.fault:
            return Response(502) if self.fault == "502" else None
        return Response(500) if data.get("destination") == "broken" else super().answer(request)

    def begin(self, fault):
        self.fault = fault
        if fault == "refuse":
            self.close()

    def mend(self):
        fault, self.fault = self.fault, None
        self.mended.set()
        if fault == "refuse":
            self.start()

    def arrived(self):
        return [event.data["post_id"] for event in self.announcements()]


class Site(Installation):
    """Its channels file changes while it runs. Posts have no file, so they need no approval."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.environments["community"]["WAYBILL_SEND_TIMEOUT_SECONDS"] = 4
        self.tables = {"team": self.chat.toml("team")}

    def publish(self, text, answer="channels file read again"):
        """Replace the file as an editor does, and wait for each process to say `answer`."""
        before = {name: self.log(name).count(answer) for name in self._processes}
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").replace(self.folder / "channels.toml")
        eventually(lambda: all(self.log(name).count(answer) > n for name, n in before.items()))

    def configure(self, **tables):
        self.tables |= tables
        self.publish("".join(self.tables.values()))

    def add_channels(self, *names):
        receivers = {name: self.enter_context(Receiver()) for name in names}
        self.configure(**{name: each.toml(name) for name, each in receivers.items()})
        return list(receivers.values())

    def lines(self, name, text):
        return [line for line in self.log(name).splitlines() if text in line]

    def metrics(self, name):
        page = urllib3.request("GET", f"http://{self.metrics_address(name)}/metrics", timeout=60)
        return page.data.decode().splitlines()


class Poster:
    """A tenant whose communities each have a room on every one of `channels`."""

    def __init__(self, site, channels, rooms=("lobby",)):
        self.actor, self.rooms = site.tenant().actor("member", "operator"), rooms
        for room in rooms:
            first, *mirrors = ({"channel": name, "destination": room} for name in channels)
            terms = {"community_id": room, "allow_text_only": True, "mirrors": mirrors}
            self.actor.PutCommunity(community=first | terms)

    def post(self, room="lobby"):
        reply = self.actor.SubmitPost(operation_id=new_id(), community_id=room, text="Hello")
        return reply.post.post_id

    def post_many(self, count):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(self.post, self.rooms * (count // len(self.rooms))))

    @contextmanager
    def posting(self):
        """Yields the ids, which grow until the block ends."""
        posts, enough = [], threading.Event()

        def keep_posting():
            while not enough.is_set():
                posts.append(self.post())

        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(keep_posting)
            try:
                yield posts
            finally:
                enough.set()
            running.result()

    def channel(self, name):
        return next(each for each in self.actor.ListChannels().channels if each.channel == name)

    def is_down(self, name):
        return self.channel(name).health == pb.CHANNEL_HEALTH_DOWN

    def doubts_once_drained(self, channel):
        """How many are UNKNOWN, when all the others are SENT."""

        def unsettled():
            stats = self.actor.GetQueueStats().deliveries
            return {each.state: each.count for each in stats if each.channel == channel}

        eventually(lambda: unsettled().keys() <= {pb.DELIVERY_STATE_UNKNOWN}, 300, interval=0.5)
        return unsettled().get(pb.DELIVERY_STATE_UNKNOWN, 0)


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    with Site(servers.fresh(), tmp_path_factory.mktemp("site")) as site:
        assert site.run("community migrate").returncode == 0
        site.start(API, WORKER)
        yield site


def assert_the_rest_arrived_once(receiver, posts, doubts):
    assert Counter(receiver.asked) == Counter(posts)
    assert len(receiver.arrived()) == len(posts) - doubts


def test_an_outage_of_1000_posts_costs_a_handful_and_ends_without_a_call(site):
    faults = ["502", "stall", "hang_up", "refuse"]
    receivers = dict(zip(faults, site.add_channels(*faults), strict=True))
    poster = Poster(site, faults, [f"room-{n}" for n in range(10)])
    for fault, receiver in receivers.items():
        receiver.begin(fault)

    posts = poster.post_many(1000)
    eventually(lambda: all(map(poster.is_down, faults)))
    for receiver in receivers.values():
        assert not receiver.arrived()
        receiver.mend()

    doubts = {fault: poster.doubts_once_drained(fault) for fault in faults}
    print(f"\nOf 1,000 posts, these need a person: {doubts}")
    for fault, receiver in receivers.items():
        assert doubts[fault] <= (0 if fault == "refuse" else 30)
        assert_the_rest_arrived_once(receiver, posts, doubts[fault])
        assert not poster.is_down(fault)


def test_a_room_that_answers_500_leaves_its_channels_sends_to_the_other_rooms(site):
    troubled, healthy = site.add_channels("troubled", "healthy")
    unlucky = Poster(site, ["troubled"], ["broken"])
    poster = Poster(site, ["troubled", "healthy"], ["lobby", "annex"])
    # With nothing else to send, the room takes its channel down too, until another has a post.
    stuck = set(unlucky.post_many(200))
    eventually(lambda: unlucky.is_down("troubled"))
    posts = [poster.post()]
    assert poster.doubts_once_drained("troubled") == 0
    before, probes = len(troubled.asked), troubled.probes

    posts += poster.post_many(400)
    eventually(lambda: len(healthy.events) == len(posts), interval=0.005)
    kept_up = len(troubled.events) - 1

    assert poster.doubts_once_drained("troubled") == 0
    wasted = len(stuck.intersection(troubled.asked[before:]))
    print(f"\nA broken room took {wasted} sends beside 400; {kept_up} kept up with a healthy twin.")
    assert wasted <= 8
    assert Counter(troubled.arrived()) == Counter(posts)
    assert troubled.probes == probes
    changes = re.findall(r'"channel (down|up)"', "".join(site.lines(WORKER, '"troubled"')))
    assert changes == ["down", "up"]
    assert unlucky.channel("troubled").down_rooms


def test_a_secret_is_rotated_under_load_and_no_delivery_fails(site):
    (receiver,) = site.add_channels("rotated")
    poster = Poster(site, ["rotated"])
    old, new = receiver.secret, "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()

    def see_traffic_with(signatures):
        enough = len(receiver.events) + 2 * CONCURRENCY
        eventually(lambda: len(receiver.events) >= enough)
        assert len(receiver.requests[-1].headers["webhook-signature"].split()) == signatures

    with poster.posting() as posts:
        see_traffic_with(1)
        site.configure(rotated=receiver.toml("rotated", secret=None, secrets=[new, old]))
        see_traffic_with(2)
        receiver.secret = new
        see_traffic_with(2)
        site.configure(rotated=receiver.toml("rotated"))
        see_traffic_with(1)

    assert poster.doubts_once_drained("rotated") == 0
    print(f"\n{len(posts)} posts during a rotation took {len(receiver.asked)} requests.")
    assert_the_rest_arrived_once(receiver, posts, doubts=0)


def test_a_channel_is_added_and_a_bad_file_refused_without_a_restart(site):
    (receiver,) = site.add_channels("added")
    poster = Poster(site, ["added"])

    site.publish('[channels.added]\nkind = "webhook"\ntenants = ["*"]', "channels file refused")
    for name in (API, WORKER):
        assert "channels.added.url: is required" in site.log(name)
        assert "waybill_channels_file_valid 0.0" in site.metrics(name)
    post = poster.post()
    assert eventually(receiver.arrived) == [post]
    assert poster.channel("added").kind == "webhook"

    site.configure()
    assert all("waybill_channels_file_valid 1.0" in site.metrics(name) for name in (API, WORKER))


def test_two_workers_share_a_breaker_and_each_loses_only_its_sends_under_way(site):
    (receiver,) = site.add_channels("shared")
    poster = Poster(site, ["shared"])
    site.start(SECOND_WORKER)
    receiver.begin("502")
    posts = []
    for _ in range(5):
        posts.append(poster.post())
        poster.doubts_once_drained("shared")
    assert poster.is_down("shared")
    for name in (WORKER, SECOND_WORKER):
        assert 'waybill_channel_up{channel="shared"} 0.0' in site.metrics(name)
    posts += poster.post_many(100)
    probes = receiver.probes
    eventually(lambda: receiver.probes > probes)
    assert len(receiver.asked) == 5
    receiver.mend()
    assert poster.doubts_once_drained("shared") == 5
    assert_the_rest_arrived_once(receiver, posts, doubts=5)

    receiver.mended.clear()
    receiver.begin("stall")
    posts += poster.post_many(100)
    eventually(lambda: poster.is_down("shared"))
    receiver.mend()
    doubts = poster.doubts_once_drained("shared") - 5
    site.stop(SECOND_WORKER)
    print(f"\nWith two workers, a stall left {doubts} of 100 posts for a person.")
    assert doubts <= 2 * CONCURRENCY + MORE_DOUBTS
    assert_the_rest_arrived_once(receiver, posts, doubts + 5)


def test_behind_another_tenants_2000_posts_a_single_one_is_among_the_first_sends(site):
    (receiver,) = site.add_channels("crowded")
    busy = Poster(site, ["crowded"], [f"room-{n}" for n in range(100)])
    quiet = Poster(site, ["crowded"])
    site.stop(WORKER)
    busy.post_many(2000)
    single = quiet.post()

    site.start(WORKER)
    eventually(lambda: single in receiver.asked, 120)
    busy.actor.PauseChannel(channel="crowded")

    place = receiver.asked.index(single) + 1
    print(f"\nBehind 2,000 posts, the single one arrived as number {place}.")
    # The first sends start together, and the quickest of the next may overtake one of them.
    assert place <= 2 * CONCURRENCY
