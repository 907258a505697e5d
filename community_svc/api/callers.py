"""Tells callers who they are."""

from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


class CallerRpcs:
    @allow(*(role for role in Role if role is not Role.SERVICE))
    def GetCaller(self, request: pb.GetCallerRequest, caller: Caller) -> pb.GetCallerResponse:
        return pb.GetCallerResponse(
            tenant_id=caller.tenant_id, actor_id=caller.actor_id, roles=sorted(caller.roles)
        )
