"""The waiting work: of one tenant for GetQueueStats, and of all for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric

from approval_svc.custody.retention import AWAITING_PURGE
from approval_svc.db.counters import Counters
from approval_svc.db.media_rows import UNCLAIMED
from approval_svc.db.tables import media
from approval_svc.jobs import media_jobs, understanding
from approval_svc.library.lists import EVENTS
from shared.db.columns import age
from shared.db.connections import Database
from shared.jobs.admin import job_gauges, job_stats
from waybill.v1.common_pb2 import JobStats

# Counting stops here, so that a huge backlog cannot make its own report slow.
_MAX_COUNT = 100_000
_RECENT_UPLOADS = 100


@dataclass(frozen=True)
class Backlog:
    jobs: list[JobStats]
    feed_lag: timedelta
    awaiting_review: int
    awaiting_purge: int
    deletion_lag: timedelta


def _backlog(conn: sa.Connection, tenant_id: str | None) -> Backlog:
    scope = sa.true() if tenant_id is None else media.c.tenant_id == tenant_id

    def count(condition: sa.ColumnElement[bool]) -> int:
        rows = sa.select(media.c.tenant_id).where(scope, condition).limit(_MAX_COUNT).subquery()
        return conn.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one()

    overdue = conn.scalar(
        sa.select(age(sa.func.min(media.c.purge_time))).where(scope, AWAITING_PURGE)
    )
    return Backlog(
        jobs=job_stats(conn, tenant_id, (*media_jobs.KINDS, *understanding.KINDS)),
        feed_lag=EVENTS.lag(conn, tenant_id),
        awaiting_review=count(UNCLAIMED),
        awaiting_purge=count(AWAITING_PURGE),
        deletion_lag=max(overdue or timedelta(), timedelta()),
    )


def of_tenant(db: Database, counters: Counters, tenant_id: str) -> dict[str, Any]:
    """By the names of GetQueueStats's fields."""
    totals = counters.totals(tenant_id)
    with db.connect() as conn:
        median = _time_to_metadata(conn, tenant_id)
        backlog = _backlog(conn, tenant_id)
    # Those of the optional extra appear only for a tenant that has some.
    jobs = [
        each
        for each in backlog.jobs
        if each.kind in media_jobs.KINDS or each.queued or each.running or each.failed
    ]
    return vars(backlog) | totals | {"jobs": jobs, "time_to_metadata": median}


def _time_to_metadata(conn: sa.Connection, tenant_id: str) -> timedelta | None:
    recent = (
        sa.select((media.c.inspect_time - media.c.complete_time).label("taken"))
        .where(media.c.tenant_id == tenant_id, media.c.inspect_time.is_not(None))
        .order_by(media.c.inspect_time.desc())
        .limit(_RECENT_UPLOADS)
        .subquery()
    )
    median: timedelta | None = conn.scalar(
        sa.select(sa.func.percentile_cont(0.5).within_group(recent.c.taken))
    )
    return median


def gauges(conn: sa.Connection) -> Iterator[Metric]:
    now = _backlog(conn, None)
    yield from job_gauges(now.jobs)
    for name, meaning, value in (
        ("feed_lag_seconds", "Age of the oldest held-back event", now.feed_lag.total_seconds()),
        ("deletion_lag_seconds", "Longest delay of a purge", now.deletion_lag.total_seconds()),
        ("media_awaiting_review", "Media that nobody has claimed", now.awaiting_review),
        ("media_awaiting_purge", "Deleted media whose bytes remain", now.awaiting_purge),
    ):
        yield GaugeMetricFamily(f"waybill_{name}", meaning, value)
