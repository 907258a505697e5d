"""Members' reports, and what moderators do about them."""

from dataclasses import dataclass
from enum import auto
from uuid import UUID

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.tables import reports
from community_svc.domain import delivery
from community_svc.domain.states import (
    ContentState,
    Post,
    PostEventType,
    ReportState,
    judge,
    next_version,
)
from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.enums import WireEnum
from shared.errors import invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller
from shared.versioning import require_version


class ModerationAction(WireEnum):
    HIDE = auto()
    RESTORE = auto()
    DISMISS = auto()


@dataclass(frozen=True)
class Moderation:
    db: Database
    changes: Changes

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
            media = locked.require_live("moderate a post")
            if action is ModerationAction.DISMISS:
                closed = close_reports(locked, ReportState.DISMISSED)
                return locked.save(post, PostEventType.REPORTS_DISMISSED) if closed else post
            hide = action is ModerationAction.HIDE
            if post.hidden == hide:
                return post
            if hide:
                close_reports(locked, ReportState.ACTIONED)
            post = judge(next_version(post, locked.now)._replace(hidden=hide), media.state)
            event = PostEventType.HIDDEN if hide else PostEventType.RESTORED
            return locked.save(delivery.follow_content(post, locked.now), event)

        return self.changes.apply(caller, operation, post_id, act)


def close_reports(locked: LockedPost, state: ReportState) -> int:
    return locked.conn.execute(
        sa.update(reports)
        .where(reports.c.post_id == locked.post.post_id, reports.c.state == ReportState.OPEN)
        .values(state=state, resolver_id=locked.actor_id, resolve_time=locked.now)
    ).rowcount


def _open_report(locked: LockedPost, reason: str) -> Row:
    post = locked.save(locked.post, PostEventType.REPORTED)
    as_reported = ("post_id", "tenant_id", "community_id", "text", "alt_text", "revision")
    return locked.conn.execute(
        sa.insert(reports)
        .values({name: getattr(post, name) for name in as_reported})
        .values(report_id=uuid7(), reporter_id=locked.actor_id, reason=reason)
        .values(state=ReportState.OPEN)
        .returning(reports)
    ).one()
