import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import zip_longest

import grpc
import pytest

from community_svc.attachments.copies import COPY_JOBS
from shared import idempotency
from tests.support.approval import intercept
from tests.support.calls import new_id, refused
from tests.support.community_world import content, delivery
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb


@contextmanager
def in_one_batch(world, requests, authors=()):
    """The calls, which gathered behind a submit that was held up."""
    batches = world.service.submits.new_posts._batches
    with ThreadPoolExecutor(len(requests) + 1) as pool, ExitStack() as cleanup:
        # With a stale feed, each would leave the batch to ask the approval service.
        world.sql("UPDATE media_feed SET level_time = level_time + interval '100 years'")
        cleanup.callback(
            world.sql, "UPDATE media_feed SET level_time = level_time - interval '100 years'"
        )
        with world.service.db.transaction() as conn:
            conn.exec_driver_sql("LOCK post_events IN SHARE MODE")
            pool.submit(world.post)
            eventually(lambda: world.waiting_for_locks() == 1)
            calls = [
                pool.submit(author.SubmitPost, **request)
                for author, request in zip_longest(authors, requests, fillvalue=world.author)
            ]
            eventually(lambda: len(batches._next) == len(calls))
        yield calls


def test_a_submit_saves_the_post_as_sent_and_queues_its_announcement(world):
    caption = "  @room <b>Gipfel</b> '; DROP TABLE posts; -- 山頂 🏔\r\n\\u0000 %s :text "
    post = world.post(text=caption)
    assert world.read(post).text == post.text == caption
    assert uuid.UUID(post.post_id).version == 7
    assert (content(post), delivery(post), post.version) == ("VISIBLE", "QUEUED", 1)
    assert (post.author_id, post.attachment.width) == (world.author.id, 40)
    assert post.receipt.next_action == pb.NEXT_ACTION_WAIT


def test_fifty_simultaneous_twins_make_one_post_and_one_message(world, receiver):
    request = world.submission()
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda _: world.author.SubmitPost(**request), range(50)))
    assert len({reply.post.post_id for reply in replies}) == 1
    assert sum(not reply.replayed for reply in replies) == 1
    assert (world.send(), world.send(), len(receiver.announcements())) == (1, 0, 1)


def test_a_retry_that_arrives_before_the_first_has_committed_gets_the_same_post(make_world):
    world, second_api = make_world(), make_world()
    request = world.submission()
    callers = (world.author, second_api.tenant.bearing(world.author.token))
    with ThreadPoolExecutor(2) as pool:
        with world.service.db.transaction() as conn:
            conn.exec_driver_sql("LOCK post_events IN SHARE MODE")
            calls = [pool.submit(author.SubmitPost, **request) for author in callers]
            eventually(lambda: world.waiting_for_locks() == 2)
        first, second = (call.result() for call in calls)
    assert first.post.post_id == second.post.post_id
    assert first.replayed != second.replayed


def test_each_submit_of_a_batch_gets_its_own_answer(world):
    earlier, twin, shared_media = world.submission(), world.submission(), world.media()
    world.author.SubmitPost(**earlier)
    on_shared_media = [world.submission(media_id=shared_media, text=text) for text in "ab"]
    requests = [earlier, twin, twin, world.submission(community_id="nowhere"), *on_shared_media]
    with in_one_batch(world, requests) as (replay, one_twin, other_twin, lost, *sharing):
        assert replay.result().replayed
        assert one_twin.result().post.post_id == other_twin.result().post.post_id
        assert one_twin.result().replayed != other_twin.result().replayed
        with refused("COMMUNITY_NOT_FOUND"):
            lost.result()
        assert [world.read(call.result().post).text for call in sharing] == ["a", "b"]
    jobs = "SELECT task_name FROM procrastinate_jobs WHERE args ->> 'media_id' = :id"
    ordered = sorted(name for (name,) in world.sql(jobs, id=shared_media))
    assert ordered == sorted(kind.name for kind in COPY_JOBS)


def test_tenants_that_share_a_batch_and_every_name_stay_apart(world):
    other = world.new_tenant()
    namesake = other.actor("member", "operator", name=world.author.id)
    gated = {"community_id": "hikers", "channel": world.channel, "require_approval": True}
    namesake.PutCommunity(community=gated)
    ours = world.submission()
    theirs = ours | {"media_id": world.media()}
    move = "UPDATE media_states SET tenant_id = :tenant WHERE media_id = :id"
    world.sql(move, tenant=other.id, id=theirs["media_id"])
    requests = [ours, theirs, ours | {"operation_id": "with their media"}]
    with in_one_batch(world, requests, [world.author, namesake, namesake]) as (*saved, stolen):
        assert [content(call.result().post) for call in saved] == ["VISIBLE", "PENDING_APPROVAL"]
        with refused("UNAVAILABLE"):  # Only the approval service could say yes.
            stolen.result()


def test_a_batch_does_not_wait_for_media_that_is_being_changed(world):
    held_up, free = world.submission(), world.submission()
    reject = "UPDATE media_states SET state = 'REJECTED' WHERE media_id = %s"
    with world.service.db.transaction() as conn:
        conn.exec_driver_sql(reject, (held_up["media_id"],))
        with in_one_batch(world, [held_up, free]) as (held_up_call, free_call):
            assert content(free_call.result().post) == "VISIBLE"
            eventually(lambda: world.waiting_for_locks() == 1)
            conn.commit()
            assert held_up_call.result().post.block_reason == pb.BLOCK_REASON_MEDIA_REJECTED


def test_an_edit_and_a_submit_under_one_operation_id_neither_deadlock_nor_delay_others(
    world, monkeypatch
):
    post, other = world.post(), world.submission()
    twin = world.submission(operation_id="both", media_id=post.media_id)
    edit = {"operation_id": "both", "post_id": post.post_id, "expected_version": 1, "text": "x"}
    with ThreadPoolExecutor(1) as pool:
        calls = []

        def submit_while_the_edit_holds_the_id():
            calls.append(pool.submit(world.author.SubmitPost, **twin))
            eventually(lambda: world.waiting_for_locks() == 1)
            assert content(world.author.SubmitPost(**other, timeout=5).post) == "VISIBLE"

        intercept(monkeypatch, idempotency, "claim", after=submit_while_the_edit_holds_the_id)
        assert world.author.EditPost(**edit).post.text == "x"
        with refused("OPERATION_ID_REUSED"):
            calls[0].result()


@pytest.mark.parametrize(
    "change",
    [{"text": "x"}, {"alt_text": "x"}, {"has_posting_rights": False}, {"community_id": "x"}],
)
def test_an_operation_id_with_other_content_is_refused(world, change):
    request = world.submission()
    post = world.author.SubmitPost(**request).post
    with refused("OPERATION_ID_REUSED") as error:
        world.author.SubmitPost(**request | change)
    assert error.value.code is grpc.StatusCode.ALREADY_EXISTS
    assert error.value.metadata == {"post_id": post.post_id}


def test_wait_is_not_part_of_the_fingerprint(world):
    request = world.submission(has_posting_rights=False)
    world.author.SubmitPost(**request)
    assert world.author.SubmitPost(**request, wait=timedelta(seconds=1)).replayed


def test_an_operation_id_belongs_to_its_actor(world):
    first = world.post(operation_id="1")
    request = world.submission(operation_id="1", media_id=world.media(world.member))
    assert world.member.SubmitPost(**request).post.post_id != first.post_id


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"has_posting_rights": False}, pb.BLOCK_REASON_POSTING_RIGHTS_NOT_CONFIRMED),
        (
            {"has_posting_rights": False, "alt_text": ""},
            pb.BLOCK_REASON_POSTING_RIGHTS_NOT_CONFIRMED,
        ),
        ({"alt_text": ""}, pb.BLOCK_REASON_ALT_TEXT_REQUIRED),
        ({"alt_text": " \t\n\u3000\u200b\ufeff"}, pb.BLOCK_REASON_ALT_TEXT_REQUIRED),
    ],
)
def test_a_post_without_rights_or_alt_text_is_saved_blocked_and_never_sent(world, fields, reason):
    post = world.post(**fields)
    assert (content(post), post.block_reason, delivery(post)) == (
        "BLOCKED",
        reason,
        "NOT_APPLICABLE",
    )
    assert post.receipt.next_action == pb.NEXT_ACTION_EDIT
    assert world.send() == 0


def test_own_rejected_media_is_saved_as_blocked(world):
    post = world.post(media_id=world.media(state="REJECTED"))
    assert post.block_reason == pb.BLOCK_REASON_MEDIA_REJECTED


def test_a_gated_community_shows_only_approved_media(world):
    world.community("gated", require_approval=True)
    pending = world.post(community_id="gated")
    approved = world.post(community_id="gated", media_id=world.media(state="APPROVED"))
    assert (content(pending), delivery(pending)) == ("PENDING_APPROVAL", "NOT_APPLICABLE")
    assert (content(approved), delivery(approved)) == ("VISIBLE", "QUEUED")


def test_a_viewer_may_post_someone_elses_approved_media(world):
    request = world.submission(media_id=world.media(state="APPROVED"))
    assert content(world.tenant.actor("member", "viewer").SubmitPost(**request).post) == "VISIBLE"


def test_with_the_approval_service_down_unknown_media_is_unavailable_and_nothing_is_saved(world):
    request = world.submission(media_id=new_id())
    with refused("UNAVAILABLE") as error:
        world.author.SubmitPost(**request)
    assert error.value.metadata == {"dependency": "approval service"}
    assert error.value.retry.retry_delay.seconds == 1
    assert not world.author.SubmitPost(**request | {"media_id": world.media()}).replayed


def test_deleted_media_and_an_unknown_community_are_not_found(world):
    with refused("MEDIA_NOT_FOUND"):
        world.post(media_id=world.media(state="DELETED"))
    with refused("COMMUNITY_NOT_FOUND"):
        world.post(community_id="nowhere")


def test_limits_count_code_points_and_every_broken_rule_is_named(world):
    assert world.post(text="🏔" * 2000, alt_text="é" * 1500, operation_id="🏔" * 255)
    with refused("INVALID_ARGUMENT") as error:
        world.post(
            text="x" * 2001,
            alt_text="x" * 1501,
            operation_id="",
            media_id="7",
            wait=timedelta(seconds=31),
        )
    assert error.value.violations == {
        "text": "must have at most 2000 characters",
        "alt_text": "must have at most 1500 characters",
        "operation_id": "is required",
        "media_id": "must be a UUID",
        "wait": "must be from 0 to 30 seconds",
    }


def test_nul_is_refused(world):
    with refused("INVALID_ARGUMENT") as error:
        world.post(text="a\0b")
    assert error.value.violations == {"text": "must not contain NUL"}


def test_a_wait_ends_on_the_signal_and_not_on_a_poll(make_world):
    world = make_world(poll_seconds=3600)
    post = world.post()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(
            world.author.GetPost, post_id=post.post_id, wait=timedelta(seconds=30)
        )
        eventually(lambda: world.service.wakeups.is_awaited(post.post_id))
        world.send()
        assert delivery(waiting.result(timeout=25).post) == "SENT"


def test_a_wait_that_runs_out_answers_with_the_state_inside_the_deadline(world):
    post = world.post()
    reply = world.author.GetPost(post_id=post.post_id, wait=timedelta(seconds=30), timeout=3)
    assert delivery(reply.post) == "QUEUED"


def test_a_post_saved_in_one_statement_is_answered_as_it_is_stored(world):
    media_id = world.post().media_id
    for fields in ({}, {"alt_text": ""}):
        post = world.post(media_id=media_id, **fields)
        assert post == world.read(post)
    assert world.send() == 2


def test_media_that_was_posted_before_is_still_checked_against_its_state_and_its_owner(world):
    media_id = world.post().media_id
    with refused("UNAVAILABLE"):  # Only the approval service could say yes.
        world.member.SubmitPost(**world.submission(media_id=media_id))
    world.community("gated", require_approval=True)
    assert content(world.post(community_id="gated", media_id=media_id)) == "PENDING_APPROVAL"
    world.sql("UPDATE media_states SET state = 'REJECTED' WHERE media_id = :id", id=media_id)
    assert world.post(media_id=media_id).block_reason == pb.BLOCK_REASON_MEDIA_REJECTED


def test_a_plan_that_is_made_while_a_table_is_tiny_still_suits_a_burst(world):
    with world.service.db.transaction() as conn:
        conn.exec_driver_sql("CREATE TEMP TABLE tiny (id int PRIMARY KEY, x text) ON COMMIT DROP")
        conn.exec_driver_sql("INSERT INTO tiny VALUES (1); ANALYZE tiny")
        plan = conn.exec_driver_sql("EXPLAIN SELECT x FROM tiny WHERE id = 1").scalar()
    assert plan.startswith("Index Scan")
