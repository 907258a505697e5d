"""An author's changes to a post: revisions and deletion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.copies import Copies
from community_svc.attachments.permission import MediaPermission
from community_svc.db import media_table, post_rows
from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.tables import communities, reports, revisions
from community_svc.domain import access, delivery
from community_svc.domain.states import (
    ContentState,
    Post,
    PostEventType,
    ReportState,
    judge,
    next_version,
)
from community_svc.posts import moderation
from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.idempotency import Operation
from shared.rpc.identity import Caller, Role
from shared.versioning import require_version


@dataclass(frozen=True)
class Edits:
    db: Database
    changes: Changes
    permission: MediaPermission
    copies: Copies

    def edit(
        self,
        caller: Caller,
        operation_id: str,
        post_id: UUID,
        expected_version: int,
        content: Mapping[str, Any],
    ) -> Result:
        """`content` holds the new values of text, alt_text, media_id or has_posting_rights."""
        operation = Operation.of(
            caller, operation_id, "EditPost", post_id, expected_version, content
        )
        new_media = [content["media_id"]] if "media_id" in content else []
        if new_media:
            self._check_new_media(caller, operation, post_id, expected_version, *new_media)

        def revise(locked: LockedPost) -> Post:
            old, now = locked.post, locked.now
            access.require_author_or(caller, old)
            require_version(expected_version, old.version, old.content_state)
            media_id = content.get("media_id", locked.require_live("edit a post").media_id)
            media_replaced = media_id != old.media_id
            kept = {column.name: getattr(old, column.name, now) for column in revisions.c}
            locked.conn.execute(sa.insert(revisions).values(kept))
            new = next_version(old, now)._replace(**content, revision=old.revision + 1)
            # What members already see stays; anything new to them is under today's terms.
            if media_replaced or not old.visible:
                new = new._replace(requires_approval=_requires_approval(locked.conn, old))
            new = judge(new, locked.media[media_id].state)
            new = delivery.follow_content(new, now, media_replaced=media_replaced)
            saved = locked.save(new, PostEventType.EDITED)
            if media_replaced:
                self.copies.order_or_retire(locked.conn, *locked.media.values())
            return saved

        return self.changes.apply(caller, operation, post_id, revise, *new_media)

    def _check_new_media(
        self, caller: Caller, operation: Operation, post_id: UUID, version: int, media_id: UUID
    ) -> None:
        """This can call the approval service, so it comes before the transaction."""
        with self.db.connect() as conn:
            post = post_rows.read_as(conn, caller, post_id)
            if idempotency.find(conn, operation):
                return
            known = media_table.read(conn, media_id).get(media_id)
            lag = media_table.lag(conn)
        access.require_author_or(caller, post)
        require_version(version, post.version, post.content_state)
        if not post.deleted and post.media_id != media_id:
            self.permission.require(caller, media_id, known, lag)

    def delete(
        self, caller: Caller, operation_id: str, post_id: UUID, expected_version: int
    ) -> Result:
        operation = Operation.of(caller, operation_id, "DeletePost", post_id, expected_version)

        def erase(locked: LockedPost) -> Post:
            conn, old = locked.conn, locked.post
            access.require_author_or(caller, old, Role.MODERATOR)
            require_version(expected_version, old.version, old.content_state)
            media = locked.require_live("delete a post")
            tombstone = next_version(old, locked.now)._replace(
                content_state=ContentState.DELETED,
                block_reason=None,
                text="",
                alt_text="",
                media_id=None,
            )
            saved = locked.save(
                delivery.follow_content(tombstone, locked.now), PostEventType.DELETED
            )
            conn.execute(sa.delete(revisions).where(revisions.c.post_id == post_id))
            # A reporter's words may quote the caption.
            erased = {"text": "", "alt_text": "", "reason": ""}
            conn.execute(sa.update(reports).where(reports.c.post_id == post_id).values(erased))
            moderation.close_reports(locked, ReportState.ACTIONED)
            self.copies.order_or_retire(conn, media)
            return saved

        return self.changes.apply(caller, operation, post_id, erase)

    def revisions(self, caller: Caller, post_id: UUID, page: PageRequest) -> Page[Row]:
        with self.db.connect() as conn:
            access.require_author_or(
                caller, post_rows.read_as(conn, caller, post_id), Role.MODERATOR
            )
            query = sa.select(revisions).where(revisions.c.post_id == post_id)
            return paginate(conn, query, page, revisions.c.revision)


def _requires_approval(conn: sa.Connection, post: Post) -> bool:
    query = sa.select(communities.c.require_approval).where(
        communities.c.tenant_id == post.tenant_id, communities.c.community_id == post.community_id
    )
    # Locked, so that whoever opens the gate next finds this post waiting at it.
    return bool(conn.execute(query.with_for_update(read=True)).scalar_one())
