"""From SubmitPost to the chat inbox. Messages are counted there, not in the service."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import new_id, refused
from tests.support.deployment import WAIT, review, send_file, upload
from tests.support.make_media import photo
from tests.support.posting import ALT_TEXT, CAPTION, Club, states
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture
def club(tenant):
    return Club(tenant)


@pytest.fixture
def announced(inbox):
    return lambda post: inbox.messages(post_id=post.post_id, type="post.announced")


def saved_posts(club):
    every_state = pb.ContentState.values()[1:]
    return club.moderator.ListPosts(community_id=club.id, content_states=every_state).posts


def test_fifty_simultaneous_identical_submits_give_one_post_and_one_message(club, inbox):
    submission, together = club.submission(), threading.Barrier(50)

    def submit(_):
        together.wait()
        return club.author.SubmitPost(**submission)

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(submit, range(50)))

    (post,) = saved_posts(club)
    assert {reply.post.post_id for reply in replies} == {post.post_id}
    assert sum(not reply.replayed for reply in replies) == 1
    sent = club.until(post, "VISIBLE", "SENT")
    club.let_the_outbox_turn()
    message, _later = inbox.messages(club.destination)
    assert message["message_id"] == sent.announcement.message_id
    said = {"post_id": post.post_id, "text": CAPTION, "alt_text": ALT_TEXT}
    assert said.items() <= message["data"].items()


def test_many_different_posts_are_each_announced_once(club, inbox):
    submissions = [club.submission(text=f"Post {number}") for number in range(60)]
    with ThreadPoolExecutor(12) as pool:
        posts = list(pool.map(lambda fields: club.author.SubmitPost(**fields).post, submissions))

    receipts = {post.post_id: club.until(post, "SENT").announcement.message_id for post in posts}

    messages = inbox.messages(club.destination)
    assert len(messages) == 60
    assert {message["data"]["post_id"]: message["message_id"] for message in messages} == receipts


def test_the_same_operation_id_with_changed_content_is_refused(club):
    submission = club.submission()
    post = club.author.SubmitPost(**submission).post

    with refused("OPERATION_ID_REUSED") as error:
        club.author.SubmitPost(**submission | {"text": "Another caption"})

    assert error.value.metadata["post_id"] == post.post_id
    assert [saved.text for saved in saved_posts(club)] == [CAPTION]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"has_posting_rights": False}, "POSTING_RIGHTS_NOT_CONFIRMED"),
        ({"alt_text": " "}, "ALT_TEXT_REQUIRED"),
    ],
)
def test_a_blocked_post_is_saved_and_never_reaches_the_channel(club, announced, fields, reason):
    post = club.post(**fields)
    club.let_the_outbox_turn()

    assert states(club.read(post)) == {"BLOCKED", reason, "NOT_APPLICABLE"}
    assert post.receipt.next_action == pb.NEXT_ACTION_EDIT
    assert not announced(post)


def test_an_unfinished_upload_cannot_be_posted_until_it_is_finished(club, announced):
    media = send_file(club.author, photo())
    submission = club.submission(media_id=media.media_id)

    with refused("MEDIA_NOT_READY") as error:
        club.author.SubmitPost(**submission)
    assert error.value.metadata["state"] == "UPLOADING"
    assert not saved_posts(club)

    club.author.CompleteUpload(media_id=media.media_id, wait=WAIT)
    reply = club.author.SubmitPost(**submission)
    assert not reply.replayed
    assert len(announced(club.until(reply.post, "SENT"))) == 1


def test_a_file_that_failed_inspection_cannot_be_posted(club):
    with refused("MEDIA_NOT_READY") as error:
        club.post(media_id=upload(club.author, b"These words are no picture.").media_id)

    assert error.value.metadata["state"] == "FAILED"


def test_someone_elses_media_is_not_found_finished_or_not(club, tenant, deployment):
    namesake = deployment.tenant().actor("member", name=club.author.id)

    for owner in (tenant.actor("member"), namesake):
        for media in (upload(owner, photo()), send_file(owner, photo())):
            with refused("MEDIA_NOT_FOUND"):
                club.post(media_id=media.media_id)
    with refused("MEDIA_NOT_FOUND"):
        club.post(media_id=new_id())

    assert not saved_posts(club)


def test_a_viewer_may_post_someone_elses_media_as_soon_as_it_is_approved(club, tenant):
    viewer, submission = tenant.actor("member", "viewer"), club.submission()
    with refused("MEDIA_NOT_FOUND"):
        viewer.SubmitPost(**submission)

    review(club.reviewer, club.media)

    assert "VISIBLE" in states(viewer.SubmitPost(**submission).post)
    with refused("MEDIA_NOT_FOUND"):
        tenant.actor("member").SubmitPost(**submission)


def test_a_refusal_leaves_the_post_visible_and_failed_and_a_retry_sends_it(club, inbox, announced):
    inbox.set_fault(club.destination, "refuse", status=403, times=1)

    post = club.until(club.post(), "VISIBLE", "FAILED")
    club.let_the_outbox_turn()
    assert post.announcement.reason == pb.DELIVERY_REASON_REFUSED
    assert post.receipt.next_action == pb.NEXT_ACTION_RETRY_ANNOUNCEMENT
    assert not announced(post)

    club.author.RetryAnnouncement(post_id=post.post_id)
    assert club.until(post, "SENT").announcement.attempts == 2
    assert "SENT" in states(club.author.RetryAnnouncement(post_id=post.post_id).post)
    assert len(announced(post)) == 1


def test_a_rate_limit_is_waited_out_without_anyone_asking(club, inbox, announced):
    inbox.set_fault(club.destination, "refuse", status=429, retry_after=1, times=1)

    post = club.until(club.post(), "SENT")

    first, second = club.attempts(post)
    assert first.outcome == pb.ATTEMPT_OUTCOME_REFUSED
    assert second.start_time.ToMilliseconds() >= first.end_time.ToMilliseconds() + 1000
    assert len(announced(post)) == 1


def test_a_lost_receipt_is_unknown_until_a_moderator_has_looked(club, inbox, announced):
    inbox.set_fault(club.destination, "hang_up", times=1)

    post = club.until(club.post(), "VISIBLE", "UNKNOWN")
    with refused("DELIVERY_UNKNOWN"):
        club.author.RetryAnnouncement(post_id=post.post_id)
    club.let_the_outbox_turn()
    (message,) = announced(post)

    found = club.moderator.ResolveAnnouncement(
        post_id=post.post_id,
        expected_attempts=post.announcement.attempts,
        resolution="RESOLUTION_FOUND",
        message_id=message["message_id"],
    ).post
    assert states(found) == {"VISIBLE", "SENT"}


def test_deleting_retracts_the_message_and_a_replay_posts_nothing(club, inbox):
    submission = club.submission()
    post = club.until(club.author.SubmitPost(**submission).post, "SENT")

    club.delete(post)
    club.until(post, "RETRACTED")
    replay = club.author.SubmitPost(**submission)
    club.let_the_outbox_turn()

    assert (replay.replayed, replay.post.text) == (True, "")
    assert "DELETED" in states(replay.post)
    announcement, retraction = inbox.messages(post_id=post.post_id)
    assert retraction["type"] == "post.retracted"
    assert retraction["data"]["message_id"] == announcement["message_id"]
