"""Two workers send to webhooks while they are killed, frozen, stopped and cut off."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from tests.support.calls import Refusal, refused
from tests.support.fault_proxy import FaultProxy, Hold, Stall
from tests.support.posting import Club, drill_stack
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.v1 import community_post_pb2 as pb

FIRST, SECOND = "community_worker", "community_worker_2"
# Two APIs and two workers, each with at least one listener.
PROCESSES = 4


@pytest.fixture(scope="module")
def receiver():
    with WebhookReceiver() as running:
        yield running


@pytest.fixture(scope="module")
def proxy(receiver):
    with FaultProxy(receiver.url) as running:
        yield running


@pytest.fixture(scope="module")
def running(receiver, proxy):
    config = receiver.toml("hook", url=proxy.url) + receiver.toml("direct")
    with drill_stack(config, replicas=2, WAYBILL_DATABASE_TIMEOUT_SECONDS=5) as stack:
        yield stack


@pytest.fixture
def stack(running, proxy):
    yield running
    proxy.heal()
    for worker in (FIRST, SECOND):
        running.resume(worker)


@pytest.fixture
def club(stack):
    club = Club(stack.tenant(), "hook")
    club.with_links(club.let_the_outbox_turn())
    return club


@pytest.fixture
def database(stack):
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        yield connection


def stall_the_first_worker(stack, proxy, club):
    """A post that the receiver has stored, while the first worker still waits for its receipt."""
    stack.pause(SECOND)
    stall = proxy.inject(Stall())
    post = club.post()
    stall.wait_until_accepted()
    return post, stall


def test_a_killed_workers_send_is_unknown_and_waits_for_the_risk_to_be_accepted(
    stack, proxy, receiver, club
):
    post, _ = stall_the_first_worker(stack, proxy, club)
    killed = stack.kill(FIRST)
    stack.resume(SECOND)

    unknown = club.until(post, "VISIBLE", "UNKNOWN")
    assert unknown.announcement.reason == pb.DELIVERY_REASON_LEASE_EXPIRED
    assert not unknown.announcement.HasField("next_attempt_time")
    with refused("DELIVERY_UNKNOWN"):
        club.author.RetryAnnouncement(post_id=post.post_id)
    stack.wait_for_restart(FIRST, killed)
    club.let_the_outbox_turn()
    assert len(receiver.announcements(post_id=post.post_id)) == 1

    club.author.RetryAnnouncement(
        post_id=post.post_id,
        accept_duplicate_risk=True,
        expected_attempts=unknown.announcement.attempts,
    )
    club.until(post, "SENT")
    first, second = receiver.announcements(post_id=post.post_id)
    assert (first.webhook_id, first.data) == (second.webhook_id, second.data)
    assert club.attempts(post)[-1].risk_accepted_by == club.author.id


def test_a_worker_frozen_past_its_lease_changes_nothing_of_the_one_that_took_over(
    stack, proxy, receiver, club
):
    post, stall = stall_the_first_worker(stack, proxy, club)
    stack.pause(FIRST)
    stack.resume(SECOND)
    frozen = club.until(post, "UNKNOWN").announcement.attempts
    club.moderator.ResolveAnnouncement(
        post_id=post.post_id, expected_attempts=frozen, resolution="RESOLUTION_NOT_FOUND"
    )
    taken_over = club.until(post, "SENT").announcement
    its_attempt = club.attempts(post)[-1]

    stall.release()
    stack.resume(FIRST)
    eventually(lambda: club.attempts(post)[frozen - 1].HasField("end_time"))

    assert club.read(post).announcement == taken_over
    assert club.attempts(post)[-1] == its_attempt
    _, second = receiver.announcements(post_id=post.post_id)
    assert taken_over.message_id == second.message_id


def test_sigterm_in_mid_send_finishes_the_send_and_leaves_no_doubt(stack, proxy, receiver, club):
    drains = stack.log(FIRST).count('"draining"')
    post, stall = stall_the_first_worker(stack, proxy, club)

    stopped = stack.kill(FIRST, signal.SIGTERM)
    eventually(lambda: stack.log(FIRST).count('"draining"') > drains)
    stall.release()
    stack.resume(SECOND)

    club.until(post, "SENT")
    assert pb.DELIVERY_STATE_UNKNOWN not in {e.new_delivery_state for e in club.trail(post)}
    assert len(receiver.announcements(post_id=post.post_id)) == 1
    stack.wait_for_restart(FIRST, stopped)
    assert "cut short" not in stack.log(FIRST)


def test_a_stalled_send_does_not_hold_back_the_receipt_of_the_next(stack, proxy, club):
    stalled, stall = stall_the_first_worker(stack, proxy, club)

    club.until(club.post(), "SENT")

    assert club.read(stalled).announcement.state == pb.DELIVERY_STATE_SENDING
    stall.release()
    club.until(stalled, "SENT")


def listeners(database):
    """A listener's last statement is a change of channels or its ping, if it has made one."""
    query = """
        SELECT pid FROM pg_stat_activity
        WHERE application_name = 'waybill-community' AND query ~ '^((UN)?LISTEN |SELECT$|$)'
    """
    return {pid for (pid,) in database.execute(query)}


@contextmanager
def no_new_connections(database):
    query = "SELECT usename FROM pg_stat_activity WHERE application_name = 'waybill-community'"
    role = psycopg.sql.Identifier(database.execute(query).fetchone()[0])
    database.execute(psycopg.sql.SQL("ALTER ROLE {} NOLOGIN").format(role))
    try:
        yield
    finally:
        database.execute(psycopg.sql.SQL("ALTER ROLE {} LOGIN").format(role))


@pytest.mark.parametrize("fault", ["closed", "half-open"])
def test_without_its_listen_connection_a_worker_polls_until_the_listener_is_back(
    receiver, club, database, fault
):
    submission = club.submission()

    def announced():
        # A pool that needs one more connection cannot get it now.
        with suppress(Refusal):
            post = club.author.SubmitPost(**submission).post
            return receiver.announcements(post_id=post.post_id) and post

    with ExitStack() as thaw:
        with no_new_connections(database):
            lost = listeners(database)
            assert len(lost) >= PROCESSES
            for pid in lost:
                if fault == "closed":
                    database.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])
                else:
                    os.kill(pid, signal.SIGSTOP)
                    thaw.callback(os.kill, pid, signal.SIGCONT)
            post = eventually(announced, interval=0.2)
            assert listeners(database) <= lost
        eventually(lambda: len(listeners(database) - lost) >= len(lost), timeout=120)

    club.until(post, "SENT")
    assert len(receiver.announcements(post_id=post.post_id)) == 1


def test_a_hung_channel_leaves_the_others_at_full_speed(stack, proxy, receiver, club):
    # Ten times what the two workers have slots for, and all ahead of the healthy channel's posts.
    backlog, healthy = 320, Club(club.tenant, "direct")
    sends_before = len(proxy.sends)
    proxy.inject(Hold(), times=None)
    for worker in (FIRST, SECOND):
        stack.pause(worker)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: club.post(), range(backlog)))
    for worker in (FIRST, SECOND):
        stack.resume(worker)
    eventually(lambda: len(proxy.sends) - sends_before >= 32)

    posts = [healthy.post(media_id=club.media.media_id) for _ in range(50)]
    for post in posts:
        healthy.until(post, "SENT")

    assert len(proxy.sends) - sends_before < backlog
    assert len(receiver.announcements(community_id=healthy.id)) == 50
    assert len(receiver.announcements(community_id=club.id)) == 1
