"""The errors that callers see. `errors.proto` is their catalogue."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from enum import auto

from google.protobuf.any_pb2 import Any
from google.protobuf.message import Message
from google.rpc import code_pb2, error_details_pb2, status_pb2

from shared.enums import WireEnum

DOMAIN = "waybill"


class ErrorReason(WireEnum):
    INVALID_ARGUMENT = auto()
    UNAUTHENTICATED = auto()
    PERMISSION_DENIED = auto()
    OVERLOADED = auto()
    UNAVAILABLE = auto()
    INTERNAL = auto()
    OPERATION_ID_REUSED = auto()
    VERSION_CONFLICT = auto()
    INVALID_TRANSITION = auto()
    DELIVERY_UNKNOWN = auto()
    NOT_DOWNLOADABLE = auto()
    MEDIA_NOT_READY = auto()
    UPLOAD_INCOMPLETE = auto()
    ORIGINAL_MISSING = auto()
    REVIEW_CLAIMED = auto()
    POST_NOT_FOUND = auto()
    MEDIA_NOT_FOUND = auto()
    COMMUNITY_NOT_FOUND = auto()
    JOB_NOT_FOUND = auto()
    UPLOAD_LIMIT_REACHED = auto()
    CURSOR_LOST = auto()
    ANNOUNCEMENT_NOT_FOUND = auto()
    ALREADY_SIGNED_OFF = auto()
    SELF_REVIEW_FORBIDDEN = auto()
    COMMENT_NOT_FOUND = auto()
    HOLD_NOT_FOUND = auto()
    PURGE_BEGUN = auto()
    NOT_HELD = auto()
    ERASURE_NOT_FOUND = auto()
    ACTOR_ERASED = auto()


_CODES = {
    ErrorReason.INVALID_ARGUMENT: code_pb2.INVALID_ARGUMENT,
    ErrorReason.UNAUTHENTICATED: code_pb2.UNAUTHENTICATED,
    ErrorReason.PERMISSION_DENIED: code_pb2.PERMISSION_DENIED,
    ErrorReason.OVERLOADED: code_pb2.RESOURCE_EXHAUSTED,
    ErrorReason.UNAVAILABLE: code_pb2.UNAVAILABLE,
    ErrorReason.INTERNAL: code_pb2.INTERNAL,
    ErrorReason.OPERATION_ID_REUSED: code_pb2.ALREADY_EXISTS,
    ErrorReason.VERSION_CONFLICT: code_pb2.ABORTED,
    ErrorReason.INVALID_TRANSITION: code_pb2.FAILED_PRECONDITION,
    ErrorReason.DELIVERY_UNKNOWN: code_pb2.FAILED_PRECONDITION,
    ErrorReason.NOT_DOWNLOADABLE: code_pb2.FAILED_PRECONDITION,
    ErrorReason.MEDIA_NOT_READY: code_pb2.FAILED_PRECONDITION,
    ErrorReason.UPLOAD_INCOMPLETE: code_pb2.FAILED_PRECONDITION,
    ErrorReason.ORIGINAL_MISSING: code_pb2.FAILED_PRECONDITION,
    ErrorReason.REVIEW_CLAIMED: code_pb2.FAILED_PRECONDITION,
    ErrorReason.POST_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.MEDIA_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.COMMUNITY_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.JOB_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.ANNOUNCEMENT_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.ALREADY_SIGNED_OFF: code_pb2.FAILED_PRECONDITION,
    ErrorReason.SELF_REVIEW_FORBIDDEN: code_pb2.FAILED_PRECONDITION,
    ErrorReason.COMMENT_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.HOLD_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.PURGE_BEGUN: code_pb2.FAILED_PRECONDITION,
    ErrorReason.NOT_HELD: code_pb2.FAILED_PRECONDITION,
    ErrorReason.ERASURE_NOT_FOUND: code_pb2.NOT_FOUND,
    ErrorReason.ACTOR_ERASED: code_pb2.FAILED_PRECONDITION,
    ErrorReason.UPLOAD_LIMIT_REACHED: code_pb2.RESOURCE_EXHAUSTED,
    ErrorReason.CURSOR_LOST: code_pb2.FAILED_PRECONDITION,
}
_RETRY_DELAYS = {
    ErrorReason.OVERLOADED: timedelta(milliseconds=500),
    ErrorReason.UNAVAILABLE: timedelta(seconds=1),
}
# gRPC replaces an error whose details are too large with one that has no reason.
_MAX_VIOLATIONS = 10


class ApiError(Exception):
    """The message says what to do next, and never repeats the caller's text."""

    def __init__(self, reason: ErrorReason, message: str, **metadata: object) -> None:
        super().__init__(message)
        self.reason = reason
        self.metadata = {key: str(value) for key, value in metadata.items()}

    def details(self) -> list[Message]:
        info = error_details_pb2.ErrorInfo(
            domain=DOMAIN, reason=self.reason, metadata=self.metadata
        )
        if delay := _RETRY_DELAYS.get(self.reason):
            return [info, error_details_pb2.RetryInfo(retry_delay=delay)]
        return [info]

    def to_status(self) -> status_pb2.Status:
        status = status_pb2.Status(code=_CODES[self.reason], message=str(self))
        for detail in self.details():
            packed = Any()
            packed.Pack(detail)
            status.details.append(packed)
        return status


class InvalidArgument(ApiError):
    """Takes pairs of a field and what it must be."""

    def __init__(self, *violations: tuple[str, str]) -> None:
        self.violations: Sequence[tuple[str, str]] = violations[:_MAX_VIOLATIONS]
        summary = "; ".join(f"{field} {rule}" for field, rule in self.violations)
        super().__init__(ErrorReason.INVALID_ARGUMENT, f"Correct the request: {summary}.")

    def details(self) -> list[Message]:
        bad_request = error_details_pb2.BadRequest()
        for field, rule in self.violations:
            bad_request.field_violations.add(field=field, description=rule)
        return [*super().details(), bad_request]


class Transient(ApiError):
    """Nothing is wrong with the request, and repeating it can succeed."""

    dependency: str
    # For logs and operators.
    cause: str


class Outage(Transient):
    """Something that the service needs is down or did not answer in time."""

    def __init__(self, dependency: str) -> None:
        super().__init__(
            ErrorReason.UNAVAILABLE,
            f"The {dependency} is not answering. Repeat the call, with the same operation_id.",
            dependency=dependency,
        )
        self.dependency = dependency
        self.cause = f"the {dependency} is not answering"


class Contention(Transient):
    """The database is up, but undid the work to end a deadlock or a wait that took too long."""

    def __init__(self, kind: str) -> None:
        self.dependency = "database"
        self.cause = f"the database is busy ({kind})"
        super().__init__(
            ErrorReason.OVERLOADED,
            f"{self.cause.capitalize()}. Repeat the call shortly, with the same operation_id.",
            contention=kind,
        )


class StartupError(Exception):
    """The process cannot run as configured. The message is for its operator."""


def not_found(reason: ErrorReason) -> ApiError:
    resource = reason.removesuffix("_NOT_FOUND").lower()
    return ApiError(reason, f"No such {resource}. Check the id, and the token's tenant and roles.")


def actor_erased() -> ApiError:
    return ApiError(
        ErrorReason.ACTOR_ERASED,
        "This actor is being erased, or has been erased since this operation_id was first used. "
        "Do not repeat the call.",
    )


def invalid_transition(action: str, state: str, allowed_states: Iterable[str]) -> ApiError:
    allowed = sorted(allowed_states)
    return ApiError(
        ErrorReason.INVALID_TRANSITION,
        f"Cannot {action} in state {state}; it must be {' or '.join(allowed)}.",
        state=state,
        allowed_states=",".join(allowed),
    )
