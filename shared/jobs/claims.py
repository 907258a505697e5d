"""A worker's statements on the job tables: claim, keep alive, finish, and rescue after a crash.

They leave the rows as Procrastinate's worker does, which release 0.1 runs on the same queues.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from shared.db.connections import Database

_NEXT_DUE = """
    SELECT id FROM procrastinate_jobs
    WHERE status = 'todo' AND queue_name = %(queue)s AND task_name = ANY (%(kinds)s)
      AND coalesce(scheduled_at, '-infinity') <= now() AND {whose}
    ORDER BY args ->> 'tenant_id', id
    LIMIT 1 FOR UPDATE SKIP LOCKED
"""
# Tenants take turns: the oldest job of the next tenant by name, and after the last, of the first.
_CLAIM = f"""
    UPDATE procrastinate_jobs SET status = 'doing', worker_id = %(worker_id)s
    WHERE id = coalesce(
        ({_NEXT_DUE.format(whose="args ->> 'tenant_id' > %(last_tenant)s")}),
        ({_NEXT_DUE.format(whose="true")}))
    RETURNING id, task_name AS kind, attempts, args
"""
_HEARTBEAT = """
    INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE VALUES (%(worker_id)s)
    ON CONFLICT (id) DO UPDATE SET last_heartbeat = now()
"""
_SUCCEED = "DELETE FROM procrastinate_jobs WHERE id = %(id)s"
# Every end of a run counts an attempt. So this does nothing when repeated, or after a rescue.
_FAIL = """
    UPDATE procrastinate_jobs
    SET status = %(status)s, attempts = attempts + 1,
        scheduled_at = now() + make_interval(secs => %(retry_seconds)s),
        args = args || jsonb_build_object('failures', %(failures)s, 'last_error', %(error)s::text)
    WHERE id = %(id)s AND status = 'doing' AND attempts = %(attempts)s
"""
# A job is adrift when its worker is gone or silent. It also is when this worker has it on record
# but is not running it, as when the answer to its claim was lost.
_RESCUE = """
    UPDATE procrastinate_jobs SET status = 'todo', attempts = attempts + 1
    WHERE id IN (
        SELECT job.id
        FROM procrastinate_jobs AS job
        LEFT JOIN procrastinate_workers AS worker ON worker.id = job.worker_id
        WHERE job.status = 'doing' AND job.queue_name = %(queue)s
          AND job.id <> ALL (%(running)s::bigint[])
          AND (worker.id IS NULL OR worker.id = %(worker_id)s
               OR worker.last_heartbeat < now() - make_interval(secs => %(lease_seconds)s))
        FOR UPDATE OF job SKIP LOCKED)
"""
# Also tidies up after crashes, but late: a worker whose row goes during an outage loses its jobs.
_SIGN_OFF = """
    DELETE FROM procrastinate_workers
    WHERE id = %(worker_id)s OR last_heartbeat < now() - interval '7 days'
"""


@dataclass(frozen=True)
class Claim:
    id: int
    kind: str
    attempts: int
    args: dict[str, Any]


@dataclass(frozen=True)
class Failure:
    error: str
    # How many of the job's runs count against it.
    failures: int
    # None gives the job up.
    retry_seconds: float | None


class Claims:
    """One worker's hold on one queue. A heartbeat comes before its first claim."""

    def __init__(self, db: Database, queue: str, kinds: Collection[str]) -> None:
        self._db = db
        # Random, because a restored database hands out its serial numbers a second time.
        self._worker = {"worker_id": secrets.randbits(63), "queue": queue, "kinds": list(kinds)}
        self._last_tenant = ""

    def take_next(self) -> Claim | None:
        for row in self._execute(_CLAIM, last_tenant=self._last_tenant):
            self._last_tenant = row["args"]["tenant_id"]
            return Claim(**row)
        return None

    def finish(self, claim: Claim, failure: Failure | None) -> None:
        if failure is None:
            self._execute(_SUCCEED, id=claim.id)
        else:
            status = "failed" if failure.retry_seconds is None else "todo"
            self._execute(
                _FAIL, id=claim.id, attempts=claim.attempts, status=status, **vars(failure)
            )

    def heartbeat(self) -> None:
        self._execute(_HEARTBEAT)

    def rescue(self, running: Collection[Claim], lease_seconds: float) -> None:
        self._execute(_RESCUE, running=[claim.id for claim in running], lease_seconds=lease_seconds)

    def sign_off(self) -> None:
        self._execute(_SIGN_OFF)

    def _execute(self, statement: str, **parameters: object) -> list[dict[str, Any]]:
        # Planned each time: a plan kept from when the queue was empty reads a whole backlog.
        return self._db.fetch(statement, self._worker | parameters, prepare=False)
