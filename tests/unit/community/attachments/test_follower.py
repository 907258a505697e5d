"""The local table of media, kept by a follower that talks gRPC to a real approval service."""

from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

import psycopg
import pytest
import sqlalchemy as sa

from community_svc.attachments.cut_footage import CutFootage
from community_svc.db import media_table, post_rows
from tests.support.alter_media import with_edits
from tests.support.approval import delete
from tests.support.calls import refused
from tests.support.community_world import content
from tests.support.deployment import review
from tests.support.make_media import clip
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import ListMediaEventsResponse


@pytest.fixture
def world(following_world):
    return following_world


@contextmanager
def long_transaction(servers):
    """In another database of the cluster, as a report or a migration keeps one."""
    with psycopg.connect(servers.postgres.url("postgres")) as connection:
        connection.execute("SELECT pg_current_xact_id()")
        yield


def follow(world):
    while world.service.follower.run_once():
        pass


def lag(world):
    return world.operator.GetQueueStats().media_feed_lag.ToTimedelta()


def fall_behind(world):
    world.sql("UPDATE media_feed SET level_time = now() - interval '1 hour'")


@pytest.mark.parametrize("takedown", ["REJECTED", "DELETED"])
def test_a_takedown_does_not_wait_for_a_long_transaction(world, desk, receiver, migrated, takedown):
    media = desk.inspected()
    post = world.post(media_id=media.media_id)
    world.send()
    with long_transaction(migrated):
        if takedown == "REJECTED":
            review(desk.reviewer, media, "REJECT")
        else:
            delete(desk.member, media)
        fall_behind(world)
        follow(world)
        world.retract()

        assert pb.BlockReason.Name(world.read(post).block_reason).endswith(takedown)
        assert len(receiver.retractions()) == 1
        assert lag(world) < timedelta(hours=1)
        held_back = desk.operator.ListMediaEvents()
        assert held_back.held_back
        assert takedown not in str(held_back.events)
    version = world.read(post).version
    eventually(lambda: takedown in str(desk.operator.ListMediaEvents().events))
    follow(world)
    assert world.read(post).version == version


def test_a_takedown_that_commits_after_later_ones_is_not_passed_over(world, desk, migrated):
    slow, quick = desk.inspected(), desk.inspected()
    post = world.post(media_id=slow.media_id)
    with long_transaction(migrated):
        with desk.parts.db.transaction() as conn:
            conn.exec_driver_sql(
                "INSERT INTO media_events (tenant_id, media_id, sequence, actor_id, version, type,"
                " new_state) VALUES (%s, %s, 9, '', 9, 'DELETED', 'DELETED')",
                (desk.tenant.id, slow.media_id),
            )
            review(desk.reviewer, quick)
            follow(world)
            assert content(world.read(post)) == "VISIBLE"
        follow(world)
        assert content(world.read(post)) == "BLOCKED"


def test_a_takedown_behind_many_held_back_events_is_reached(world, desk, migrated):
    media = desk.inspected()
    post = world.post(media_id=media.media_id)
    with long_transaction(migrated):
        for number in range(120):
            desk.member.CreateUpload(operation_id=str(number))
        delete(desk.member, media)
        follow(world)
        assert content(world.read(post)) == "BLOCKED"
        cursor = world.service.follower._held_back_cursor
        assert not desk.service.ListHeldBackMediaEvents(after=cursor).events


def test_the_lag_grows_while_held_back_events_cannot_be_read(world, desk, migrated, monkeypatch):
    def unavailable(_after):
        raise ConnectionError

    with long_transaction(migrated):
        desk.inspected()
        fall_behind(world)
        monkeypatch.setattr(world.service.approval, "held_back_events", unavailable)
        with pytest.raises(ConnectionError):
            follow(world)
        assert lag(world) >= timedelta(hours=1)


def test_a_submit_or_edit_asks_the_approval_service_when_the_table_may_be_stale(world, desk):
    deleted, rejected = desk.inspected(), desk.inspected()
    for media in (deleted, rejected):
        world.post(media_id=media.media_id)
    other = world.post(media_id=desk.inspected().media_id)
    delete(desk.member, deleted)
    review(desk.reviewer, rejected, "REJECT")
    fall_behind(world)

    with refused("MEDIA_NOT_FOUND"):
        world.post(media_id=deleted.media_id)
    with refused("MEDIA_NOT_FOUND"):
        world.edit(other, media_id=deleted.media_id)
    assert world.post(media_id=rejected.media_id).block_reason == pb.BLOCK_REASON_MEDIA_REJECTED


def test_a_submit_does_not_ask_while_the_table_is_current(world, desk, monkeypatch):
    media_id = world.post(media_id=desk.inspected().media_id).media_id
    monkeypatch.setattr(world.service.approval, "get", None)
    world.sql("UPDATE media_feed SET level_time = now() + interval '1 hour'")
    try:
        assert content(world.post(media_id=media_id)) == "VISIBLE"
    finally:
        fall_behind(world)


def test_an_answer_that_confirms_the_table_is_not_stored_again(world, desk, monkeypatch):
    media_id = world.post(media_id=desk.inspected().media_id).media_id
    fall_behind(world)
    monkeypatch.setattr(media_table, "remember", None)
    assert content(world.post(media_id=media_id)) == "VISIBLE"


def test_many_posts_are_blocked_in_short_transactions(world, desk, monkeypatch):
    monkeypatch.setattr(post_rows, "_CHUNK", 2)
    media = desk.inspected()
    posts = [world.post(media_id=media.media_id) for _ in range(5)]
    delete(desk.member, media)
    follow(world)
    assert {content(world.read(post)) for post in posts} == {"BLOCKED"}
    commits = "SELECT DISTINCT xid FROM post_events WHERE tenant_id = :id AND type = :type"
    assert len(world.sql(commits, id=world.tenant.id, type="MEDIA_CHANGED")) == 3


def test_a_takedown_takes_as_many_statements_for_nine_messages_as_for_one(world, desk):
    statements = []
    sa.event.listen(world.service.db._engine, "before_execute", lambda *_: statements.append(1))

    def statements_to_withdraw(count):
        media = desk.inspected()
        posts = [world.post(media_id=media.media_id) for _ in range(count)]
        assert world.send() == count
        world.sql(
            "UPDATE media_states SET state = 'DELETED' WHERE media_id = :id", id=media.media_id
        )
        statements.clear()
        world.service.follower.judge_posts_of([UUID(media.media_id)])
        taken = len(statements)
        states = {world.read(post).announcement.retraction_state for post in posts}
        assert states == {pb.RETRACTION_STATE_PENDING}
        return taken

    assert statements_to_withdraw(9) == statements_to_withdraw(1) > 0


def test_a_state_that_a_later_release_stored_hides_the_post_and_stops_nothing(world, desk):
    media, later = desk.inspected(), desk.inspected()
    post, later_post = (world.post(media_id=each.media_id) for each in (media, later))
    desk.sql(
        "INSERT INTO media_events (tenant_id, media_id, sequence, actor_id, version, type,"
        " new_state, epoch)"
        " SELECT %s, %s, 9, '', 9, 'QUARANTINED', 'QUARANTINED', max(epoch) FROM feed_epochs",
        *(desk.tenant.id, media.media_id),
    )
    delete(desk.member, later)
    follow(world)
    assert [content(world.read(each)) for each in (post, later_post)] == [
        "PENDING_APPROVAL",
        "BLOCKED",
    ]


def test_numbers_of_a_later_release_hide_a_post_until_a_known_state_follows(world, monkeypatch):
    post = world.post()
    event = {"media_id": post.media_id, "tenant_id": world.tenant.id, "facts": {"kind": 99}}
    for version, state, expected in [(4, 99, "PENDING_APPROVAL"), (5, 3, "VISIBLE")]:
        news = event | {"version": version, "new_state": state, "type": 99}
        reply = ListMediaEventsResponse(events=[news])
        monkeypatch.setattr(world.service.approval, "events", lambda *_, reply=reply: reply)
        world.service.follower.run_once()
        assert content(world.read(post)) == expected


def test_a_copy_is_asked_about_until_the_approval_service_knows_what_its_file_hides(world, desk):
    media = desk.inspected(with_edits(clip(seconds=2, audio=None), (0.5, 1)))
    desk.sql("UPDATE media SET trimmed = NULL WHERE media_id = %s", media.media_id)
    post = world.post(media_id=media.media_id)
    service = world.service

    def poster_after_a_check():
        world.sql("UPDATE copies SET check_time = now() WHERE check_time IS NOT NULL")
        CutFootage(service.db, service.approval).check_copies()
        return world.read(post).attachment.poster.url.partition("?")[0]

    desk.run(service.copies.copy_poster, media)
    assert (doubtful := poster_after_a_check())
    desk.run(desk.jobs.reinspect, media)
    assert not poster_after_a_check()
    desk.run(service.copies.copy_poster, media)
    assert poster_after_a_check() not in ("", doubtful)
