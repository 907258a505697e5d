"""Runs one queue's jobs in a worker: retries, giving up, and rescue after a crash."""

import math
import random
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from uuid import UUID

import structlog
from prometheus_client import Counter, Histogram

from shared.db.connections import Database
from shared.db.listener import Listener
from shared.errors import Transient
from shared.jobs.claims import Claim, Claims, Failure
from shared.jobs.queue import Job, JobKind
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
_HEARTBEATS_PER_LEASE = 6


class GiveUp(Exception):
    """Running the job again would not help. The message is stored, so it is our own text."""


class TryLater(Exception):
    """The job waits for something, which is no failure. The message is stored."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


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
        self._listener = Listener(db)
        self._settings = settings
        self._handlers = {kind.name: handler for kind, handler in handlers.items()}
        self._concurrency = concurrency
        self._claims = Claims(db, self._queue, self._handlers)
        self._wake = threading.Event()
        # Only the thread of `_work` touches these. A job is running until its result is saved.
        self._running: dict[Future[None], Claim] = {}
        self._next_heartbeat = self._next_rescue = -math.inf

    def start(self, background: Background) -> None:
        name = f"{self._queue} jobs"
        background.start(name, partial(self._work, name, background), on_stop=self._wake.set)
        self._listener.start(f"listen for {name}", background)

    def _work(self, name: str, background: Background) -> None:
        """After a stop, this goes on until its jobs have ended, so that they keep their lease."""
        with (
            # A trigger on the jobs' table notifies this channel.
            self._listener.subscribe(f"procrastinate_queue_v1#{self._queue}", self._wake),
            ThreadPoolExecutor(self._concurrency, name) as threads,
        ):
            while self._running or not background.stopping.is_set():
                background.survive(name, partial(self._step, threads, name, background))
        with suppress(Transient):
            self._claims.sign_off()

    def _step(self, threads: ThreadPoolExecutor, name: str, background: Background) -> None:
        """Start one job, or wait until there may be one to start."""
        self._wake.clear()
        self._running = {run: claim for run, claim in self._running.items() if not run.done()}
        stopping = background.stopping.is_set()
        if stopping and not self._running:
            return
        try:
            self._keep_leases()
            has_room = not stopping and len(self._running) < self._concurrency
            claim = self._claims.take_next() if has_room else None
        except Transient:
            # An outage silences every worker, so each gets a new lease to be heard in.
            self._next_rescue = time.monotonic() + self._settings.lease_seconds
            raise
        if claim:
            run = threads.submit(self._run_and_save, claim, name, background)
            run.add_done_callback(lambda _: self._wake.set())
            self._running[run] = claim
        else:
            until_heartbeat = self._next_heartbeat - time.monotonic()
            self._wake.wait(min(self._settings.poll_seconds, until_heartbeat))

    def _keep_leases(self) -> None:
        now, lease = time.monotonic(), self._settings.lease_seconds
        if now >= self._next_heartbeat:
            self._claims.heartbeat()
            self._next_heartbeat = now + lease / _HEARTBEATS_PER_LEASE
            if now >= self._next_rescue:
                self._claims.rescue(self._running.values(), lease)

    def _run_and_save(self, claim: Claim, name: str, background: Background) -> None:
        failure = self._run(claim)

        def save() -> bool:
            self._claims.finish(claim, failure)
            return True

        while not background.survive(name, save) and not background.stopping.is_set():
            pass

    def _run(self, claim: Claim) -> Failure | None:
        kind, args = claim.kind, claim.args
        entry = log.bind(job=kind, job_id=claim.id, tenant_id=args["tenant_id"])
        try:
            media_id = UUID(args["media_id"]) if args["media_id"] else None
            entry = entry.bind(media_id=media_id)
            with _SECONDS.labels(kind).time(), tracing.span(f"job {kind}", args.get("traceparent")):
                self._handlers[kind](Job(args["tenant_id"], media_id, args["variant"]))
        except Exception as error:
            failure = self._judge(error, claim)
            result = "gave_up" if failure.retry_seconds is None else "will_retry"
            _RUNS.labels(kind, result).inc()
            if not isinstance(error, TryLater):
                entry.warning("job ended", result=result, exc_info=error)
            return failure
        _RUNS.labels(kind, "ok").inc()
        entry.info("job ended", result="ok")
        return None

    def _judge(self, error: Exception, claim: Claim) -> Failure:
        failures = claim.args.get("failures", 0) + (not isinstance(error, Transient | TryLater))
        if isinstance(error, Transient):
            description = error.cause
        else:
            description = str(error) if isinstance(error, GiveUp | TryLater) else fault_name(error)
        if isinstance(error, GiveUp) or failures >= self._settings.job_max_failures:
            return Failure(description, failures, retry_seconds=None)
        if isinstance(error, TryLater) and error.seconds is not None:
            return Failure(description, failures, error.seconds)
        backoff = min(2.0 ** min(claim.attempts, 10), _MAX_BACKOFF_SECONDS)
        return Failure(description, failures, backoff * random.uniform(0.5, 1))
