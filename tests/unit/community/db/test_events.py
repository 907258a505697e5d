from datetime import timedelta

import psycopg
import pytest

from shared.errors import Outage
from tests.support.calls import refused
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb


def follow(world, cursor, count):
    """The next `count` events. Any open transaction in the cluster can delay them."""
    events = []

    def read_on():
        nonlocal cursor
        page = world.operator.ListPostEvents(after=cursor, page_size=2, wait=timedelta(seconds=1))
        events.extend(page.events)
        cursor = page.cursor
        return len(events) >= count

    eventually(read_on)
    return events, cursor


def test_the_trail_tells_who_did_what_in_order_and_holds_no_caption(world):
    post = world.post(text="marker-caption")
    world.send()
    world.moderate(post, "HIDE")
    world.retract()
    trail = world.moderator.ListPostEvents(post_id=post.post_id)
    assert [(e.sequence, e.type, e.actor_id, e.version) for e in trail.events] == [
        (1, pb.POST_EVENT_TYPE_SUBMITTED, world.author.id, 1),
        (2, pb.POST_EVENT_TYPE_ATTEMPT_STARTED, "", 1),
        (3, pb.POST_EVENT_TYPE_ATTEMPT_ENDED, "", 1),
        (4, pb.POST_EVENT_TYPE_HIDDEN, world.moderator.id, 2),
        (5, pb.POST_EVENT_TYPE_RETRACTED, "", 2),
    ]
    assert b"marker-caption" not in trail.SerializeToString()
    assert not world.moderator.ListPostEvents(post_id=post.post_id, after=trail.cursor).events


def test_the_whole_feed_is_for_operators(world):
    with refused("PERMISSION_DENIED"):
        world.moderator.ListPostEvents()


def test_the_feed_waits_for_a_slow_transaction_instead_of_skipping_it(world, migrated):
    slow_post = world.post()
    _, cursor = follow(world, "", 1)
    with psycopg.connect(migrated.database_url) as slow:
        slow.execute(
            "INSERT INTO community.post_events"
            " SELECT tenant_id, post_id, 2, epoch, pg_current_xact_id()::text::bigint, now(),"
            "  actor_id, version, type, community_id, NULL, 'VISIBLE', NULL, 'QUEUED', 0"
            " FROM community.post_events WHERE post_id = %s",
            [slow_post.post_id],
        )
        quick_post = world.post()
        held_back = world.operator.ListPostEvents(after=cursor)
        assert (list(held_back.events), held_back.cursor) == ([], cursor)
        assert held_back.held_back
        assert not world.operator.ListPostEvents(page_size=1).held_back
        assert world.operator.GetQueueStats().feed_lag.ToTimedelta() > timedelta()
    events, _ = follow(world, cursor, 2)
    assert [event.post_id for event in events] == [slow_post.post_id, quick_post.post_id]


@pytest.mark.parametrize("cloned", [False, True], ids=["new cluster", "clone of the same image"])
def test_after_a_restore_to_lower_transaction_ids_nothing_is_skipped(make_world, cloned):
    world = make_world()
    before, later = world.post(), world.submission()
    # As a dump of a much older cluster would look here.
    world.sql("UPDATE post_events SET xid = xid + 1e9 WHERE post_id = :id", id=before.post_id)
    if not cloned:
        world.sql("UPDATE feed_epochs SET cluster_id = 1")
    restarted = make_world().tenant
    world.author, world.operator = (
        restarted.bearing(actor.token) for actor in (world.author, world.operator)
    )
    _, cursor = follow(world, "", 1)
    after = world.author.SubmitPost(**later).post
    events, _ = follow(world, cursor, 1)
    assert [event.post_id for event in events] == [after.post_id]


def test_a_process_that_reconnects_notices_a_dump_from_another_cluster(world):
    epochs = len(world.sql("TABLE feed_epochs"))
    world.sql("UPDATE feed_epochs SET cluster_id = 1")
    world.service.db.close()
    assert len(world.sql("TABLE feed_epochs")) == epochs + 1


def test_a_later_release_can_shut_out_a_process_that_reconnects(world):
    world.post()
    with psycopg.connect(world.service.db.conninfo, autocommit=True) as migration:
        [(today,)] = migration.execute("SELECT pg_get_functiondef('require_format'::regproc)")
        migration.execute(today.replace("= '' THEN", "<> '3' THEN"))
        world.service.db.close()
        try:
            with pytest.raises(Outage):
                world.sql("TABLE posts")
        finally:
            migration.execute(today)


def test_a_cursor_from_a_history_that_a_restore_has_undone_is_refused(world):
    lost = world.post()
    _, cursor = follow(world, "", 1)
    world.sql("DELETE FROM post_events WHERE post_id = :id", id=lost.post_id)
    world.post()
    with refused("CURSOR_LOST"):
        world.operator.ListPostEvents(after=cursor)


def test_a_new_process_on_the_same_history_starts_no_epoch(make_world):
    world = make_world()
    world.post()
    epochs = world.sql("TABLE feed_epochs")
    assert make_world().sql("TABLE feed_epochs") == epochs


def test_values_of_a_later_release_do_not_stop_the_feed_and_show_nothing(world):
    post = world.post(alt_text="")
    world.sql("UPDATE post_events SET type = 'PINNED' WHERE post_id = :id", id=post.post_id)
    scheduled = "SET content_state = 'SCHEDULED'"
    later = f"""
        WITH following AS (UPDATE announcements {scheduled} WHERE post_id = :id)
        UPDATE posts {scheduled}, block_reason = NULL WHERE post_id = :id
    """
    world.sql(later, id=post.post_id)
    (event,), _ = follow(world, "", 1)
    assert event.type == pb.POST_EVENT_TYPE_UNSPECIFIED
    assert world.read(post).content_state == pb.CONTENT_STATE_UNSPECIFIED
    with refused("POST_NOT_FOUND"):
        world.member.GetPost(post_id=post.post_id)
