"""Legal holds: placing and releasing them, and reading what they keep."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from approval_svc.bucket.store import MediaStore, original_key
from approval_svc.db.hold_rows import (
    ACTIVE,
    IS_HELD,
    POSTPONE,
    RESUME,
    covering,
    is_held,
    lock_holds,
    purge_begun,
)
from approval_svc.db.media_rows import COLUMNS, MediaRecords, MediaRow, fetch, in_state, lock
from approval_svc.db.tables import holds, media
from approval_svc.domain.states import MediaState, Rendition
from shared import idempotency
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.errors import ApiError, ErrorReason, not_found
from shared.idempotency import Operation
from shared.rpc.identity import Caller

_DELETED = in_state(MediaState.DELETED)
_INTACT = ~media.c.purged & media.c.purge_start_time.is_(None)


class Placed(NamedTuple):
    hold: Row
    replayed: bool
    # Those whose purge is under way.
    lost_media_ids: list[UUID]


@dataclass(frozen=True)
class Holds:
    records: MediaRecords
    store: MediaStore

    def place(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID | None,
        uploader_id: str,
        reason: str,
    ) -> Placed:
        hold_id = uuid7()
        with self.records.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "hold_id", hold_id):
                hold = _read(conn, caller, UUID(replay.resource_id))
            else:
                lock_holds(conn, caller.tenant_id)
                if media_id and purge_begun(fetch(conn, caller.tenant_id, media_id, lock=True)):
                    message = "Too late: this media's purge has begun, and its bytes are not kept."
                    raise ApiError(ErrorReason.PURGE_BEGUN, message)
                insert = sa.insert(holds).values(
                    tenant_id=caller.tenant_id,
                    hold_id=hold_id,
                    media_id=media_id,
                    uploader_id=uploader_id or None,
                    reason=reason,
                    placer_id=caller.actor_id,
                )
                hold = conn.execute(insert.returning(holds)).one()
                waiting = _DELETED & _INTACT & media.c.postponed_purge_time.is_(None)
                _update(conn, _kept_by(hold) & waiting, POSTPONE)
            going = _DELETED & ~media.c.purged & media.c.purge_start_time.is_not(None)
            lost = conn.scalars(sa.select(media.c.media_id).where(_kept_by(hold), going))
            return Placed(hold, replay is not None, list(lost))

    def release(self, caller: Caller, operation: Operation, hold_id: UUID) -> tuple[Row, bool]:
        """The hold, and whether the call was a replay. One that is released stays as it is."""
        with self.records.db.transaction() as conn:
            if idempotency.claim(conn, operation, "hold_id", hold_id):
                return _read(conn, caller, hold_id), True
            lock_holds(conn, caller.tenant_id)
            conn.execute(
                sa.update(holds)
                .where(_named(caller, hold_id), ACTIVE)
                .values(releaser_id=caller.actor_id, release_time=sa.func.now())
            )
            hold = _read(conn, caller, hold_id)
            postponed = _DELETED & media.c.postponed_purge_time.is_not(None)
            _update(conn, _kept_by(hold) & postponed & ~IS_HELD, RESUME)
            return hold, False

    def list(
        self,
        caller: Caller,
        media_id: UUID | None,
        uploader_id: str,
        show_released: bool,
        page: PageRequest,
    ) -> Page[Row]:
        query = sa.select(holds).where(holds.c.tenant_id == caller.tenant_id)
        if media_id:
            query = query.where(sa.exists().where(media.c.media_id == media_id, covering(media.c)))
        if uploader_id:
            query = query.where(holds.c.uploader_id == uploader_id)
        with self.records.db.connect() as conn:
            return paginate(
                conn, query if show_released else query.where(ACTIVE), page, holds.c.hold_id
            )

    def list_media(self, caller: Caller, hold_id: UUID, page: PageRequest) -> Page[MediaRow]:
        with self.records.db.connect() as conn:
            hold = _read(conn, caller, hold_id)
            if hold.release_time:
                return Page([], "")
            kept = sa.select(*COLUMNS).where(_kept_by(hold), _INTACT)
            return paginate(conn, kept, page, media.c.media_id)

    def download(self, caller: Caller, media_id: UUID) -> MediaRow:
        """Record that the caller is given the original."""
        row = self.records.read(caller.tenant_id, media_id)
        # Asked outside the transaction, which must not span a network call.
        is_stored = row.complete_time and self.store.size(original_key(row)) is not None
        with self.records.db.transaction() as conn:
            lock_holds(conn, caller.tenant_id, shared=True)
            row = lock(conn, row)
            if purge_begun(row) or not is_held(conn, row):
                raise ApiError(ErrorReason.NOT_HELD, "No hold keeps this media. Place one first.")
            if not is_stored:
                message = "There is no file: its upload never ended, or the store has lost it."
                raise ApiError(ErrorReason.ORIGINAL_MISSING, message)
            return self.records.record_download(
                conn, row, caller.actor_id, Rendition.ORIGINAL, held=True
            )


def _named(caller: Caller, hold_id: UUID) -> sa.ColumnElement[bool]:
    return (holds.c.tenant_id == caller.tenant_id) & (holds.c.hold_id == hold_id)


def _read(conn: sa.Connection, caller: Caller, hold_id: UUID) -> Row:
    if hold := conn.execute(sa.select(holds).where(_named(caller, hold_id))).one_or_none():
        return hold
    raise not_found(ErrorReason.HOLD_NOT_FOUND)


def _kept_by(hold: Row) -> sa.ColumnElement[bool]:
    subject = "media_id" if hold.media_id else "uploader_id"
    return sa.and_(media.c.tenant_id == hold.tenant_id, media.c[subject] == getattr(hold, subject))


def _update(conn: sa.Connection, which: sa.ColumnElement[bool], values: dict[str, Any]) -> None:
    """Locks the rows in the order of their ids, as everything else does."""
    key = media.c["tenant_id", "media_id"]
    locked = sa.select(*key).where(which).order_by(media.c.media_id).with_for_update()
    conn.execute(sa.update(media).where(sa.tuple_(*key).in_(locked.correlate(None))).values(values))
