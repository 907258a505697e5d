"""Takes back the messages of withdrawn announcements."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

import sqlalchemy as sa
import structlog

from community_svc.db import post_rows, retraction_rows
from community_svc.db.post_writer import Change
from community_svc.db.tables import announcements, retractions
from community_svc.domain import delivery
from community_svc.domain.outcomes import Delivered
from community_svc.domain.routes import Route
from community_svc.domain.states import PostEventType, RetractionState
from community_svc.outbox import pacing
from community_svc.outbox.follow_ups import AT_ONCE, FollowUps
from shared.db.rows import Row

log = structlog.get_logger()

_KEY = ("post_id", "position", "message_id")


class Retractions(FollowUps[Row]):
    route = Route.RETRACT

    @cached_property
    def _due(self) -> sa.Select[*tuple[Any, ...]]:
        return (
            sa.select(*retractions.c[_KEY])
            .join(
                announcements, sa.and_(*(announcements.c[n] == retractions.c[n] for n in _KEY[:2]))
            )
            .where(retractions.c.channel == self.channel.name, sa.text("state = 'PENDING'"))
            .where(retractions.c.next_attempt_time <= sa.func.now(), ~pacing.is_paused(self.route))
            .order_by(retractions.c.next_attempt_time)
            .limit(AT_ONCE)
            .with_for_update(of=retractions, skip_locked=True)
        )

    def _claim(self, conn: sa.Connection) -> Sequence[Row]:
        due = self._due.cte("due")
        return conn.execute(
            sa.update(retractions)
            .where(*(retractions.c[name] == due.c[name] for name in _KEY))
            .values(next_attempt_time=sa.func.now() + self.policy.lease)
            .returning(retractions)
        ).all()

    def _perform(self, claimed: Row) -> None:
        with self.db.connect() as conn:
            (post,) = post_rows.read(conn, claimed.post_id)
        announcement = post.announcements[claimed.position]
        outcome = self._message_id(post, announcement, claimed.message_id)
        if isinstance(outcome, Delivered):
            label = delivery.label_of(announcement)
            outcome = self.channel.adapter.retract(label, outcome.message_id or None)
        state, event = RetractionState.RETRACTED, PostEventType.RETRACTED
        failures, delay = claimed.failures, None
        if not isinstance(outcome, Delivered):
            failures, delay = self.policy.after_failure(failures, outcome)
            state = RetractionState.FAILED if delay is None else RetractionState.PENDING
            event = PostEventType.RETRACTION_FAILED
        ids = {"tenant_id": post.tenant_id, "post_id": post.post_id, "channel": self.channel.name}
        log.info("retraction tried", **ids, state=state, detail=getattr(outcome, "detail", None))
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, post.post_id)
            changed = conn.execute(
                sa.update(retractions)
                .where(retraction_rows.of(announcement))
                .filter_by(message_id=claimed.message_id, state=RetractionState.PENDING)
                # Still our claim: one that was queued again meanwhile must be made again.
                .where(retractions.c.next_attempt_time == claimed.next_attempt_time)
                .values(state=state, failures=failures)
                .values(next_attempt_time=now + (delay or timedelta()))
            ).rowcount
            if changed and state is not RetractionState.PENDING:
                self.writer.save(conn, Change(post, post.announcements[claimed.position], event))
            self._pause_if_asked(conn, announcement, outcome)
