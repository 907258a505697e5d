"""The RPCs on the rules of collections."""

from dataclasses import dataclass

from approval_svc.domain.rules import MAX_APPROVALS, Rules
from approval_svc.settings import Settings
from approval_svc.workflow.collections import Collections
from shared.db.rows import Row, as_fields
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_review_pb2 as pb


@dataclass(frozen=True)
class CollectionRpcs:
    settings: Settings
    collections: Collections

    @allow(Role.LIBRARIAN)
    def PutCollection(
        self, request: pb.PutCollectionRequest, caller: Caller
    ) -> pb.PutCollectionResponse:
        given = request.collection
        with Fields(request, self.settings) as fields:
            collection_id = fields.text("collection.collection_id", required=True)
            rules = Rules(*(getattr(given, name) for name in Rules._fields))
            fields.check(
                0 <= rules.required_approvals <= MAX_APPROVALS,
                "collection.required_approvals",
                f"must be from 1 to {MAX_APPROVALS}",
            )
            rules = rules._replace(required_approvals=rules.required_approvals or 1)
            version = fields.positive("expected_version", required=False)
            # Only those that are set, so that a later rule leaves this fingerprint alone.
            meaning = collection_id, {k: v for k, v in rules._asdict().items() if v}, version
            operation = Operation.of(caller, fields.operation_id(), "PutCollection", *meaning)
        row, replayed = self.collections.put(operation, collection_id, rules, version)
        return pb.PutCollectionResponse(collection=_message(collection_id, row), replayed=replayed)

    @allow(Role.LIBRARIAN, Role.REVIEWER)
    def GetCollection(
        self, request: pb.GetCollectionRequest, caller: Caller
    ) -> pb.GetCollectionResponse:
        with Fields(request, self.settings) as fields:
            collection_id = fields.text("collection_id", required=True)
        row = self.collections.get(caller.tenant_id, collection_id)
        return pb.GetCollectionResponse(collection=_message(collection_id, row))

    @allow(Role.LIBRARIAN, Role.REVIEWER)
    def ListCollections(
        self, request: pb.ListCollectionsRequest, caller: Caller
    ) -> pb.ListCollectionsResponse:
        with Fields(request, self.settings) as fields:
            page = fields.page(caller)
        found = self.collections.list(caller.tenant_id, page)
        return pb.ListCollectionsResponse(
            collections=[_message(row.collection_id, row) for row in found.items],
            next_page_token=found.next_token,
        )


def _message(collection_id: str, row: Row | None) -> pb.Collection:
    if row is None:
        return pb.Collection(collection_id=collection_id, **Rules()._asdict())
    stored = as_fields(row, *Rules._fields, "version", "create_time", "update_time")
    return pb.Collection(collection_id=collection_id, **stored)
