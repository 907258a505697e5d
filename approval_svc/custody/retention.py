"""Deletion's two clocks, and the end of abandoned uploads.

Each sweep marks its row only after the store's part is done, and that part can be repeated. So a
sweep that is interrupted, or that runs in several workers at once, comes out the same.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from approval_svc.bucket.store import MediaStore, original_key
from approval_svc.custody import texts
from approval_svc.db.hold_rows import POSTPONE, is_held, lock_holds, purge_begun, purge_clocks
from approval_svc.db.media_rows import (
    COLUMNS,
    NOBODY,
    MediaRecords,
    MediaRow,
    Outcome,
    from_now,
    in_state,
    is_own,
    lock,
    this,
)
from approval_svc.db.previews import NO_PREVIEW
from approval_svc.db.tables import media
from approval_svc.domain.states import FailureReason, MediaEventType, MediaState
from approval_svc.settings import Settings
from shared.idempotency import Operation
from shared.jobs import queue
from shared.rpc.identity import Caller, Role
from shared.versioning import require_version

AWAITING_PURGE = in_state(MediaState.DELETED) & ~media.c.purged

_ABANDONED = ~in_state(MediaState.UPLOADING) & media.c.upload_id.is_not(None)
_BATCH = 20
_RETRY_SECONDS = 30


@dataclass
class _Detour:
    last_refused: MediaRow
    # When the sweep first found nothing due behind it.
    caught_up: float | None = None


class _Sweep:
    """Works through the rows that are due, oldest first, and around those that the store refuses.

    A refused row stays as it is, so its lag stays true. This worker goes on behind it, and returns
    to the front of the line `_RETRY_SECONDS` after reaching its end.
    """

    def __init__(
        self,
        records: MediaRecords,
        store: MediaStore,
        condition: sa.ColumnElement[bool],
        due_time: sa.ColumnElement[datetime],
        work: Callable[[MediaRow], None],
    ) -> None:
        self._db = records.db
        self._store = store
        self._due = _due(condition, due_time)
        self._order = (due_time, media.c.media_id)
        self._work = work
        self._detour: _Detour | None = None

    def run_once(self) -> int:
        detour = self._detour
        rows = self._read(detour)
        for row in rows:
            work = partial(self._work, row)
            if not self._store.attempt(work, tenant_id=row.tenant_id, media_id=row.media_id):
                self._detour = detour = detour or _Detour(row)
                detour.last_refused = row
        if detour and not rows:
            detour.caught_up = detour.caught_up or time.monotonic()
            if time.monotonic() >= detour.caught_up + _RETRY_SECONDS:
                self._detour = None
        return len(rows)

    def _read(self, detour: _Detour | None) -> Sequence[MediaRow]:
        query = self._due
        if detour:
            place = tuple(detour.last_refused._mapping[column] for column in self._order)
            query = query.where(sa.tuple_(*self._order) > place)
        with self._db.connect() as conn:
            return conn.execute(query).all()


class Retention:
    def __init__(self, records: MediaRecords, store: MediaStore, settings: Settings) -> None:
        self._records = records
        self._db = records.db
        self._store = store
        self._settings = settings
        self._discards = _Sweep(records, store, _ABANDONED, media.c.update_time, self._discard)
        self._purges = _Sweep(records, store, AWAITING_PURGE, media.c.purge_time, self._purge)

    def delete(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        expected_version: int,
        reason: str,
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            if not is_own(caller, row):
                caller.require(Role.LIBRARIAN)
            require_version(expected_version, row.version, row.state)
            queue.forget(conn, media_id)
            return self._records.record(
                conn,
                row,
                MediaEventType.DELETED,
                caller.actor_id,
                deleter_id=caller.actor_id,
                delete_time=sa.func.now(),
                delete_reason=reason,
                **purge_clocks(conn, row, from_now(self._settings.retention_seconds)),
            )

        return self._records.change(caller, operation, media_id, apply)

    def expire_uploads(self) -> int:
        overdue = _due(in_state(MediaState.UPLOADING), media.c.upload_expire_time)
        with self._db.transaction() as conn:
            rows = conn.execute(overdue.with_for_update(skip_locked=True)).all()
            for row in rows:
                self._records.fail(conn, row, FailureReason.UPLOAD_EXPIRED)
        return len(rows)

    def discard_uploads(self) -> int:
        """Remove what was sent for uploads that failed or were deleted before their completion."""
        return self._discards.run_once()

    def purge(self) -> int:
        return self._purges.run_once()

    def _discard(self, row: MediaRow) -> None:
        self._store.abort_all(original_key(row))
        if not _may_be_from_before_a_restore(self._records.reread(row)):
            self._store.remove(original_key(row))
        with self._db.connect() as conn:
            conn.execute(sa.update(media).where(this(row)).values(upload_id=None))

    def _purge(self, row: MediaRow) -> None:
        if self._begin_purge(row):
            self._store.erase(original_key(row))
            self._store.erase_renditions(row)
            self._scrub(row)

    def _begin_purge(self, row: MediaRow) -> bool:
        """Committed before a byte goes, so a hold either stops the purge or is refused."""
        with self._db.transaction() as conn:
            lock_holds(conn, row.tenant_id, shared=True)
            row = lock(conn, row)
            if not purge_begun(row):
                if row.postponed_purge_time:
                    return False
                held = is_held(conn, row)
                values = POSTPONE if held else {"purge_start_time": sa.func.now()}
                conn.execute(sa.update(media).where(this(row)).values(values))
                if held:
                    return False
            # Jobs first: a queued one may be a rerun that would have cleaned up after a crash.
            queue.forget(conn, row.media_id)
        return True

    def _scrub(self, row: MediaRow) -> None:
        with self._db.transaction() as conn:
            row = lock(conn, row)
            if not row.purged:
                texts.remove(conn, row)
                self._records.record(
                    conn, row, MediaEventType.PURGED, NOBODY, purged=True, **NO_PREVIEW
                )


def _may_be_from_before_a_restore(row: MediaRow) -> bool:
    """If such a row has an object, it was completed in a history that the database has lost."""
    expired = row.state is MediaState.FAILED and row.failure_reason is FailureReason.UPLOAD_EXPIRED
    return expired and row.seal_start_time is None


def _due(
    condition: sa.ColumnElement[bool], due_time: sa.ColumnElement[datetime]
) -> sa.Select[*tuple[Any, ...]]:
    due = sa.select(*COLUMNS).where(condition, due_time <= sa.func.now())
    return due.order_by(due_time, media.c.media_id).limit(_BATCH)
