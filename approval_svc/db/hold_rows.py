"""Which media a hold keeps, and what that does to its purge time.

A purge asks about holds when it begins. Ahead of that, a held media's `purge_time` is also moved
out of reach, so that it neither counts as late nor tempts a worker of release 0.1.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import holds, media, media_events

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)

ACTIVE = holds.c.release_time.is_(None)
# These two are values for an UPDATE of deleted media.
POSTPONE = {"postponed_purge_time": media.c.purge_time, "purge_time": _NEVER}
RESUME = {"postponed_purge_time": None, "purge_time": media.c.postponed_purge_time}


def covering(subject: Any) -> sa.ColumnElement[bool]:
    """The holds on a media's row or on `media.c`, released ones too."""
    return sa.and_(
        holds.c.tenant_id == subject.tenant_id,
        (holds.c.media_id == subject.media_id) | (holds.c.uploader_id == subject.uploader_id),
    )


IS_HELD = sa.exists().where(covering(media.c), ACTIVE)
EVENT_IS_HELD = sa.exists().where(
    media.c.tenant_id == media_events.c.tenant_id,
    media.c.media_id == media_events.c.media_id,
    IS_HELD,
)


def is_held(conn: sa.Connection, row: MediaRow) -> bool:
    """If so, the hold is not released until the transaction ends."""
    active = sa.select(holds.c.hold_id).where(covering(row), ACTIVE).with_for_update(read=True)
    return conn.scalar(active.limit(1)) is not None


def purge_begun(row: MediaRow) -> bool:
    return bool(row.purged or row.purge_start_time)


def purge_clocks(conn: sa.Connection, row: MediaRow, time: object) -> dict[str, object]:
    """The values that have a locked row purged at `time`, or after that when its holds end."""
    if row.postponed_purge_time or is_held(conn, row):
        return {"postponed_purge_time": time, "purge_time": _NEVER}
    return {"purge_time": time}


def lock_holds(conn: sa.Connection, tenant_id: str, *, shared: bool = False) -> None:
    """Orders a tenant's changes of holds with the starts of its purges. Before any media's lock."""
    take = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
    conn.execute(sa.select(take(sa.func.hashtextextended(f"holds of {tenant_id}", 0))))
