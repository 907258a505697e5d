from datetime import timedelta

from approval_svc.library import stats
from tests.support.approval import delete
from tests.support.calls import refused


def test_the_statistics_are_the_tenants_own(desk):
    desk.uploaded()
    lapsed, held, _waiting = (desk.inspected() for _ in range(3))
    for operation_id in ("first", "second"):
        desk.reviewer.ClaimNextReview(operation_id=operation_id)
    desk.let_pass("claim_expire_time", lapsed)
    with refused("VERSION_CONFLICT"):
        desk.member.DeleteMedia(media_id=held.media_id, expected_version=1)

    ours, theirs = desk.operator.GetQueueStats(), desk.neighbour().operator.GetQueueStats()

    assert [(entry.kind, entry.queued) for entry in ours.jobs] == [("inspect", 1), ("preview", 0)]
    assert (ours.awaiting_review, ours.rejected_transitions) == (2, 1)
    assert ours.time_to_metadata.ToTimedelta() > timedelta()
    assert (theirs.awaiting_review, theirs.rejected_transitions) == (0, 0)
    assert not theirs.HasField("time_to_metadata")


def test_deletion_lag_counts_from_the_purge_time(desk):
    def waiting_and_lag():
        reply = desk.operator.GetQueueStats()
        return reply.awaiting_purge, reply.deletion_lag.ToSeconds() >= 60

    media = delete(desk.member, desk.uploaded()).media
    assert waiting_and_lag() == (1, False)

    desk.let_pass("purge_time", media)
    assert waiting_and_lag() == (1, True)
    with desk.parts.db.connect() as conn:
        gauges = {gauge.name: gauge.samples[0].value for gauge in stats.gauges(conn)}
    assert gauges["waybill_deletion_lag_seconds"] >= 60

    desk.sweep()
    assert waiting_and_lag() == (0, False)


def test_counts_from_several_processes_add_up(desk_with):
    first, second = desk_with(), desk_with()
    media = first.inspected()
    for desk in (first, second, second):
        desk.tenant.bearing(first.reviewer.token).RetrieveMedia(media_id=media.media_id)
        desk.parts.counters.save()
    assert first.operator.GetQueueStats().preview_misses == 3
