"""The RPCs with which people settle announcements."""

from dataclasses import dataclass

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
            start, end = fields.time("start_time"), fields.time("end_time", required=True)
            fields.check(not (start and end) or start < end, "start_time", "must precede end_time")
            channel, community_id = fields.text("channel"), fields.text("community_id")
        batch = Batch(channel, community_id, sorted(states), start, end)
        if request.validate_only:
            counts, replayed = self.batches.count(caller, batch), False
        else:
            counts, replayed = self.batches.retry(caller, operation_id, batch)
        return pb.BatchRetryAnnouncementsResponse(
            failed_count=counts[DeliveryState.FAILED],
            unknown_count=counts[DeliveryState.UNKNOWN],
            replayed=replayed,
        )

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


def _target(fields: Fields) -> Target:
    return Target(fields.uuid("post_id"), fields.optional_uuid("announcement_id"))
