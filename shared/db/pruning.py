"""Removes old history, in passes of short transactions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from shared.db.connections import Database
from shared.db.events import PRUNED_UP_TO, EventLog, pruned_feeds
from shared.db.rows import Row

BATCH = 500
_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_PAUSE = timedelta(days=1)

# Prunes what is older than a time, and yields after each batch.
Pass = Callable[[datetime], Iterator[object]]


class Pruner:
    """The time that a pass prunes up to moves in steps, the same in every worker. So a reader who
    starts again has a whole step in which to get past what was pruned."""

    def __init__(self, db: Database, seconds: float, start_pass: Pass) -> None:
        age = timedelta(seconds=seconds)
        step = min(age / 10, _LONGEST_PAUSE)
        self._cutoff = sa.select(sa.func.date_bin(step, sa.func.now() - age, _ORIGIN))
        self._db = db
        self._start_pass = start_pass
        self._finished: datetime | None = None
        self._under_way: Iterator[bool] = iter(())

    def run_once(self) -> bool:
        if next(self._under_way, False):
            return True
        with self._db.connect() as conn:
            cutoff = conn.execute(self._cutoff).scalar_one()
        self._under_way = iter(()) if cutoff == self._finished else self._pass(cutoff)
        return next(self._under_way, False)

    def _pass(self, cutoff: datetime) -> Iterator[bool]:
        for _ in self._start_pass(cutoff):
            yield True
        self._finished = cutoff


def turned_on(db: Database, **kinds: tuple[float | None, Pass]) -> dict[str, Pruner]:
    """A pruner for each kind of history whose retention is set."""
    return {name: Pruner(db, age, start) for name, (age, start) in kinds.items() if age}


@dataclass(frozen=True)
class OldEvents:
    """A trail loses its start, and never its latest event: whoever reads a feed again after
    CURSOR_LOST still learns the state of everything."""

    db: Database
    log: EventLog
    # Whether an event must stay, whatever its age.
    spared: sa.ColumnElement[bool] = field(default_factory=sa.false)

    def prune(self, cutoff: datetime) -> Iterator[None]:
        tenants, tenant_id = self.log.table.c.tenant_id, ""
        while True:
            with self.db.connect() as conn:
                following = sa.select(sa.func.min(tenants)).where(tenants > tenant_id)
                if not (tenant_id := conn.scalar(following) or ""):
                    return
            yield from self._prune_tenant(tenant_id, cutoff)

    def _prune_tenant(self, tenant_id: str, cutoff: datetime) -> Iterator[None]:
        start = None
        while True:
            with self.db.transaction() as conn:
                rows = self.log.read_from(conn, tenant_id, start, BATCH)
                old = list(takewhile(lambda event: event.time < cutoff, rows))
                if len(old) > 1:
                    start = self.log.position_of(old[-1])
                    self._delete(conn, old, _mark(conn, tenant_id, start))
            yield
            if len(old) < BATCH:
                return

    def _delete(self, conn: sa.Connection, old: Sequence[Row], mark: tuple[Any, ...]) -> None:
        events, resource_id = self.log.table, self.log.resource_id
        of_tenant = events.c.tenant_id == old[0].tenant_id
        newest: dict[object, int] = {}
        for event in sorted(old, key=lambda event: event.sequence):
            newest[event._mapping[resource_id]] = event.sequence
        columns = sa.column("id", sa.Uuid), sa.column("sequence", sa.BigInteger)
        batch = sa.values(*columns, name="batch").data(list(newest.items()))
        trail = of_tenant & (resource_id == batch.c.id)
        latest = sa.select(sa.func.max(events.c.sequence)).where(trail)
        # The feed can show a trail's events in another order, and a trail must get no hole.
        first_unmarked = sa.select(sa.func.min(events.c.sequence)).where(
            trail, events.c.sequence <= batch.c.sequence, sa.tuple_(*self.log.position) >= mark
        )
        bounds = (each.correlate(batch).scalar_subquery() for each in (latest, first_unmarked))
        kept = sa.select(batch.c.id, sa.func.least(batch.c.sequence + 1, *bounds).label("first"))
        first_kept = kept.cte().prefix_with("MATERIALIZED")
        conn.execute(
            sa.delete(events).where(
                of_tenant,
                resource_id.in_(newest),
                resource_id == first_kept.c.id,
                events.c.sequence < first_kept.c.first,
                ~self.spared,
            )
        )


def _mark(conn: sa.Connection, tenant_id: str, position: tuple[Any, ...]) -> tuple[Any, ...]:
    """Move the tenant's mark on to this position, and lock it: workers take turns by that."""
    values = dict(zip((column.name for column in PRUNED_UP_TO), position, strict=True))
    conn.execute(
        insert(pruned_feeds)
        .values(tenant_id=tenant_id, **values)
        .on_conflict_do_update(
            pruned_feeds.primary_key, set_=values, where=sa.tuple_(*PRUNED_UP_TO) < position
        )
    )
    return tuple(conn.execute(sa.select(*PRUNED_UP_TO).filter_by(tenant_id=tenant_id)).one())
