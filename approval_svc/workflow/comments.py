"""Comments on a moment or a region of a media, and their answers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from approval_svc.db.media_rows import MediaRecords, MediaRow, fetch, is_own, require_live
from approval_svc.db.tables import comments
from approval_svc.domain.states import INSPECTED, MediaEventType, MediaState
from shared import idempotency
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.errors import ApiError, ErrorReason, InvalidArgument, not_found
from shared.idempotency import Operation
from shared.rpc.identity import Caller, Role

STAFF = (Role.REVIEWER, Role.LIBRARIAN)


class NewComment(NamedTuple):
    """These fields, in this order, are in the fingerprint of AddComment."""

    text: str
    offset: timedelta | None
    end_offset: timedelta | None
    region: list[float] | None
    parent_id: UUID | None
    visible_to_uploader: bool


class Saved(NamedTuple):
    comment_id: UUID
    # None for a replay whose media has been deleted since.
    comment: Row | None
    replayed: bool = False


@dataclass(frozen=True)
class Comments:
    records: MediaRecords

    def add(self, caller: Caller, operation: Operation, media_id: UUID, new: NewComment) -> Saved:
        comment_id = uuid7()
        with self.records.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "comment_id", comment_id):
                return _replayed(conn, caller, UUID(replay.resource_id))
            row = _require_media(caller, fetch(conn, caller.tenant_id, media_id, lock=True))
            _require_within(row, new)
            insert = sa.insert(comments).values(
                tenant_id=caller.tenant_id,
                comment_id=comment_id,
                media_id=media_id,
                author_id=caller.actor_id,
                # Taken under the lock, so that no reader of the list can have passed it.
                create_time=sa.func.clock_timestamp(),
                **_in_thread(conn, caller, row, new)._asdict(),
            )
            comment = conn.execute(insert.returning(comments)).one()
            event = MediaEventType.COMMENT_ADDED
            self.records.record_comment(conn, row, event, caller.actor_id, comment_id)
        return Saved(comment_id, comment)

    def list(self, caller: Caller, media_id: UUID, page: PageRequest) -> Page[Row]:
        def shown(table: Any) -> sa.ColumnElement[bool]:
            seen = sa.true() if caller.has(*STAFF) else table.c.visible_to_uploader
            return sa.and_(
                table.c.tenant_id == caller.tenant_id, table.c.media_id == media_id, seen
            )

        answers = comments.alias("answers")
        is_answered = sa.exists().where(
            shown(answers), answers.c.parent_id == comments.c.comment_id, ~answers.c.deleted
        )
        query = sa.select(comments).where(shown(comments), ~comments.c.deleted | is_answered)
        with self.records.db.connect() as conn:
            _require_media(caller, fetch(conn, caller.tenant_id, media_id))
            order = comments.c["create_time", "comment_id"]
            return paginate(conn, query, page, *order, ascending=True)

    def resolve(self, caller: Caller, operation: Operation, comment_id: UUID, undo: bool) -> Saved:
        def changes(comment: Row) -> dict[str, Any]:
            if undo == (comment.resolver_id is None):
                return {}
            return {"resolver_id": None if undo else caller.actor_id}

        return self._change(caller, operation, comment_id, MediaEventType.COMMENT_UPDATED, changes)

    def delete(self, caller: Caller, operation: Operation, comment_id: UUID) -> Saved:
        def changes(comment: Row) -> dict[str, Any]:
            if comment.author_id != caller.actor_id:
                caller.require(Role.LIBRARIAN)
            return {} if comment.deleted else {"text": "", "deleted": True}

        return self._change(caller, operation, comment_id, MediaEventType.COMMENT_DELETED, changes)

    def _change(
        self,
        caller: Caller,
        operation: Operation,
        comment_id: UUID,
        event: MediaEventType,
        changes: Callable[[Row], dict[str, Any]],
    ) -> Saved:
        with self.records.db.transaction() as conn:
            if idempotency.claim(conn, operation, "comment_id", comment_id):
                return _replayed(conn, caller, comment_id)
            if not (found := _find(conn, caller, comment_id)):
                raise not_found(ErrorReason.COMMENT_NOT_FOUND)
            comment, row = found
            if values := changes(comment):
                update = sa.update(comments).where(_named(caller, comment_id)).values(values)
                comment = conn.execute(update.returning(comments)).one()
                self.records.record_comment(conn, row, event, caller.actor_id, comment_id)
        return Saved(comment_id, comment)


def _named(caller: Caller, comment_id: UUID) -> sa.ColumnElement[bool]:
    return (comments.c.tenant_id == caller.tenant_id) & (comments.c.comment_id == comment_id)


def _find(conn: sa.Connection, caller: Caller, comment_id: UUID) -> tuple[Row, MediaRow] | None:
    """A comment that the caller may see, read under the lock of its media."""
    named = _named(caller, comment_id)
    if media_id := conn.scalar(sa.select(comments.c.media_id).where(named)):
        row = fetch(conn, caller.tenant_id, media_id, lock=True)
        comment = conn.execute(sa.select(comments).where(named)).one_or_none()
        if comment and row.state is not MediaState.DELETED and _may_see(caller, row, comment):
            return comment, row
    return None


def _replayed(conn: sa.Connection, caller: Caller, comment_id: UUID) -> Saved:
    found = _find(conn, caller, comment_id)
    return Saved(comment_id, found[0] if found else None, replayed=True)


def _may_see(caller: Caller, row: MediaRow, comment: Row) -> bool:
    return caller.has(*STAFF) or (is_own(caller, row) and comment.visible_to_uploader)


def _require_media(caller: Caller, row: MediaRow) -> MediaRow:
    if not (caller.has(*STAFF) or is_own(caller, row)):
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
    return require_live(row)


def _require_within(row: MediaRow, new: NewComment) -> None:
    if row.state not in INSPECTED:
        message = "Only media that has passed inspection takes comments."
        raise ApiError(ErrorReason.MEDIA_NOT_READY, message, state=row.state)
    for name in ("offset", "end_offset"):
        if (offset := getattr(new, name)) is None:
            continue
        if not row.duration:
            raise InvalidArgument((name, "must not be set for a still picture"))
        if offset > row.duration:
            seconds = row.duration.total_seconds()
            raise InvalidArgument((name, f"must be within the clip's {seconds} seconds"))


def _in_thread(conn: sa.Connection, caller: Caller, row: MediaRow, new: NewComment) -> NewComment:
    if not new.parent_id:
        caller.require(*STAFF)
        return new
    on_this_media = _named(caller, new.parent_id) & (comments.c.media_id == row.media_id)
    parent = conn.execute(sa.select(comments).where(on_this_media)).one_or_none()
    if not (parent and _may_see(caller, row, parent)):
        raise not_found(ErrorReason.COMMENT_NOT_FOUND)
    if new.visible_to_uploader and not parent.visible_to_uploader:
        rule = "must not be set in an answer to a comment that the uploader cannot see"
        raise InvalidArgument(("visible_to_uploader", rule))
    return new._replace(
        parent_id=parent.parent_id or parent.comment_id,
        visible_to_uploader=new.visible_to_uploader or not caller.has(*STAFF),
    )
