"""The state of the queues, for GetQueueStats and for Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric

from community_svc.attachments.copies import COPY_PLAYBACK, COPY_POSTER
from community_svc.attachments.follower import REFRESH_MEDIA
from community_svc.db import breaker_rows, media_table
from community_svc.db.tables import announcements, channel_pauses, post_log
from community_svc.domain.breakers import WHOLE_CHANNEL
from community_svc.domain.states import DeliveryState, RetractionState
from community_svc.posts.communities import APPLY_TERMS
from community_svc.posts.moderation import LIFT_BAR
from shared.db.columns import age
from shared.jobs.admin import job_gauges, job_stats
from waybill.v1 import community_post_pb2 as pb

_JOB_KINDS = [
    kind.name for kind in (COPY_POSTER, COPY_PLAYBACK, APPLY_TERMS, LIFT_BAR, REFRESH_MEDIA)
]
# Settled announcements are left out: counting them would read the whole table.
_OPEN = (DeliveryState.QUEUED, DeliveryState.SENDING, DeliveryState.FAILED, DeliveryState.UNKNOWN)
_UNFINISHED = (RetractionState.PENDING, RetractionState.FAILED)


def read(
    conn: sa.Connection, tenant_id: str | None
) -> pb.CommunityPostServiceGetQueueStatsResponse:
    """Over every tenant if `tenant_id` is None."""
    of_tenant = sa.true() if tenant_id is None else announcements.c.tenant_id == tenant_id
    group = announcements.c.channel, announcements.c.delivery_state, announcements.c.delivery_reason
    by_reason = conn.execute(
        sa.select(*group, sa.func.count(), age(sa.func.min(announcements.c.delivery_time)))
        .where(of_tenant, announcements.c.delivery_state.in_(_OPEN))
        .group_by(*group)
        .order_by(*group)
    )
    deliveries: dict[tuple[str, DeliveryState], pb.DeliveryStats] = {}
    for channel, state, reason, count, oldest in by_reason:
        empty = pb.DeliveryStats(channel=channel, state=state.wire)
        entry = deliveries.setdefault((channel, state), empty)
        entry.count += count
        entry.oldest_age.FromTimedelta(max(oldest, entry.oldest_age.ToTimedelta()))
        if reason:
            entry.reasons.add(reason=reason.wire, count=count)
    counts = (
        sa.func.count().filter(announcements.c.retraction_state == state) for state in _UNFINISHED
    )
    retractions = conn.execute(
        sa.select(announcements.c.channel, *counts)
        .where(of_tenant, announcements.c.retraction_state.in_(_UNFINISHED))
        .group_by(announcements.c.channel)
        .order_by(announcements.c.channel)
    )
    return pb.CommunityPostServiceGetQueueStatsResponse(
        deliveries=deliveries.values(),
        retractions=[
            pb.RetractionStats(channel=channel, pending=pending, failed=failed)
            for channel, pending, failed in retractions
        ],
        jobs=job_stats(conn, tenant_id, _JOB_KINDS),
        feed_lag=post_log.lag(conn, tenant_id),
        media_feed_lag=media_table.lag(conn),
    )


def gauges(conn: sa.Connection, channels: Iterable[str]) -> Iterator[Metric]:
    stats = read(conn, None)
    labels = ["channel", "state"]
    depth = GaugeMetricFamily("waybill_announcements", "Unsettled announcements", labels=labels)
    oldest = GaugeMetricFamily(
        "waybill_announcement_oldest_age_seconds", "Longest time in this state", labels=labels
    )
    # Zeros too, so that a series does not vanish when all is well.
    entries = {(channel, state.name): pb.DeliveryStats() for channel in channels for state in _OPEN}
    for entry in stats.deliveries:
        state = pb.DeliveryState.Name(entry.state).removeprefix(DeliveryState.prefix())
        entries[entry.channel, state] = entry
    for key, entry in entries.items():
        depth.add_metric(key, entry.count)
        oldest.add_metric(key, entry.oldest_age.ToTimedelta().total_seconds())
    retracting = GaugeMetricFamily("waybill_retractions", "Unfinished retractions", labels=labels)
    for retraction in stats.retractions:
        retracting.add_metric([retraction.channel, RetractionState.PENDING], retraction.pending)
        retracting.add_metric([retraction.channel, RetractionState.FAILED], retraction.failed)
    yield from (depth, oldest, retracting, *job_gauges(stats.jobs))
    yield from _channel_gauges(conn, channels)
    yield GaugeMetricFamily(
        "waybill_feed_lag_seconds",
        "How long the oldest event has been held back by an open transaction",
        stats.feed_lag.ToTimedelta().total_seconds(),
    )
    yield GaugeMetricFamily(
        "waybill_media_feed_lag_seconds",
        "Time since a worker last knew of every change that the approval service had made",
        stats.media_feed_lag.ToTimedelta().total_seconds(),
    )


def _channel_gauges(conn: sa.Connection, channels: Iterable[str]) -> list[Metric]:
    up, rooms, paused = (
        GaugeMetricFamily(f"waybill_channel_{name}", meaning, labels=["channel"])
        for name, meaning in (
            ("up", "0 while the channel is down"),
            ("rooms_down", "Rooms that are down by themselves"),
            ("paused_tenants", "Tenants whose operators have paused the channel"),
        )
    )
    pauses = Counter(conn.scalars(sa.select(channel_pauses.c.channel)))
    for channel in channels:
        down = {key for key, each in breaker_rows.read(conn, channel).items() if each.down}
        up.add_metric([channel], int(WHOLE_CHANNEL not in down))
        rooms.add_metric([channel], len(down - {WHOLE_CHANNEL}))
        paused.add_metric([channel], pauses[channel])
    return [up, rooms, paused]
