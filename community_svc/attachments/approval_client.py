"""The community service's calls to the approval service."""

from datetime import timedelta
from typing import Any
from uuid import UUID

import grpc
import structlog
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from community_svc.settings import Settings
from shared.errors import ErrorReason, Outage, StartupError, not_found
from shared.process import deadline, tracing
from shared.rpc.identity import mint_service_token
from shared.rpc.server import read_pem
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub

log = structlog.get_logger()

_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Pings find a connection that has died without a word.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class CursorRefused(Exception):
    """The approval service's history is no longer the one that our cursor came from."""


class ApprovalClient:
    def __init__(self, settings: Settings) -> None:
        if not settings.service_secret:
            raise StartupError("Set WAYBILL_SERVICE_SECRET, as it is set for the approval service")
        self._secret = settings.service_secret.get_secret_value()
        self._timeout = settings.approval_timeout_seconds
        if settings.approval_tls_ca_file:
            credentials = grpc.ssl_channel_credentials(
                read_pem(settings.approval_tls_ca_file),
                read_pem(settings.approval_tls_key_file),
                read_pem(settings.approval_tls_cert_file),
            )
            channel = grpc.secure_channel(settings.approval_address, credentials, _CHANNEL_OPTIONS)
        else:
            channel = grpc.insecure_channel(settings.approval_address, _CHANNEL_OPTIONS)
        self._stub = MediaApprovalServiceStub(channel)
        self.close = channel.close

    def get(self, tenant_id: str, media_id: UUID) -> pb.Media:
        request = pb.GetMediaRequest(media_id=str(media_id))
        response: pb.GetMediaResponse = self._call(self._stub.GetMedia, request, tenant_id)
        return response.media

    def retrieve(self, tenant_id: str, media_id: UUID, wait: float) -> pb.RetrieveMediaResponse:
        request = pb.RetrieveMediaRequest(media_id=str(media_id), wait=timedelta(seconds=wait))
        response: pb.RetrieveMediaResponse = self._call(
            self._stub.RetrieveMedia, request, tenant_id, wait
        )
        return response

    def events(self, after: str, wait: float) -> pb.ListMediaEventsResponse:
        request = pb.ListMediaEventsRequest(after=after, wait=timedelta(seconds=wait))
        response: pb.ListMediaEventsResponse = self._call(
            self._stub.ListMediaEvents, request, "*", wait
        )
        return response

    def held_back_events(self, after: str) -> pb.ListHeldBackMediaEventsResponse:
        response: pb.ListHeldBackMediaEventsResponse = self._call(
            self._stub.ListHeldBackMediaEvents, pb.ListHeldBackMediaEventsRequest(after=after), "*"
        )
        return response

    def _call(self, method: Any, request: object, tenant_id: str, wait: float = 0) -> Any:
        token = mint_service_token(self._secret, "community-service", tenant_id)
        metadata = [("authorization", f"Bearer {token}")]
        if traceparent := tracing.traceparent():
            metadata.append(("traceparent", traceparent))
        try:
            timeout = deadline.remaining(self._timeout + wait)
            return method(request, metadata=metadata, timeout=timeout)
        except grpc.RpcError as error:
            match reason := _reason_of(error):
                case ErrorReason.MEDIA_NOT_FOUND:
                    raise not_found(ErrorReason.MEDIA_NOT_FOUND) from None
                case ErrorReason.CURSOR_LOST:
                    raise CursorRefused from None
                case "" | ErrorReason.UNAVAILABLE | ErrorReason.OVERLOADED:
                    pass
                case _:
                    log.error("the approval service refused a call", reason=reason)
            raise Outage("approval service") from error


def _reason_of(error: Any) -> str:
    info = error_details_pb2.ErrorInfo()
    if status := rpc_status.from_call(error):
        for detail in status.details:
            detail.Unpack(info)
    return str(info.reason)
