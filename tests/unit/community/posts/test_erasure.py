from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from uuid import UUID

import psycopg
import pytest

from community_svc.db import media_table
from community_svc.domain.states import MediaState
from community_svc.outbox.policies import Policies
from tests.support.calls import new_id, refused
from tests.support.community_world import content
from tests.support.loopback_http import Response
from tests.support.traces import exhaust, is_done, tables_with
from tests.support.waiting import eventually
from waybill.v1 import common_pb2
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture
def custodian(world):
    return world.tenant.actor("custodian")


@pytest.fixture
def words():
    return f"words{new_id()[:8]}"


@pytest.fixture
def needing_receipts(monkeypatch):
    """As most chat systems, and unlike a webhook, the channel retracts only by a message's id."""
    real = Policies.__getitem__
    monkeypatch.setattr(
        Policies, "__getitem__", lambda *of: replace(real(*of), retracts_on_doubt=False)
    )


def work(world, custodian, erasure):
    """Until no worker has anything left to do. The media feed has nothing new."""
    world.sql("UPDATE media_feed SET level_time = now()")
    for run_once in (world.service.eraser.run_once, world.retract, world.service.eraser.run_once):
        exhaust(run_once)
    return custodian.GetErasure(erasure_id=erasure.erasure_id).erasure


def erase(world, custodian, person, **fields):
    return work(world, custodian, custodian.EraseActor(actor_id=person.id, **fields).erasure)


def remaining(erasure):
    names = (common_pb2.RemainingReason.Name(each.reason) for each in erasure.remaining_messages)
    assert erasure.remaining_message_count == len(erasure.remaining_messages)
    return [name.removeprefix("REMAINING_REASON_") for name in names]


def unknown_post(world, receiver, **fields):
    receiver.script(Response(502), store=True)
    post = world.post(**fields)
    world.send()
    return post


def test_an_author_leaves_neither_id_nor_words(world, custodian, receiver, words):
    author, db = world.author, world.service.db
    world.community("reviewed", review_posts=True)
    edited = world.post(text=words, alt_text=words, operation_id=words)
    world.send()
    world.edit(edited, text=f"{words} again")
    world.member.ReportPost(post_id=edited.post_id, reason=f"It says {words}")
    held = world.post(community_id="reviewed")
    world.moderate(held, "APPROVE")
    world.send()
    world.edit(held, text=words)
    unknown_post(world, receiver, text=words)
    queued = world.post(text=words)
    world.delete(world.post())
    assert tables_with(db, author.id, words) == {
        *("posts", "attachments", "announcements", "revisions", "reports", "post_events"),
        *("media_states", "operations"),
    }

    erasure = erase(world, custodian, author, operation_id=f"erase {author.id}")

    assert tables_with(db, author.id, words) == set()
    assert (is_done(erasure), erasure.actor_id, erasure.requester_id) == (True, "", custodian.id)
    assert (erasure.post_count, erasure.retracted_message_count, remaining(erasure)) == (5, 3, [])
    assert len(receiver.retractions()) == len(receiver.announcements()) == 3
    assert (content(world.read(queued)), world.send()) == ("DELETED", 0)
    trail = custodian.ListPostEvents(post_id=edited.post_id).events
    pseudonym = world.read(queued).author_id
    assert pseudonym.startswith("erased-")
    assert [e.actor_id for e in trail if e.actor_id] == [pseudonym, pseudonym, world.member.id]


def test_what_they_did_to_others_posts_stands_under_a_pseudonym(world, custodian, receiver, words):
    leaver = world.tenant.actor("member", "moderator", "operator", "custodian")
    found, resent, waiting = (unknown_post(world, receiver) for _ in range(3))
    decide = {"expected_attempts": 1, "resolution": "RESOLUTION_NOT_FOUND"}
    leaver.ResolveAnnouncement(post_id=found.post_id, **decide | {"resolution": "RESOLUTION_FOUND"})
    leaver.ResolveAnnouncement(post_id=resent.post_id, **decide)
    world.send()
    leaver.ResolveAnnouncement(post_id=waiting.post_id, **decide)
    leaver.ReportPost(post_id=found.post_id, reason=words, operation_id=words)
    world.member.ReportPost(post_id=resent.post_id, reason="Too loud")
    leaver.ModeratePost(post_id=resent.post_id, action="MODERATION_ACTION_DISMISS")
    leaver.PauseChannel(channel=f"{world.channel}-other", operation_id=new_id())
    leaver.EraseActor(actor_id="someone-else", operation_id=new_id())
    # As after a pruning: the rows themselves must lead to the person.
    world.sql("DELETE FROM post_events WHERE actor_id = :id", id=leaver.id)

    erasure = erase(world, custodian, leaver)
    world.send()

    assert tables_with(world.service.db, leaver.id, words) == set()
    assert (erasure.post_count, erasure.report_count) == (0, 1)
    [still_open] = world.moderator.ListReports().reports
    assert (still_open.reason, still_open.text) == ("", "On the summit")
    assert world.attempts(found)[0].found_by == still_open.reporter_id
    assert world.attempts(waiting)[1].risk_accepted_by == still_open.reporter_id
    assert {content(world.read(post)) for post in (found, resent, waiting)} == {"VISIBLE"}


def test_a_custodian_can_erase_themselves(world, custodian):
    erasure = custodian.EraseActor(actor_id=custodian.id, operation_id=new_id()).erasure
    assert is_done(work(world, custodian, erasure))
    assert tables_with(world.service.db, custodian.id) == set()


def test_the_same_id_in_another_tenant_is_someone_else(world, custodian):
    other = world.neighbour()
    other.author = other.tenant.actor("member", name=world.author.id)
    submission = other.submission()
    post = other.author.SubmitPost(**submission).post
    other.author.ReportPost(post_id=post.post_id, reason="Mine")
    before = other.read(post), other.moderator.ListReports()
    world.post(operation_id=submission["operation_id"])
    erase(world, custodian, world.author)
    assert (other.read(post), other.moderator.ListReports()) == before
    assert other.author.SubmitPost(**submission).replayed


def test_they_are_refused_while_it_runs_and_a_stranger_afterwards(world, custodian):
    world.community("notes", allow_text_only=True)
    note = {"community_id": "notes", "text": "Hello", "operation_id": "old"}
    post = world.author.SubmitPost(**note).post
    erasure = custodian.EraseActor(actor_id=world.author.id).erasure
    assert custodian.EraseActor(actor_id=world.author.id).erasure == erasure
    with refused("ACTOR_ERASED"):
        world.author.SubmitPost(**note | {"operation_id": "during"})
    with refused("ACTOR_ERASED"):
        world.author.ReportPost(post_id=post.post_id, reason="No operation id")

    assert is_done(work(world, custodian, erasure))

    with refused("ACTOR_ERASED"):
        world.author.SubmitPost(**note)
    with refused("POST_NOT_FOUND"):
        world.author.GetPost(post_id=post.post_id)
    assert tables_with(world.service.db, world.author.id) == set()
    new = world.author.SubmitPost(**note | {"operation_id": "new"}).post
    exhaust(world.service.eraser.run_once)
    assert content(world.read(new)) == "VISIBLE"
    assert erase(world, custodian, world.author).post_count == 1
    assert len(custodian.ListErasures().erasures) == 2


def test_a_refused_replay_does_not_fail_the_submits_that_share_its_statement(world, custodian):
    world.community("notes", allow_text_only=True)
    note = {"community_id": "notes", "text": "Hello"}
    world.author.SubmitPost(**note, operation_id="old")
    erase(world, custodian, world.author)

    def submit(number):
        if number % 2:
            world.member.SubmitPost(**note, operation_id=new_id())
            return
        with refused("ACTOR_ERASED"):
            world.author.SubmitPost(**note, operation_id="old")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(submit, range(32)))
    assert len(world.moderator.ListPosts().posts) == 16


def test_a_replay_that_waits_for_its_records_removal_creates_nothing(world, custodian):
    report = {"post_id": world.post().post_id, "reason": "Rude", "operation_id": "old"}
    world.member.ReportPost(**report)
    world.moderate(world.moderator.GetPost(post_id=report["post_id"]).post, "DISMISS")
    with psycopg.connect(world.service.db.conninfo) as eraser, ThreadPoolExecutor(1) as pool:
        eraser.execute(
            """WITH gone AS (DELETE FROM operations WHERE actor_id = %s RETURNING *)
               INSERT INTO erased_operations
               SELECT operation_digest(tenant_id, actor_id, operation_id) FROM gone""",
            [world.member.id],
        )
        replay = pool.submit(world.member.ReportPost, **report)
        eventually(world.waiting_for_locks)
        eraser.commit()
        with refused("ACTOR_ERASED"):
            replay.result()
    assert not world.moderator.ListReports().reports


def test_others_posts_of_their_media_go_and_the_feed_cannot_bring_it_back(world, custodian):
    media_id = world.media(state="APPROVED")
    viewer = world.tenant.actor("member", "viewer")
    post = viewer.SubmitPost(**world.submission(media_id=media_id)).post
    world.send()
    with world.service.db.connect() as conn:
        [told] = media_table.read(conn, UUID(media_id)).values()
        erase(world, custodian, world.author)
        media_table.remember(conn, [told._replace(version=told.version + 1)])
    blocked = world.read(post)
    assert (blocked.block_reason, blocked.text) == (pb.BLOCK_REASON_MEDIA_DELETED, post.text)
    assert blocked.announcement.retraction_state == pb.RETRACTION_STATE_RETRACTED
    assert tables_with(world.service.db, world.author.id) == set()


def test_news_of_a_deletion_takes_the_uploaders_id_along(world):
    media_id = UUID(world.media())
    with world.service.db.connect() as conn:
        deleted = media_table.Media(media_id, world.tenant.id, 4, MediaState.DELETED)
        media_table.remember(conn, [deleted])
    assert tables_with(world.service.db, world.author.id) == set()


def test_it_is_not_done_before_the_media_feed_has_been_read(world, custodian):
    erasure = custodian.EraseActor(actor_id=world.author.id).erasure
    exhaust(world.service.eraser.run_once)
    assert not is_done(custodian.GetErasure(erasure_id=erasure.erasure_id).erasure)
    world.media()
    assert is_done(work(world, custodian, erasure))
    assert tables_with(world.service.db, world.author.id) == set()


def test_it_waits_for_a_send_under_way_and_retracts_it(world, custodian, receiver):
    world.post()
    [claimed] = world.sender.claim(1)
    erasure = erase(world, custodian, world.author)
    assert (is_done(erasure), erasure.pending_message_count) == (False, 1)
    world.sender.record([world.sender.perform(claimed)])
    erasure = work(world, custodian, erasure)
    assert (is_done(erasure), erasure.retracted_message_count) == (True, 1)
    assert len(receiver.retractions()) == 1


def test_a_failed_retraction_is_reported_until_it_succeeds(world, custodian, receiver):
    post = world.post()
    world.send()
    receiver.script(Response(403))
    erasure = erase(world, custodian, world.author)
    assert (is_done(erasure), remaining(erasure)) == (True, ["RETRACTION_FAILED"])
    [message] = erasure.remaining_messages
    assert (message.announcement_id, message.destination, message.message_id) == (
        post.announcement.announcement_id,
        "hikers",
        "message-1",
    )
    world.operator.RetryRetraction(post_id=message.post_id)
    assert remaining(work(world, custodian, erasure)) == []


def test_a_doubt_is_reported_until_someone_names_the_message(
    needing_receipts, world, custodian, receiver
):
    post = unknown_post(world, receiver)
    erasure = erase(world, custodian, world.author)
    assert (is_done(erasure), remaining(erasure)) == (True, ["DELIVERY_UNKNOWN"])
    found = {"resolution": "RESOLUTION_FOUND", "message_id": "message-1", "expected_attempts": 1}
    world.operator.ResolveAnnouncement(post_id=post.post_id, **found)
    erasure = work(world, custodian, erasure)
    assert (erasure.retracted_message_count, remaining(erasure)) == (1, [])


def test_a_possible_duplicate_is_reported(needing_receipts, world, custodian, receiver):
    post = unknown_post(world, receiver)
    world.author.RetryAnnouncement(
        post_id=post.post_id, accept_duplicate_risk=True, expected_attempts=1
    )
    world.send()
    assert remaining(erase(world, custodian, world.author)) == ["DELIVERY_UNKNOWN"]
    assert (len(receiver.announcements()), len(receiver.retractions())) == (2, 1)


def test_a_channel_that_is_gone_is_reported_and_not_waited_for(world, custodian):
    post = world.post()
    world.send()
    world.sql("UPDATE announcements SET channel = 'gone' WHERE post_id = :id", id=post.post_id)
    erasure = erase(world, custodian, world.author)
    assert (is_done(erasure), remaining(erasure)) == (True, ["CHANNEL_GONE"])


def test_workers_share_a_large_erasure_and_delete_each_post_once(world, custodian):
    media_id = world.media()
    for _ in range(120):
        world.post(media_id=media_id)
    erasure = custodian.EraseActor(actor_id=world.author.id).erasure
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(exhaust, [world.service.eraser.run_once] * 3))
    assert work(world, custodian, erasure).post_count == 120
    events = "SELECT count(*) FROM post_events WHERE tenant_id = :id AND type = 'DELETED'"
    assert world.sql(events, id=world.tenant.id) == [(120,)]


def test_the_request_is_checked_and_replayed(custodian):
    with refused("INVALID_ARGUMENT"):
        custodian.EraseActor()
    with refused("ERASURE_NOT_FOUND"):
        custodian.GetErasure(erasure_id=new_id())
    first = custodian.EraseActor(actor_id="ada", operation_id="once")
    again = custodian.EraseActor(actor_id="ada", operation_id="once")
    assert (first.replayed, again.replayed, again.erasure) == (False, True, first.erasure)
    with refused("OPERATION_ID_REUSED"):
        custodian.EraseActor(actor_id="bob", operation_id="once")


@pytest.mark.parametrize("deleted_first", [False, True])
def test_a_message_of_anothers_post_of_their_media_is_awaited_and_reported(
    world, custodian, receiver, deleted_first
):
    media_id = world.media(state="APPROVED")
    neighbour = world.tenant.actor("member", "viewer")
    post = neighbour.SubmitPost(**world.submission(media_id=media_id)).post
    world.send()
    receiver.script(Response(403))
    if deleted_first:
        tombstone = media_table.Media(UUID(media_id), world.tenant.id, 99, MediaState.DELETED)
        with world.service.db.connect() as conn:
            media_table.remember(conn, [tombstone])

    erasure = erase(world, custodian, world.author)

    assert (is_done(erasure), remaining(erasure)) == (True, ["RETRACTION_FAILED"])
    assert erasure.remaining_messages[0].post_id == post.post_id
    assert tables_with(world.service.db, world.author.id) == set()
