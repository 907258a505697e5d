"""An events table read as an audit trail or as a change feed that misses nothing.

Transactions commit out of order, so the feed is ordered by transaction id and stops below the
oldest transaction still open: nothing can appear behind a reader's cursor. A restore can set the
transaction ids back, so they are ordered within an epoch, and such a restore starts the next epoch.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import psycopg
import sqlalchemy as sa

from shared.db.columns import NAMING, age, required, time_now
from shared.db.paging import Page, PageRequest, TokenInt
from shared.db.rows import Row
from shared.errors import ApiError, ErrorReason

# The wake-up which says that events have been committed.
WAKEUP_KEY = "events"

feed_epochs = sa.Table(
    "feed_epochs",
    sa.MetaData(naming_convention=NAMING),
    sa.Column("epoch", sa.BigInteger, primary_key=True, autoincrement=False),
    required("cluster_id", sa.BigInteger),
)

# Before this event of the tenant's feed, others may have been pruned. It is itself still there.
pruned_feeds = sa.Table(
    "pruned_feeds",
    sa.MetaData(naming_convention=NAMING),
    sa.Column("tenant_id", sa.Text, primary_key=True),
    required("epoch", sa.BigInteger),
    required("xid", sa.BigInteger),
    required("resource_id", sa.Uuid),
    required("sequence", sa.BigInteger),
)
PRUNED_UP_TO = tuple(pruned_feeds.c["epoch", "xid", "resource_id", "sequence"])
_LAST_PRUNED = sa.select(*PRUNED_UP_TO).order_by(*map(sa.desc, PRUNED_UP_TO)).limit(1)
_LAST_PRUNED_OF_TENANT = _LAST_PRUNED.filter_by(tenant_id=sa.bindparam("tenant_id"))

# Clusters cloned from one image share their system identifier, but neither their start time nor
# their transaction ids: there, a restore shows as an event from a transaction that is yet to come.
# `tenants` hops through the feed's index from one tenant to the next.
_START_EPOCH_IF_RESTORED = """
    WITH RECURSIVE tenants (id) AS (
        SELECT min(tenant_id) FROM {events}
        UNION ALL
        SELECT (SELECT min(tenant_id) FROM {events} WHERE tenant_id > id)
        FROM tenants WHERE id IS NOT NULL
    )
    INSERT INTO feed_epochs (epoch, cluster_id)
    SELECT coalesce(latest.epoch, 0) + 1, system_identifier
    FROM pg_control_system()
    LEFT JOIN (SELECT * FROM feed_epochs ORDER BY epoch DESC LIMIT 1) AS latest ON true
    WHERE CASE
        WHEN latest.cluster_id IS DISTINCT FROM system_identifier THEN true
        WHEN pg_postmaster_start_time() = %(checked_start)s THEN false
        ELSE pg_snapshot_xmax(pg_current_snapshot())::text::bigint <= (
            SELECT max(newest) FROM tenants, LATERAL (
                SELECT max(xid) FROM {events} WHERE tenant_id = id AND epoch = latest.epoch
            ) AS of_tenant (newest))
    END
    ON CONFLICT DO NOTHING
"""
# The empty insert fires the trigger by which a later release shuts this one out.
_ENTER_EPOCH = """
    WITH knock AS (INSERT INTO feed_epochs SELECT 0, 0 WHERE false)
    SELECT pg_postmaster_start_time(), cluster_id = system_identifier,
           set_config('waybill.feed_epoch', epoch::text, false)
    FROM pg_control_system()
    LEFT JOIN (SELECT * FROM feed_epochs ORDER BY epoch DESC LIMIT 1) AS latest ON true
"""
_EPOCH = "current_setting('waybill.feed_epoch')::bigint"
_HORIZON = sa.tuple_(
    sa.literal_column(_EPOCH),
    sa.literal_column("pg_snapshot_xmin(pg_current_snapshot())::text::bigint"),
)
_SNAPSHOT = sa.text(f"""
    SELECT {_EPOCH} AS epoch, pg_snapshot_xmin(now)::text::bigint AS oldest_open,
           pg_snapshot_xmax(now)::text::bigint AS next,
           ARRAY(SELECT pg_snapshot_xip(now)::text::bigint) AS open
    FROM pg_current_snapshot() AS now
""")
_PRUNED = "Events after this cursor have been pruned"
_START = ("epoch", "xid", "resource_id", "sequence")
_Query = sa.Select[*tuple[Any, ...]]
_Position = tuple[TokenInt, TokenInt, UUID, TokenInt]


class _ReadAhead(NamedTuple):
    """Everything up to `position` has been read, except from the transactions still `open`."""

    position: _Position
    open: list[TokenInt]


class _AmongPruned(NamedTuple):
    """The cursor of a reader who began after a pruning, and has yet to pass what that left."""

    position: _Position
    pruned_up_to: _Position


class Epochs:
    # Behind a pooler a connection can outlive its cluster too. Any restore changes this answer.
    ENTER_FOR_TRANSACTION = """
        SELECT pg_postmaster_start_time(), 'feed_epochs'::regclass::oid,
               set_config('waybill.feed_epoch', max(epoch)::text, true)
        FROM feed_epochs
    """

    def __init__(self, events: sa.Table) -> None:
        self._start_if_restored = _START_EPOCH_IF_RESTORED.format(events=events.name)
        self._checked_start: datetime | None = None

    def enter(self, connection: psycopg.Connection[Any]) -> None:
        """Done on every new connection, since a process can outlive the cluster it started with."""
        [(start, is_same_cluster, _)] = connection.execute(_ENTER_EPOCH)
        # Planning the full check costs more than connecting, and all reconnect at once.
        if not is_same_cluster or start != self._checked_start:
            self.start_if_restored(connection)
            [(self._checked_start, _, _)] = connection.execute(_ENTER_EPOCH)

    def start_if_restored(self, connection: psycopg.Connection[Any]) -> None:
        connection.execute(self._start_if_restored, {"checked_start": self._checked_start})


def event_table(
    name: str, metadata: sa.MetaData, resource_id: str, *columns: sa.schema.SchemaItem
) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        required("tenant_id"),
        required(resource_id, sa.Uuid),
        # Taken under the resource's row lock, so it is the order of the changes.
        required("sequence", sa.BigInteger),
        sa.Column("epoch", sa.BigInteger, nullable=False, server_default=sa.text(_EPOCH)),
        sa.Column(
            "xid",
            sa.BigInteger,
            nullable=False,
            server_default=sa.text("pg_current_xact_id()::text::bigint"),
        ),
        time_now("time"),
        # Empty for the service's own work.
        required("actor_id"),
        required("version", sa.BigInteger),
        *columns,
        sa.PrimaryKeyConstraint("tenant_id", resource_id, "sequence"),
        sa.Index(f"{name}_feed", "tenant_id", "epoch", "xid", resource_id, "sequence"),
        postgresql_partition_by="HASH (tenant_id)",
    )


class EventLog:
    """A page's `next_token` is the cursor, and is never empty once an event has been read."""

    def __init__(self, table: sa.Table, resource_id: str) -> None:
        self.table = table
        self.resource_id = table.c[resource_id]
        self.position = (table.c.epoch, table.c.xid, self.resource_id, table.c.sequence)
        # Building a query takes longer than running it.
        self._in_feed = cache(self._in_feed_query)
        self._lag = cache(self._lag_query)

    def trail(
        self, conn: sa.Connection, tenant_id: str, resource_id: UUID, page: PageRequest
    ) -> Page[Row]:
        events, after = self.table, page.position(TokenInt) or 0
        rows = conn.execute(
            sa.select(events)
            .where(events.c.tenant_id == tenant_id, self.resource_id == resource_id)
            .where(events.c.sequence > after)
            .order_by(events.c.sequence)
            .limit(page.size)
        ).all()
        if after and rows and rows[0].sequence != after + 1:
            raise _cursor_lost(_PRUNED)
        return Page(rows, page.token_for(rows[-1].sequence) if rows else page.token)

    def feed(self, conn: sa.Connection, tenant_id: str | None, page: PageRequest) -> Page[Row]:
        """The events after the cursor; of every tenant if `tenant_id` is None."""
        cursor = page.position(_Position | _AmongPruned)
        after, known = cursor if isinstance(cursor, _AmongPruned) else (cursor, None)
        # Reading the cursor's own event again proves that history is the one it came from.
        rows = self.read_from(conn, tenant_id, after, page.size + bool(after))
        # Read second, so that it covers whatever is missing from those rows.
        pruned_up_to = _pruned_up_to(conn, tenant_id)
        if after and pruned_up_to and after < pruned_up_to:
            if known != pruned_up_to:
                raise _cursor_lost(_PRUNED)
        elif after and (not rows or self.position_of(rows[0]) != after):
            raise _cursor_lost("The database was restored to before this cursor")
        rows = [row for row in rows if self.position_of(row) != after][: page.size]
        if not rows:
            return Page(rows, page.token)
        last = self.position_of(rows[-1])
        among_pruned = pruned_up_to and last < pruned_up_to
        return Page(rows, page.token_for([last, pruned_up_to] if among_pruned else last))

    def read_from(
        self, conn: sa.Connection, tenant_id: str | None, start: tuple[Any, ...] | None, limit: int
    ) -> Sequence[Row]:
        """The feed's events at this position and after it."""
        values = dict(zip(_START, start or (), strict=False), tenant_id=tenant_id, limit=limit)
        return conn.execute(self._in_feed(tenant_id is not None, bool(start)), values).all()

    def _in_feed_query(self, of_tenant: bool, has_start: bool) -> _Query:
        query = self._ordered(of_tenant).where(sa.tuple_(*self.position[:2]) < _HORIZON)
        if has_start:
            start = (
                sa.bindparam(name, type_=column.type)
                for name, column in zip(_START, self.position, strict=True)
            )
            query = query.where(sa.tuple_(*self.position) >= sa.tuple_(*start))
        return query.limit(sa.bindparam("limit", type_=sa.Integer))

    def held_back(self, conn: sa.Connection, page: PageRequest) -> Page[Row]:
        """Every tenant's events that are committed but not yet in the feed, some of them twice.

        A page is short only when there are no more, and always has a `next_token`.
        """
        # Taken first: whatever it does not list as open has ended before the reads below.
        snapshot = conn.execute(_SNAPSHOT).one()
        start = (snapshot.epoch, snapshot.oldest_open, UUID(int=0), 0)
        position, were_open = page.position(_ReadAhead) or (start, [])
        if not start <= position < (snapshot.epoch, snapshot.next):
            position, were_open = start, []
        events = self.table
        ended = sa.select(events).where(events.c.epoch == snapshot.epoch)
        have_ended = events.c.xid.in_(set(were_open) - set(snapshot.open))
        late = conn.execute(ended.where(have_ended)).all()
        following = conn.execute(
            ended.where(sa.tuple_(*self.position) > position, events.c.xid < snapshot.next)
            .order_by(*self.position)
            .limit(page.size)
        ).all()
        position = self.position_of(following[-1]) if following else position
        return Page([*late, *following], page.token_for([position, snapshot.open]))

    def lag(self, conn: sa.Connection, tenant_id: str | None) -> timedelta:
        """How long the oldest committed event has been held back from the feed."""
        found = conn.scalar(self._lag(tenant_id is not None), {"tenant_id": tenant_id})
        return found or timedelta()

    def _lag_query(self, of_tenant: bool) -> sa.Select[timedelta]:
        return (
            self._ordered(of_tenant)
            .with_only_columns(age(self.table.c.time))
            .where(sa.tuple_(*self.position[:2]) >= _HORIZON)
            .limit(1)
        )

    def _ordered(self, of_tenant: bool) -> _Query:
        query = sa.select(self.table).order_by(*self.position)
        return query.filter_by(tenant_id=sa.bindparam("tenant_id")) if of_tenant else query

    def position_of(self, event: Row) -> tuple[Any, ...]:
        return tuple(event._mapping[column] for column in self.position)


def _pruned_up_to(conn: sa.Connection, tenant_id: str | None) -> tuple[Any, ...] | None:
    query = _LAST_PRUNED if tenant_id is None else _LAST_PRUNED_OF_TENANT
    found = conn.execute(query, {"tenant_id": tenant_id})
    return next(map(tuple, found), None)


def _cursor_lost(cause: str) -> ApiError:
    return ApiError(ErrorReason.CURSOR_LOST, f"{cause}. Read again without `after`.")
