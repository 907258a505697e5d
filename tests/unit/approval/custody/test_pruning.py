"""Pruning of events, which both services share, and of jobs."""

from contextlib import closing
from uuid import UUID

import pytest

from approval_svc import wiring
from approval_svc.jobs.media_jobs import INSPECT, PREVIEW
from shared.jobs import queue
from tests.support.approval import PHOTO, approval_settings, at_version, open_desk
from tests.support.calls import refused
from tests.support.deployment import send_file
from tests.support.traces import exhaust

DAY = 24 * 3600


@pytest.fixture(scope="module")
def own_servers(servers):
    """Since a pruning moves every tenant's feed."""
    own = servers.fresh()
    wiring.migrate(approval_settings(own))
    with closing(wiring.Parts(approval_settings(own))) as parts, closing(parts.jobs()) as jobs:
        yield own, jobs


@pytest.fixture
def desk(own_servers, monkeypatch):
    monkeypatch.setattr("shared.db.pruning.BATCH", 3)
    with open_desk(*own_servers, event_retention_seconds=DAY, job_retention_seconds=DAY) as desk:
        yield desk


def edited(desk, times):
    """A media with so many events after its first."""
    media = send_file(desk.member, PHOTO)
    for number in range(times):
        media = desk.tagger.UpdateMedia(**at_version(media), title=f"Take {number}").media
    return media


def prune(desk, *, days_later=2):
    desk.sql("UPDATE media_events SET time = time - make_interval(days => %s)", days_later)
    for pruner in desk.parts.pruners().values():
        exhaust(pruner.run_once)


def read_on(reader, cursor="", **fields):
    events = []
    while (page := reader.ListMediaEvents(after=cursor, page_size=1, **fields)).events:
        events, cursor = events + list(page.events), page.cursor
    return events, cursor


def sequences(desk, media):
    return [event.sequence for event in read_on(desk.operator, media_id=media.media_id)[0]]


def test_nothing_is_pruned_unless_that_is_turned_on(desk_with):
    assert desk_with().parts.pruners() == {}


def test_a_trail_loses_what_is_old_and_keeps_its_latest_event(desk):
    quiet, busy = edited(desk, 7), edited(desk, 3)
    prune(desk, days_later=0)
    assert len(sequences(desk, quiet)) == 8
    desk.sql("UPDATE media_events SET time = time - interval '2 days'")
    for title in ("New", "Newer"):
        busy = desk.tagger.UpdateMedia(**at_version(busy), title=title).media
    edited(desk, 0)
    prune(desk, days_later=0)
    # The last old event of the tenant stays too: a cursor may rest on it.
    assert (sequences(desk, quiet), sequences(desk, busy)) == ([8], [4, 5, 6])


def test_a_cursor_is_lost_exactly_if_it_is_behind_the_pruning(desk):
    media = edited(desk, 4)
    _, at_the_end = read_on(desk.operator)
    behind = desk.operator.ListMediaEvents(page_size=2).cursor
    in_the_trail = desk.operator.ListMediaEvents(media_id=media.media_id, page_size=2).cursor
    edited(desk.neighbour(), 4)
    prune(desk)
    with refused("CURSOR_LOST") as error:
        desk.operator.ListMediaEvents(after=behind)
    assert "pruned" in error.value.message
    with refused("CURSOR_LOST"):
        desk.operator.ListMediaEvents(media_id=media.media_id, after=in_the_trail)
    assert read_on(desk.operator, at_the_end) == ([], at_the_end)
    later = edited(desk, 0)
    assert [event.media_id for event in read_on(desk.operator, at_the_end)[0]] == [later.media_id]


def test_the_feed_of_all_tenants_has_no_silent_gap_behind_an_event_that_stays(desk):
    mine = edited(desk, 1)
    _, cursor = read_on(desk.service)
    theirs = edited(desk.neighbour(), 3)
    prune(desk)
    with refused("CURSOR_LOST"):
        desk.service.ListMediaEvents(after=cursor)
    again = [(event.media_id, event.version) for event in read_on(desk.service)[0]]
    assert again[-2:] == [(mine.media_id, 2), (theirs.media_id, 4)]


def test_a_reader_who_starts_again_is_told_of_the_next_pruning(desk):
    for _ in range(3):
        edited(desk, 1)
    prune(desk)
    cursor = desk.operator.ListMediaEvents(page_size=1).cursor
    prune(desk)
    assert len(read_on(desk.operator, cursor)[0]) == 2
    edited(desk, 2)
    prune(desk)
    with refused("CURSOR_LOST"):
        desk.operator.ListMediaEvents(after=cursor)


def test_a_trail_gets_no_hole_where_the_feed_has_its_events_in_another_order(desk):
    media = edited(desk, 4)
    desk.sql("UPDATE media_events SET time = time - interval '2 days'")
    desk.sql(
        """UPDATE media_events SET xid = pg_current_xact_id()::text::bigint, time = now()
           WHERE media_id = %s AND sequence = 2""",
        media.media_id,
    )
    prune(desk, days_later=0)
    assert sequences(desk, media) == [2, 3, 4, 5]


def test_a_hold_keeps_the_trail(desk):
    held, free = edited(desk, 2), edited(desk, 2)
    hold = desk.custodian.PlaceHold(media_id=held.media_id, reason="Case 7").hold
    prune(desk)
    assert (sequences(desk, held), sequences(desk, free)) == ([1, 2, 3], [3])
    desk.custodian.ReleaseHold(hold_id=hold.hold_id)
    prune(desk)
    assert sequences(desk, held) == [3]


def test_of_the_jobs_that_gave_up_only_old_previews_go(desk):
    def give_up(kind, days_ago):
        media = edited(desk, 0)
        with desk.parts.db.transaction() as conn:
            queue.defer(conn, kind, queue.Job(desk.tenant.id, UUID(media.media_id)))
        [job] = desk.operator.ListJobs(media_id=media.media_id).jobs
        desk.sql("UPDATE procrastinate_jobs SET status = 'failed' WHERE id = %s", job.job_id)
        earlier = "UPDATE procrastinate_events SET at = at - make_interval(days => %s)"
        desk.sql(f"{earlier} WHERE job_id = %s", days_ago, job.job_id)
        return job.job_id

    _, *kept = give_up(PREVIEW, 2), give_up(PREVIEW, 0), give_up(INSPECT, 2)
    prune(desk)
    assert {job.job_id for job in desk.operator.ListJobs().jobs} == set(kept)
