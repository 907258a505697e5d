"""What people decide about announcements that did not simply arrive."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import auto
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import community_rows, post_rows
from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.post_rows import Change, PostWriter
from community_svc.db.tables import attempts, posts, retractions
from community_svc.domain import access, delivery
from community_svc.domain.states import (
    ContentState,
    DeliveryState,
    Post,
    PostEventType,
    RetractionState,
)
from community_svc.outbox import attempt_log, channel_names
from shared import idempotency, versioning
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.enums import WireEnum
from shared.errors import ApiError, ErrorReason, InvalidArgument, invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller

RETRYABLE = frozenset({DeliveryState.FAILED, DeliveryState.UNKNOWN})
_NEEDS_NO_RETRY = frozenset({DeliveryState.SENT, DeliveryState.QUEUED})
_CLOCK_SKEW_SECONDS = 5
_FINISHED = "finished"


class Resolution(WireEnum):
    FOUND = auto()
    NOT_FOUND = auto()
    ABANDON = auto()


class Batch(NamedTuple):
    channel: str
    community_id: str
    states: list[DeliveryState]
    start_time: datetime | None
    end_time: datetime


@dataclass(frozen=True)
class Announcements:
    db: Database
    changes: Changes
    writer: PostWriter
    channels: channel_names.Channels

    def retry(
        self,
        caller: Caller,
        operation_id: str,
        post_id: UUID,
        accept_risk: bool,
        expected_attempts: int,
    ) -> Result:
        operation = Operation.of(
            caller, operation_id, "RetryAnnouncement", post_id, accept_risk, expected_attempts
        )

        def queue_again(locked: LockedPost) -> Post:
            post = locked.post
            access.require_author_or(caller, post, *access.STAFF)
            _require_attempts(post, expected_attempts or post.attempts)
            if post.visible and post.delivery_state in _NEEDS_NO_RETRY:
                return post
            self._require_sendable(post, RETRYABLE | _NEEDS_NO_RETRY)
            if post.delivery_state is DeliveryState.UNKNOWN:
                if not accept_risk:
                    raise _delivery_unknown(post)
                if not expected_attempts:
                    raise InvalidArgument(("expected_attempts", "is required to accept the risk"))
            return locked.save(*_queue(post, locked.now, caller.actor_id))

        return self.changes.apply(caller, operation, post_id, queue_again)

    def resolve(
        self,
        caller: Caller,
        operation_id: str,
        post_id: UUID,
        expected_attempts: int,
        resolution: Resolution,
        message_id: str,
    ) -> Result:
        meaning = (post_id, expected_attempts, resolution, message_id)
        operation = Operation.of(caller, operation_id, "ResolveAnnouncement", *meaning)

        def decide(locked: LockedPost) -> Post:
            post, now = locked.post, locked.now
            _require_attempts(post, expected_attempts)
            allowed = RETRYABLE if resolution is Resolution.ABANDON else {DeliveryState.UNKNOWN}
            if post.delivery_state not in allowed:
                raise invalid_transition("resolve an announcement", post.delivery_state, allowed)
            match resolution:
                case Resolution.FOUND:
                    attempt_log.found(locked.conn, post, message_id, by=caller.actor_id)
                    sent = delivery.delivered(post, message_id, now)
                    return locked.save(sent, PostEventType.MESSAGE_FOUND)
                case Resolution.NOT_FOUND:
                    self._require_sendable(post, RETRYABLE)
                    return locked.save(*_queue(post, now, caller.actor_id))
                case Resolution.ABANDON:
                    return locked.save(delivery.abandon(post, now), PostEventType.ABANDONED)

        return self.changes.apply(caller, operation, post_id, decide)

    def count_batch(self, caller: Caller, batch: Batch) -> Counter[DeliveryState]:
        self._check_filters(caller, batch)
        query = sa.select(posts.c.delivery_state, sa.func.count()).where(
            self._matching(caller, batch)
        )
        with self.db.connect() as conn:
            return Counter(dict(conn.execute(query.group_by(posts.c.delivery_state)).all()))

    def retry_batch(
        self, caller: Caller, operation_id: str, batch: Batch
    ) -> tuple[Counter[DeliveryState], bool]:
        """How many were queued from each state, and whether the call was a replay.

        Each chunk commits by itself. A repeat of a call that was cut short carries on, since the
        filter does not match what is queued or has been attempted since.
        """
        operation = Operation.of(caller, operation_id, "BatchRetryAnnouncements", *batch)
        queued: Counter[DeliveryState] = Counter()
        with self.db.connect() as conn:
            seconds_ahead = (batch.end_time - post_rows.now(conn)).total_seconds()
            seen_before = idempotency.find(conn, operation)
        if not seen_before:
            self._check_filters(caller, batch)
        if DeliveryState.UNKNOWN in batch.states and seconds_ahead > 0:
            if seconds_ahead > _CLOCK_SKEW_SECONDS:
                raise InvalidArgument(("end_time", "must not be in the future"))
            time.sleep(seconds_ahead)
        with self.db.connect() as conn:
            replay = idempotency.claim(conn, operation)
        if replay and replay.resource_id == _FINISHED:
            return queued, True
        after = None
        while True:
            with self.db.transaction() as conn:
                if not (chunk := post_rows.lock_chunk(conn, self._matching(caller, batch), after)):
                    break
                now, actor_id = post_rows.now(conn), caller.actor_id
                changes = [Change(post, *_queue(post, now, actor_id), actor_id) for post in chunk]
                self.writer.save(conn, *changes)
            queued.update(post.delivery_state for post in chunk)
            after = chunk[-1].post_id
        with self.db.connect() as conn:
            idempotency.attach(conn, operation, _FINISHED)
        return queued, bool(replay)

    def retry_retraction(self, caller: Caller, operation_id: str, post_id: UUID) -> Result:
        operation = Operation.of(caller, operation_id, "RetryRetraction", post_id)

        def queue_again(locked: LockedPost) -> Post:
            queued = locked.conn.execute(
                sa.update(retractions)
                .where(retractions.c.post_id == post_id)
                .where(retractions.c.state == RetractionState.FAILED)
                .values(state=RetractionState.PENDING, failures=0, next_attempt_time=locked.now)
            ).rowcount
            post = locked.post
            return locked.save(post, PostEventType.RETRACTION_RETRIED) if queued else post

        return self.changes.apply(caller, operation, post_id, queue_again)

    def attempts(self, caller: Caller, post_id: UUID, page: PageRequest) -> Page[Row]:
        # An attempt that has no outcome and no lease is one whose worker never reported.
        in_flight = (posts.c.attempts == attempts.c.attempt) & (
            posts.c.delivery_state == DeliveryState.SENDING
        )
        query = sa.select(attempts, in_flight.label("in_flight")).join_from(attempts, posts)
        with self.db.connect() as conn:
            post_rows.read_as(conn, caller, post_id)
            query = query.where(attempts.c.post_id == post_id)
            return paginate(conn, query, page, attempts.c.attempt)

    def _check_filters(self, caller: Caller, batch: Batch) -> None:
        with self.db.connect() as conn:
            if batch.channel:
                channel_names.require_known(conn, self.channels, caller.tenant_id, batch.channel)
            if batch.community_id:
                community_rows.read(conn, caller.tenant_id, batch.community_id)

    def _matching(self, caller: Caller, batch: Batch) -> sa.ColumnElement[bool]:
        conditions = [
            posts.c.tenant_id == caller.tenant_id,
            posts.c.delivery_state.in_(batch.states),
            posts.c.content_state == ContentState.VISIBLE,
            ~posts.c.withdrawn,
            posts.c.doubt_since.is_(None) | posts.c.channel.in_(self.channels),
            posts.c.attempt_time < batch.end_time,
        ]
        if batch.start_time:
            conditions.append(posts.c.attempt_time >= batch.start_time)
        if batch.channel:
            conditions.append(posts.c.channel == batch.channel)
        if batch.community_id:
            conditions.append(posts.c.community_id == batch.community_id)
        return sa.and_(*conditions)

    def _require_sendable(self, post: Post, allowed: frozenset[DeliveryState]) -> None:
        if not post.visible:
            raise invalid_transition("announce a post", post.content_state, [ContentState.VISIBLE])
        if post.delivery_state not in allowed:
            raise invalid_transition("retry an announcement", post.delivery_state, allowed)
        # Once it may have landed, a message does not follow its community to another channel.
        if post.withdrawn or (post.doubt_since and post.channel not in self.channels):
            why = "was withdrawn" if post.withdrawn else "belongs to a channel that is gone"
            raise ApiError(
                ErrorReason.INVALID_TRANSITION,
                f"This announcement {why}, and cannot be sent again. "
                "Settle it with ResolveAnnouncement: FOUND or ABANDON.",
                state=post.delivery_state,
                allowed_states=DeliveryState.FAILED,
            )


def _queue(post: Post, now: datetime, actor_id: str) -> tuple[Post, PostEventType]:
    if post.delivery_state is DeliveryState.UNKNOWN:
        return delivery.queue(post, now, risk_accepted_by=actor_id), PostEventType.RISK_ACCEPTED
    return delivery.queue(post, now), PostEventType.RETRY_REQUESTED


def _require_attempts(post: Post, expected: int) -> None:
    if expected != post.attempts:
        raise versioning.conflict(
            post.version, state=post.delivery_state, current_attempts=post.attempts
        )


def _delivery_unknown(post: Post) -> ApiError:
    return ApiError(
        ErrorReason.DELIVERY_UNKNOWN,
        "The announcement may have arrived. Check the channel, then either repeat this call with "
        f"accept_duplicate_risk and expected_attempts={post.attempts}, or have a moderator call "
        "ResolveAnnouncement with FOUND, NOT_FOUND or ABANDON.",
        post_id=post.post_id,
        attempts=post.attempts,
    )
