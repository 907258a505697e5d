"""Prunes jobs that gave up. One that succeeds leaves no row."""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from shared.db import pruning
from shared.db.connections import Database
from shared.jobs.queue import JobKind, JobState, in_states, job_events, jobs


def prune(db: Database, kind: JobKind, cutoff: datetime) -> Iterator[None]:
    """Only for a kind that is deferred again when it is next needed. Any other's row is all that
    says that its work is still owed."""
    ran_since = sa.exists().where(job_events.c.job_id == jobs.c.id, job_events.c.at >= cutoff)
    old = sa.select(jobs.c.id).where(
        jobs.c.task_name == kind.name, in_states({JobState.FAILED}), ~ran_since
    )
    batch = old.limit(pruning.BATCH).with_for_update(skip_locked=True).correlate(None)
    while True:
        with db.connect() as conn:
            if not conn.execute(sa.delete(jobs).where(jobs.c.id.in_(batch))).rowcount:
                return
        yield
