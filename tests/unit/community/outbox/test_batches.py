"""Settling many announcements at once, all of them or a few at a time."""

from datetime import UTC, datetime

import pytest

from community_svc.db import post_rows
from shared.errors import Outage
from tests.support.calls import refused
from tests.support.community_world import delivery
from tests.support.loopback_http import Response


@pytest.fixture
def posts(world, receiver):
    """Two FAILED, and then four UNKNOWN."""
    receiver.script(Response(403), times=2)
    receiver.script(Response(502), times=4)
    posts = [world.post() for _ in range(6)]
    while world.send(1):
        pass
    return posts


def resolve(world, resolution, **fields):
    return world.operator.BatchResolveAnnouncements(
        **{"end_time": datetime.now(UTC), "resolution": f"RESOLUTION_{resolution}"} | fields
    )


def counts(reply):
    return reply.failed_count, reply.unknown_count, reply.remaining_count


def test_found_settles_doubts_whatever_their_posts_state_and_sends_nothing(world, posts):
    world.moderate(posts[-1], "HIDE")
    assert counts(resolve(world, "FOUND", validate_only=True, limit=3)) == (0, 3, 1)
    assert counts(resolve(world, "FOUND", limit=3)) == (0, 3, 1)
    assert delivery(world.read(posts[-1])) == "UNKNOWN"
    assert counts(resolve(world, "FOUND")) == (0, 1, 0)
    assert [delivery(world.read(post)) for post in posts] == ["FAILED"] * 2 + ["SENT"] * 4
    assert (world.attempts(posts[2])[0].found_by, world.send()) == (world.operator.id, 0)


def test_abandon_takes_failed_ones_only_if_they_are_named(world, posts):
    assert counts(resolve(world, "ABANDON")) == (0, 4, 0)
    assert counts(resolve(world, "ABANDON", states=["DELIVERY_STATE_FAILED"])) == (2, 0, 0)
    assert {delivery(world.read(post)) for post in posts} == {"ABANDONED"}


@pytest.mark.parametrize(
    ("resolution", "fields", "field"),
    [
        ("NOT_FOUND", {}, "resolution"),
        ("FOUND", {"states": ["DELIVERY_STATE_FAILED"]}, "states"),
        ("FOUND", {"limit": -1}, "limit"),
        ("FOUND", {"channel": "typo"}, "channel"),
        ("FOUND", {"end_time": None}, "end_time"),
    ],
)
def test_a_bad_batch_is_refused(world, resolution, fields, field):
    with refused("INVALID_ARGUMENT") as error:
        resolve(world, resolution, **fields)
    assert list(error.value.violations) == [field]


def test_repeats_of_a_call_that_was_cut_short_share_its_limit(world, posts, monkeypatch):
    batch = {"operation_id": "1", "end_time": datetime.now(UTC), "accept_duplicate_risk": True}
    next_chunk = post_rows.next_chunk

    def only_the_first(conn, wanted, after):
        if after:
            raise Outage("database")
        return next_chunk(conn, wanted, after)[:2]

    with monkeypatch.context() as patch:
        patch.setattr(post_rows, "next_chunk", only_the_first)
        with refused("UNAVAILABLE"):
            world.operator.BatchRetryAnnouncements(**batch, limit=3)

    assert counts(world.operator.BatchRetryAnnouncements(**batch, limit=3)) == (0, 1, 3)
    assert counts(world.operator.BatchRetryAnnouncements(**batch, limit=3)) == (0, 0, 3)
    assert [delivery(world.read(post)) for post in posts] == ["QUEUED"] * 3 + ["UNKNOWN"] * 3
