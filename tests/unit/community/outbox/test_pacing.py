"""Rate limits hold at their own scope: a room, a kind of request, or the whole account."""

from types import SimpleNamespace

import pytest

from community_svc.domain.outcomes import Refused
from community_svc.outbox import pacing


@pytest.mark.parametrize(
    ("scope", "sent", "retracted"),
    [
        ({}, {"annex"}, 0),
        ({"this_route_only": True}, {"annex"}, 1),
        ({"all_rooms": True}, set(), 0),
        ({"all_rooms": True, "this_route_only": True}, set(), 1),
    ],
)
def test_a_limit_on_sends_pauses_only_its_scope(
    world, receiver, monkeypatch, scope, sent, retracted
):
    world.community("annex")
    earlier = world.post()
    world.send()
    limit = Refused("429", retryable=True, rate_limited=True, retry_after_seconds=600, **scope)
    with monkeypatch.context() as patch:
        patch.setattr(world.sender.channel.adapter, "send", lambda _: limit)
        world.post()
        world.send()

    world.post(), world.post(community_id="annex"), world.delete(earlier)
    world.send()

    assert {each.data["destination"] for each in receiver.announcements()[1:]} == sent
    assert world.retract() == retracted
    world.pass_time(601)
    assert (world.send() + len(sent), world.retract() + retracted) == (3, 1)


def test_a_rooms_rate_holds_for_all_its_communities_and_for_no_other_room(make_world, receiver):
    world = make_world({"room_rate_per_second": 0.001})
    world.community("sharing", destination="hikers")
    world.community("annex")
    for community_id in ("hikers", "hikers", "sharing", "annex"):
        world.post(community_id=community_id)

    assert (world.send(), world.send()) == (2, 0)
    assert {each.data["destination"] for each in receiver.announcements()} == {"hikers", "annex"}
    world.pass_time(1001)
    assert (world.send(), world.send()) == (1, 0)


@pytest.mark.parametrize(
    ("rates", "short_rest", "quiet_after"),
    [
        ({}, 1, 1),
        ({"rate_per_second": 25}, 0.05, 1.04),
        ({"rate_per_second": 2, "room_rate_per_second": 0.25}, 0.5, 5),
        ({"room_rate_per_second": 1}, 0.25, 2),
    ],
)
def test_a_worker_looks_often_only_until_the_rates_would_have_let_a_send_out(
    make_world, monkeypatch, rates, short_rest, quiet_after
):
    now = 0
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: now))
    pace = pacing.Pace(make_world(rates).sender.channel, poll_seconds=1)
    assert pace.rest_seconds() == 1

    pace.expect_work()
    now = quiet_after - 0.01
    assert pace.rest_seconds() == short_rest
    now = quiet_after + 0.01
    assert pace.rest_seconds() == 1
