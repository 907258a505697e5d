import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MediaKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEDIA_KIND_UNSPECIFIED: _ClassVar[MediaKind]
    MEDIA_KIND_PHOTO: _ClassVar[MediaKind]
    MEDIA_KIND_VIDEO: _ClassVar[MediaKind]

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_QUEUED: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]
    JOB_STATE_SUCCEEDED: _ClassVar[JobState]

class ErasureState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERASURE_STATE_UNSPECIFIED: _ClassVar[ErasureState]
    ERASURE_STATE_RUNNING: _ClassVar[ErasureState]
    ERASURE_STATE_DONE: _ClassVar[ErasureState]

class RemainingReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REMAINING_REASON_UNSPECIFIED: _ClassVar[RemainingReason]
    REMAINING_REASON_RETRACTION_FAILED: _ClassVar[RemainingReason]
    REMAINING_REASON_DELIVERY_UNKNOWN: _ClassVar[RemainingReason]
    REMAINING_REASON_CHANNEL_GONE: _ClassVar[RemainingReason]
MEDIA_KIND_UNSPECIFIED: MediaKind
MEDIA_KIND_PHOTO: MediaKind
MEDIA_KIND_VIDEO: MediaKind
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_SUCCEEDED: JobState
ERASURE_STATE_UNSPECIFIED: ErasureState
ERASURE_STATE_RUNNING: ErasureState
ERASURE_STATE_DONE: ErasureState
REMAINING_REASON_UNSPECIFIED: RemainingReason
REMAINING_REASON_RETRACTION_FAILED: RemainingReason
REMAINING_REASON_DELIVERY_UNKNOWN: RemainingReason
REMAINING_REASON_CHANNEL_GONE: RemainingReason

class Link(_message.Message):
    __slots__ = ("url", "expire_time")
    URL_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    url: str
    expire_time: _timestamp_pb2.Timestamp
    def __init__(self, url: _Optional[str] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("job_id", "kind", "state", "media_id", "attempts", "last_error", "create_time", "next_attempt_time")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    NEXT_ATTEMPT_TIME_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    kind: str
    state: JobState
    media_id: str
    attempts: int
    last_error: str
    create_time: _timestamp_pb2.Timestamp
    next_attempt_time: _timestamp_pb2.Timestamp
    def __init__(self, job_id: _Optional[str] = ..., kind: _Optional[str] = ..., state: _Optional[_Union[JobState, str]] = ..., media_id: _Optional[str] = ..., attempts: _Optional[int] = ..., last_error: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., next_attempt_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class JobStats(_message.Message):
    __slots__ = ("kind", "queued", "running", "failed", "oldest_age")
    KIND_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    OLDEST_AGE_FIELD_NUMBER: _ClassVar[int]
    kind: str
    queued: int
    running: int
    failed: int
    oldest_age: _duration_pb2.Duration
    def __init__(self, kind: _Optional[str] = ..., queued: _Optional[int] = ..., running: _Optional[int] = ..., failed: _Optional[int] = ..., oldest_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Erasure(_message.Message):
    __slots__ = ("erasure_id", "state", "actor_id", "requester_id", "create_time", "done_time", "post_count", "report_count", "retracted_message_count", "pending_message_count", "remaining_message_count", "remaining_messages", "media_count", "comment_count", "pending_media_count", "held_media_count", "hold_ids")
    ERASURE_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    REQUESTER_ID_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    DONE_TIME_FIELD_NUMBER: _ClassVar[int]
    POST_COUNT_FIELD_NUMBER: _ClassVar[int]
    REPORT_COUNT_FIELD_NUMBER: _ClassVar[int]
    RETRACTED_MESSAGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    PENDING_MESSAGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MESSAGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    MEDIA_COUNT_FIELD_NUMBER: _ClassVar[int]
    COMMENT_COUNT_FIELD_NUMBER: _ClassVar[int]
    PENDING_MEDIA_COUNT_FIELD_NUMBER: _ClassVar[int]
    HELD_MEDIA_COUNT_FIELD_NUMBER: _ClassVar[int]
    HOLD_IDS_FIELD_NUMBER: _ClassVar[int]
    erasure_id: str
    state: ErasureState
    actor_id: str
    requester_id: str
    create_time: _timestamp_pb2.Timestamp
    done_time: _timestamp_pb2.Timestamp
    post_count: int
    report_count: int
    retracted_message_count: int
    pending_message_count: int
    remaining_message_count: int
    remaining_messages: _containers.RepeatedCompositeFieldContainer[RemainingMessage]
    media_count: int
    comment_count: int
    pending_media_count: int
    held_media_count: int
    hold_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, erasure_id: _Optional[str] = ..., state: _Optional[_Union[ErasureState, str]] = ..., actor_id: _Optional[str] = ..., requester_id: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., done_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., post_count: _Optional[int] = ..., report_count: _Optional[int] = ..., retracted_message_count: _Optional[int] = ..., pending_message_count: _Optional[int] = ..., remaining_message_count: _Optional[int] = ..., remaining_messages: _Optional[_Iterable[_Union[RemainingMessage, _Mapping]]] = ..., media_count: _Optional[int] = ..., comment_count: _Optional[int] = ..., pending_media_count: _Optional[int] = ..., held_media_count: _Optional[int] = ..., hold_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RemainingMessage(_message.Message):
    __slots__ = ("post_id", "announcement_id", "channel", "destination", "message_id", "reason")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    announcement_id: str
    channel: str
    destination: str
    message_id: str
    reason: RemainingReason
    def __init__(self, post_id: _Optional[str] = ..., announcement_id: _Optional[str] = ..., channel: _Optional[str] = ..., destination: _Optional[str] = ..., message_id: _Optional[str] = ..., reason: _Optional[_Union[RemainingReason, str]] = ...) -> None: ...
