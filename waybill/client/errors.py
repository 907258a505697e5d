"""One exception class for each `ErrorReason`. `errors.proto` says when each is raised."""

from collections.abc import Mapping
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from waybill.v1.media_approval_pb2 import Media


class WaybillError(Exception):
    """A failed call. This class itself stands for gRPC's own errors, whose `reason` is None, and
    for reasons that are newer than this client."""

    reason: str | None = None

    def __init__(
        self,
        message: str,
        *,
        code: grpc.StatusCode = grpc.StatusCode.UNKNOWN,
        reason: str | None = None,
        metadata: Mapping[str, str] | None = None,
        violations: Mapping[str, str] | None = None,
        retry_delay: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason or self.reason
        self.metadata = dict(metadata or {})
        # Each invalid field of the request, and what it must be.
        self.violations = dict(violations or {})
        # The seconds that the server asked to be left alone.
        self.retry_delay = retry_delay


class InvalidArgumentError(WaybillError):
    reason = "INVALID_ARGUMENT"


class UnauthenticatedError(WaybillError):
    reason = "UNAUTHENTICATED"


class PermissionDeniedError(WaybillError):
    reason = "PERMISSION_DENIED"


class OverloadedError(WaybillError):
    reason = "OVERLOADED"


class UnavailableError(WaybillError):
    reason = "UNAVAILABLE"


class InternalError(WaybillError):
    reason = "INTERNAL"


class OperationIdReusedError(WaybillError):
    reason = "OPERATION_ID_REUSED"


class VersionConflictError(WaybillError):
    reason = "VERSION_CONFLICT"


class InvalidTransitionError(WaybillError):
    reason = "INVALID_TRANSITION"


class DeliveryUnknownError(WaybillError):
    reason = "DELIVERY_UNKNOWN"


class NotDownloadableError(WaybillError):
    reason = "NOT_DOWNLOADABLE"


class MediaNotReadyError(WaybillError):
    reason = "MEDIA_NOT_READY"


class UploadIncompleteError(WaybillError):
    reason = "UPLOAD_INCOMPLETE"


class OriginalMissingError(WaybillError):
    reason = "ORIGINAL_MISSING"


class ReviewClaimedError(WaybillError):
    reason = "REVIEW_CLAIMED"


class AlreadySignedOffError(WaybillError):
    reason = "ALREADY_SIGNED_OFF"


class SelfReviewForbiddenError(WaybillError):
    reason = "SELF_REVIEW_FORBIDDEN"


class CommentNotFoundError(WaybillError):
    reason = "COMMENT_NOT_FOUND"


class HoldNotFoundError(WaybillError):
    reason = "HOLD_NOT_FOUND"


class PurgeBegunError(WaybillError):
    reason = "PURGE_BEGUN"


class NotHeldError(WaybillError):
    reason = "NOT_HELD"


class PostNotFoundError(WaybillError):
    reason = "POST_NOT_FOUND"


class MediaNotFoundError(WaybillError):
    reason = "MEDIA_NOT_FOUND"


class CommunityNotFoundError(WaybillError):
    reason = "COMMUNITY_NOT_FOUND"


class AnnouncementNotFoundError(WaybillError):
    reason = "ANNOUNCEMENT_NOT_FOUND"


class JobNotFoundError(WaybillError):
    reason = "JOB_NOT_FOUND"


class UploadLimitReachedError(WaybillError):
    reason = "UPLOAD_LIMIT_REACHED"


class CursorLostError(WaybillError):
    reason = "CURSOR_LOST"


class ErasureNotFoundError(WaybillError):
    reason = "ERASURE_NOT_FOUND"


class ActorErasedError(WaybillError):
    reason = "ACTOR_ERASED"


_CLASSES = {subclass.reason: subclass for subclass in WaybillError.__subclasses__()}


class TransferError(WaybillError):
    """The file's bytes did not all reach the object store. The upload can be resumed."""


class MediaFailedError(WaybillError):
    """The upload cannot go on: `media` is FAILED, with a `failure_reason`, or DELETED."""

    def __init__(self, message: str, media: Media | None = None) -> None:
        super().__init__(message)
        self.media = media or Media()


class DraftError(WaybillError):
    """The draft cannot do this as it stands, or a saved one cannot be read."""


def from_rpc_error(error: grpc.RpcError) -> WaybillError:
    info, bad_request = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    retry = error_details_pb2.RetryInfo()
    trailers: list[Any] = list(error.trailing_metadata() or ())
    status = status_pb2.Status.FromString(dict(trailers).get("grpc-status-details-bin", b""))
    for detail in status.details:
        for known in (info, bad_request, retry):
            detail.Unpack(known)
    reason = info.reason if info.domain == "waybill" else None
    violations: dict[str, list[str]] = {}
    for violation in bad_request.field_violations:
        violations.setdefault(violation.field, []).append(violation.description)
    return _CLASSES.get(reason, WaybillError)(
        error.details() or error.code().name,
        code=error.code(),
        reason=reason,
        metadata=info.metadata,
        violations={field: "; ".join(rules) for field, rules in violations.items()},
        retry_delay=retry.retry_delay.ToNanoseconds() / 1e9 or None,
    )


def is_oversized(error: WaybillError) -> bool:
    """Whether gRPC refused the request for its size. Only the text tells that from overload."""
    return (
        error.reason is None
        and error.code is grpc.StatusCode.RESOURCE_EXHAUSTED
        and "larger than max" in str(error)
    )
