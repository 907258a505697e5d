"""Communities whose moderators approve each post, and each edit."""

import pytest

from shared.jobs.queue import Job
from tests.support.calls import refused
from tests.support.community_world import content, delivery
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture
def world(make_world):
    world = make_world()
    world.community("hikers", 1, review_posts=True, update_messages=True)
    return world


def waiting(actor):
    return [post.post_id for post in actor.ListPosts(awaiting_review=True).posts]


def approved(world, **fields):
    post = world.moderate(world.post(**fields), "APPROVE")
    world.send()
    return post


def test_nothing_is_shown_or_announced_until_the_version_that_was_read_is_approved(world, receiver):
    post = world.post(media_id=world.media(state="APPROVED"))
    assert (content(post), world.send()) == ("PENDING_APPROVAL", 0)
    assert "moderator" in post.receipt.message
    assert (waiting(world.moderator), waiting(world.member)) == ([post.post_id], [])
    approve = {"post_id": post.post_id, "action": "MODERATION_ACTION_APPROVE"}

    world.edit(post, text="Swapped")

    with refused("VERSION_CONFLICT"):
        world.moderator.ModeratePost(**approve, expected_version=post.version)
    with refused("INVALID_ARGUMENT"):
        world.moderator.ModeratePost(**approve)
    assert content(world.moderate(post, "APPROVE")) == "VISIBLE"
    assert (world.send(), waiting(world.moderator)) == (1, [])
    assert [each.data["text"] for each in receiver.announcements()] == ["Swapped"]
    with refused("INVALID_TRANSITION"):
        world.moderate(post, "APPROVE")


def test_an_edit_waits_while_the_approved_words_stay_up(world, receiver):
    post = approved(world, text="First")
    world.edit(post, text="Second")
    edited = world.edit(post, alt_text="A hut")

    assert (edited.text, edited.revision, content(edited)) == ("First", 1, "VISIBLE")
    pending = edited.pending_revision
    assert (pending.text, pending.alt_text, pending.revision) == ("Second", "A hut", 2)
    assert edited.receipt.next_action == pb.NEXT_ACTION_WAIT
    assert "Second" not in str(world.member.GetPost(post_id=post.post_id))
    assert (waiting(world.moderator), waiting(world.member)) == ([post.post_id], [])
    assert world.update() == 0

    now = world.moderate(post, "APPROVE")

    assert (now.text, now.alt_text, now.revision) == ("Second", "A hut", 2)
    assert not now.HasField("pending_revision")
    assert (world.update(), receiver.updates()[0].data["text"]) == (1, "Second")
    revisions = world.author.ListPostRevisions(post_id=post.post_id).revisions
    assert [each.text for each in revisions] == ["First"]


@pytest.mark.parametrize(("action", "retractions"), [("APPROVE", 1), ("DECLINE_EDIT", 0)])
def test_a_waiting_file_is_copied_and_the_one_that_loses_is_let_go(world, action, retractions):
    def copied():
        ordered = "SELECT media_id::text FROM media_states WHERE copies_ordered AND tenant_id = :id"
        return {each for (each,) in world.sql(ordered, id=world.tenant.id)}

    post, other = approved(world), world.media()
    world.edit(post, media_id=other)
    assert (copied(), world.retract()) == ({post.media_id, other}, 0)

    now = world.moderate(post, action)

    assert now.media_id == (other if action == "APPROVE" else post.media_id)
    assert (copied(), world.retract()) == ({now.media_id}, retractions)


def test_hiding_editing_and_restoring_gets_no_words_past_the_moderator(world):
    post = approved(world)
    world.moderate(post, "HIDE")
    world.edit(post, text="Unread")
    assert content(world.moderate(post, "RESTORE")) == "PENDING_APPROVAL"


def test_withdrawing_the_rights_does_not_wait(world):
    post = approved(world)
    assert content(world.edit(post, has_posting_rights=False)) == "BLOCKED"
    assert world.retract() == 1


def test_deleting_erases_the_edit_that_waits(world):
    post = approved(world)
    world.edit(post, text="marker", alt_text="marker")
    assert "marker" not in str(world.delete(post))
    for table in ("posts", "attachments"):
        rows = world.sql(f"SELECT r::text FROM {table} AS r WHERE post_id = :id", id=post.post_id)
        assert "marker" not in str(rows)


def test_approving_the_words_does_not_open_the_gate_for_the_media(world):
    world.community("both", review_posts=True, require_approval=True)
    post = world.moderate(world.post(community_id="both"), "APPROVE")
    assert (content(post), world.send()) == ("PENDING_APPROVAL", 0)


def test_turning_review_off_releases_posts_and_edits(world):
    edited = approved(world)
    world.edit(edited, text="Later")
    new = world.post()

    world.community("hikers", 2)
    world.service.communities.apply_terms(Job(world.tenant.id, variant="hikers"))

    assert (world.read(edited).text, delivery(world.read(new))) == ("Later", "QUEUED")
    assert waiting(world.moderator) == []
