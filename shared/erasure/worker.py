"""Carries erasures through, a short transaction at a time."""

from dataclasses import dataclass

import sqlalchemy as sa
import structlog
from sqlalchemy.dialects.postgresql import insert

from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.erasure.records import Erasure, Traces, erased_operations, erasures, rename, this
from shared.idempotency import operations

log = structlog.get_logger()

_OPERATIONS_AT_ONCE = 1000
_UNFINISHED = sa.select(erasures).where(erasures.c.actor_id.is_not(None))


@dataclass(frozen=True)
class Eraser:
    db: Database
    wakeups: Wakeups
    traces: Traces

    def run_once(self) -> int:
        """A step of each erasure, in random order so that one which fails holds up no other."""
        with self.db.connect() as conn:
            unfinished = conn.execute(_UNFINISHED.order_by(sa.func.random())).all()
        return sum(
            self._step(each) or (self.traces.settle(each) and self._step(each, may_end=True))
            for each in unfinished
        )

    def _step(self, seen: Erasure, *, may_end: bool = False) -> bool:
        with self.db.transaction() as conn:
            # Under this lock it cannot end, so a slow worker never erases a newcomer with the id.
            locked = _UNFINISHED.where(this(seen)).with_for_update(key_share=True, skip_locked=True)
            if not (erasure := conn.execute(locked).one_or_none()):
                return False
            if _forget_operations(conn, erasure) or self.traces.erase_some(conn, erasure):
                conn.execute(sa.update(erasures).where(this(erasure)), {"steps": erasure.steps + 1})
                return True
            # Another worker's step may have begun work that `settle` did not see.
            if may_end and erasure.steps == seen.steps:
                self._end(conn, erasure)
            return False

    def _end(self, conn: sa.Connection, erasure: Erasure) -> None:
        held = self.traces.are_held(conn, erasure)
        if not erasure.done_time:
            of_tenant = erasures.c.tenant_id == erasure.tenant_id
            rename(conn, erasure, erasures.c.requester_id, of_tenant)
        elif held:
            return
        conn.execute(
            sa.update(erasures)
            .where(this(erasure))
            .values(done_time=erasure.done_time or sa.func.now())
            .values(actor_id=erasure.actor_id if held else None)
        )
        self.wakeups.send_after_commit(conn, erasure.erasure_id)
        ids = {"tenant_id": erasure.tenant_id, "erasure_id": erasure.erasure_id}
        log.info("erasure done", **ids, held=held)


def _forget_operations(conn: sa.Connection, erasure: Erasure) -> bool:
    """These go first, so that no replay meets a resource that is half erased. A record's id and
    fingerprint can both give words away."""
    if erasure.done_time:
        return False
    theirs = sa.and_(
        operations.c.tenant_id == erasure.tenant_id, operations.c.actor_id == erasure.actor_id
    )
    some = sa.select(operations.c.operation_id).where(theirs).limit(_OPERATIONS_AT_ONCE)
    gone = (
        sa.delete(operations)
        .where(theirs, operations.c.operation_id.in_(some.correlate(None)))
        .returning(sa.func.operation_digest(*operations.primary_key))
        .cte()
    )
    remember = insert(erased_operations).from_select(["digest"], sa.select(gone))
    return bool(conn.execute(remember.returning(erased_operations)).all())
