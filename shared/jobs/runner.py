"""Runs one queue's jobs in a worker: retries, giving up, and rescue after a crash."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

import procrastinate
import sqlalchemy as sa
import structlog
from procrastinate.worker import Worker
from prometheus_client import Counter, Histogram

from shared import tracing
from shared.database import Database
from shared.duties import Duties
from shared.errors import Outage
from shared.jobs.queue import Job, JobKind, jobs, note
from shared.logs import fault_name
from shared.settings import ServiceSettings

log = structlog.get_logger()

_RUNS = Counter("waybill_job_runs", "Runs that ended, by result", ["kind", "result"])
_SECONDS = Histogram(
    "waybill_job_seconds", "Time to run", ["kind"], buckets=(0.05, 0.25, 1, 5, 30, 120, 600, 3600)
)
_MAX_BACKOFF_SECONDS = 30

# A job is adrift when its worker is gone or silent. It also is when this worker has it on record
# but is not running it, as when the database went away before the result could be saved.
_RESCUE = sa.text("""
    UPDATE procrastinate_jobs SET status = 'todo', attempts = attempts + 1
    WHERE id IN (
        SELECT job.id
        FROM procrastinate_jobs AS job
        LEFT JOIN procrastinate_workers AS worker ON worker.id = job.worker_id
        WHERE job.status = 'doing' AND job.queue_name = :queue
          AND job.id <> ALL (CAST(:running AS bigint[]))
          AND (
            worker.id IS NULL
            OR worker.last_heartbeat < now() - :lease
            OR worker.id = :worker_id AND NOT EXISTS (
                SELECT FROM procrastinate_events
                WHERE job_id = job.id AND type = 'started' AND at > now() - :lease))
        FOR UPDATE OF job SKIP LOCKED)
""")


class GiveUp(Exception):
    """Running the job again would not help. The message is stored, so it is our own text."""


class TryLater(Exception):
    """The job waits for something, which is no failure. The message is stored."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


class _Rerun(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class _RerunWhenAsked(procrastinate.BaseRetryStrategy):
    def get_retry_decision(
        self, *, exception: BaseException, job: procrastinate.jobs.Job
    ) -> procrastinate.RetryDecision | None:
        if isinstance(exception, GiveUp):
            return None
        seconds = exception.seconds if isinstance(exception, _Rerun) else 0
        return procrastinate.RetryDecision(retry_in={"milliseconds": round(seconds * 1000)})


class JobRunner:
    """An Outage is retried for as long as it lasts; any other fault, a few times."""

    def __init__(
        self,
        db: Database,
        settings: ServiceSettings,
        handlers: Mapping[JobKind, Callable[[Job], object]],
        concurrency: int,
    ) -> None:
        (self._queue,) = {kind.queue for kind in handlers}
        self._db = db
        self._settings = settings
        self._handlers = {kind.name: handler for kind, handler in handlers.items()}
        self._concurrency = concurrency
        self._worker: Worker | None = None
        self._running: set[int] = set()

    def start(self, duties: Duties) -> None:
        name = f"{self._queue} jobs"
        duties.repeat(name, lambda: asyncio.run(self._work(duties)), self._settings.poll_seconds)
        duties.repeat(f"rescue {name}", self.rescue, self._settings.lease_seconds / 6)

    def rescue(self) -> int:
        parameters = {
            "queue": self._queue,
            "running": list(self._running),
            "worker_id": self._worker.worker_id if self._worker else None,
            "lease": timedelta(seconds=self._settings.lease_seconds),
        }
        with self._db.connect() as conn:
            return conn.execute(_RESCUE, parameters).rowcount

    async def _work(self, duties: Duties) -> None:
        """Ends on `stopping`, or when Procrastinate loses the database."""
        settings = self._settings
        connector = procrastinate.PsycopgConnector(
            conninfo=self._db.conninfo,
            min_size=1,
            max_size=2,
            timeout=settings.database_timeout_seconds,
        )
        app = procrastinate.App(connector=connector)
        for name in self._handlers:
            app.task(name=name, retry=_RerunWhenAsked(), pass_context=True)(self._run)
        self._worker = worker = Worker(
            app,
            queues=[self._queue],
            concurrency=self._concurrency,
            fetch_job_polling_interval=settings.poll_seconds,
            delete_jobs="successful",
            install_signal_handlers=False,
            update_heartbeat_interval=settings.lease_seconds / 6,
            stalled_worker_timeout=settings.lease_seconds * 10,
        )
        try:
            with self._db.connect():
                pass  # Reports an outage as one, before Procrastinate's pool starts backing off.
            await app.open_async()
            running = asyncio.create_task(worker.run())
            while not (await asyncio.wait([running], timeout=0.2))[0]:
                if duties.stopping.is_set():
                    worker.stop()
            await running
        except procrastinate.exceptions.ConnectorException as error:
            raise Outage("database") from error
        finally:
            await app.close_async()

    def _run(self, context: procrastinate.JobContext, /, **args: Any) -> None:
        kind, job_id = context.job.task_name, context.job.id
        assert job_id is not None
        media_id = UUID(args["media_id"]) if args["media_id"] else None
        job = Job(args["tenant_id"], media_id, args["variant"])
        entry = log.bind(job=kind, job_id=job_id, tenant_id=job.tenant_id, media_id=media_id)
        started = time.monotonic()
        self._running.add(job_id)
        try:
            with tracing.span(f"job {kind}", args.get("traceparent")):
                self._handlers[kind](job)
        except Exception as error:
            verdict = self._judge(error, job_id, context.job.attempts, args.get("failures", 0))
            result = "gave_up" if isinstance(verdict, GiveUp) else "will_retry"
            _RUNS.labels(kind, result).inc()
            if not isinstance(error, TryLater):
                entry.warning("job ended", result=result, exc_info=error)
            raise verdict from None
        else:
            _RUNS.labels(kind, "ok").inc()
            entry.info("job ended", result="ok")
        finally:
            self._running.discard(job_id)
            _SECONDS.labels(kind).observe(time.monotonic() - started)

    def _judge(self, error: Exception, job_id: int, attempts: int, failures: int) -> Exception:
        failures += not isinstance(error, Outage | TryLater)
        if isinstance(error, Outage):
            description = f"the {error.dependency} is not answering"
        else:
            description = str(error) if isinstance(error, GiveUp | TryLater) else fault_name(error)
        with suppress(Outage), self._db.connect() as conn:
            noted = note(failures=failures, last_error=description)
            conn.execute(sa.update(jobs).where(jobs.c.id == job_id).values(noted))
        if isinstance(error, GiveUp) or failures >= self._settings.job_max_failures:
            return GiveUp()
        if isinstance(error, TryLater) and error.seconds is not None:
            return _Rerun(error.seconds)
        return _Rerun(min(2.0 ** min(attempts, 10), _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1))
