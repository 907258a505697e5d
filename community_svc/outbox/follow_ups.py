"""What may follow a send on one channel: looking for the message, and taking it back.

Both are safe to repeat, so a claim is only a later due time, and a crash only a delay.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
import structlog
from prometheus_client import Counter

from community_svc.channels import ConfiguredChannel
from community_svc.db import post_rows
from community_svc.db.post_rows import Change, PostWriter
from community_svc.db.tables import destination_pauses, posts, retractions
from community_svc.domain import delivery
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Outcome, Refused
from community_svc.domain.states import DeliveryState, Post, PostEventType, RetractionState
from community_svc.outbox import attempt_log, pacing
from shared.db.connections import Database
from shared.db.rows import Row

log = structlog.get_logger()

_LOOK_UPS = Counter("waybill_look_ups", "Searches of a channel's history", ["channel", "found"])
_AT_ONCE = 8


@dataclass(frozen=True)
class FollowUps:
    db: Database
    writer: PostWriter
    channel: ConfiguredChannel
    policy: Policy

    def look_up(self) -> int:
        due = (
            sa.select(posts.c.post_id)
            .where(posts.c.channel == self.channel.name, posts.c.next_look_up_time <= sa.func.now())
            .order_by(posts.c.next_look_up_time)
            .limit(_AT_ONCE)
            .with_for_update(key_share=True, skip_locked=True)
        )
        claim = (
            sa.update(posts)
            .where(posts.c.post_id == sa.any_(sa.func.array(due.scalar_subquery())))
            .values(next_look_up_time=sa.func.now() + self.policy.lease)
            .returning(posts)
        )
        return self._for_each(claim, self._look_up)

    def retract(self) -> int:
        paused = sa.exists().where(
            destination_pauses.c.channel == posts.c.channel,
            destination_pauses.c.destination == posts.c.destination,
            destination_pauses.c.until > sa.func.now(),
        )
        due = (
            sa.select(retractions.c.post_id, retractions.c.message_id)
            .join(posts)
            .where(retractions.c.channel == self.channel.name, sa.text("state = 'PENDING'"))
            .where(retractions.c.next_attempt_time <= sa.func.now(), ~paused)
            .order_by(retractions.c.next_attempt_time)
            .limit(_AT_ONCE)
            .with_for_update(of=retractions, skip_locked=True)
            .cte("due")
        )
        claim = (
            sa.update(retractions)
            .where(retractions.c.post_id == due.c.post_id)
            .where(retractions.c.message_id == due.c.message_id)
            .values(next_attempt_time=sa.func.now() + self.policy.lease)
            .returning(retractions)
        )
        return self._for_each(claim, self._retract)

    def _for_each(self, claim: sa.Executable, follow_up: Callable[[Row], None]) -> int:
        with self.db.connect() as conn:
            rows: Sequence[Row] = conn.execute(claim).all()
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return len(list(pool.map(follow_up, rows)))

    def _look_up(self, row: Row) -> None:
        asked = post_rows.post_of(row)
        assert asked.doubt_since
        result = self.channel.adapter.look_up(delivery.label_of(asked), asked.doubt_since)
        _LOOK_UPS.labels(self.channel.name, isinstance(result, Delivered)).inc()
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, asked.post_id)
            if isinstance(result, Delivered):
                attempt_log.found(conn, asked, result.message_id)
                sent = delivery.delivered(post, result.message_id, now)
                self.writer.save(conn, Change(post, sent, PostEventType.MESSAGE_FOUND))
            elif post.delivery_state is not DeliveryState.SENT:
                attempt_log.not_found(conn, asked, result.detail)
                self.writer.save(
                    conn, Change(post, delivery.not_found(post, now, self.policy), None)
                )

    def _retract(self, retraction: Row) -> None:
        with self.db.connect() as conn:
            post = post_rows.read(conn, retraction.post_id)
        assert post
        outcome = self._take_back(post, retraction.message_id or None)
        refusal = outcome if isinstance(outcome, Refused) else None
        failures = retraction.failures + (not (refusal and refusal.rate_limited))
        state, event, delay = RetractionState.PENDING, None, timedelta()
        if isinstance(outcome, Delivered):
            state, event = RetractionState.RETRACTED, PostEventType.RETRACTED
        elif failures >= self.policy.max_tries or (refusal and not refusal.retryable):
            state, event = RetractionState.FAILED, PostEventType.RETRACTION_FAILED
        elif refusal:
            delay = self.policy.delay_after(refusal, failures)
        else:
            delay = self.policy.backoff(failures)
        ids = {"tenant_id": post.tenant_id, "post_id": post.post_id, "channel": post.channel}
        log.info("retraction tried", **ids, state=state, detail=getattr(outcome, "detail", None))
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, post.post_id)
            changed = conn.execute(
                sa.update(retractions)
                .where(retractions.c.post_id == post.post_id)
                .where(retractions.c.message_id == retraction.message_id)
                .where(retractions.c.state == RetractionState.PENDING)
                .values(state=state, failures=failures, next_attempt_time=now + delay)
            ).rowcount
            if changed and event:
                self.writer.save(conn, Change(post, post, event))
            if pacing.asks_for_pause(outcome):
                pacing.pause(conn, post.channel, {post.destination: now + delay})

    def _take_back(self, post: Post, message_id: str | None) -> Outcome:
        adapter, label = self.channel.adapter, delivery.label_of(post)
        if not message_id and adapter.can_look_up:
            # A person saw the message but gave no id for it.
            found = adapter.look_up(label, post.create_time)
            if not isinstance(found, Delivered):
                return found
            message_id = found.message_id
        return adapter.retract(label, message_id)
