"""An erasure's row, and the part of the work that each service brings."""

from enum import auto
from typing import Any, Protocol, TypeAlias

import sqlalchemy as sa

from shared.db.columns import NAMING, Timestamp, required, time_now
from shared.db.rows import Row
from shared.enums import WireEnum

# Of the holds and the messages that a reply names.
MOST_NAMED = 100

# Each service has these tables in its own schema.
_metadata = sa.MetaData(naming_convention=NAMING)
erasures = sa.Table(
    "erasures",
    _metadata,
    required("tenant_id"),
    required("erasure_id", sa.Uuid),
    # The last copy of the id to go. It outlasts `done_time` for as long as a hold keeps something.
    sa.Column("actor_id", sa.Text),
    required("pseudonym"),
    required("requester_id"),
    time_now("create_time"),
    sa.Column("done_time", Timestamp),
    # Tells a worker whether another has done something since it looked.
    required("steps", sa.BigInteger, "0"),
    sa.PrimaryKeyConstraint("tenant_id", "erasure_id"),
    sa.CheckConstraint("done_time IS NOT NULL OR actor_id IS NOT NULL", "running_has_actor"),
    sa.Index(
        "erasures_running",
        *("tenant_id", "actor_id"),
        unique=True,
        postgresql_where=sa.text("done_time IS NULL"),
    ),
    sa.Index("erasures_unfinished", "erasure_id", postgresql_where=sa.text("actor_id IS NOT NULL")),
)
# All that stays of an erased person's operations. A trigger on `operations` refuses these.
erased_operations = sa.Table(
    "erased_operations", _metadata, sa.Column("digest", sa.LargeBinary, primary_key=True)
)

# A row of `erasures`.
Erasure: TypeAlias = Row


class ErasureState(WireEnum):
    RUNNING = auto()
    DONE = auto()


class Traces(Protocol):
    """What one service knows of people. The data itself says what is left to do, so no progress is
    stored, and a worker can be killed at any point."""

    def erase_some(self, conn: sa.Connection, erasure: Erasure) -> bool:
        """One short transaction's share. False if there is nothing to do for now."""

    def settle(self, erasure: Erasure) -> bool:
        """Whether the work outside the database has ended. May make network calls."""

    def are_held(self, conn: sa.Connection, erasure: Erasure) -> bool:
        """Whether something must be erased later, when a hold is released."""

    def report(self, conn: sa.Connection, erasure: Erasure) -> dict[str, Any]:
        """This service's fields of the message `Erasure`."""


def add_tables(metadata: sa.MetaData) -> None:
    for table in _metadata.tables.values():
        table.to_metadata(metadata)


def this(erasure: Erasure) -> sa.ColumnElement[bool]:
    return sa.and_(
        erasures.c.tenant_id == erasure.tenant_id, erasures.c.erasure_id == erasure.erasure_id
    )


def named(
    column: sa.ColumnElement[str], erasure: Erasure, name: str = ""
) -> sa.ColumnElement[bool]:
    """The tenant's rows in which `column` has this name, or else the pseudonym."""
    of_tenant = column.table.c.tenant_id == erasure.tenant_id
    return sa.and_(of_tenant, column == (name or erasure.pseudonym))


def rename(
    conn: sa.Connection,
    erasure: Erasure,
    column: sa.ColumnElement[str],
    *where: sa.ColumnElement[bool],
    **emptied: object,
) -> None:
    """Put the pseudonym where `column` has the person's id, and set other columns of those rows."""
    rows = sa.update(column.table).where(column == erasure.actor_id, *where)
    conn.execute(rows.values({column.name: erasure.pseudonym} | emptied))
