"""Posts follow a media through decisions that are taken back."""

from itertools import product

import pytest

from tests.support.approval import at_version, delete
from tests.support.community_world import content, delivery
from tests.support.deployment import review
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb

# What each step leaves a gated and an ungated post as. A reopening goes by what it takes back.
AFTER = {
    "APPROVE": ("VISIBLE", "VISIBLE"),
    "REJECT": ("MEDIA_REJECTED", "MEDIA_REJECTED"),
    "reopen APPROVE": ("PENDING_APPROVAL", "VISIBLE"),
    "reopen REJECT": ("MEDIA_REJECTED", "MEDIA_REJECTED"),
    "delete": ("MEDIA_DELETED", "MEDIA_DELETED"),
}


def histories(decisions):
    """Every order of up to this many decisions, ended after each step, or there by a deletion."""
    found = set()
    for verdicts in product(["APPROVE", "REJECT"], repeat=decisions):
        steps = [step for verdict in verdicts for step in (verdict, f"reopen {verdict}")]
        for end in range(1, len(steps) + 1):
            found |= {tuple(steps[:end]), (*steps[:end], "delete")}
    return sorted(found)


@pytest.fixture
def world(following_world):
    following_world.community("gated", require_approval=True)
    return following_world


def take(desk, media, step):
    if step == "delete":
        return delete(desk.librarian, media).media
    if step.startswith("reopen"):
        return desk.librarian.ReopenReview(**at_version(media)).media
    return review(desk.reviewer, media, step)


def follow_to(world, media):
    """The feed can be held back for a moment by other tests' transactions."""

    def knows_version():
        while world.service.follower.run_once():
            pass
        return known(world, media).version >= media.version

    eventually(knows_version)


def known(world, media):
    [row] = world.sql("SELECT * FROM media_states WHERE media_id = :id", id=media.media_id)
    return row


def standing(world, post):
    post = world.read(post)
    reason = pb.BlockReason.Name(post.block_reason).removeprefix("BLOCK_REASON_")
    return reason if post.block_reason else content(post)


def posts_of(world, media):
    return [world.post(media_id=media.media_id, community_id=c) for c in ("gated", "hikers")]


def check(world, media, posts, step):
    follow_to(world, media)
    assert tuple(standing(world, post) for post in posts) == AFTER[step]
    assert known(world, media).copies_ordered == (AFTER[step][1] == "VISIBLE")


@pytest.mark.parametrize("stopped", ["never", "throughout", "after the first step"])
def test_every_order_ends_as_its_last_step_says(world, desk, stopped):
    for steps in histories(2):
        media = desk.inspected()
        posts = posts_of(world, media)
        for number, step in enumerate(steps):
            media = take(desk, media, step)
            if stopped == "never" or (stopped == "after the first step" and not number):
                check(world, media, posts, step)
        check(world, media, posts, steps[-1])


def test_a_gated_posts_message_is_retracted_and_not_sent_again(world, desk, receiver):
    media = desk.approved()
    gated, ungated = posts_of(world, media)
    assert world.send() == 2
    media = take(desk, media, "reopen")
    follow_to(world, media)
    world.retract()
    assert len(receiver.retractions()) == 1
    assert world.read(gated).announcement.retraction_state == pb.RETRACTION_STATE_RETRACTED
    assert not world.read(ungated).announcement.retraction_state

    follow_to(world, take(desk, media, "APPROVE"))
    assert content(world.read(gated)) == "VISIBLE"
    assert world.send() == 0


def test_a_post_that_a_rejection_kept_back_is_announced_once_it_is_approved(world, desk):
    media = take(desk, desk.inspected(), "REJECT")
    post = world.post(media_id=media.media_id)
    media = take(desk, media, "reopen")
    claimed = desk.reviewer.StartReview(**at_version(media)).media
    follow_to(world, claimed)
    assert (standing(world, post), world.send()) == ("MEDIA_REJECTED", 0)

    follow_to(world, take(desk, claimed, "APPROVE"))
    assert world.send() == 1
    assert delivery(world.read(post)) == "SENT"


def test_a_submit_that_asks_learns_of_a_reopened_rejection(world, desk):
    media = take(desk, take(desk, desk.inspected(), "REJECT"), "reopen")
    assert standing(world, world.post(media_id=media.media_id)) == "MEDIA_REJECTED"


def test_reading_the_feed_again_does_not_bring_an_old_rejection_back(world, desk, monkeypatch):
    media = desk.inspected()
    for step in ("REJECT", "reopen", "APPROVE"):
        media = take(desk, media, step)
    post = world.post(media_id=media.media_id)
    follow_to(world, media)
    whole = world.service.approval.events

    for event in desk.service.ListMediaEvents(media_id=media.media_id).events:
        page = whole("", 0)
        del page.events[:]
        page.events.append(event)
        page.cursor = world.sql("SELECT cursor FROM media_feed")[0].cursor
        monkeypatch.setattr(world.service.approval, "events", lambda *_, page=page: page)
        world.service.follower.run_once()
    assert world.read(post).version == post.version


def test_decisions_count_after_a_restore_has_set_the_versions_back(world, desk):
    media = desk.approved()
    posts = posts_of(world, media)
    follow_to(world, media)
    world.sql("UPDATE media_states SET version = 99 WHERE media_id = :id", id=media.media_id)
    for step in ("reopen APPROVE", "REJECT", "reopen REJECT", "APPROVE"):
        media = take(desk, media, step)

        def has_followed(step=step):
            world.service.follower.run_once()
            return tuple(standing(world, post) for post in posts) == AFTER[step]

        eventually(has_followed)
