"""A custodian's RPCs on erasures."""

from dataclasses import dataclass

from shared.erasure.admin import ErasureAdmin
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class ErasureRpcs:
    admin: ErasureAdmin

    @allow(Role.CUSTODIAN)
    def EraseActor(
        self, request: pb.MediaApprovalServiceEraseActorRequest, caller: Caller
    ) -> pb.MediaApprovalServiceEraseActorResponse:
        erasure, replayed = self.admin.erase_actor(request, caller)
        return pb.MediaApprovalServiceEraseActorResponse(erasure=erasure, replayed=replayed)

    @allow(Role.CUSTODIAN)
    def GetErasure(
        self, request: pb.MediaApprovalServiceGetErasureRequest, caller: Caller
    ) -> pb.MediaApprovalServiceGetErasureResponse:
        erasure = self.admin.get_erasure(request, caller)
        return pb.MediaApprovalServiceGetErasureResponse(erasure=erasure)

    @allow(Role.CUSTODIAN)
    def ListErasures(
        self, request: pb.MediaApprovalServiceListErasuresRequest, caller: Caller
    ) -> pb.MediaApprovalServiceListErasuresResponse:
        page = self.admin.list_erasures(request, caller)
        return pb.MediaApprovalServiceListErasuresResponse(
            erasures=page.items, next_page_token=page.next_token
        )
