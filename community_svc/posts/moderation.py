"""Members' reports, and what moderators do about them."""

from dataclasses import dataclass
from enum import auto
from uuid import UUID

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from community_svc.db import community_rows, media_table
from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.tables import attachments, reports
from community_svc.domain.content import judge
from community_svc.domain.post import Post
from community_svc.domain.states import ContentState, PostEventType, ReportState
from community_svc.posts.revisions import Revisions
from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.enums import WireEnum
from shared.errors import ApiError, ErrorReason, invalid_transition
from shared.idempotency import Operation
from shared.jobs import queue
from shared.jobs.queue import Job, JobKind
from shared.rpc.identity import Caller
from shared.versioning import require_version

# Unblocks the posts that repeat a file of one that a moderator has restored.
LIFT_BAR = JobKind("lift_bar", queue="quick")


class ModerationAction(WireEnum):
    HIDE = auto()
    RESTORE = auto()
    DISMISS = auto()
    APPROVE = auto()
    DECLINE_EDIT = auto()


@dataclass(frozen=True)
class Moderation:
    db: Database
    changes: Changes
    revisions: Revisions

    def report(
        self, caller: Caller, operation_id: str, post_id: UUID, reason: str
    ) -> tuple[Row, bool]:
        """The report, and whether the call was a replay."""
        operation = Operation.of(caller, operation_id, "ReportPost", post_id, reason)
        own = sa.select(reports).where(
            reports.c.post_id == post_id, reports.c.reporter_id == caller.actor_id
        )
        with self.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "report_id"):
                earlier = own.where(reports.c.report_id == UUID(replay.resource_id))
                return conn.execute(earlier).one(), True
            locked = self.changes.lock(conn, caller, post_id)
            if not locked.post.visible:
                raise invalid_transition(
                    "report a post", locked.post.content_state, [ContentState.VISIBLE]
                )
            still_open = conn.execute(own.where(reports.c.state == ReportState.OPEN)).one_or_none()
            report = still_open or _open_report(locked, reason)
            idempotency.attach(conn, operation, report.report_id)
            return report, False

    def list_reports(
        self,
        caller: Caller,
        post_id: UUID | None,
        community_id: str,
        states: frozenset[ReportState],
        page: PageRequest,
    ) -> Page[Row]:
        query = sa.select(reports).where(
            reports.c.tenant_id == caller.tenant_id,
            reports.c.state.in_(states or {ReportState.OPEN}),
        )
        if post_id:
            query = query.where(reports.c.post_id == post_id)
        if community_id:
            query = query.where(reports.c.community_id == community_id)
        with self.db.connect() as conn:
            if community_id:
                community_rows.read(conn, caller.tenant_id, community_id)
            return paginate(conn, query, page, reports.c.report_id)

    def moderate(
        self,
        caller: Caller,
        operation_id: str,
        post_id: UUID,
        action: ModerationAction,
        expected_version: int,
    ) -> Result:
        operation = Operation.of(
            caller, operation_id, "ModeratePost", post_id, action, expected_version
        )

        def act(locked: LockedPost) -> Post:
            post = locked.post
            require_version(expected_version or post.version, post.version, post.content_state)
            locked.require_live("moderate a post")
            match action:
                case ModerationAction.HIDE:
                    return _hide(locked)
                case ModerationAction.RESTORE:
                    return _restore(locked)
                case ModerationAction.DISMISS:
                    closed = close_reports(locked, ReportState.DISMISSED)
                    return locked.save(post, PostEventType.REPORTS_DISMISSED) if closed else post
                case ModerationAction.APPROVE:
                    _require_waiting(post, post.awaits_review or post.pending, "words")
                    terms = community_rows.terms(locked.conn, post.tenant_id, post.community_id)
                    return self.revisions.approve(locked, post, terms, PostEventType.APPROVED)
                case ModerationAction.DECLINE_EDIT:
                    _require_waiting(post, post.pending, "edit")
                    kept = post.next_version(locked.now)._replace(pending=None)
                    return self.revisions.save(locked, kept, PostEventType.EDIT_DECLINED)

        return self.changes.apply(caller, operation, post_id, act)

    def lift_bar(self, job: Job) -> None:
        def lift(locked: LockedPost) -> None:
            still_barred = {each.media_id for each in locked.media.values() if each.barred}
            if (new := _unbarred(locked.post, still_barred)) != locked.post:
                new = judge(new.next_version(locked.now), locked.media, locked.now)
                locked.save(new, PostEventType.RESTORED)

        repeating = attachments.c.barred & (attachments.c.media_id == job.media_id)
        self.changes.apply_to_all(sa.select(attachments.c.post_id).where(repeating), lift)


def _hide(locked: LockedPost) -> Post:
    if (post := locked.post).hidden:
        return post
    close_reports(locked, ReportState.ACTIONED)
    media_table.set_barred(locked.conn, post.media_ids, True)
    hidden = post.next_version(locked.now)._replace(hidden=True)
    return locked.save(judge(hidden, locked.media, locked.now), PostEventType.HIDDEN)


def _restore(locked: LockedPost) -> Post:
    post = locked.post
    if (restored := _unbarred(post, set())._replace(hidden=False)) == post:
        return post
    media_table.set_barred(locked.conn, post.media_ids, False)
    for media in locked.media.values():
        if media.barred:
            queue.defer(locked.conn, LIFT_BAR, Job(post.tenant_id, media.media_id))
    restored = judge(restored.next_version(locked.now), locked.media, locked.now)
    return locked.save(restored, PostEventType.RESTORED)


def _unbarred(post: Post, still_barred: set[UUID]) -> Post:
    content, pending = post.content, post.pending
    return post._replace(
        content=content.with_barred(content.barred_ids & still_barred),
        pending=pending and pending.with_barred(pending.barred_ids & still_barred),
    )


def _require_waiting(post: Post, waits: object, what: str) -> None:
    if not waits:
        raise ApiError(
            ErrorReason.INVALID_TRANSITION,
            f"This post has no {what} waiting for a moderator.",
            state=post.content_state,
            allowed_states=ContentState.PENDING_APPROVAL,
        )


def close_reports(locked: LockedPost, state: ReportState) -> int:
    return locked.conn.execute(
        sa.update(reports)
        .where(reports.c.post_id == locked.post.post_id, reports.c.state == ReportState.OPEN)
        .values(state=state, resolver_id=locked.actor_id, resolve_time=locked.now)
    ).rowcount


def _open_report(locked: LockedPost, reason: str) -> Row:
    post = locked.save(locked.post, PostEventType.REPORTED)
    as_reported = ("post_id", "tenant_id", "community_id", "revision")
    alt_texts = [file.alt_text for file in post.content.attachments]
    return locked.conn.execute(
        sa.insert(reports)
        .values({name: getattr(post, name) for name in as_reported})
        .values(report_id=uuid7(), reporter_id=locked.actor_id, reason=reason)
        .values(state=ReportState.OPEN, text=post.content.text, alt_texts=alt_texts)
        .returning(reports)
    ).one()
