"""The RPCs that claim, decide on and describe media."""

from dataclasses import dataclass

from approval_svc.api.descriptions import read_description
from approval_svc.api.replies import Replies
from approval_svc.db.counters import Counters
from approval_svc.domain.states import ReviewDecision
from approval_svc.settings import Settings
from approval_svc.workflow.review import Review
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class ReviewRpcs:
    settings: Settings
    review: Review
    counters: Counters
    replies: Replies

    @allow(Role.REVIEWER)
    def StartReview(self, request: pb.StartReviewRequest, caller: Caller) -> pb.StartReviewResponse:
        with Fields(request, self.settings) as fields:
            change = fields.uuid("media_id"), fields.positive("expected_version")
            operation = Operation.of(caller, fields.operation_id(), "StartReview", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.start(caller, operation, *change)
        return pb.StartReviewResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.REVIEWER)
    def ClaimNextReview(
        self, request: pb.ClaimNextReviewRequest, caller: Caller
    ) -> pb.ClaimNextReviewResponse:
        with Fields(request, self.settings) as fields:
            operation_id, collection = fields.operation_id(required=True), fields.text("collection")
        operation = Operation.of(caller, operation_id, "ClaimNextReview", collection)
        row, replayed = self.review.claim_next(caller, operation, collection)
        return pb.ClaimNextReviewResponse(
            media=self.replies.media(row, caller) if row else None, replayed=replayed
        )

    @allow(Role.REVIEWER)
    def ReviewMedia(self, request: pb.ReviewMediaRequest, caller: Caller) -> pb.ReviewMediaResponse:
        with Fields(request, self.settings) as fields:
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                fields.enum("decision", ReviewDecision),
                fields.text("note", self.settings.max_note_length),
            )
            operation = Operation.of(caller, fields.operation_id(), "ReviewMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.decide(caller, operation, *change)
        return pb.ReviewMediaResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER)
    def UpdateMedia(self, request: pb.UpdateMediaRequest, caller: Caller) -> pb.UpdateMediaResponse:
        with Fields(request, self.settings) as fields:
            description = read_description(fields, self.settings)
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                {name: description[name] for name in fields.mask(*description)},
            )
            operation = Operation.of(caller, fields.operation_id(), "UpdateMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.update(caller, operation, *change)
        return pb.UpdateMediaResponse(**self.replies.outcome(outcome, caller))
