"""Orders of events that no outside signal can bring about, with the service in this process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from community_svc import wiring
from community_svc.attachments.approval_client import CursorRefused
from community_svc.db import post_rows
from community_svc.domain.outcomes import Delivered
from shared.jobs.queue import Job
from shared.process.background import Background
from tests.support.approval import intercept
from tests.support.calls import new_id
from tests.support.community_world import World, community_settings
from tests.support.fault_proxy import FaultProxy, Hold
from tests.support.posting import states
from tests.support.tencent_server import TencentServer
from tests.support.waiting import eventually
from waybill.v1.community_post_pb2 import BLOCK_REASON_MEDIA_REJECTED
from waybill.v1.media_approval_pb2 import ListMediaEventsResponse

PAUSE_NEW_POSTS = """
    CREATE OR REPLACE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END';
    CREATE OR REPLACE TRIGGER pause BEFORE INSERT ON posts FOR EACH ROW EXECUTE FUNCTION pause()
"""


@pytest.fixture(scope="module")
def migrated(servers):
    fresh = servers.fresh()
    wiring.migrate(community_settings(fresh))
    return fresh


@pytest.fixture
def tencent():
    with TencentServer() as running, FaultProxy(running.url) as running.proxy:
        yield running


@pytest.fixture
def world(migrated, tencent, tmp_path):
    """Nothing runs in the background, not even the thread that sends wake-ups."""
    name, config = f"chat-{new_id()[:8]}", tmp_path / "channels.toml"
    config.write_text(tencent.toml(name, url=tencent.proxy.url))
    settings = community_settings(migrated, config=config, max_look_ups=1, send_timeout_seconds=2)
    with closing(wiring.Service(settings)) as service:
        yield World(service, migrated.jwt_secret, name)


def open_the_gate(world, community):
    world.community(community.community_id, community.version, require_approval=False)
    world.service.communities.apply_terms(Job(world.tenant.id, variant=community.community_id))


def test_one_signal_tells_senders_of_many_submits_after_their_commits(world, migrated):
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(psycopg.connect(migrated.database_url, autocommit=True))
        listener.execute("LISTEN community")
        channels = {f"community:{world.post().post_id}" for _ in range(20)}
        for channel in channels:
            listener.execute(f'LISTEN "{channel}"')
        world.sql("SELECT pg_notify('community', 'all are committed')")
        background = Background()
        cleanup.callback(background.stop, 5)
        world.service.wakeups.start(background, listen=False)

        first, *rest = listener.notifies(timeout=60, stop_after=21)

    assert first.payload == "all are committed"
    assert {each.channel for each in rest} == channels


def test_a_gate_that_opens_during_a_submit_does_not_leave_the_post_waiting(world, monkeypatch):
    gated = world.community("gated", require_approval=True)
    new_posts = world.service.submits.new_posts
    intercept(monkeypatch, new_posts, "_read_together", after=lambda: open_the_gate(world, gated))

    assert states(world.read(world.post(community_id="gated"))) == {"VISIBLE", "QUEUED"}


@pytest.mark.parametrize("alt_text", ["A cairn", ""], ids=["pending", "blocked"])
def test_a_gate_does_not_open_behind_the_back_of_a_post_that_is_being_saved(world, alt_text):
    gated = world.community("gated", require_approval=True)
    with ThreadPoolExecutor(2) as pool:
        with world.service.db.transaction() as conn:
            # Stops the submit's statement after it has looked at the gate.
            conn.exec_driver_sql(PAUSE_NEW_POSTS)
        with world.service.db.transaction() as conn:
            conn.exec_driver_sql("SELECT pg_advisory_xact_lock(7)")
            submit = pool.submit(world.post, community_id="gated", alt_text=alt_text)
            eventually(lambda: world.waiting_for_locks() == 1)
            opening = pool.submit(open_the_gate, world, gated)
            eventually(lambda: world.waiting_for_locks() == 2 or opening.done())
    opening.result()
    saved = "SELECT requires_approval FROM posts WHERE post_id = :id"
    assert world.sql(saved, id=submit.result().post_id) == [(False,)]


def test_opening_a_gate_releases_no_post_that_came_after_it_closed_again(world, monkeypatch):
    gated, late = world.community("gated", require_approval=True), []

    def close_it_again():
        world.community("gated", gated.version + 1, require_approval=True)
        late.append(world.post(community_id="gated"))

    intercept(monkeypatch, post_rows, "next_chunk", before=close_it_again)
    open_the_gate(world, gated)

    assert states(world.read(*late)) == {"PENDING_APPROVAL", "NOT_APPLICABLE"}


def test_a_post_that_was_hidden_when_the_gate_opened_does_not_wait_once_restored(world):
    gated = world.community("gated", require_approval=True)
    post = world.moderate(world.post(community_id="gated"), "HIDE")

    open_the_gate(world, gated)

    assert world.read(post) == post
    assert states(world.moderate(post, "RESTORE")) == {"VISIBLE", "QUEUED"}


def test_deleting_a_post_whose_look_ups_have_run_out_looks_again_and_retracts(world, tencent):
    group = tencent.create_group()
    world.community("late", destination=group)
    hold = tencent.proxy.inject(Hold())
    post = world.post(community_id="late")
    assert (world.send(), world.look_up()) == (1, 1)
    hold.release()
    hold.wait_until_accepted()
    world.pass_time(3600)
    assert not world.look_up()

    world.delete(post)
    world.look_up()
    world.retract()

    assert [message.recalled for message in tencent.messages(group, with_recalled=True)] == [True]
    assert "RETRACTED" in states(world.read(post))


def test_a_look_up_that_ends_after_a_persons_found_keeps_their_word(world, tencent, monkeypatch):
    world.community("late", destination=tencent.create_group())
    hold = tencent.proxy.inject(Hold())
    post = world.post(community_id="late")
    world.send()
    hold.release()

    def look_up(*_):
        world.moderator.ResolveAnnouncement(
            post_id=post.post_id, expected_attempts=1, resolution="RESOLUTION_FOUND", message_id="7"
        )
        return Delivered("8")

    monkeypatch.setattr(world.sender.channel.adapter, "look_up", look_up)
    world.look_up()
    world.delete(post)

    found_by = world.sql("SELECT found_by FROM attempts WHERE post_id = :id", id=post.post_id)
    ordered = world.sql("SELECT message_id FROM retractions WHERE post_id = :id", id=post.post_id)
    assert (found_by, sorted(ordered)) == ([(world.moderator.id,)], [("7",), ("8",)])


def test_a_rejection_counts_when_a_restored_feed_is_behind_what_we_know(world, monkeypatch):
    post = world.post(media_id=world.media(state="APPROVED"))
    world.sql("UPDATE media_feed SET cursor = 'lost'")
    rejection = {"media_id": post.media_id, "tenant_id": world.tenant.id, "version": 2}

    def events(after, wait):
        if after == "lost":
            raise CursorRefused
        rejected = rejection | {"new_state": "MEDIA_STATE_REJECTED"}
        return ListMediaEventsResponse(events=[rejected], cursor="end")

    monkeypatch.setattr(world.service.approval, "events", events)
    for _ in range(2):
        world.service.follower.run_once()

    assert world.read(post).block_reason == BLOCK_REASON_MEDIA_REJECTED


def test_a_poster_that_the_bucket_has_lost_is_no_error(world):
    assert world.service.copies.read_poster("acme/lost") is None
