"""The RPCs that delete media, and compare the database with the bucket."""

from dataclasses import dataclass

from approval_svc.api.replies import Replies
from approval_svc.custody.reconcile import Reconciler
from approval_svc.custody.retention import Retention
from approval_svc.db.counters import Counters
from approval_svc.settings import Settings
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class CustodyRpcs:
    settings: Settings
    retention: Retention
    reconciler: Reconciler
    counters: Counters
    replies: Replies

    @allow(Role.MEMBER, Role.LIBRARIAN)
    def DeleteMedia(self, request: pb.DeleteMediaRequest, caller: Caller) -> pb.DeleteMediaResponse:
        with Fields(request, self.settings) as fields:
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                fields.text("reason", self.settings.max_note_length),
            )
            operation = Operation.of(caller, fields.operation_id(), "DeleteMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.retention.delete(caller, operation, *change)
        return pb.DeleteMediaResponse(**self.replies.outcome(outcome, caller))

    @allow(Role.OPERATOR)
    def Reconcile(self, request: pb.ReconcileRequest, caller: Caller) -> pb.ReconcileResponse:
        with Fields(request, self.settings) as fields:
            page = fields.page(caller)
            meaning = request.repair, request.page_size, request.page_token
            operation = Operation.of(caller, fields.operation_id(), "Reconcile", *meaning)
        batch, replayed = self.reconciler.on_demand(operation, page, repair=request.repair)
        return pb.ReconcileResponse(
            findings=[
                pb.Finding(kind=kind.wire, media_id=str(media_id or ""), repaired=repaired)
                for kind, media_id, repaired in batch.findings
            ],
            examined=batch.examined,
            next_page_token=page.token_for(batch.next) if batch.next else "",
            replayed=replayed,
        )
