"""What operators see of jobs and do to them. Both services' job RPCs are these."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from google.protobuf.message import Message
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy.dialects.postgresql import JSONB

from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, paginate
from shared.db.rows import Row
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.jobs.queue import JobState, argument, in_states, job_events, jobs, state_of
from shared.process.settings import ServiceSettings
from shared.rpc.fields import Fields
from shared.rpc.identity import Caller
from waybill.v1 import common_pb2

_CREATE_TIME = (
    sa.select(sa.func.min(job_events.c.at))
    .where(job_events.c.job_id == jobs.c.id, job_events.c.type == sa.literal_column("'deferred'"))
    .scalar_subquery()
)
_JOBS = sa.select(jobs, _CREATE_TIME.label("create_time"))


class JobAdmin:
    def __init__(self, db: Database, settings: ServiceSettings) -> None:
        self._db = db
        self._settings = settings

    def list_jobs(self, request: Message, caller: Caller) -> Page[common_pb2.Job]:
        query = _JOBS.where(argument("tenant_id") == caller.tenant_id)
        with Fields(request, self._settings) as fields:
            if states := fields.enums("states", JobState):
                query = query.where(in_states(states))
            if kind := fields.text("kind"):
                query = query.where(jobs.c.task_name == kind)
            if media_id := fields.optional_uuid("media_id"):
                query = query.where(argument("media_id") == str(media_id))
            page_request = fields.page(caller)
        with self._db.connect() as conn:
            page = paginate(conn, query, page_request, jobs.c.id)
        return Page([_to_proto(row) for row in page.items], page.next_token)

    def retry_job(self, request: Message, caller: Caller) -> tuple[common_pb2.Job, bool]:
        """The job, and whether the call was a replay."""
        with Fields(request, self._settings) as fields:
            job_id = fields.text("job_id", required=True)
            operation = Operation.of(caller, fields.operation_id(), "RetryJob", job_id)
        if not job_id.isdecimal() or int(job_id) >= 2**63:
            raise not_found(ErrorReason.JOB_NOT_FOUND)
        this_job = (jobs.c.id == int(job_id)) & (argument("tenant_id") == caller.tenant_id)
        with self._db.transaction() as conn:
            replayed = idempotency.claim(conn, operation, "job_id", job_id) is not None
            if not replayed:
                conn.execute(
                    sa.update(jobs)
                    .where(this_job, in_states({JobState.FAILED}))
                    .values(status=sa.literal_column("'todo'"), scheduled_at=None)
                    .values(args=jobs.c.args.op("||")(sa.cast({"failures": 0}, JSONB)))
                )
            if row := conn.execute(_JOBS.where(this_job)).one_or_none():
                return _to_proto(row), replayed
            if replayed:
                return common_pb2.Job(job_id=job_id, state=JobState.SUCCEEDED.wire), True
            raise not_found(ErrorReason.JOB_NOT_FOUND)


def job_stats(
    conn: sa.Connection, tenant_id: str | None, kinds: Sequence[str]
) -> list[common_pb2.JobStats]:
    """One entry for each of `kinds`; over every tenant if `tenant_id` is None."""
    unfinished = in_states({JobState.QUEUED, JobState.RUNNING})
    query = sa.select(
        jobs.c.task_name.label("kind"),
        *(
            sa.func.count().filter(in_states({state})).label(state.lower())
            for state in (JobState.QUEUED, JobState.RUNNING, JobState.FAILED)
        ),
        (sa.func.now() - sa.func.min(_CREATE_TIME).filter(unfinished)).label("oldest_age"),
    ).group_by(jobs.c.task_name)
    if tenant_id is not None:
        query = query.where(argument("tenant_id") == tenant_id)
    found = {row["kind"]: row for row in conn.execute(query).mappings()}
    return [common_pb2.JobStats(**found.get(kind, {"kind": kind})) for kind in kinds]


def job_gauges(stats: Sequence[common_pb2.JobStats]) -> Iterator[Metric]:
    depth = GaugeMetricFamily("waybill_jobs", "Jobs by kind and state", labels=["kind", "state"])
    age = GaugeMetricFamily(
        "waybill_job_oldest_age_seconds", "Age of the oldest unfinished job", labels=["kind"]
    )
    for entry in stats:
        for state in ("queued", "running", "failed"):
            depth.add_metric([entry.kind, state], getattr(entry, state))
        age.add_metric([entry.kind], entry.oldest_age.ToTimedelta().total_seconds())
    yield from (depth, age)


def _to_proto(row: Row) -> common_pb2.Job:
    state = state_of(row.status)
    return common_pb2.Job(
        job_id=str(row.id),
        kind=row.task_name,
        state=state.wire,
        media_id=row.args["media_id"],
        attempts=row.attempts,
        last_error=row.args.get("last_error"),
        create_time=row.create_time,
        next_attempt_time=row.scheduled_at if state is JobState.QUEUED else None,
    )
