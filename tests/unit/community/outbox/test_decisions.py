from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.calls import Refusal, refused
from tests.support.community_world import delivery
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture
def unknown(world, receiver):
    receiver.script(Response(502), store=True)
    post = world.post()
    world.send()
    return post


def resolve(world, post, resolution, attempts=1, **fields):
    return world.moderator.ResolveAnnouncement(
        post_id=post.post_id,
        expected_attempts=attempts,
        resolution=f"RESOLUTION_{resolution}",
        **fields,
    ).post


def test_a_blind_retry_of_an_unknown_is_refused_with_the_choices(world, unknown):
    with refused("DELIVERY_UNKNOWN") as error:
        world.author.RetryAnnouncement(post_id=unknown.post_id)
    assert error.value.metadata == {"post_id": unknown.post_id, "attempts": "1"}
    assert "accept_duplicate_risk" in error.value.message
    assert "ResolveAnnouncement" in error.value.message


def test_a_decision_names_its_attempt(world, unknown):
    accept = {"post_id": unknown.post_id, "accept_duplicate_risk": True}
    with refused("INVALID_ARGUMENT"):
        world.author.RetryAnnouncement(**accept)
    with refused("VERSION_CONFLICT") as error:
        world.author.RetryAnnouncement(**accept, expected_attempts=2)
    assert error.value.metadata["current_attempts"] == "1"
    with refused("VERSION_CONFLICT"):
        resolve(world, unknown, "FOUND", attempts=2)
    assert delivery(world.read(unknown)) == "UNKNOWN"


def test_moderators_who_accept_the_risk_of_one_attempt_cause_one_resend(world, receiver, unknown):
    receiver.script(Response(502), store=True, times=8)

    def accept(moderator):
        with suppress(Refusal):
            moderator.RetryAnnouncement(
                post_id=unknown.post_id, accept_duplicate_risk=True, expected_attempts=1
            )
        world.send()

    moderators = [world.tenant.actor("moderator") for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(accept, moderators))
    assert len(receiver.requests) == 2
    resend = world.attempts(unknown)[1]
    assert resend.cause == pb.ATTEMPT_CAUSE_RISK_ACCEPTED
    assert resend.risk_accepted_by in {moderator.id for moderator in moderators}


def test_an_accepted_risk_buys_one_request_and_a_refusal_leaves_the_doubt(world, receiver, unknown):
    receiver.script(Response(429))
    assert delivery(resolve(world, unknown, "NOT_FOUND")) == "QUEUED"
    world.send()
    world.pass_time(3600)
    assert (delivery(world.read(unknown)), world.send()) == ("UNKNOWN", 0)


def test_found_means_sent_and_says_who_found_it(world, unknown):
    post = resolve(world, unknown, "FOUND", message_id="seen-7")
    assert (delivery(post), post.announcement.message_id) == ("SENT", "seen-7")
    (attempt,) = world.attempts(post)
    assert (attempt.found_by, attempt.found_message_id) == (world.moderator.id, "seen-7")
    assert world.author.RetryAnnouncement(post_id=post.post_id).post.announcement.attempts == 1
    assert world.send() == 0


def test_an_abandoned_announcement_cannot_be_retried(world, unknown):
    assert delivery(resolve(world, unknown, "ABANDON")) == "ABANDONED"
    with refused("INVALID_TRANSITION") as error:
        world.author.RetryAnnouncement(post_id=unknown.post_id)
    assert error.value.metadata == {
        "state": "ABANDONED",
        "allowed_states": "FAILED,QUEUED,SENT,UNKNOWN",
    }


def test_a_failed_announcement_can_be_abandoned_but_not_found(world, receiver):
    receiver.script(Response(408))
    post = world.post()
    world.send()
    with refused("INVALID_TRANSITION"):
        resolve(world, post, "FOUND")
    assert delivery(resolve(world, post, "ABANDON")) == "ABANDONED"
    world.pass_time(3600)
    assert world.send() == 0


def test_only_the_author_or_staff_may_retry(world, unknown):
    with refused("PERMISSION_DENIED"):
        world.member.RetryAnnouncement(post_id=unknown.post_id)


def test_a_moderator_lists_what_stays_unknown(world, unknown):
    world.post()
    listed = world.moderator.ListPosts(delivery_states=["DELIVERY_STATE_UNKNOWN"]).posts
    assert [post.post_id for post in listed] == [unknown.post_id]


def test_one_call_retries_an_outages_backlog_and_repeating_it_is_harmless(make_world, receiver):
    world = make_world(breaker_faults=1000)
    media_id = world.media()
    receiver.script(Response(403), times=10)
    receiver.script(Response(503), times=440 + 450)
    for _ in range(450):
        world.post(media_id=media_id)
    world.send(450)
    batch = {"end_time": datetime.now(UTC), "accept_duplicate_risk": True}

    def retry(**fields):
        reply = world.operator.BatchRetryAnnouncements(**batch | fields)
        return reply.failed_count, reply.unknown_count

    assert retry(validate_only=True) == (10, 440)
    assert retry(validate_only=True, accept_duplicate_risk=False) == (10, 0)
    world.community("another")
    assert retry(community_id="another") == (0, 0)
    assert world.send() == 0
    assert retry() == (10, 440)
    assert (retry(), world.send(500), retry(), world.send()) == ((0, 0), 450, (0, 0), 0)


@pytest.mark.parametrize("actions", [["HIDE"], ["HIDE", "RESTORE"]], ids=["hidden", "restored"])
def test_a_batch_skips_posts_that_have_been_out_of_sight(world, unknown, actions):
    for action in actions:
        world.moderate(unknown, action)
    reply = world.operator.BatchRetryAnnouncements(
        end_time=datetime.now(UTC), accept_duplicate_risk=True
    )
    assert reply.unknown_count == 0


@pytest.mark.parametrize(
    ("fields", "wrong"),
    [
        ({"end_time": None}, "end_time"),
        ({"states": ["DELIVERY_STATE_UNKNOWN"]}, "accept_duplicate_risk"),
        ({"states": ["DELIVERY_STATE_SENT"]}, "states"),
        ({"start_time": datetime(9000, 1, 1, tzinfo=UTC)}, "start_time"),
        ({"accept_duplicate_risk": True}, "end_time"),
    ],
)
def test_a_batch_that_could_do_harm_is_refused(world, fields, wrong):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    with refused("INVALID_ARGUMENT") as error:
        world.operator.BatchRetryAnnouncements(**{"end_time": tomorrow} | fields)
    assert list(error.value.violations) == [wrong]


def test_a_batchs_operation_id_is_taken_before_anything_is_queued(world, unknown):
    batch = {"operation_id": "outage", "end_time": datetime.now(UTC)}
    assert not world.operator.BatchRetryAnnouncements(**batch).replayed
    assert world.operator.BatchRetryAnnouncements(**batch).replayed
    with refused("OPERATION_ID_REUSED") as error:
        world.operator.BatchRetryAnnouncements(**batch, accept_duplicate_risk=True)
    assert (error.value.metadata, delivery(world.read(unknown))) == ({}, "UNKNOWN")


def test_an_unknown_on_a_channel_that_is_gone_is_not_queued_and_can_be_settled(
    world, make_world, unknown
):
    moderator = make_world().tenant.bearing(world.moderator.token)
    attempt = {"post_id": unknown.post_id, "expected_attempts": 1}
    with refused("INVALID_TRANSITION"):
        moderator.RetryAnnouncement(**attempt, accept_duplicate_risk=True)
    batch = {"end_time": datetime.now(UTC), "accept_duplicate_risk": True}
    assert moderator.BatchRetryAnnouncements(**batch).unknown_count == 0
    settled = moderator.ResolveAnnouncement(**attempt, resolution="RESOLUTION_ABANDON").post
    assert delivery(settled) == "ABANDONED"


@pytest.mark.parametrize("validate_only", [False, True])
def test_a_batch_for_a_mistyped_channel_or_community_is_refused(world, validate_only):
    request = {"operation_id": "1", "end_time": datetime.now(UTC), "validate_only": validate_only}
    with refused("INVALID_ARGUMENT") as error:
        world.operator.BatchRetryAnnouncements(**request, channel="hoook")
    assert world.channel in error.value.violations["channel"]
    with refused("COMMUNITY_NOT_FOUND"):
        world.operator.BatchRetryAnnouncements(**request, community_id="hiker")
    assert not world.operator.BatchRetryAnnouncements(**request, community_id="hikers").replayed


def test_a_batch_may_name_a_channel_that_is_gone_but_has_left_posts(make_world, receiver):
    world = make_world()
    receiver.script(Response(403))
    world.post()
    world.send()
    operator = make_world().tenant.bearing(world.operator.token)
    reply = operator.BatchRetryAnnouncements(channel=world.channel, end_time=datetime.now(UTC))
    assert reply.failed_count == 1
