"""The connection to both services."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import grpc

from waybill.client.retries import CallPolicy, Token
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub
from waybill.v1.media_review_pb2_grpc import MediaReviewServiceStub

CHANNEL_OPTIONS = [
    # Left alone, the pause between attempts to connect grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Notices a connection that died without a word. The servers allow one ping in 10 s.
    ("grpc.keepalive_time_ms", 20_000),
    # Whichever of the two a version of gRPC goes by. The second is a minute unless set.
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclass(frozen=True, kw_only=True)
class Tls:
    """PEM files. Without `ca_file` the public authorities are trusted; `cert_file` and `key_file`
    make it mutual TLS."""

    ca_file: str | PathLike[str] | None = None
    cert_file: str | PathLike[str] | None = None
    key_file: str | PathLike[str] | None = None

    def _credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("Mutual TLS needs both a certificate and its key.")
        files = (self.ca_file, self.key_file, self.cert_file)
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))


class Client:
    """The generated stubs of both services, acting for the person that `token` names.

    A callable `token` is asked before every attempt. Each attempt may take `timeout` seconds plus
    its request's `wait`. Reads, and mutations with an operation_id, are repeated for `retry_for`
    seconds after a passing fault. A client can be shared between threads.
    """

    def __init__(
        self,
        *,
        community: str | None = None,
        approval: str | None = None,
        token: Token,
        tls: Tls | None = None,
        timeout: float = 30.0,
        retry_for: float = 30.0,
    ) -> None:
        self.timeout = timeout
        self.retry_for = retry_for
        self._token = token
        self._channels = {
            service: grpc.secure_channel(address, tls._credentials(), CHANNEL_OPTIONS)
            if tls
            else grpc.insecure_channel(address, CHANNEL_OPTIONS)
            for service, address in (("community", community), ("approval", approval))
            if address
        }
        self._own_channels = list(self._channels.values())

    @cached_property
    def community(self) -> CommunityPostServiceStub:
        return CommunityPostServiceStub(self._channel("community"))

    @cached_property
    def approval(self) -> MediaApprovalServiceStub:
        return MediaApprovalServiceStub(self._channel("approval"))

    @cached_property
    def review(self) -> MediaReviewServiceStub:
        return MediaReviewServiceStub(self._channel("approval"))

    def acting_as(self, token: Token) -> "Client":
        """A client for another person on this one's connections. It needs no closing."""
        other = Client(token=token, timeout=self.timeout, retry_for=self.retry_for)
        other._channels = self._channels
        return other

    def close(self) -> None:
        for channel in self._own_channels:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _channel(self, service: str) -> grpc.Channel:
        if service not in self._channels:
            raise no_address(service)
        policy = CallPolicy(self._token, self.timeout, self.retry_for)
        return grpc.intercept_channel(self._channels[service], policy)


def no_address(service: str) -> ValueError:
    return ValueError(f'This needs the {service} service: pass {service}="host:port".')
