"""A custodian's RPCs on holds."""

from dataclasses import dataclass

from approval_svc.api.messages import held_media
from approval_svc.bucket.links import Links
from approval_svc.custody.holds import Holds
from approval_svc.domain.states import Rendition
from approval_svc.settings import Settings
from shared.db.rows import Row, as_fields
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_review_pb2 as pb


@dataclass(frozen=True)
class HoldRpcs:
    settings: Settings
    holds: Holds
    links: Links

    @allow(Role.CUSTODIAN)
    def PlaceHold(self, request: pb.PlaceHoldRequest, caller: Caller) -> pb.PlaceHoldResponse:
        with Fields(request, self.settings) as fields:
            wanted = (
                fields.optional_uuid("media_id"),
                fields.text("uploader_id"),
                fields.text("reason", self.settings.max_note_length, required=True),
            )
            fields.check(
                bool(request.media_id) != bool(request.uploader_id),
                "media_id",
                "or uploader_id is required, and not both",
            )
            operation = Operation.of(caller, fields.operation_id(), "PlaceHold", *wanted)
        hold, replayed, lost = self.holds.place(caller, operation, *wanted)
        return pb.PlaceHoldResponse(
            hold=_message(hold), replayed=replayed, lost_media_ids=map(str, lost)
        )

    @allow(Role.CUSTODIAN)
    def ReleaseHold(self, request: pb.ReleaseHoldRequest, caller: Caller) -> pb.ReleaseHoldResponse:
        with Fields(request, self.settings) as fields:
            hold_id = fields.uuid("hold_id")
            operation = Operation.of(caller, fields.operation_id(), "ReleaseHold", hold_id)
        hold, replayed = self.holds.release(caller, operation, hold_id)
        return pb.ReleaseHoldResponse(hold=_message(hold), replayed=replayed)

    @allow(Role.CUSTODIAN)
    def ListHolds(self, request: pb.ListHoldsRequest, caller: Caller) -> pb.ListHoldsResponse:
        with Fields(request, self.settings) as fields:
            media_id, uploader_id = fields.optional_uuid("media_id"), fields.text("uploader_id")
            page = fields.page(caller)
        found = self.holds.list(caller, media_id, uploader_id, request.show_released, page)
        return pb.ListHoldsResponse(
            holds=map(_message, found.items), next_page_token=found.next_token
        )

    @allow(Role.CUSTODIAN)
    def ListHeldMedia(
        self, request: pb.ListHeldMediaRequest, caller: Caller
    ) -> pb.ListHeldMediaResponse:
        with Fields(request, self.settings) as fields:
            hold_id, page = fields.uuid("hold_id"), fields.page(caller)
        found = self.holds.list_media(caller, hold_id, page)
        return pb.ListHeldMediaResponse(
            media=map(held_media, found.items), next_page_token=found.next_token
        )

    @allow(Role.CUSTODIAN)
    def DownloadHeldMedia(
        self, request: pb.DownloadHeldMediaRequest, caller: Caller
    ) -> pb.DownloadHeldMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
        row = self.holds.download(caller, media_id)
        link = self.links.download(row, Rendition.ORIGINAL)
        return pb.DownloadHeldMediaResponse(link=link.to_proto(), media=held_media(row))


def _message(row: Row) -> pb.Hold:
    return pb.Hold(**as_fields(row, *pb.Hold.DESCRIPTOR.fields_by_name))
