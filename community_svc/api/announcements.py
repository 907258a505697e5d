"""The RPCs with which people settle announcements."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from community_svc.api import messages
from community_svc.api.replies import Replies
from community_svc.domain.post import announcement_id
from community_svc.domain.states import DeliveryState
from community_svc.outbox.batches import Batch, Batches
from community_svc.outbox.decisions import RETRYABLE, Announcements, Resolution, Target
from community_svc.settings import Settings
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class AnnouncementRpcs:
    settings: Settings
    announcements: Announcements
    batches: Batches
    replies: Replies

    @allow(Role.MEMBER, Role.MODERATOR, Role.OPERATOR)
    def RetryAnnouncement(
        self, request: pb.RetryAnnouncementRequest, caller: Caller
    ) -> pb.RetryAnnouncementResponse:
        with Fields(request, self.settings) as fields:
            operation_id, target = fields.operation_id(), _target(fields)
            attempts, wait = fields.positive("expected_attempts", required=False), fields.wait()
        accept_risk = request.accept_duplicate_risk
        result = self.announcements.retry(caller, operation_id, target, accept_risk, attempts)
        awaited = target.announcement_id or announcement_id(target.post_id, 0)
        reply = self.replies.after_change(caller, result, wait, awaited)
        return pb.RetryAnnouncementResponse(**reply)

    @allow(Role.MODERATOR, Role.OPERATOR)
    def ResolveAnnouncement(
        self, request: pb.ResolveAnnouncementRequest, caller: Caller
    ) -> pb.ResolveAnnouncementResponse:
        with Fields(request, self.settings) as fields:
            operation_id, target = fields.operation_id(), _target(fields)
            attempts, message_id = fields.positive("expected_attempts"), fields.text("message_id")
            resolution = fields.enum("resolution", Resolution)
        result = self.announcements.resolve(
            caller, operation_id, target, attempts, resolution, message_id
        )
        return pb.ResolveAnnouncementResponse(**self.replies.after_change(caller, result))

    @allow(Role.MODERATOR, Role.OPERATOR)
    def BatchRetryAnnouncements(
        self, request: pb.BatchRetryAnnouncementsRequest, caller: Caller
    ) -> pb.BatchRetryAnnouncementsResponse:
        allowed = RETRYABLE if request.accept_duplicate_risk else {DeliveryState.FAILED}
        with Fields(request, self.settings) as fields:
            operation_id = fields.operation_id()
            states = fields.enums("states", DeliveryState) or allowed
            fields.check(states <= RETRYABLE, "states", "must be FAILED or UNKNOWN")
            fields.check(
                states & RETRYABLE <= allowed, "accept_duplicate_risk", "is required with UNKNOWN"
            )
            batch = _batch(fields, states)
        reply = self._run(caller, operation_id, batch, request.validate_only)
        return pb.BatchRetryAnnouncementsResponse(**reply)

    @allow(Role.MODERATOR, Role.OPERATOR)
    def BatchResolveAnnouncements(
        self, request: pb.BatchResolveAnnouncementsRequest, caller: Caller
    ) -> pb.BatchResolveAnnouncementsResponse:
        with Fields(request, self.settings) as fields:
            operation_id, resolution = fields.operation_id(), fields.enum("resolution", Resolution)
            fields.check(
                resolution is not Resolution.NOT_FOUND,
                "resolution",
                "must be FOUND or ABANDON; BatchRetryAnnouncements sends again",
            )
            states = fields.enums("states", DeliveryState) or {DeliveryState.UNKNOWN}
            allowed = RETRYABLE if resolution is Resolution.ABANDON else {DeliveryState.UNKNOWN}
            fields.check(
                states <= allowed, "states", "must be UNKNOWN, or with ABANDON also FAILED"
            )
            batch = _batch(fields, states)._replace(resolution=resolution)
        reply = self._run(caller, operation_id, batch, request.validate_only)
        return pb.BatchResolveAnnouncementsResponse(**reply)

    @allow(Role.MODERATOR, Role.OPERATOR)
    def RetryRetraction(
        self, request: pb.RetryRetractionRequest, caller: Caller
    ) -> pb.RetryRetractionResponse:
        with Fields(request, self.settings) as fields:
            operation_id, target = fields.operation_id(), _target(fields)
        result = self.announcements.retry_retraction(caller, operation_id, target)
        return pb.RetryRetractionResponse(**self.replies.after_change(caller, result))

    @allow(Role.MODERATOR, Role.OPERATOR)
    def ListAnnouncementAttempts(
        self, request: pb.ListAnnouncementAttemptsRequest, caller: Caller
    ) -> pb.ListAnnouncementAttemptsResponse:
        with Fields(request, self.settings) as fields:
            target, wanted = _target(fields), fields.page(caller)
        page = self.announcements.attempts(caller, target, wanted)
        return pb.ListAnnouncementAttemptsResponse(
            attempts=map(messages.attempt, page.items), next_page_token=page.next_token
        )

    def _run(self, caller: Caller, operation_id: str, batch: Batch, dry: bool) -> dict[str, Any]:
        if dry:
            counts = self.batches.count(caller, batch)
        else:
            counts = self.batches.apply(caller, operation_id, batch)
        return {
            "failed_count": counts.decided[DeliveryState.FAILED],
            "unknown_count": counts.decided[DeliveryState.UNKNOWN],
            "remaining_count": counts.remaining,
            "replayed": counts.replayed,
        }


def _batch(fields: Fields, states: Iterable[DeliveryState]) -> Batch:
    start, end = fields.time("start_time"), fields.time("end_time", required=True)
    fields.check(not (start and end) or start < end, "start_time", "must precede end_time")
    channel, community_id = fields.text("channel"), fields.text("community_id")
    limit = fields.positive("limit", required=False)
    return Batch(channel, community_id, sorted(states), start, end, limit=limit)


def _target(fields: Fields) -> Target:
    return Target(fields.uuid("post_id"), fields.optional_uuid("announcement_id"))
