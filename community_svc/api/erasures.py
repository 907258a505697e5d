"""A custodian's RPCs on erasures."""

from dataclasses import dataclass

from shared.erasure.admin import ErasureAdmin
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class ErasureRpcs:
    admin: ErasureAdmin

    @allow(Role.CUSTODIAN)
    def EraseActor(
        self, request: pb.CommunityPostServiceEraseActorRequest, caller: Caller
    ) -> pb.CommunityPostServiceEraseActorResponse:
        erasure, replayed = self.admin.erase_actor(request, caller)
        return pb.CommunityPostServiceEraseActorResponse(erasure=erasure, replayed=replayed)

    @allow(Role.CUSTODIAN)
    def GetErasure(
        self, request: pb.CommunityPostServiceGetErasureRequest, caller: Caller
    ) -> pb.CommunityPostServiceGetErasureResponse:
        erasure = self.admin.get_erasure(request, caller)
        return pb.CommunityPostServiceGetErasureResponse(erasure=erasure)

    @allow(Role.CUSTODIAN)
    def ListErasures(
        self, request: pb.CommunityPostServiceListErasuresRequest, caller: Caller
    ) -> pb.CommunityPostServiceListErasuresResponse:
        page = self.admin.list_erasures(request, caller)
        return pb.CommunityPostServiceListErasuresResponse(
            erasures=page.items, next_page_token=page.next_token
        )
