"""An author's changes to a post: edits and deletion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.permission import MediaPermission
from community_svc.db import community_rows, media_table, post_rows
from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.tables import reports, revisions
from community_svc.domain import access
from community_svc.domain.content import FILE_REQUIRED, is_blank, tombstone
from community_svc.domain.post import Attachment, Content, Post
from community_svc.domain.states import PostEventType, ReportState
from community_svc.domain.terms import Terms
from community_svc.posts import moderation
from community_svc.posts.revisions import Revisions
from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.errors import InvalidArgument
from shared.idempotency import Operation
from shared.rpc.identity import Caller, Role
from shared.versioning import require_version

# New values by field: text, has_posting_rights, and either attachments or media_id and alt_text.
Edit = Mapping[str, Any]


@dataclass(frozen=True)
class Edits:
    db: Database
    changes: Changes
    permission: MediaPermission
    revisions: Revisions

    def edit(
        self, caller: Caller, operation_id: str, post_id: UUID, expected_version: int, edit: Edit
    ) -> Result:
        operation = Operation.of(caller, operation_id, "EditPost", post_id, expected_version, edit)
        named = [media_id for media_id, _ in edit.get("attachments", ())]
        if "media_id" in edit:
            named.append(edit["media_id"])
        if named:
            self._check_new_media(caller, operation, post_id, expected_version, named)

        def revise(locked: LockedPost) -> Post:
            old = locked.post
            access.require_author_or(caller, old)
            require_version(expected_version, old.version, old.content_state)
            locked.require_live("edit a post")
            terms = community_rows.terms(locked.conn, old.tenant_id, old.community_id)
            latest = old.pending or old.content
            added = (locked.media[each] for each in named if each not in old.media_ids)
            barred = latest.barred_ids | {
                each.media_id for each in added if each.barred_for(caller)
            }
            content = _edited(latest, edit, terms).with_barred(barred)
            if terms.review_posts and old.visible and not _withdraws_rights(old.content, content):
                held = old.next_version(locked.now)._replace(pending=content)
                return self.revisions.save(locked, held, PostEventType.EDIT_HELD)
            new = old._replace(content=content, awaits_review=terms.review_posts)
            return self.revisions.publish(locked, new, terms, PostEventType.EDITED)

        return self.changes.apply(caller, operation, post_id, revise, *named)

    def _check_new_media(
        self, caller: Caller, operation: Operation, post_id: UUID, version: int, named: list[UUID]
    ) -> None:
        """This can call the approval service, so it comes before the transaction."""
        with self.db.connect() as conn:
            post = post_rows.read_as(conn, caller, post_id)
            if idempotency.find(conn, operation):
                return
            known, lag = media_table.read(conn, *named), media_table.lag(conn)
        access.require_author_or(caller, post)
        require_version(version, post.version, post.content_state)
        if not post.deleted:
            added = [media_id for media_id in named if media_id not in post.media_ids]
            self.permission.require(caller, added, known, lag)

    def delete(
        self, caller: Caller, operation_id: str, post_id: UUID, expected_version: int
    ) -> Result:
        operation = Operation.of(caller, operation_id, "DeletePost", post_id, expected_version)

        def erase(locked: LockedPost) -> Post:
            conn, old = locked.conn, locked.post
            access.require_author_or(caller, old, Role.MODERATOR)
            require_version(expected_version, old.version, old.content_state)
            locked.require_live("delete a post")
            if not access.is_author(caller, old):
                media_table.set_barred(conn, old.media_ids, True)
            return delete_post(locked, self.revisions)

        return self.changes.apply(caller, operation, post_id, erase)

    def list_revisions(self, caller: Caller, post_id: UUID, page: PageRequest) -> Page[Row]:
        with self.db.connect() as conn:
            post = post_rows.read_as(conn, caller, post_id)
            access.require_author_or(caller, post, Role.MODERATOR)
            query = sa.select(revisions).where(revisions.c.post_id == post_id)
            return paginate(conn, query, page, revisions.c.revision)


def delete_post(locked: LockedPost, writer: Revisions) -> Post:
    conn, post_id = locked.conn, locked.post.post_id
    conn.execute(sa.delete(revisions).where(revisions.c.post_id == post_id))
    # A reporter's words may quote the caption.
    erased: dict[str, object] = {"text": "", "alt_texts": [], "reason": ""}
    conn.execute(sa.update(reports).where(reports.c.post_id == post_id).values(erased))
    moderation.close_reports(locked, ReportState.ACTIONED)
    deleted = tombstone(locked.post.next_version(locked.now), locked.now)
    return writer.save(locked, deleted, PostEventType.DELETED)


def _edited(content: Content, edit: Edit, terms: Terms) -> Content:
    files = list(content.attachments)
    if "attachments" in edit:
        files = [Attachment(*file) for file in edit["attachments"]]
    elif of_first := {name: edit[name] for name in ("media_id", "alt_text") if name in edit}:
        if files:
            files[0] = files[0]._replace(**of_first)
        elif "media_id" in edit:
            files = [Attachment(edit["media_id"], edit.get("alt_text", ""))]
        elif edit["alt_text"]:
            raise InvalidArgument(("alt_text", "needs a file, and this post has none"))
    new = Content(
        edit.get("text", content.text),
        tuple(files),
        edit.get("has_posting_rights", content.has_posting_rights),
    )
    if len(set(new.media_ids)) < len(files):
        raise InvalidArgument(("media_id", "is one of the post's other files already"))
    if not files and content.attachments and (is_blank(new.text) or not terms.allow_text_only):
        raise InvalidArgument(("attachments", FILE_REQUIRED))
    if not files and is_blank(new.text):
        raise InvalidArgument(("text", "is required in a post without a file"))
    return new


def _withdraws_rights(old: Content, new: Content) -> bool:
    """That takes the post down at once, without waiting for a moderator."""
    return bool(set(old.media_ids) & set(new.media_ids)) and not new.has_posting_rights
