"""The RPCs that claim, decide on and describe media."""

from dataclasses import dataclass
from uuid import UUID

from approval_svc.api.descriptions import read_description
from approval_svc.api.replies import Replies
from approval_svc.db.counters import Counters
from approval_svc.db.media_rows import MediaRecords
from approval_svc.domain.states import ReviewDecision
from approval_svc.settings import Settings
from approval_svc.workflow.claims import Claims
from approval_svc.workflow.decisions import Decisions, Result
from approval_svc.workflow.edits import edit
from shared.errors import ApiError
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1 import media_review_pb2 as review_pb

MAX_BATCH = 100


@dataclass(frozen=True)
class ReviewRpcs:
    settings: Settings
    records: MediaRecords
    claims: Claims
    decisions: Decisions
    counters: Counters
    replies: Replies

    @allow(Role.REVIEWER)
    def StartReview(self, request: pb.StartReviewRequest, caller: Caller) -> pb.StartReviewResponse:
        with Fields(request, self.settings) as fields:
            change = fields.uuid("media_id"), fields.positive("expected_version")
            operation = Operation.of(caller, fields.operation_id(), "StartReview", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.claims.start(caller, operation, *change)
        return pb.StartReviewResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.REVIEWER)
    def ClaimNextReview(
        self, request: pb.ClaimNextReviewRequest, caller: Caller
    ) -> pb.ClaimNextReviewResponse:
        with Fields(request, self.settings) as fields:
            operation_id, collection = fields.operation_id(required=True), fields.text("collection")
        operation = Operation.of(caller, operation_id, "ClaimNextReview", collection)
        row, replayed = self.claims.claim_next(caller, operation, collection)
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
            outcome = self.decisions.decide(caller, operation, *change)
        return pb.ReviewMediaResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.REVIEWER, Role.LIBRARIAN)
    def ReleaseReview(
        self, request: review_pb.ReleaseReviewRequest, caller: Caller
    ) -> review_pb.ReleaseReviewResponse:
        with Fields(request, self.settings) as fields:
            change = fields.uuid("media_id"), fields.positive("expected_version")
            operation = Operation.of(caller, fields.operation_id(), "ReleaseReview", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.claims.release(caller, operation, *change)
        return review_pb.ReleaseReviewResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.LIBRARIAN)
    def ReopenReview(
        self, request: review_pb.ReopenReviewRequest, caller: Caller
    ) -> review_pb.ReopenReviewResponse:
        with Fields(request, self.settings) as fields:
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                fields.text("reason", self.settings.max_note_length),
            )
            operation = Operation.of(caller, fields.operation_id(), "ReopenReview", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.decisions.reopen(caller, operation, *change)
        return review_pb.ReopenReviewResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.REVIEWER)
    def BatchReviewMedia(
        self, request: review_pb.BatchReviewMediaRequest, caller: Caller
    ) -> review_pb.BatchReviewMediaResponse:
        with Fields(request, self.settings) as fields:
            fields.check(request.items, "items", "is required")
            versions: dict[UUID, int] = {}
            for item in fields.each("items", MAX_BATCH):
                media_id = item.uuid("media_id")
                item.check(media_id not in versions, "media_id", "must not be given twice")
                versions[media_id] = item.positive("expected_version")
            verdict = (
                fields.enum("decision", ReviewDecision),
                fields.text("note", self.settings.max_note_length),
            )
            meaning = list(versions.items()), *verdict
            operation = Operation.of(caller, fields.operation_id(), "BatchReviewMedia", *meaning)
        results, replayed = self.decisions.decide_many(caller, operation, versions, *verdict)
        return review_pb.BatchReviewMediaResponse(
            results=[self._result(key, results[key], caller) for key in versions], replayed=replayed
        )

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
            outcome = edit(self.records, caller, operation, *change)
        return pb.UpdateMediaResponse(**self.replies.outcome(outcome, caller))

    def _result(self, media_id: UUID, result: Result, caller: Caller) -> review_pb.ReviewResult:
        if isinstance(result, ApiError):
            error = review_pb.ItemError(
                reason=result.reason, message=str(result), metadata=result.metadata
            )
            return review_pb.ReviewResult(media_id=str(media_id), error=error)
        media = self.replies.media(result, caller)
        return review_pb.ReviewResult(media_id=str(media_id), media=media)
