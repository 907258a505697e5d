"""What people decide about announcements that did not simply arrive."""

from dataclasses import dataclass
from datetime import datetime
from enum import auto
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import post_rows, retraction_rows
from community_svc.db.changes import Changes, LockedPost, Result
from community_svc.db.tables import announcements, attempts
from community_svc.domain import access, delivery
from community_svc.domain.post import Announcement, Post
from community_svc.domain.states import ContentState, DeliveryState, PostEventType, RetractionState
from community_svc.outbox import attempt_log, channel_names
from shared import versioning
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.enums import WireEnum
from shared.errors import ApiError, ErrorReason, InvalidArgument, invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller

RETRYABLE = frozenset({DeliveryState.FAILED, DeliveryState.UNKNOWN})
_NEEDS_NO_RETRY = frozenset({DeliveryState.SENT, DeliveryState.QUEUED})


class Resolution(WireEnum):
    FOUND = auto()
    NOT_FOUND = auto()
    ABANDON = auto()


class Target(NamedTuple):
    """The announcement that a request is about: without an id, the post's first."""

    post_id: UUID
    announcement_id: UUID | None

    def operation(self, caller: Caller, operation_id: str, rpc: str, *meaning: object) -> Operation:
        named = [self.announcement_id] if self.announcement_id else []
        return Operation.of(caller, operation_id, rpc, self.post_id, *meaning, *named)


@dataclass(frozen=True)
class Announcements:
    db: Database
    changes: Changes
    channels: channel_names.Channels

    def retry(
        self, caller: Caller, operation_id: str, target: Target, accept_risk: bool, attempts: int
    ) -> Result:
        operation = target.operation(
            caller, operation_id, "RetryAnnouncement", accept_risk, attempts
        )

        def queue_again(locked: LockedPost) -> Post:
            post = locked.post
            access.require_author_or(caller, post, *access.STAFF)
            announcement = post.announcement(target.announcement_id)
            _require_attempts(post, announcement, attempts or announcement.attempts)
            if post.visible and announcement.delivery_state in _NEEDS_NO_RETRY:
                return post
            self._require_sendable(announcement, RETRYABLE | _NEEDS_NO_RETRY)
            if announcement.delivery_state is DeliveryState.UNKNOWN:
                if not accept_risk:
                    raise _delivery_unknown(announcement)
                if not attempts:
                    raise InvalidArgument(("expected_attempts", "is required to accept the risk"))
            return locked.save(*decide(locked.conn, announcement, None, locked.now, caller))

        return self.changes.apply(caller, operation, target.post_id, queue_again)

    def resolve(
        self,
        caller: Caller,
        operation_id: str,
        target: Target,
        attempts: int,
        resolution: Resolution,
        message_id: str,
    ) -> Result:
        meaning = (attempts, resolution, message_id)
        operation = target.operation(caller, operation_id, "ResolveAnnouncement", *meaning)

        def settle(locked: LockedPost) -> Post:
            announcement = locked.post.announcement(target.announcement_id)
            _require_attempts(locked.post, announcement, attempts)
            state = announcement.delivery_state
            allowed = RETRYABLE if resolution is Resolution.ABANDON else {DeliveryState.UNKNOWN}
            if state not in allowed:
                raise invalid_transition("resolve an announcement", state, allowed)
            if resolution is Resolution.NOT_FOUND:
                self._require_sendable(announcement, RETRYABLE)
            conn, now = locked.conn, locked.now
            return locked.save(*decide(conn, announcement, resolution, now, caller, message_id))

        return self.changes.apply(caller, operation, target.post_id, settle)

    def retry_retraction(self, caller: Caller, operation_id: str, target: Target) -> Result:
        operation = target.operation(caller, operation_id, "RetryRetraction")

        def queue_again(locked: LockedPost) -> Post:
            announcement = locked.post.announcement(target.announcement_id)
            if retraction_rows.repeat(locked.conn, announcement, RetractionState.FAILED):
                return locked.save(announcement, PostEventType.RETRACTION_RETRIED)
            return locked.post

        return self.changes.apply(caller, operation, target.post_id, queue_again)

    def attempts(self, caller: Caller, target: Target, page: PageRequest) -> Page[Row]:
        # An attempt that has no outcome and no lease is one whose worker never reported.
        in_flight = sa.exists().where(
            announcements.c.post_id == attempts.c.post_id,
            announcements.c.position == attempts.c.position,
            announcements.c.attempts == attempts.c.attempt,
            announcements.c.delivery_state == DeliveryState.SENDING,
        )
        with self.db.connect() as conn:
            post = post_rows.read_as(conn, caller, target.post_id)
            query = sa.select(attempts, in_flight.label("in_flight")).where(
                attempts.c.post_id == post.post_id,
                attempts.c.position == post.announcement(target.announcement_id).position,
            )
            return paginate(conn, query, page, attempts.c.attempt)

    def _require_sendable(
        self, announcement: Announcement, allowed: frozenset[DeliveryState]
    ) -> None:
        state = announcement.delivery_state
        if not announcement.visible:
            visible = [ContentState.VISIBLE]
            raise invalid_transition("announce a post", announcement.content_state, visible)
        if state not in allowed:
            raise invalid_transition("retry an announcement", state, allowed)
        # Only a first announcement that cannot have landed follows its community to a new channel.
        stays = announcement.doubt_since or announcement.position
        if announcement.withdrawn or (stays and announcement.channel not in self.channels):
            why = "was withdrawn" if announcement.withdrawn else "belongs to a channel that is gone"
            raise ApiError(
                ErrorReason.INVALID_TRANSITION,
                f"This announcement {why}, and cannot be sent again. "
                "Settle it with ResolveAnnouncement: FOUND or ABANDON.",
                state=state,
                allowed_states=DeliveryState.FAILED,
            )


def decide(
    conn: sa.Connection,
    announcement: Announcement,
    resolution: Resolution | None,
    now: datetime,
    caller: Caller,
    message_id: str = "",
) -> tuple[Announcement, PostEventType]:
    """Carry out a decision that has been checked. Without a resolution, it is to try again."""
    if resolution is Resolution.FOUND:
        attempt_log.found(conn, announcement, message_id, by=caller.actor_id)
        return delivery.delivered(announcement, message_id, now), PostEventType.MESSAGE_FOUND
    if resolution is Resolution.ABANDON:
        return delivery.abandon(announcement, now), PostEventType.ABANDONED
    if announcement.delivery_state is DeliveryState.UNKNOWN:
        return delivery.queue(announcement, now, caller.actor_id), PostEventType.RISK_ACCEPTED
    return delivery.queue(announcement, now), PostEventType.RETRY_REQUESTED


def _require_attempts(post: Post, announcement: Announcement, expected: int) -> None:
    if expected != announcement.attempts:
        raise versioning.conflict(
            post.version, state=announcement.delivery_state, current_attempts=announcement.attempts
        )


def _delivery_unknown(announcement: Announcement) -> ApiError:
    return ApiError(
        ErrorReason.DELIVERY_UNKNOWN,
        "The announcement may have arrived. Check the channel, then either repeat this call with "
        f"accept_duplicate_risk and expected_attempts={announcement.attempts}, or have a moderator "
        "call ResolveAnnouncement with FOUND, NOT_FOUND or ABANDON.",
        post_id=announcement.post_id,
        attempts=announcement.attempts,
    )
