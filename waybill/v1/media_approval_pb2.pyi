import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import field_mask_pb2 as _field_mask_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from waybill.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MediaState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEDIA_STATE_UNSPECIFIED: _ClassVar[MediaState]
    MEDIA_STATE_UPLOADING: _ClassVar[MediaState]
    MEDIA_STATE_UPLOADED: _ClassVar[MediaState]
    MEDIA_STATE_READY: _ClassVar[MediaState]
    MEDIA_STATE_IN_REVIEW: _ClassVar[MediaState]
    MEDIA_STATE_APPROVED: _ClassVar[MediaState]
    MEDIA_STATE_REJECTED: _ClassVar[MediaState]
    MEDIA_STATE_FAILED: _ClassVar[MediaState]
    MEDIA_STATE_DELETED: _ClassVar[MediaState]

class FailureReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_REASON_UNSPECIFIED: _ClassVar[FailureReason]
    FAILURE_REASON_UPLOAD_EXPIRED: _ClassVar[FailureReason]
    FAILURE_REASON_CHECKSUM_MISMATCH: _ClassVar[FailureReason]
    FAILURE_REASON_SIZE_MISMATCH: _ClassVar[FailureReason]
    FAILURE_REASON_EMPTY_FILE: _ClassVar[FailureReason]
    FAILURE_REASON_UNSUPPORTED_FORMAT: _ClassVar[FailureReason]
    FAILURE_REASON_NO_VIDEO_STREAM: _ClassVar[FailureReason]
    FAILURE_REASON_CORRUPT_FILE: _ClassVar[FailureReason]
    FAILURE_REASON_FILE_TOO_LARGE: _ClassVar[FailureReason]
    FAILURE_REASON_PICTURE_TOO_LARGE: _ClassVar[FailureReason]
    FAILURE_REASON_DECODER_TIMEOUT: _ClassVar[FailureReason]
    FAILURE_REASON_DECODER_CRASHED: _ClassVar[FailureReason]

class PlaybackState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PLAYBACK_STATE_UNSPECIFIED: _ClassVar[PlaybackState]
    PLAYBACK_STATE_PENDING: _ClassVar[PlaybackState]
    PLAYBACK_STATE_READY: _ClassVar[PlaybackState]
    PLAYBACK_STATE_FAILED: _ClassVar[PlaybackState]

class ReviewDecision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REVIEW_DECISION_UNSPECIFIED: _ClassVar[ReviewDecision]
    REVIEW_DECISION_APPROVE: _ClassVar[ReviewDecision]
    REVIEW_DECISION_REJECT: _ClassVar[ReviewDecision]

class Rendition(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RENDITION_UNSPECIFIED: _ClassVar[Rendition]
    RENDITION_ORIGINAL: _ClassVar[Rendition]
    RENDITION_PLAYBACK: _ClassVar[Rendition]

class MatchSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MATCH_SOURCE_UNSPECIFIED: _ClassVar[MatchSource]
    MATCH_SOURCE_TITLE: _ClassVar[MatchSource]
    MATCH_SOURCE_TAG: _ClassVar[MatchSource]
    MATCH_SOURCE_SPEECH: _ClassVar[MatchSource]
    MATCH_SOURCE_PICTURE: _ClassVar[MatchSource]

class MediaEventType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEDIA_EVENT_TYPE_UNSPECIFIED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_UPLOAD_CREATED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_UPLOAD_COMPLETED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_INSPECTED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_FAILED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_REVIEW_STARTED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_APPROVED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_REJECTED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_UPDATED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_DOWNLOADED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_DELETED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_PURGED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_RELEASED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_REOPENED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_SIGNED_OFF: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_COMMENT_ADDED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_COMMENT_UPDATED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_COMMENT_DELETED: _ClassVar[MediaEventType]
    MEDIA_EVENT_TYPE_TRANSCRIPT_UPDATED: _ClassVar[MediaEventType]

class FindingKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FINDING_KIND_UNSPECIFIED: _ClassVar[FindingKind]
    FINDING_KIND_NOT_SEARCHABLE: _ClassVar[FindingKind]
    FINDING_KIND_ORIGINAL_MISSING: _ClassVar[FindingKind]
    FINDING_KIND_POSTER_MISSING: _ClassVar[FindingKind]
    FINDING_KIND_PREVIEW_MISSING: _ClassVar[FindingKind]
    FINDING_KIND_ORPHAN_OBJECT: _ClassVar[FindingKind]
    FINDING_KIND_LEFTOVER_TEXT: _ClassVar[FindingKind]
MEDIA_STATE_UNSPECIFIED: MediaState
MEDIA_STATE_UPLOADING: MediaState
MEDIA_STATE_UPLOADED: MediaState
MEDIA_STATE_READY: MediaState
MEDIA_STATE_IN_REVIEW: MediaState
MEDIA_STATE_APPROVED: MediaState
MEDIA_STATE_REJECTED: MediaState
MEDIA_STATE_FAILED: MediaState
MEDIA_STATE_DELETED: MediaState
FAILURE_REASON_UNSPECIFIED: FailureReason
FAILURE_REASON_UPLOAD_EXPIRED: FailureReason
FAILURE_REASON_CHECKSUM_MISMATCH: FailureReason
FAILURE_REASON_SIZE_MISMATCH: FailureReason
FAILURE_REASON_EMPTY_FILE: FailureReason
FAILURE_REASON_UNSUPPORTED_FORMAT: FailureReason
FAILURE_REASON_NO_VIDEO_STREAM: FailureReason
FAILURE_REASON_CORRUPT_FILE: FailureReason
FAILURE_REASON_FILE_TOO_LARGE: FailureReason
FAILURE_REASON_PICTURE_TOO_LARGE: FailureReason
FAILURE_REASON_DECODER_TIMEOUT: FailureReason
FAILURE_REASON_DECODER_CRASHED: FailureReason
PLAYBACK_STATE_UNSPECIFIED: PlaybackState
PLAYBACK_STATE_PENDING: PlaybackState
PLAYBACK_STATE_READY: PlaybackState
PLAYBACK_STATE_FAILED: PlaybackState
REVIEW_DECISION_UNSPECIFIED: ReviewDecision
REVIEW_DECISION_APPROVE: ReviewDecision
REVIEW_DECISION_REJECT: ReviewDecision
RENDITION_UNSPECIFIED: Rendition
RENDITION_ORIGINAL: Rendition
RENDITION_PLAYBACK: Rendition
MATCH_SOURCE_UNSPECIFIED: MatchSource
MATCH_SOURCE_TITLE: MatchSource
MATCH_SOURCE_TAG: MatchSource
MATCH_SOURCE_SPEECH: MatchSource
MATCH_SOURCE_PICTURE: MatchSource
MEDIA_EVENT_TYPE_UNSPECIFIED: MediaEventType
MEDIA_EVENT_TYPE_UPLOAD_CREATED: MediaEventType
MEDIA_EVENT_TYPE_UPLOAD_COMPLETED: MediaEventType
MEDIA_EVENT_TYPE_INSPECTED: MediaEventType
MEDIA_EVENT_TYPE_FAILED: MediaEventType
MEDIA_EVENT_TYPE_REVIEW_STARTED: MediaEventType
MEDIA_EVENT_TYPE_APPROVED: MediaEventType
MEDIA_EVENT_TYPE_REJECTED: MediaEventType
MEDIA_EVENT_TYPE_UPDATED: MediaEventType
MEDIA_EVENT_TYPE_DOWNLOADED: MediaEventType
MEDIA_EVENT_TYPE_DELETED: MediaEventType
MEDIA_EVENT_TYPE_PURGED: MediaEventType
MEDIA_EVENT_TYPE_RELEASED: MediaEventType
MEDIA_EVENT_TYPE_REOPENED: MediaEventType
MEDIA_EVENT_TYPE_SIGNED_OFF: MediaEventType
MEDIA_EVENT_TYPE_COMMENT_ADDED: MediaEventType
MEDIA_EVENT_TYPE_COMMENT_UPDATED: MediaEventType
MEDIA_EVENT_TYPE_COMMENT_DELETED: MediaEventType
MEDIA_EVENT_TYPE_TRANSCRIPT_UPDATED: MediaEventType
FINDING_KIND_UNSPECIFIED: FindingKind
FINDING_KIND_NOT_SEARCHABLE: FindingKind
FINDING_KIND_ORIGINAL_MISSING: FindingKind
FINDING_KIND_POSTER_MISSING: FindingKind
FINDING_KIND_PREVIEW_MISSING: FindingKind
FINDING_KIND_ORPHAN_OBJECT: FindingKind
FINDING_KIND_LEFTOVER_TEXT: FindingKind

class Media(_message.Message):
    __slots__ = ("media_id", "state", "version", "kind", "filename", "title", "tags", "suggested_tags", "size_bytes", "content_type", "width", "height", "duration", "tenant_id", "uploader_id", "reviewer_id", "review_note", "failure_reason", "operation_id", "collection", "references", "poster", "create_time", "update_time", "upload_expire_time", "claim_expire_time", "review_time", "delete_time", "purge_time", "deleter_id", "trimmed", "series_id", "cut", "sign_offs", "reopened_from", "reopener_id", "reopen_reason", "delete_reason", "thumbnail")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FILENAME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    SUGGESTED_TAGS_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    TENANT_ID_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_ID_FIELD_NUMBER: _ClassVar[int]
    REVIEW_NOTE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_REASON_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    POSTER_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    CLAIM_EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    REVIEW_TIME_FIELD_NUMBER: _ClassVar[int]
    DELETE_TIME_FIELD_NUMBER: _ClassVar[int]
    PURGE_TIME_FIELD_NUMBER: _ClassVar[int]
    DELETER_ID_FIELD_NUMBER: _ClassVar[int]
    TRIMMED_FIELD_NUMBER: _ClassVar[int]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    CUT_FIELD_NUMBER: _ClassVar[int]
    SIGN_OFFS_FIELD_NUMBER: _ClassVar[int]
    REOPENED_FROM_FIELD_NUMBER: _ClassVar[int]
    REOPENER_ID_FIELD_NUMBER: _ClassVar[int]
    REOPEN_REASON_FIELD_NUMBER: _ClassVar[int]
    DELETE_REASON_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    state: MediaState
    version: int
    kind: _common_pb2.MediaKind
    filename: str
    title: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    suggested_tags: _containers.RepeatedScalarFieldContainer[str]
    size_bytes: int
    content_type: str
    width: int
    height: int
    duration: _duration_pb2.Duration
    tenant_id: str
    uploader_id: str
    reviewer_id: str
    review_note: str
    failure_reason: FailureReason
    operation_id: str
    collection: str
    references: _containers.RepeatedScalarFieldContainer[str]
    poster: _common_pb2.Link
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    upload_expire_time: _timestamp_pb2.Timestamp
    claim_expire_time: _timestamp_pb2.Timestamp
    review_time: _timestamp_pb2.Timestamp
    delete_time: _timestamp_pb2.Timestamp
    purge_time: _timestamp_pb2.Timestamp
    deleter_id: str
    trimmed: bool
    series_id: str
    cut: int
    sign_offs: _containers.RepeatedCompositeFieldContainer[SignOff]
    reopened_from: MediaState
    reopener_id: str
    reopen_reason: str
    delete_reason: str
    thumbnail: _common_pb2.Link
    def __init__(self, media_id: _Optional[str] = ..., state: _Optional[_Union[MediaState, str]] = ..., version: _Optional[int] = ..., kind: _Optional[_Union[_common_pb2.MediaKind, str]] = ..., filename: _Optional[str] = ..., title: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., suggested_tags: _Optional[_Iterable[str]] = ..., size_bytes: _Optional[int] = ..., content_type: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., tenant_id: _Optional[str] = ..., uploader_id: _Optional[str] = ..., reviewer_id: _Optional[str] = ..., review_note: _Optional[str] = ..., failure_reason: _Optional[_Union[FailureReason, str]] = ..., operation_id: _Optional[str] = ..., collection: _Optional[str] = ..., references: _Optional[_Iterable[str]] = ..., poster: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., upload_expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., claim_expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., review_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., delete_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., purge_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., deleter_id: _Optional[str] = ..., trimmed: _Optional[bool] = ..., series_id: _Optional[str] = ..., cut: _Optional[int] = ..., sign_offs: _Optional[_Iterable[_Union[SignOff, _Mapping]]] = ..., reopened_from: _Optional[_Union[MediaState, str]] = ..., reopener_id: _Optional[str] = ..., reopen_reason: _Optional[str] = ..., delete_reason: _Optional[str] = ..., thumbnail: _Optional[_Union[_common_pb2.Link, _Mapping]] = ...) -> None: ...

class SignOff(_message.Message):
    __slots__ = ("reviewer_id", "note", "time")
    REVIEWER_ID_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    reviewer_id: str
    note: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, reviewer_id: _Optional[str] = ..., note: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class UploadPart(_message.Message):
    __slots__ = ("part_number", "offset", "size_bytes", "link")
    PART_NUMBER_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    part_number: int
    offset: int
    size_bytes: int
    link: _common_pb2.Link
    def __init__(self, part_number: _Optional[int] = ..., offset: _Optional[int] = ..., size_bytes: _Optional[int] = ..., link: _Optional[_Union[_common_pb2.Link, _Mapping]] = ...) -> None: ...

class CreateUploadRequest(_message.Message):
    __slots__ = ("operation_id", "filename", "size_bytes", "title", "tags", "collection", "references", "sha256", "replaces_media_id")
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    FILENAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    REPLACES_MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    operation_id: str
    filename: str
    size_bytes: int
    title: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    collection: str
    references: _containers.RepeatedScalarFieldContainer[str]
    sha256: str
    replaces_media_id: str
    def __init__(self, operation_id: _Optional[str] = ..., filename: _Optional[str] = ..., size_bytes: _Optional[int] = ..., title: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., collection: _Optional[str] = ..., references: _Optional[_Iterable[str]] = ..., sha256: _Optional[str] = ..., replaces_media_id: _Optional[str] = ...) -> None: ...

class CreateUploadResponse(_message.Message):
    __slots__ = ("media", "parts", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    parts: _containers.RepeatedCompositeFieldContainer[UploadPart]
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., parts: _Optional[_Iterable[_Union[UploadPart, _Mapping]]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class CompleteUploadRequest(_message.Message):
    __slots__ = ("media_id", "wait", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    wait: _duration_pb2.Duration
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., operation_id: _Optional[str] = ...) -> None: ...

class CompleteUploadResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class GetMediaRequest(_message.Message):
    __slots__ = ("media_id", "show_deleted")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    SHOW_DELETED_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    show_deleted: bool
    def __init__(self, media_id: _Optional[str] = ..., show_deleted: _Optional[bool] = ...) -> None: ...

class GetMediaResponse(_message.Message):
    __slots__ = ("media",)
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    media: Media
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ...) -> None: ...

class RetrieveMediaRequest(_message.Message):
    __slots__ = ("media_id", "wait")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    wait: _duration_pb2.Duration
    def __init__(self, media_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RetrieveMediaResponse(_message.Message):
    __slots__ = ("media", "playback", "playback_state", "captions")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    PLAYBACK_FIELD_NUMBER: _ClassVar[int]
    PLAYBACK_STATE_FIELD_NUMBER: _ClassVar[int]
    CAPTIONS_FIELD_NUMBER: _ClassVar[int]
    media: Media
    playback: _common_pb2.Link
    playback_state: PlaybackState
    captions: _common_pb2.Link
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., playback: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., playback_state: _Optional[_Union[PlaybackState, str]] = ..., captions: _Optional[_Union[_common_pb2.Link, _Mapping]] = ...) -> None: ...

class ListMediaRequest(_message.Message):
    __slots__ = ("states", "collection", "reference", "uploader_id", "page_size", "page_token", "reviewer_id", "oldest_first", "show_deleted")
    STATES_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_ID_FIELD_NUMBER: _ClassVar[int]
    OLDEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    SHOW_DELETED_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[MediaState]
    collection: str
    reference: str
    uploader_id: str
    page_size: int
    page_token: str
    reviewer_id: str
    oldest_first: bool
    show_deleted: bool
    def __init__(self, states: _Optional[_Iterable[_Union[MediaState, str]]] = ..., collection: _Optional[str] = ..., reference: _Optional[str] = ..., uploader_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., reviewer_id: _Optional[str] = ..., oldest_first: _Optional[bool] = ..., show_deleted: _Optional[bool] = ...) -> None: ...

class ListMediaResponse(_message.Message):
    __slots__ = ("media", "next_page_token")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    media: _containers.RepeatedCompositeFieldContainer[Media]
    next_page_token: str
    def __init__(self, media: _Optional[_Iterable[_Union[Media, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SearchMediaRequest(_message.Message):
    __slots__ = ("query", "tags", "collection", "page_size", "page_token", "match_any")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MATCH_ANY_FIELD_NUMBER: _ClassVar[int]
    query: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    collection: str
    page_size: int
    page_token: str
    match_any: bool
    def __init__(self, query: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., collection: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., match_any: _Optional[bool] = ...) -> None: ...

class SearchMatch(_message.Message):
    __slots__ = ("media_id", "source", "snippet", "offset")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SNIPPET_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    source: MatchSource
    snippet: str
    offset: _duration_pb2.Duration
    def __init__(self, media_id: _Optional[str] = ..., source: _Optional[_Union[MatchSource, str]] = ..., snippet: _Optional[str] = ..., offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class SearchMediaResponse(_message.Message):
    __slots__ = ("media", "next_page_token", "matches")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    media: _containers.RepeatedCompositeFieldContainer[Media]
    next_page_token: str
    matches: _containers.RepeatedCompositeFieldContainer[SearchMatch]
    def __init__(self, media: _Optional[_Iterable[_Union[Media, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., matches: _Optional[_Iterable[_Union[SearchMatch, _Mapping]]] = ...) -> None: ...

class StartReviewRequest(_message.Message):
    __slots__ = ("media_id", "expected_version", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class StartReviewResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ClaimNextReviewRequest(_message.Message):
    __slots__ = ("operation_id", "collection")
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    operation_id: str
    collection: str
    def __init__(self, operation_id: _Optional[str] = ..., collection: _Optional[str] = ...) -> None: ...

class ClaimNextReviewResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ReviewMediaRequest(_message.Message):
    __slots__ = ("media_id", "expected_version", "decision", "note", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    decision: ReviewDecision
    note: str
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., decision: _Optional[_Union[ReviewDecision, str]] = ..., note: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ReviewMediaResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class UpdateMediaRequest(_message.Message):
    __slots__ = ("media_id", "expected_version", "title", "tags", "references", "update_mask", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    UPDATE_MASK_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    title: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    references: _containers.RepeatedScalarFieldContainer[str]
    update_mask: _field_mask_pb2.FieldMask
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., title: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., references: _Optional[_Iterable[str]] = ..., update_mask: _Optional[_Union[_field_mask_pb2.FieldMask, _Mapping]] = ..., operation_id: _Optional[str] = ...) -> None: ...

class UpdateMediaResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class DownloadMediaRequest(_message.Message):
    __slots__ = ("media_id", "rendition", "wait")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    RENDITION_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    rendition: Rendition
    wait: _duration_pb2.Duration
    def __init__(self, media_id: _Optional[str] = ..., rendition: _Optional[_Union[Rendition, str]] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class DownloadMediaResponse(_message.Message):
    __slots__ = ("link", "media")
    LINK_FIELD_NUMBER: _ClassVar[int]
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    link: _common_pb2.Link
    media: Media
    def __init__(self, link: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., media: _Optional[_Union[Media, _Mapping]] = ...) -> None: ...

class DeleteMediaRequest(_message.Message):
    __slots__ = ("media_id", "expected_version", "reason", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    reason: str
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., reason: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class DeleteMediaResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class MediaEvent(_message.Message):
    __slots__ = ("media_id", "sequence", "type", "tenant_id", "actor_id", "time", "old_state", "new_state", "version", "rendition", "facts", "reopened_from", "comment_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TENANT_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    OLD_STATE_FIELD_NUMBER: _ClassVar[int]
    NEW_STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RENDITION_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    REOPENED_FROM_FIELD_NUMBER: _ClassVar[int]
    COMMENT_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    sequence: int
    type: MediaEventType
    tenant_id: str
    actor_id: str
    time: _timestamp_pb2.Timestamp
    old_state: MediaState
    new_state: MediaState
    version: int
    rendition: Rendition
    facts: MediaFacts
    reopened_from: MediaState
    comment_id: str
    def __init__(self, media_id: _Optional[str] = ..., sequence: _Optional[int] = ..., type: _Optional[_Union[MediaEventType, str]] = ..., tenant_id: _Optional[str] = ..., actor_id: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., old_state: _Optional[_Union[MediaState, str]] = ..., new_state: _Optional[_Union[MediaState, str]] = ..., version: _Optional[int] = ..., rendition: _Optional[_Union[Rendition, str]] = ..., facts: _Optional[_Union[MediaFacts, _Mapping]] = ..., reopened_from: _Optional[_Union[MediaState, str]] = ..., comment_id: _Optional[str] = ...) -> None: ...

class MediaFacts(_message.Message):
    __slots__ = ("uploader_id", "kind", "size_bytes", "width", "height", "duration")
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    uploader_id: str
    kind: _common_pb2.MediaKind
    size_bytes: int
    width: int
    height: int
    duration: _duration_pb2.Duration
    def __init__(self, uploader_id: _Optional[str] = ..., kind: _Optional[_Union[_common_pb2.MediaKind, str]] = ..., size_bytes: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ListMediaEventsRequest(_message.Message):
    __slots__ = ("after", "wait", "media_id", "page_size")
    AFTER_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    after: str
    wait: _duration_pb2.Duration
    media_id: str
    page_size: int
    def __init__(self, after: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., media_id: _Optional[str] = ..., page_size: _Optional[int] = ...) -> None: ...

class ListMediaEventsResponse(_message.Message):
    __slots__ = ("events", "cursor", "held_back")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    HELD_BACK_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[MediaEvent]
    cursor: str
    held_back: bool
    def __init__(self, events: _Optional[_Iterable[_Union[MediaEvent, _Mapping]]] = ..., cursor: _Optional[str] = ..., held_back: _Optional[bool] = ...) -> None: ...

class ListHeldBackMediaEventsRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: str
    def __init__(self, after: _Optional[str] = ...) -> None: ...

class ListHeldBackMediaEventsResponse(_message.Message):
    __slots__ = ("events", "cursor")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[MediaEvent]
    cursor: str
    def __init__(self, events: _Optional[_Iterable[_Union[MediaEvent, _Mapping]]] = ..., cursor: _Optional[str] = ...) -> None: ...

class MediaApprovalServiceGetQueueStatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MediaApprovalServiceGetQueueStatsResponse(_message.Message):
    __slots__ = ("jobs", "feed_lag", "awaiting_review", "time_to_metadata", "preview_hits", "preview_misses", "rejected_transitions", "awaiting_purge", "deletion_lag")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    FEED_LAG_FIELD_NUMBER: _ClassVar[int]
    AWAITING_REVIEW_FIELD_NUMBER: _ClassVar[int]
    TIME_TO_METADATA_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_HITS_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_MISSES_FIELD_NUMBER: _ClassVar[int]
    REJECTED_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    AWAITING_PURGE_FIELD_NUMBER: _ClassVar[int]
    DELETION_LAG_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_common_pb2.JobStats]
    feed_lag: _duration_pb2.Duration
    awaiting_review: int
    time_to_metadata: _duration_pb2.Duration
    preview_hits: int
    preview_misses: int
    rejected_transitions: int
    awaiting_purge: int
    deletion_lag: _duration_pb2.Duration
    def __init__(self, jobs: _Optional[_Iterable[_Union[_common_pb2.JobStats, _Mapping]]] = ..., feed_lag: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., awaiting_review: _Optional[int] = ..., time_to_metadata: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., preview_hits: _Optional[int] = ..., preview_misses: _Optional[int] = ..., rejected_transitions: _Optional[int] = ..., awaiting_purge: _Optional[int] = ..., deletion_lag: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class MediaApprovalServiceListJobsRequest(_message.Message):
    __slots__ = ("states", "kind", "media_id", "page_size", "page_token")
    STATES_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[_common_pb2.JobState]
    kind: str
    media_id: str
    page_size: int
    page_token: str
    def __init__(self, states: _Optional[_Iterable[_Union[_common_pb2.JobState, str]]] = ..., kind: _Optional[str] = ..., media_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class MediaApprovalServiceListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_common_pb2.Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[_common_pb2.Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class MediaApprovalServiceRetryJobRequest(_message.Message):
    __slots__ = ("job_id", "operation_id")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    operation_id: str
    def __init__(self, job_id: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class MediaApprovalServiceRetryJobResponse(_message.Message):
    __slots__ = ("job", "replayed")
    JOB_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    job: _common_pb2.Job
    replayed: bool
    def __init__(self, job: _Optional[_Union[_common_pb2.Job, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class RetryInspectionRequest(_message.Message):
    __slots__ = ("media_id", "wait", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    wait: _duration_pb2.Duration
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., operation_id: _Optional[str] = ...) -> None: ...

class RetryInspectionResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("kind", "media_id", "repaired")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    REPAIRED_FIELD_NUMBER: _ClassVar[int]
    kind: FindingKind
    media_id: str
    repaired: bool
    def __init__(self, kind: _Optional[_Union[FindingKind, str]] = ..., media_id: _Optional[str] = ..., repaired: _Optional[bool] = ...) -> None: ...

class ReconcileRequest(_message.Message):
    __slots__ = ("repair", "page_size", "page_token", "operation_id")
    REPAIR_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    repair: bool
    page_size: int
    page_token: str
    operation_id: str
    def __init__(self, repair: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ReconcileResponse(_message.Message):
    __slots__ = ("findings", "examined", "next_page_token", "replayed")
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    EXAMINED_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    examined: int
    next_page_token: str
    replayed: bool
    def __init__(self, findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., examined: _Optional[int] = ..., next_page_token: _Optional[str] = ..., replayed: _Optional[bool] = ...) -> None: ...

class MediaApprovalServiceEraseActorRequest(_message.Message):
    __slots__ = ("actor_id", "operation_id", "wait")
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    actor_id: str
    operation_id: str
    wait: _duration_pb2.Duration
    def __init__(self, actor_id: _Optional[str] = ..., operation_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class MediaApprovalServiceEraseActorResponse(_message.Message):
    __slots__ = ("erasure", "replayed")
    ERASURE_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    erasure: _common_pb2.Erasure
    replayed: bool
    def __init__(self, erasure: _Optional[_Union[_common_pb2.Erasure, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class MediaApprovalServiceGetErasureRequest(_message.Message):
    __slots__ = ("erasure_id", "wait")
    ERASURE_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    erasure_id: str
    wait: _duration_pb2.Duration
    def __init__(self, erasure_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class MediaApprovalServiceGetErasureResponse(_message.Message):
    __slots__ = ("erasure",)
    ERASURE_FIELD_NUMBER: _ClassVar[int]
    erasure: _common_pb2.Erasure
    def __init__(self, erasure: _Optional[_Union[_common_pb2.Erasure, _Mapping]] = ...) -> None: ...

class MediaApprovalServiceListErasuresRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class MediaApprovalServiceListErasuresResponse(_message.Message):
    __slots__ = ("erasures", "next_page_token")
    ERASURES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    erasures: _containers.RepeatedCompositeFieldContainer[_common_pb2.Erasure]
    next_page_token: str
    def __init__(self, erasures: _Optional[_Iterable[_Union[_common_pb2.Erasure, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
