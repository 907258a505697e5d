"""Calls any service by RPC name and keyword fields, over grpcio-testing or a real channel.

author.SubmitPost(operation_id=new_id(), ...)
with refused("VERSION_CONFLICT") as error:
    ...
assert error.value.metadata["current_version"] == "2"
"""

import time
import uuid
from contextlib import contextmanager

import grpc
import grpc_testing
import jwt
import pytest
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2, status_pb2

from waybill.v1 import community_post_pb2, media_approval_pb2, media_review_pb2

COMMUNITY = community_post_pb2.DESCRIPTOR.services_by_name["CommunityPostService"]
APPROVAL = media_approval_pb2.DESCRIPTOR.services_by_name["MediaApprovalService"]
REVIEW = media_review_pb2.DESCRIPTOR.services_by_name["MediaReviewService"]


def new_id():
    return str(uuid.uuid4())


def token(secret, tenant, actor, roles, **claims):
    standard = {"sub": actor, "tenant": tenant, "roles": list(roles), "aud": "waybill"}
    return jwt.encode(standard | {"exp": int(time.time()) + 7200} | claims, secret)


class Refusal(Exception):
    """A failed call, with its details unpacked. `reason` is None if gRPC itself refused."""

    def __init__(self, code, message, trailers):
        self.code, self.message = code, message
        info, bad_request = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
        self.retry = error_details_pb2.RetryInfo()
        packed = dict(trailers or ()).get("grpc-status-details-bin", b"")
        for detail in status_pb2.Status.FromString(packed).details:
            for known in (info, bad_request, self.retry):
                detail.Unpack(known)
        self.domain, self.reason = info.domain, info.reason or None
        self.metadata = dict(info.metadata)
        self.violations = {v.field: v.description for v in bad_request.field_violations}
        super().__init__(f"{code.name} {self.reason}: {message}")


@contextmanager
def refused(reason):
    with pytest.raises(Refusal) as error:
        yield error
    assert error.value.reason == reason, error.value


class InProcess:
    """A servicer behind grpcio-testing's server."""

    def __init__(self, service, servicer):
        self.service = service
        self._server = grpc_testing.server_from_dictionary(
            {service: servicer}, grpc_testing.strict_real_time()
        )

    def invoke(self, rpc, request, metadata, timeout):
        method = self.service.methods_by_name[rpc]
        call = self._server.invoke_unary_unary(method, metadata, request, timeout)
        response, trailers, code, message = call.termination()
        if code is not grpc.StatusCode.OK:
            raise Refusal(code, message, trailers)
        return response


class OverChannel:
    """A running service behind its generated stub."""

    def __init__(self, service, stub):
        self.service = service
        self._stub = stub

    def invoke(self, rpc, request, metadata, timeout):
        try:
            return getattr(self._stub, rpc)(
                request, metadata=metadata, timeout=timeout, wait_for_ready=True
            )
        except grpc.RpcError as error:
            raise Refusal(error.code(), error.details(), error.trailing_metadata()) from None


class Actor:
    """Someone with a token. An RPC that both services have goes to the first transport."""

    def __init__(self, actor_id, bearer, *transports):
        self.id = actor_id
        self.token = bearer
        self._transports = transports

    def at(self, service):
        return Actor(self.id, self.token, *(t for t in self._transports if t.service is service))

    def __getattr__(self, rpc):
        transport = next((t for t in self._transports if rpc in t.service.methods_by_name), None)
        if transport is None:
            raise AttributeError(rpc)
        request_type = GetMessageClass(transport.service.methods_by_name[rpc].input_type)
        metadata = [("authorization", f"Bearer {self.token}")] if self.token else []

        def call(request=None, /, timeout=60, **fields):
            request = request_type(**fields) if request is None else request
            return transport.invoke(rpc, request, metadata, timeout)

        return call


class Tenant:
    """A tenant of its own keeps each test apart from the others on a shared database."""

    def __init__(self, secret, *transports, tenant_id=None):
        self.id = tenant_id or f"tenant-{new_id()[:8]}"
        self._secret = secret
        self._transports = transports

    def actor(self, *roles, name=None):
        name = name or f"{roles[0] if roles else 'nobody'}-{new_id()[:8]}"
        return self.bearing(token(self._secret, self.id, name, roles), name)

    def bearing(self, bearer, name=""):
        return Actor(name, bearer, *self._transports)
