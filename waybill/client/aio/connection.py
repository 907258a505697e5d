"""The connection to the services, on grpc.aio."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import grpc

from waybill.client import connection as blocking
from waybill.client.aio.threads import on_task, resolved
from waybill.client.connection import CHANNEL_OPTIONS, Tls, no_address
from waybill.client.retries import Attempts, authorization
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub
from waybill.v1.media_review_pb2_grpc import MediaReviewServiceStub

if TYPE_CHECKING:
    from waybill.v1.community_post_pb2_grpc import CommunityPostServiceAsyncStub
    from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceAsyncStub
    from waybill.v1.media_review_pb2_grpc import MediaReviewServiceAsyncStub

Token = str | Callable[[], str | Awaitable[str]]


class Client:
    """`waybill.client.Client` with calls to await. A callable `token` may be async.

    It can be made before the event loop runs, and belongs to the loop of its first call.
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
        self._connections = {
            service: _Connection(address, tls._credentials() if tls else None)
            for service, address in (("community", community), ("approval", approval))
            if address
        }
        self._own_connections = list(self._connections.values())

    @cached_property
    def community(self) -> "CommunityPostServiceAsyncStub":
        return CommunityPostServiceStub(self._channel("community"))

    @cached_property
    def approval(self) -> "MediaApprovalServiceAsyncStub":
        return MediaApprovalServiceStub(self._channel("approval"))

    @cached_property
    def review(self) -> "MediaReviewServiceAsyncStub":
        return MediaReviewServiceStub(self._channel("approval"))

    def acting_as(self, token: Token) -> "Client":
        """A client for another person on this one's connections. It needs no closing."""
        other = Client(token=token, timeout=self.timeout, retry_for=self.retry_for)
        other._connections = self._connections
        return other

    async def close(self) -> None:
        for connection in self._own_connections:
            await connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _channel(self, service: str) -> grpc.aio.Channel:
        # An interceptor is part of a grpc.aio channel, so `acting_as` could not change it.
        if service not in self._connections:
            raise no_address(service)
        connection = self._connections[service]

        def method(*description: Any, **codecs: Any) -> Callable[..., Any]:
            return partial(self._call, partial(connection.attempt, description, codecs))

        return cast(grpc.aio.Channel, _Channel(method))

    async def _call(
        self,
        attempt: Callable[..., Awaitable[Any]],
        request: Any,
        *,
        timeout: float | None = None,
        metadata: Iterable[tuple[str, str | bytes]] | None = None,
        **options: Any,
    ) -> Any:
        attempts = Attempts(request, each=self.timeout, together=timeout, retry_for=self.retry_for)
        while True:
            token = await resolved(self._token()) if callable(self._token) else self._token
            headers = (*(metadata or ()), authorization(token))
            try:
                return await attempt(
                    request, timeout=attempts.timeout(), metadata=headers, **options
                )
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))


class BlockingClient(blocking.Client):
    """For the code that `in_thread` runs: the awaiting task makes its calls, with `client`."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise TypeError("This needs a Client of waybill.client.aio.")
        super().__init__(token="", timeout=client.timeout, retry_for=client.retry_for)
        self._client = client

    def _channel(self, service: str) -> grpc.Channel:
        method: Callable[..., Any] = self._client._channel(service).unary_unary
        return cast(grpc.Channel, _Channel(lambda *args, **named: on_task(method(*args, **named))))


@dataclass(frozen=True)
class _Channel:
    """All that a generated stub asks of a channel."""

    unary_unary: Callable[..., Callable[..., Any]]


class _Connection:
    """A channel that is opened by its first call, since it is bound to the loop that opens it."""

    def __init__(self, address: str, credentials: grpc.ChannelCredentials | None) -> None:
        self._address = address
        self._credentials = credentials
        self._loop: asyncio.AbstractEventLoop | None = None
        self._is_closed = False

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        if self._credentials:
            return grpc.aio.secure_channel(self._address, self._credentials, CHANNEL_OPTIONS)
        return grpc.aio.insecure_channel(self._address, CHANNEL_OPTIONS)

    async def attempt(
        self, description: tuple[Any, ...], codecs: dict[str, Any], request: Any, **options: Any
    ) -> Any:
        if self._is_closed:
            raise ValueError("The client is closed.")
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise RuntimeError("The client belongs to another event loop. Make one for each loop.")
        try:
            return await self._channel.unary_unary(*description, **codecs)(request, **options)
        except asyncio.CancelledError:
            # Closing cancels the calls under way, which would end their tasks without a word.
            if self._is_closed and (task := asyncio.current_task()) and not task.cancelling():
                raise ValueError("The client is closed.") from None
            raise

    async def close(self) -> None:
        self._is_closed = True
        if self._loop:
            await self._channel.close(None)
