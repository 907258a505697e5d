"""The delivery invariants. Messages are counted at the receiver, not in our tables."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import get_ident

import pytest
import sqlalchemy as sa

from tests.support.community_world import content, delivery
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb

WINDOW = {"dedupe_window_seconds": 3600}
LEASE = 31


def lapse(world):
    world.pass_time(LEASE)
    world.service.recover_lapsed()


def test_sending_is_committed_before_the_request_and_the_receipt_after(world, receiver):
    post = world.post()
    (attempt,) = world.sender.claim(5)
    assert (delivery(world.read(post)), receiver.requests) == ("SENDING", [])
    assert world.attempts(post)[0].outcome == pb.ATTEMPT_OUTCOME_IN_FLIGHT
    world.sender.record([world.sender.perform(attempt)])
    sent = world.read(post)
    assert (delivery(sent), sent.version) == ("SENT", 1)
    assert sent.announcement.message_id == receiver.announcements()[0].message_id


def test_workers_claim_no_more_than_their_slots_and_never_the_same_post(world):
    posts = {world.post().post_id for _ in range(20)}
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(world.sender.claim, [3] * 8))
    assert max(map(len, claims)) == 3
    claimed = [str(attempt.announcement.post_id) for claim in claims for attempt in claim]
    assert sorted(claimed) == sorted(posts)


def test_a_permanent_refusal_leaves_the_post_visible_until_someone_retries(world, receiver):
    receiver.script(Response(403))
    post = world.post()
    world.send()
    failed = world.read(post)
    assert (content(failed), delivery(failed)) == ("VISIBLE", "FAILED")
    assert failed.announcement.reason == pb.DELIVERY_REASON_REFUSED
    assert failed.receipt.next_action == pb.NEXT_ACTION_RETRY_ANNOUNCEMENT
    assert "The chat refused its announcement" in failed.receipt.message
    world.pass_time(86400)
    assert world.send() == 0
    world.author.RetryAnnouncement(post_id=post.post_id)
    world.send()
    assert (delivery(world.read(post)), len(receiver.announcements())) == ("SENT", 1)


def test_an_unreachable_receiver_is_retried_with_growing_bounded_backoff(make_world, receiver):
    world = make_world(max_send_tries=5, backoff_seconds=100, max_backoff_seconds=400)
    receiver.close()
    post = world.post()
    for longest in (100, 200, 400, 400):
        assert (world.send(), world.send()) == (1, 0)
        planned = world.read(post).announcement.next_attempt_time.seconds
        assert longest / 2 - 1 <= planned - world.attempts(post)[-1].end_time.seconds <= longest + 1
        world.pass_time(longest)
    world.send()
    given_up = world.read(post)
    assert (delivery(given_up), given_up.announcement.attempts) == ("FAILED", 5)
    assert not given_up.announcement.HasField("next_attempt_time")
    receiver.start()


def test_being_rate_limited_uses_up_no_tries(make_world, receiver):
    world = make_world(max_send_tries=2)
    receiver.script(Response(429), times=5)
    post = world.post()
    for _ in range(6):
        world.send()
        world.pass_time(60)
    assert delivery(world.read(post)) == "SENT"


def test_retry_after_pauses_the_whole_destination_and_no_other(world, receiver):
    world.community("same-room", destination="hikers")
    world.community("bakers")
    receiver.script(Response(429, headers={"Retry-After": "120"}))
    world.post()
    world.send()
    world.post(), world.post(community_id="same-room"), world.post(community_id="bakers")
    world.pass_time(60)
    world.send()
    assert [m.data["community_id"] for m in receiver.announcements()] == ["bakers"]
    world.pass_time(61)
    assert world.send() == 3


def test_a_channels_rate_holds_over_all_workers(make_world):
    world = make_world({"rate_per_second": 0.001})
    for _ in range(5):
        world.post()
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(len, pool.map(world.sender.claim, [16] * 4))) == 1
    earned = (
        "UPDATE channel_rates SET paid_until = paid_until - interval '1 day' WHERE channel = :c"
    )
    world.sql(earned, c=world.channel)
    assert (world.send(), world.send()) == (1, 0)


def test_a_backlog_in_one_community_does_not_starve_another(world):
    world.community("bakers")
    media_id = world.media()
    for community_id in ["hikers"] * 30 + ["bakers"] * 2:
        world.post(community_id=community_id, media_id=media_id)
    shares = Counter(attempt.announcement.community_id for attempt in world.sender.claim(4))
    assert shares == {"hikers": 2, "bakers": 2}


@pytest.mark.parametrize("reply", [None, Response(502), Response(500, b"\0\xed\xa0\x80")])
def test_a_stored_message_without_a_receipt_is_unknown_and_sent_once(world, receiver, reply):
    receiver.script(reply, store=True)
    post = world.post()
    world.send()
    world.pass_time(86400)
    assert world.send() == 0
    unknown = world.read(post)
    assert (delivery(unknown), len(receiver.requests)) == ("UNKNOWN", 1)
    assert unknown.receipt.next_action == pb.NEXT_ACTION_CHECK_CHANNEL
    assert world.attempts(post)[0].outcome == pb.ATTEMPT_OUTCOME_UNCERTAIN


def test_inside_the_dedupe_window_the_same_bytes_go_again_under_the_same_key(make_world, receiver):
    world, receiver.deduplicate = make_world(WINDOW), True
    receiver.script(Response(502), store=True)
    post = world.post()
    world.send()
    world.edit(post, text="Changed while in doubt")
    world.pass_time(10)
    world.send()
    first, second = receiver.requests
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    assert (delivery(world.read(post)), len(receiver.announcements())) == ("SENT", 1)
    assert world.attempts(post)[1].cause == pb.ATTEMPT_CAUSE_DEDUPE_WINDOW


@pytest.mark.parametrize("status", [429, 403])
def test_a_refused_resend_does_not_clear_the_doubt(make_world, receiver, status):
    world = make_world(WINDOW)
    receiver.script(Response(502), store=True)
    receiver.script(Response(status))
    post = world.post()
    world.send()
    world.pass_time(10)
    assert world.send() == 1
    assert delivery(world.read(post)) == "UNKNOWN"


def test_nothing_is_resent_once_less_than_a_send_timeout_of_the_window_is_left(
    make_world, receiver
):
    world = make_world(WINDOW)
    receiver.script(Response(502), store=True)
    post = world.post()
    world.send()
    world.pass_time(3600 - 9)
    world.send()
    unknown = world.read(post)
    assert (delivery(unknown), len(receiver.requests)) == ("UNKNOWN", 1)
    assert not unknown.announcement.HasField("next_attempt_time")


def test_recovery_goes_by_the_lease(world):
    post = world.post()
    world.sender.claim(1)
    world.service.recover_lapsed()
    assert delivery(world.read(post)) == "SENDING"
    lapse(world)
    assert world.read(post).announcement.reason == pb.DELIVERY_REASON_LEASE_EXPIRED
    assert world.attempts(post)[0].outcome == pb.ATTEMPT_OUTCOME_UNCERTAIN
    assert world.send() == 0


def test_a_receipt_that_commits_during_the_recovery_sweep_stays_sent(world):
    post = world.post()
    ended = world.sender.perform(*world.sender.claim(1))
    world.pass_time(LEASE)
    with world.service.db.transaction() as conn:
        world.sender._record(conn, [ended])
        world.service.recover_lapsed()
    world.service.recover_lapsed()
    assert delivery(world.read(post)) == "SENT"


def test_a_worker_whose_lease_has_run_short_does_not_send(world, receiver):
    post = world.post()
    (attempt,) = world.sender.claim(1)
    world.sender.record([world.sender.perform(attempt._replace(start_by=0))])
    assert (delivery(world.read(post)), receiver.requests) == ("FAILED", [])


@pytest.mark.parametrize("late_reply", [Response(403), Response(502)])
def test_a_stale_worker_changes_nothing_of_its_successors(world, receiver, late_reply):
    receiver.script(late_reply)
    post = world.post()
    stale = world.sender.perform(*world.sender.claim(1))
    lapse(world)
    world.author.RetryAnnouncement(
        post_id=post.post_id, accept_duplicate_risk=True, expected_attempts=1
    )
    world.sender.claim(1)
    before = world.read(post)
    world.sender.record([stale])
    assert world.read(post) == before
    assert str(late_reply.status) in world.attempts(post)[0].detail


@pytest.mark.parametrize("decision", ["NOT_FOUND", "ABANDON"])
def test_a_late_receipt_means_sent_and_cancels_a_queued_resend(world, receiver, decision):
    post = world.post()
    late = world.sender.perform(*world.sender.claim(1))
    lapse(world)
    world.moderator.ResolveAnnouncement(
        post_id=post.post_id, expected_attempts=1, resolution=f"RESOLUTION_{decision}"
    )
    world.sender.record([late])
    assert (delivery(world.read(post)), world.send(), len(receiver.requests)) == ("SENT", 0, 1)


def test_recording_an_outcome_twice_has_one_effect(world):
    post = world.post()
    ended = world.sender.perform(*world.sender.claim(1))
    world.sender.record([ended])
    world.sender.record([ended])
    assert len(world.operator.ListPostEvents(post_id=post.post_id).events) == 3


def test_after_a_refusal_the_retry_carries_the_edited_caption(world, receiver):
    receiver.script(Response(408))
    post = world.post()
    world.send()
    world.edit(post, text="Second thoughts")
    world.pass_time(10)
    world.send()
    assert [m.data["text"] for m in receiver.announcements()] == ["Second thoughts"]


def test_statistics_count_unsettled_announcements_by_channel_and_state(world, receiver):
    for status in (200, 403, 502, 502):
        receiver.script(Response(status))
        world.post()
    world.send()
    world.post()
    world.pass_time(100)
    stats = world.operator.GetQueueStats()
    assert {(entry.channel, entry.state, entry.count) for entry in stats.deliveries} == {
        (world.channel, pb.DELIVERY_STATE_QUEUED, 1),
        (world.channel, pb.DELIVERY_STATE_FAILED, 1),
        (world.channel, pb.DELIVERY_STATE_UNKNOWN, 2),
    }
    assert all(entry.oldest_age.seconds >= 100 for entry in stats.deliveries)
    assert {job.kind: job.queued for job in stats.jobs}["copy_poster"] == 5


def test_an_announcement_is_called_late_only_while_it_will_be_tried_again(make_world, receiver):
    world = make_world(max_send_tries=2)
    receiver.close()
    post, receipts = world.post(), []
    for _ in range(2):
        world.pass_time(3600)
        world.send()
        receipts.append(world.read(post).receipt.message.removeprefix("Your post is saved. "))
    assert receipts == [
        "Its announcement is late.",
        "The chat could not be reached, and it will not be announced unless someone retries.",
    ]


def test_a_poster_is_read_with_no_connection_in_hand(world, monkeypatch):
    post, held_at_each_read = world.post(), []
    world.sql("UPDATE media_states SET poster_key = 'key' WHERE media_id = :id", id=post.media_id)
    monkeypatch.setattr(type(world.sender.channel.adapter), "max_posters", 1)

    # By thread, since another one sends the claim's wake-ups at that very moment.
    held = Counter()
    sa.event.listen(world.service.db._engine, "checkout", lambda *_: held.update([get_ident()]))
    sa.event.listen(world.service.db._engine, "checkin", lambda *_: held.subtract([get_ident()]))

    def read_poster(_key):
        held_at_each_read.append(held[get_ident()])

    world.sender = replace(world.sender, read_poster=read_poster)
    world.send()
    assert (held_at_each_read, delivery(world.read(post))) == ([0], "SENT")
