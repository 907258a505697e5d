"""The breakers: an outage costs a handful of posts, and a broken room costs only itself."""

import json

import pytest

from community_svc.settings import Settings
from tests.support.calls import refused
from tests.support.community_world import delivery
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb

LONGEST_PAUSE = 301


@pytest.fixture
def answers(receiver, monkeypatch):
    """The receiver's status for a room, or under "*" for every request. `posts` counts sends."""

    class Answers(dict):
        posts = 0

    answers, healthy = Answers(), receiver.answer

    def answer(request):
        room = json.loads(request.body)["data"]["destination"] if request.method == "POST" else ""
        answers.posts += request.method == "POST"
        status = answers.get(room) or answers.get("*")
        return Response(status) if status else healthy(request)

    monkeypatch.setattr(receiver._server, "answer", answer)
    return answers


def channel(world):
    return next(c for c in world.operator.ListChannels().channels if c.channel == world.channel)


def drain(world, slots=1):
    while world.send(slots):
        pass


def post(world, count, *rooms):
    media_id = world.media()
    rooms = rooms or ["hikers"]
    return [world.post(media_id=media_id, community_id=r) for _ in range(count) for r in rooms]


def test_five_doubts_stop_a_channel_and_its_probes_spend_no_post(world, answers, receiver):
    answers["*"], posts = 502, post(world, 12)
    drain(world)
    assert (answers.posts, channel(world).health) == (5, pb.CHANNEL_HEALTH_DOWN)
    assert channel(world).last_fault == "HTTP 502"

    for pause in (2, 4, 8, 16, 32, 64, 128, 256, 300, 300):
        (now,) = world.sql("SELECT now()")[0]
        left = channel(world).next_probe_time.ToDatetime(now.tzinfo) - now
        assert pause / 2 < left.total_seconds() + 1 <= pause + 1
        world.pass_time(pause)
        assert world.send() == 1
    assert answers.posts == 5
    assert [(delivery(p), p.announcement.attempts) for p in map(world.read, posts[5:])] == [
        ("QUEUED", 0)
    ] * 7

    answers.clear()
    world.pass_time(LONGEST_PAUSE)
    # A read, one post, and then the rest.
    assert [world.send() for _ in range(4)] == [1, 1, 6, 0]
    assert (len(receiver.announcements()), channel(world).health) == (7, pb.CHANNEL_HEALTH_UP)


def test_where_only_sends_fail_each_probe_is_one_post_for_all_workers(world, answers):
    answers["hikers"], _ = 502, post(world, 12)
    drain(world)
    world.pass_time(LONGEST_PAUSE)
    assert world.send() == 1
    (trial,) = world.sender.claim(16)
    assert world.service.sender(world.channel).claim(16) == []
    world.sender.record([world.sender.perform(trial)])
    assert (world.send(), answers.posts) == (0, 6)


def test_a_receiver_that_fails_every_read_does_not_stay_down_for_good(world, answers, receiver):
    answers["*"], _ = 502, post(world, 8)
    drain(world)
    answers.clear()
    answers[""] = 502
    for _ in range(17):
        assert not receiver.announcements()
        world.pass_time(LONGEST_PAUSE)
        drain(world)
    assert (len(receiver.announcements()), channel(world).health) == (3, pb.CHANNEL_HEALTH_UP)


def test_an_idle_channel_opens_again_by_a_read(world, answers):
    answers["*"], _ = 502, post(world, 5)
    drain(world)
    answers.clear()
    world.operator.ResumeChannel(channel=world.channel)
    drain(world)
    assert (channel(world).health, answers.posts) == (pb.CHANNEL_HEALTH_UP, 5)


def test_refusals_and_scattered_doubts_stop_nothing(world, receiver):
    receiver.script(Response(403), times=6)
    for _ in range(2):
        receiver.script(Response(502), times=4)
        receiver.script(Response(200))
    post(world, 17)
    drain(world)
    assert (len(receiver.requests), channel(world).last_fault) == (17, "")


def test_with_connections_refused_no_post_needs_a_person_even_after_a_night(world, receiver):
    posts = post(world, 12)
    receiver.close()
    for _ in range(50):
        drain(world)
        world.pass_time(1800)
    assert sum(world.read(each).announcement.attempts for each in posts) == 5 + 2
    receiver.start()
    drain(world)
    assert {delivery(world.read(each)) for each in posts} == {"SENT"}
    assert len(receiver.announcements()) == 12


def test_the_default_tries_outlast_a_day_even_at_their_shortest(world):
    tries = Settings.model_fields["max_send_tries"].default
    policy = world.service.policies[world.channel]
    full = (
        min(policy.first_backoff * 2 ** min(n, 20), policy.max_backoff) for n in range(tries - 1)
    )
    assert sum(pause.total_seconds() / 2 for pause in full) >= 24 * 3600


def test_a_broken_room_is_held_alone(world, answers, receiver):
    world.community("annex")
    answers["hikers"], _ = 500, post(world, 20)
    drain(world)

    for rounds in range(1, 8):
        post(world, 4, "annex")
        drain(world, slots=16)
        assert len(receiver.announcements()) == 4 * rounds
        assert channel(world).health == pb.CHANNEL_HEALTH_UP
        world.pass_time(LONGEST_PAUSE)

    assert answers.posts - 28 == 5 + 7
    assert [room.community_id for room in channel(world).down_rooms] == ["hikers"]
    assert not world.new_tenant().actor("operator").ListChannels().channels[0].down_rooms


def test_an_outage_of_many_rooms_does_not_cost_a_post_in_each(world, answers):
    rooms = [world.community(f"room-{n}").community_id for n in range(20)]
    answers["*"], _ = 502, post(world, 5)
    drain(world)
    post(world, 2, *rooms)
    drain(world, slots=16)
    assert answers.posts == 5 + 2


def test_a_tenants_one_post_passes_anothers_backlog_however_many_its_communities(world):
    post(world, 2, *(world.community(f"room-{n}").community_id for n in range(30)))
    other = world.neighbour()
    other.post()
    first = world.sender.claim(2)
    assert other.tenant.id in {each.announcement.tenant_id for each in first}


def test_a_pause_holds_one_tenants_posts_and_updates_but_not_its_retractions(world, receiver):
    world.community("hikers", 1, update_messages=True)
    edited, deleted = post(world, 2)
    world.send()
    paused = world.operator.PauseChannel(channel=world.channel, operation_id="pause")
    other = world.neighbour()
    held, free = world.post(), other.post()
    world.edit(edited, text="New"), world.delete(deleted)

    assert (paused.channel.paused, channel(other).paused) == (True, False)
    assert (world.send(), world.update(), world.retract()) == (1, 0, 1)
    assert (delivery(world.read(held)), delivery(other.read(free))) == ("QUEUED", "SENT")

    world.operator.ResumeChannel(channel=world.channel)
    replay = world.operator.PauseChannel(channel=world.channel, operation_id="pause")
    assert (replay.replayed, replay.channel.paused) == (True, False)
    assert (world.send(), world.update()) == (1, 1)


def test_a_check_posts_nothing_and_tells_a_dead_receiver(world, receiver):
    assert world.operator.CheckChannel(channel=world.channel).ok
    receiver.close()
    reply = world.operator.CheckChannel(channel=world.channel)
    receiver.start()
    assert (reply.ok, receiver.events) == (False, [])
    assert any(check.HasField("ok") and not check.ok and check.detail for check in reply.checks)


def test_another_tenants_channel_is_neither_listed_nor_usable(make_world):
    restricted = make_world({"tenants": ["only-us"]}, tenant_id="only-us")
    stranger = restricted.new_tenant().actor("operator")
    assert restricted.channel not in [each.channel for each in stranger.ListChannels().channels]
    for rpc in ("PauseChannel", "ResumeChannel", "CheckChannel", "ListPosts"):
        with refused("INVALID_ARGUMENT"):
            getattr(stranger, rpc)(channel=restricted.channel)


def test_a_community_that_does_not_exist_is_an_error_in_a_list(world):
    for call in (world.member.ListPosts, world.moderator.ListReports):
        assert not call(community_id="hikers").next_page_token
        with refused("COMMUNITY_NOT_FOUND"):
            call(community_id="hiker")


def test_statistics_count_by_reason(world, receiver):
    for status in (403, 403, 408):
        receiver.script(Response(status))
    post(world, 3)
    world.send()
    (failed,) = world.operator.GetQueueStats().deliveries
    assert (failed.count, {each.reason: each.count for each in failed.reasons}) == (
        3,
        {pb.DELIVERY_REASON_REFUSED: 2, pb.DELIVERY_REASON_TEMPORARILY_UNAVAILABLE: 1},
    )


def test_resends_whose_window_closed_in_the_outage_do_not_delay_its_end(
    make_world, answers, receiver
):
    world = make_world({"dedupe_window_seconds": 60})
    answers["*"], _ = 502, post(world, 5)
    drain(world)
    world.pass_time(LONGEST_PAUSE)
    post(world, 3)
    answers.clear()

    # A read, five resends that are dropped, one post, and then the rest.
    for _ in range(8):
        world.send()
    assert (len(receiver.announcements()), channel(world).health) == (3, pb.CHANNEL_HEALTH_UP)


def test_a_room_that_is_down_is_forgotten_once_nothing_waits_for_it(world, answers):
    world.community("annex")
    answers["hikers"], _ = 500, post(world, 7)
    drain(world)
    post(world, 1, "annex")
    drain(world)

    world.operator.PauseChannel(channel=world.channel)
    world.pass_time(2 * LONGEST_PAUSE)
    drain(world)
    assert channel(world).down_rooms

    world.community("hikers", 1, destination="new-room")
    world.operator.ResumeChannel(channel=world.channel)
    drain(world)
    world.pass_time(LONGEST_PAUSE)
    drain(world)
    assert not channel(world).down_rooms


def test_sends_beside_a_room_that_is_down_take_no_lock_for_it(world, answers, monkeypatch):
    world.community("annex")
    answers["hikers"], _ = 500, post(world, 20)
    drain(world)
    for _ in range(4):
        post(world, 1, "annex")
        world.pass_time(LONGEST_PAUSE)
        drain(world)

    post(world, 3, "annex")
    monkeypatch.delattr("community_svc.db.breaker_rows.changing")
    assert (world.send(), len(channel(world).down_rooms)) == (3, 1)
