"""The media rows and their events: who sees a row, and the one way in which it changes."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.tables import MAY_BE_TRIMMED, media, media_events
from approval_svc.domain.states import (
    DOWNLOAD_HELD,
    RETRY_INSPECTION,
    REVIEWABLE,
    SUBTYPES,
    TRANSITIONS,
    FailureReason,
    MediaEventType,
    MediaState,
    Rendition,
    Transition,
)
from shared import idempotency
from shared.db import events
from shared.db.connections import Database
from shared.db.rows import Row
from shared.db.wakeups import Wakeups
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.rpc.identity import Caller, Role

# COLUMNS of one media. Its `now` is the database's time, by which every expiry is judged.
MediaRow: TypeAlias = Row
COLUMNS = (
    *(c for c in media.c if c.name not in ("search_terms", "content_terms")),
    sa.func.now().label("now"),
    sa.literal_column(f"({MAY_BE_TRIMMED})", sa.Boolean).label("awaits_reinspection"),
    # Every inspection that sets `trimmed` has stored a thumbnail. Release 0.1 did neither. False
    # does not prove that the store has none: a poster that is made again brings one along.
    media.c.trimmed.is_not(None).label("has_thumbnail"),
)
_READ = sa.select(*COLUMNS).where(
    media.c.tenant_id == sa.bindparam("tenant_id"), media.c.media_id == sa.bindparam("media_id")
)
_LOCK = _READ.with_for_update()
_UPDATE = sa.update(media).values(sequence=media.c.sequence + 1).returning(*COLUMNS)

SEE_EVERYTHING = (Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER, Role.SERVICE)
# The actor of the service's own work.
NOBODY = ""


class Outcome(NamedTuple):
    row: MediaRow
    replayed: bool = False


def in_state(*states: MediaState) -> sa.ColumnElement[bool]:
    # Spelled out, not bound, so that a prepared statement can use the partial indexes.
    return media.c.state.in_([sa.literal_column(f"'{state}'") for state in states])


UNCLAIMED = in_state(MediaState.READY, MediaState.IN_REVIEW) & (
    media.c.claim_expire_time.is_(None) | (media.c.claim_expire_time <= sa.func.now())
)


def this(row: MediaRow) -> sa.ColumnElement[bool]:
    return sa.and_(media.c.tenant_id == row.tenant_id, media.c.media_id == row.media_id)


def from_now(seconds: float) -> sa.ColumnElement[datetime]:
    return sa.func.now() + timedelta(seconds=seconds)


def fetch(conn: sa.Connection, tenant_id: str, media_id: UUID, *, lock: bool = False) -> MediaRow:
    """The row in any state."""
    key = {"tenant_id": tenant_id, "media_id": media_id}
    row = conn.execute(_LOCK if lock else _READ, key).one_or_none()
    if row is None:
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
    return row


def lock(conn: sa.Connection, row: MediaRow) -> MediaRow:
    """The row as it now is, which nobody else can change until the transaction ends."""
    return fetch(conn, row.tenant_id, row.media_id, lock=True)


def require_live(row: MediaRow) -> MediaRow:
    if row.state is MediaState.DELETED:
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
    return row


def is_own(caller: Caller, row: MediaRow) -> bool:
    return caller.has(Role.MEMBER) and row.uploader_id == caller.actor_id


def is_visible(caller: Caller, row: MediaRow) -> bool:
    return row.state is not MediaState.DELETED and (
        caller.has(*SEE_EVERYTHING)
        or is_own(caller, row)
        or (caller.has(Role.VIEWER) and row.state is MediaState.APPROVED)
    )


def require_visible(caller: Caller, row: MediaRow) -> MediaRow:
    if not is_visible(caller, row):
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
    return row


class MediaRecords:
    def __init__(self, db: Database, wakeups: Wakeups) -> None:
        self.db = db
        self.wakeups = wakeups

    def read(self, tenant_id: str, media_id: UUID) -> MediaRow:
        with self.db.connect() as conn:
            return fetch(conn, tenant_id, media_id)

    def reread(self, row: MediaRow) -> MediaRow:
        return self.read(row.tenant_id, row.media_id)

    def after_inspection(self, row: MediaRow, wait: float) -> MediaRow:
        """The row once it has left UPLOADED, or as it is after `wait` seconds."""
        return self.wakeups.wait_for(
            row.media_id,
            row,
            lambda: self.reread(row),
            lambda current: current.state is not MediaState.UPLOADED,
            wait,
        )

    def change(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        apply: Callable[[sa.Connection, MediaRow], MediaRow],
    ) -> Outcome:
        """Replay the operation, or `apply` it to the locked row if the caller may see that."""
        with self.db.transaction() as conn:
            if idempotency.claim(conn, operation, "media_id", media_id):
                return Outcome(fetch(conn, caller.tenant_id, media_id), replayed=True)
            row = fetch(conn, caller.tenant_id, media_id, lock=True)
            return Outcome(apply(conn, require_visible(caller, row)))

    def create(self, conn: sa.Connection, **values: object) -> MediaRow:
        insert = sa.insert(media).values(state=MediaState.UPLOADING, **values)
        row = conn.execute(insert.returning(*COLUMNS)).one()
        self._append(conn, row, MediaEventType.UPLOAD_CREATED, row.uploader_id)
        return row

    def record(
        self,
        conn: sa.Connection,
        row: MediaRow,
        event: MediaEventType,
        actor_id: str,
        /,
        **values: object,
    ) -> MediaRow:
        """Apply the event and `values` to a row that this transaction has locked."""
        return self._apply(conn, row, TRANSITIONS[event], event, actor_id, values)

    def record_download(
        self,
        conn: sa.Connection,
        row: MediaRow,
        actor_id: str,
        rendition: Rendition,
        *,
        held: bool = False,
    ) -> MediaRow:
        event = MediaEventType.DOWNLOADED
        transition = DOWNLOAD_HELD if held else TRANSITIONS[event]
        return self._apply(conn, row, transition, event, actor_id, {}, rendition=rendition)

    def record_comment(
        self,
        conn: sa.Connection,
        row: MediaRow,
        event: MediaEventType,
        actor_id: str,
        comment_id: UUID,
    ) -> None:
        self._apply(conn, row, TRANSITIONS[event], event, actor_id, {}, comment_id=comment_id)

    def fail(self, conn: sa.Connection, row: MediaRow, reason: FailureReason) -> MediaRow:
        return self.record(conn, row, MediaEventType.FAILED, NOBODY, failure_reason=reason)

    def undo_failure(self, conn: sa.Connection, row: MediaRow, actor_id: str) -> MediaRow:
        """No event type of its own, since release 0.1 fails on one that it does not know."""
        # The time to metadata counts from here.
        values = {"failure_reason": None, "complete_time": sa.func.now()}
        event = MediaEventType.UPLOAD_COMPLETED
        return self._apply(conn, row, RETRY_INSPECTION, event, actor_id, values)

    def _apply(
        self,
        conn: sa.Connection,
        row: MediaRow,
        transition: Transition,
        event: MediaEventType,
        actor_id: str,
        values: dict[str, Any],
        **details: object,
    ) -> MediaRow:
        transition.require(row.state)
        if transition.target:
            # These belong to one state, and end with it.
            ended = dict.fromkeys(["upload_expire_time", "claim_expire_time", "search_terms"])
            values = ended | values | {"state": transition.target}
        if transition.bumps_version:
            values |= {"version": row.version + 1, "update_time": sa.func.now()}
        changed = conn.execute(
            _UPDATE.where(this(row), media.c.version == row.version).values(values)
        ).one()
        self._append(conn, changed, event, actor_id, old_state=row.state, **details)
        return changed

    def _append(
        self,
        conn: sa.Connection,
        row: MediaRow,
        event: MediaEventType,
        actor_id: str,
        **details: object,
    ) -> None:
        entry = {
            "tenant_id": row.tenant_id,
            "media_id": row.media_id,
            "sequence": row.sequence,
            "version": row.version,
            "new_state": row.state,
            "reopened_from": row.reopened_from if row.state in REVIEWABLE else None,
            "type": MediaEventType.UPDATED if event in SUBTYPES else event,
            "subtype": event if event in SUBTYPES else None,
            "actor_id": actor_id,
        }
        conn.execute(sa.insert(media_events), entry | details)
        self.wakeups.send_after_commit(conn, events.WAKEUP_KEY, row.media_id)
