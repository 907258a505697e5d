"""Defers jobs inside the caller's transaction, and answers questions about them."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import auto
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from shared.db.columns import Timestamp
from shared.enums import WireEnum
from shared.process import tracing

# The parts of Procrastinate's tables that we use. shared/frozen has their definition.
jobs = sa.table(
    "procrastinate_jobs",
    sa.column("id", sa.BigInteger),
    sa.column("task_name", sa.Text),
    sa.column("args", JSONB),
    sa.column("status"),
    sa.column("attempts", sa.Integer),
    sa.column("scheduled_at", Timestamp),
)
job_events = sa.table(
    "procrastinate_events", sa.column("job_id"), sa.column("type"), sa.column("at", Timestamp)
)


class JobState(WireEnum):
    QUEUED = auto()
    RUNNING = auto()
    FAILED = auto()
    SUCCEEDED = auto()


_STATUSES = {
    JobState.QUEUED: "todo",
    JobState.RUNNING: "doing",
    JobState.FAILED: "failed",
    JobState.SUCCEEDED: "succeeded",
}


@dataclass(frozen=True)
class JobKind:
    name: str
    # Each queue has its own slots in a worker, so slow kinds cannot hold up quick ones.
    queue: str


@dataclass(frozen=True)
class Job:
    tenant_id: str
    media_id: UUID | None = None
    # What else the job is about, such as a recipe's version. Never a user's text.
    variant: str = ""


def argument(name: str) -> sa.ColumnElement[str]:
    # Spelled out, not bound, so that the planner can match it to an index.
    return sa.literal_column(f"(procrastinate_jobs.args ->> '{name}')", sa.Text)


def in_states(states: Collection[JobState]) -> sa.ColumnElement[bool]:
    return jobs.c.status.in_([sa.literal_column(f"'{_STATUSES[s]}'") for s in sorted(states)])


def state_of(status: str) -> JobState:
    return next(state for state, name in _STATUSES.items() if name == status)


def deferring(kinds: Collection[JobKind], subjects: str) -> str:
    """An INSERT of a job of each kind for each row of a query, to be part of a larger statement.

    `subjects` selects the fields of `Job` and a traceparent. Procrastinate's triggers do the rest.
    """
    listed = ", ".join(f"('{kind.name}', '{kind.queue}')" for kind in kinds)
    return f"""
        INSERT INTO procrastinate_jobs (task_name, queue_name, args)
        SELECT kind.*, to_jsonb(subject)
        FROM ({subjects}) AS subject (tenant_id, media_id, variant, traceparent),
             (VALUES {listed}) AS kind
    """


def defer(conn: sa.Connection, kind: JobKind, job: Job) -> None:
    conn.exec_driver_sql(
        deferring([kind], "SELECT %s::text, %s::text, %s::text, %s::text"),
        (job.tenant_id, str(job.media_id or ""), job.variant, tracing.traceparent()),
    )


def defer_once(conn: sa.Connection, kind: JobKind, job: Job) -> JobState:
    """Defer the job unless it is queued, running or failed, and return its state.

    The caller holds a lock, such as the media's, that keeps a twin from doing the same.
    """
    if state := find(conn, kind, job):
        return state
    defer(conn, kind, job)
    return JobState.QUEUED


def find(conn: sa.Connection, kind: JobKind, job: Job) -> JobState | None:
    status = conn.scalar(
        sa.select(jobs.c.status)
        .where(
            jobs.c.task_name == kind.name,
            argument("tenant_id") == job.tenant_id,
            argument("media_id") == str(job.media_id or ""),
            argument("variant") == job.variant,
        )
        .order_by(jobs.c.status)
        .limit(1)
    )
    return state_of(status) if status else None


def forget(conn: sa.Connection, media_id: UUID, *kinds: JobKind) -> None:
    """Remove a media's queued and failed jobs, of these kinds or else of all. A running one
    removes itself by succeeding."""
    query = sa.delete(jobs).where(
        argument("media_id") == str(media_id), in_states({JobState.QUEUED, JobState.FAILED})
    )
    if kinds:
        query = query.where(jobs.c.task_name.in_([kind.name for kind in kinds]))
    conn.execute(query)
