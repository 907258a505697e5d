"""Runs one queue's jobs in a worker: retries, giving up, and rescue after a crash."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

import procrastinate
import sqlalchemy as sa
import structlog
from procrastinate.worker import Worker
from prometheus_client import Counter, Histogram

from shared.db.connections import Database
from shared.errors import Transient
from shared.jobs.connector import PatientConnector
from shared.jobs.queue import Job, JobKind, jobs, note
from shared.process import tracing
from shared.process.background import Background
from shared.process.logs import fault_name
from shared.process.settings import ServiceSettings

log = structlog.get_logger()

_RUNS = Counter("waybill_job_runs", "Runs that ended, by result", ["kind", "result"])
_SECONDS = Histogram(
    "waybill_job_seconds", "Time to run", ["kind"], buckets=(0.05, 0.25, 1, 5, 30, 120, 600, 3600)
)
_MAX_BACKOFF_SECONDS = 30
# For the worker's own queries and its listener.
_SPARE_THREADS = 6
# Only tidies up. A worker whose row is removed during an outage loses the jobs that it is running.
_FORGET_WORKERS_AFTER_SECONDS = 7 * 24 * 3600

# A job is adrift when its worker is gone or silent. It also is when this worker has it on record
# but is not running it, as when the answer to its claim was lost.
_RESCUE = sa.text("""
    UPDATE procrastinate_jobs SET status = 'todo', attempts = attempts + 1
    WHERE id IN (
        SELECT job.id
        FROM procrastinate_jobs AS job
        LEFT JOIN procrastinate_workers AS worker ON worker.id = job.worker_id
        WHERE job.status = 'doing' AND job.queue_name = :queue
          AND job.id <> ALL (CAST(:running AS bigint[]))
          AND CASE WHEN worker.id = :worker_id
            THEN NOT EXISTS (
                SELECT FROM procrastinate_events
                WHERE job_id = job.id AND type = 'started' AND at > now() - :lease)
            ELSE worker.id IS NULL OR worker.last_heartbeat < now() - :lease END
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
    """A Transient fault is retried for as long as it lasts; any other, a few times."""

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
        self._last_outage = -math.inf

    def start(self, background: Background) -> None:
        name = f"{self._queue} jobs"
        background.repeat(
            name, lambda: asyncio.run(self._work(background)), self._settings.poll_seconds
        )
        background.repeat(f"rescue {name}", self.rescue, self._settings.lease_seconds / 6)

    def rescue(self) -> int:
        worker, lease = self._worker, self._settings.lease_seconds
        # Unlike anything that `_run` could keep, this holds a job until its result is saved.
        running = list(worker._running_jobs.values()) if worker else []
        parameters = {
            "queue": self._queue,
            "running": [context.job.id for context in running],
            "worker_id": worker.worker_id if worker else None,
            "lease": timedelta(seconds=lease),
        }
        try:
            with self._db.connect() as conn:
                # An outage silences every worker, so each gets a new lease to be heard in.
                if time.monotonic() - self._last_outage < lease:
                    return 0
                return conn.execute(_RESCUE, parameters).rowcount
        except Transient:
            self._last_outage = time.monotonic()
            raise

    async def _work(self, background: Background) -> None:
        settings = self._settings
        threads = ThreadPoolExecutor(self._concurrency + _SPARE_THREADS, f"{self._queue} job")
        asyncio.get_running_loop().set_default_executor(threads)
        app = procrastinate.App(connector=PatientConnector(self._db, background.stopping))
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
            stalled_worker_timeout=_FORGET_WORKERS_AFTER_SECONDS,
        )
        running = asyncio.create_task(worker.run())
        while not (await asyncio.wait([running], timeout=0.2))[0]:
            if background.stopping.is_set():
                worker.stop()
        await running

    def _run(self, context: procrastinate.JobContext, /, **args: Any) -> None:
        kind, job_id = context.job.task_name, context.job.id
        assert job_id is not None
        media_id = UUID(args["media_id"]) if args["media_id"] else None
        job = Job(args["tenant_id"], media_id, args["variant"])
        entry = log.bind(job=kind, job_id=job_id, tenant_id=job.tenant_id, media_id=media_id)
        started = time.monotonic()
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
            _SECONDS.labels(kind).observe(time.monotonic() - started)

    def _judge(self, error: Exception, job_id: int, attempts: int, failures: int) -> Exception:
        failures += not isinstance(error, Transient | TryLater)
        if isinstance(error, Transient):
            description = error.cause
        else:
            description = str(error) if isinstance(error, GiveUp | TryLater) else fault_name(error)
        with suppress(Transient), self._db.connect() as conn:
            noted = note(failures=failures, last_error=description)
            conn.execute(sa.update(jobs).where(jobs.c.id == job_id).values(noted))
        if isinstance(error, GiveUp) or failures >= self._settings.job_max_failures:
            return GiveUp()
        if isinstance(error, TryLater) and error.seconds is not None:
            return _Rerun(error.seconds)
        return _Rerun(min(2.0 ** min(attempts, 10), _MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1))
