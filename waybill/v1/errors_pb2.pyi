from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor

class ErrorReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_REASON_UNSPECIFIED: _ClassVar[ErrorReason]
    ERROR_REASON_INVALID_ARGUMENT: _ClassVar[ErrorReason]
    ERROR_REASON_UNAUTHENTICATED: _ClassVar[ErrorReason]
    ERROR_REASON_PERMISSION_DENIED: _ClassVar[ErrorReason]
    ERROR_REASON_OVERLOADED: _ClassVar[ErrorReason]
    ERROR_REASON_UNAVAILABLE: _ClassVar[ErrorReason]
    ERROR_REASON_INTERNAL: _ClassVar[ErrorReason]
    ERROR_REASON_OPERATION_ID_REUSED: _ClassVar[ErrorReason]
    ERROR_REASON_VERSION_CONFLICT: _ClassVar[ErrorReason]
    ERROR_REASON_INVALID_TRANSITION: _ClassVar[ErrorReason]
    ERROR_REASON_DELIVERY_UNKNOWN: _ClassVar[ErrorReason]
    ERROR_REASON_NOT_DOWNLOADABLE: _ClassVar[ErrorReason]
    ERROR_REASON_MEDIA_NOT_READY: _ClassVar[ErrorReason]
    ERROR_REASON_UPLOAD_INCOMPLETE: _ClassVar[ErrorReason]
    ERROR_REASON_REVIEW_CLAIMED: _ClassVar[ErrorReason]
    ERROR_REASON_POST_NOT_FOUND: _ClassVar[ErrorReason]
    ERROR_REASON_MEDIA_NOT_FOUND: _ClassVar[ErrorReason]
    ERROR_REASON_COMMUNITY_NOT_FOUND: _ClassVar[ErrorReason]
    ERROR_REASON_JOB_NOT_FOUND: _ClassVar[ErrorReason]
    ERROR_REASON_UPLOAD_LIMIT_REACHED: _ClassVar[ErrorReason]
    ERROR_REASON_CURSOR_LOST: _ClassVar[ErrorReason]
ERROR_REASON_UNSPECIFIED: ErrorReason
ERROR_REASON_INVALID_ARGUMENT: ErrorReason
ERROR_REASON_UNAUTHENTICATED: ErrorReason
ERROR_REASON_PERMISSION_DENIED: ErrorReason
ERROR_REASON_OVERLOADED: ErrorReason
ERROR_REASON_UNAVAILABLE: ErrorReason
ERROR_REASON_INTERNAL: ErrorReason
ERROR_REASON_OPERATION_ID_REUSED: ErrorReason
ERROR_REASON_VERSION_CONFLICT: ErrorReason
ERROR_REASON_INVALID_TRANSITION: ErrorReason
ERROR_REASON_DELIVERY_UNKNOWN: ErrorReason
ERROR_REASON_NOT_DOWNLOADABLE: ErrorReason
ERROR_REASON_MEDIA_NOT_READY: ErrorReason
ERROR_REASON_UPLOAD_INCOMPLETE: ErrorReason
ERROR_REASON_REVIEW_CLAIMED: ErrorReason
ERROR_REASON_POST_NOT_FOUND: ErrorReason
ERROR_REASON_MEDIA_NOT_FOUND: ErrorReason
ERROR_REASON_COMMUNITY_NOT_FOUND: ErrorReason
ERROR_REASON_JOB_NOT_FOUND: ErrorReason
ERROR_REASON_UPLOAD_LIMIT_REACHED: ErrorReason
ERROR_REASON_CURSOR_LOST: ErrorReason
