from datetime import UTC, datetime, timedelta

import pytest

from community_svc.outbox import old_attempts
from tests.support.loopback_http import Response


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("shared.db.pruning.BATCH", 50)


def sent(world, receiver, *answer):
    if answer:
        receiver.script(*answer, store=True)
    post = world.post()
    world.send()
    return post


def prune(world, seconds_ago=-1):
    list(old_attempts.prune(world.service.db, datetime.now(UTC) - timedelta(seconds=seconds_ago)))


def test_nothing_is_pruned_unless_that_is_turned_on(make_world):
    assert make_world().service.pruners() == {}
    assert list(make_world(attempt_retention_seconds=60).service.pruners()) == ["attempts"]


@pytest.mark.parametrize("receipt", ["seen-7", None])
def test_a_message_is_still_retracted_when_its_attempt_is_gone(world, receiver, receipt):
    post = sent(world, receiver, Response(502))
    found = {"resolution": "RESOLUTION_FOUND", "message_id": receipt, "expected_attempts": 1}
    world.moderator.ResolveAnnouncement(post_id=post.post_id, **found)
    prune(world, seconds_ago=60)
    assert len(world.attempts(post)) == 1
    prune(world)
    assert world.attempts(post) == []
    world.delete(post)
    world.retract()
    assert [event.data["message_id"] for event in receiver.retractions()] == [receipt]


def test_attempts_stay_while_a_decision_or_a_doubt_needs_them(world, receiver):
    unknown, abandoned, resent = (sent(world, receiver, Response(502)) for _ in range(3))
    failed = sent(world, receiver, Response(403))
    for post, resolution in ((abandoned, "ABANDON"), (resent, "NOT_FOUND")):
        world.moderator.ResolveAnnouncement(
            post_id=post.post_id, expected_attempts=1, resolution=f"RESOLUTION_{resolution}"
        )
    world.send()
    prune(world)
    kept = [world.attempts(post) for post in (unknown, abandoned, failed, resent)]
    assert [[each.attempt for each in attempts] for attempts in kept] == [[1], [1], [1], [2]]


def test_the_receipt_of_a_second_message_stays(world, receiver):
    post = world.post()
    [slow] = world.sender.claim(1)
    world.pass_time(3600)
    world.service.recover_lapsed()
    world.moderator.ResolveAnnouncement(
        post_id=post.post_id, expected_attempts=1, resolution="RESOLUTION_NOT_FOUND"
    )
    world.send()
    world.sender.record([world.sender.perform(slow)])
    prune(world)
    world.delete(post)
    world.retract()
    assert {e.data["message_id"] for e in receiver.retractions()} >= {"message-1", "message-2"}
