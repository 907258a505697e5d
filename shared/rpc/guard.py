"""The one wrapper around every RPC: load shedding, identity, roles, errors, logs and metrics.

It wraps the servicer because grpcio-testing runs no interceptors.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_status import rpc_status
from prometheus_client import Counter, Histogram

from shared.errors import ApiError, Contention, ErrorReason, InvalidArgument, Outage
from shared.process import deadline, tracing
from shared.process.settings import ServiceSettings
from shared.rpc.admission import Admission, most_calls, overloaded
from shared.rpc.fields import MAX_NAME_LENGTH, unstorable
from shared.rpc.identity import Authenticator, Caller, Role

log = structlog.get_logger()

_CALLS = Counter("waybill_rpcs", "Calls by result: OK or the reason", ["service", "rpc", "result"])
_SECONDS = Histogram("waybill_rpc_seconds", "Time to answer, with any wait", ["service", "rpc"])
_LOGGED_IDS = ("operation_id", "post_id", "media_id")
# What a gRPC client accepts unless it is told otherwise.
_MAX_REPLY_BYTES = 4 * 2**20

Handler = TypeVar("Handler", bound=Callable[..., Message])


def allow(*roles: Role) -> Callable[[Handler], Handler]:
    """Marks a method as an RPC that these roles may call. It takes a request and a `Caller`."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["roles"] = roles
        return handler

    return mark


def guard(services: Iterable[ServiceDescriptor], settings: ServiceSettings, *groups: object) -> Any:
    """Make one servicer for all `services`, of `groups` that have a method for each RPC."""
    gate, servicer = _Gate(settings), SimpleNamespace()
    for method in (method for service in services for method in service.methods):
        (handler,) = (getattr(g, method.name) for g in groups if hasattr(g, method.name))
        setattr(servicer, method.name, gate.wrap(method, handler, handler.roles))
    return servicer


class _Gate:
    def __init__(self, settings: ServiceSettings) -> None:
        self._authenticator = Authenticator(settings)
        self._admission = Admission(settings.max_concurrent_calls, settings.database_pool_size)
        # Until its token is checked, which can wait for the key server, a call has no tenant.
        self._unidentified = threading.Semaphore(most_calls(settings.max_concurrent_calls))

    def wrap(
        self, method: MethodDescriptor, handler: Callable[..., Message], roles: Collection[Role]
    ) -> Callable[[Message, grpc.ServicerContext], Message]:
        service, rpc = method.containing_service.name, method.name
        empty_response = GetMessageClass(method.output_type)
        seconds = _SECONDS.labels(service, rpc)
        if "page_size" in method.input_type.fields_by_name:
            handler = partial(_page_that_fits, handler)

        def call(request: Message, context: grpc.ServicerContext) -> Message:
            started = time.monotonic()
            metadata = dict(context.invocation_metadata() or ())
            entry: dict[str, Any] = {"rpc": rpc, "result": "OK"} | _ids(request)
            with tracing.span(f"{service}/{rpc}", metadata.get("traceparent")) as span:
                try:
                    with deadline.within(deadline.with_margin(context.time_remaining())):
                        response = self._admit(roles, handler, request, metadata, entry)
                    entry |= _ids(getattr(response, "post", getattr(response, "media", None)))
                except Exception as error:
                    entry["result"] = _fail(context, error, entry)
                    response = empty_response()
                tracing.set_result(span, entry["result"])
            elapsed = time.monotonic() - started
            seconds.observe(elapsed)
            _CALLS.labels(service, rpc, entry["result"]).inc()
            # Logging what is shed would spend the time that shedding is meant to save.
            if entry["result"] != ErrorReason.OVERLOADED or "contention" in entry:
                log.info("call", **entry, milliseconds=round(elapsed * 1000, 1))
            return response

        return call

    def _admit(
        self,
        roles: Collection[Role],
        handler: Callable[..., Message],
        request: Message,
        metadata: Mapping[str, str | bytes],
        entry: dict[str, Any],
    ) -> Message:
        if not self._unidentified.acquire(blocking=False):
            raise overloaded()
        try:
            caller = self._authenticator.authenticate(str(metadata.get("authorization", "")))
        finally:
            self._unidentified.release()
        entry.update(tenant_id=caller.tenant_id, actor_id=caller.actor_id)
        with self._admission.admit(caller, entry["rpc"], is_list=_is_list(request)):
            caller.require(*roles)
            if violations := list(unstorable(request)):
                raise InvalidArgument(*violations)
            return handler(request, caller)


def _is_list(request: Message) -> bool:
    """A feed that is asked to wait is none: it would hold up the lists while it does."""
    fields = request.DESCRIPTOR.fields_by_name
    return "page_size" in fields and not ("wait" in fields and request.HasField("wait"))


def _page_that_fits(handler: Callable[..., Message], request: Any, caller: Caller) -> Message:
    """A full page of long texts could be too large for its caller, who then gets a shorter one."""
    while (reply := handler(request, caller)).ByteSize() > _MAX_REPLY_BYTES:
        items = max(len(value) for field, value in reply.ListFields() if field.is_repeated)
        if items < 2:
            break
        request.page_size = items // 2
    return reply


def _ids(message: object) -> dict[str, str]:
    return {
        name: value[:MAX_NAME_LENGTH]
        for name in _LOGGED_IDS
        if (value := getattr(message, name, ""))
    }


def _fail(context: grpc.ServicerContext, error: Exception, entry: dict[str, Any]) -> ErrorReason:
    if not isinstance(error, ApiError):
        log.error("call crashed", **entry | {"result": ErrorReason.INTERNAL}, exc_info=error)
        error = ApiError(ErrorReason.INTERNAL, "Waybill failed. Its operator has the details.")
    elif isinstance(error, Outage):
        entry["dependency"] = error.dependency
    elif isinstance(error, Contention):
        entry["contention"] = error.metadata["contention"]
    status = rpc_status.to_status(error.to_status())
    context.set_trailing_metadata(status.trailing_metadata)
    context.set_code(status.code)
    context.set_details(status.details)
    return error.reason
