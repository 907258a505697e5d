import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from waybill.v1 import common_pb2 as _common_pb2
from waybill.v1 import media_approval_pb2 as _media_approval_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ReleaseReviewRequest(_message.Message):
    __slots__ = ("media_id", "expected_version", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ReleaseReviewResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: _media_approval_pb2.Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ReopenReviewRequest(_message.Message):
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

class ReopenReviewResponse(_message.Message):
    __slots__ = ("media", "replayed")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    media: _media_approval_pb2.Media
    replayed: bool
    def __init__(self, media: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ReviewItem(_message.Message):
    __slots__ = ("media_id", "expected_version")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    expected_version: int
    def __init__(self, media_id: _Optional[str] = ..., expected_version: _Optional[int] = ...) -> None: ...

class ItemError(_message.Message):
    __slots__ = ("reason", "message", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ReviewResult(_message.Message):
    __slots__ = ("media_id", "media", "error")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    media: _media_approval_pb2.Media
    error: ItemError
    def __init__(self, media_id: _Optional[str] = ..., media: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ..., error: _Optional[_Union[ItemError, _Mapping]] = ...) -> None: ...

class BatchReviewMediaRequest(_message.Message):
    __slots__ = ("items", "decision", "note", "operation_id")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ReviewItem]
    decision: _media_approval_pb2.ReviewDecision
    note: str
    operation_id: str
    def __init__(self, items: _Optional[_Iterable[_Union[ReviewItem, _Mapping]]] = ..., decision: _Optional[_Union[_media_approval_pb2.ReviewDecision, str]] = ..., note: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class BatchReviewMediaResponse(_message.Message):
    __slots__ = ("results", "replayed")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ReviewResult]
    replayed: bool
    def __init__(self, results: _Optional[_Iterable[_Union[ReviewResult, _Mapping]]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class Collection(_message.Message):
    __slots__ = ("collection_id", "required_approvals", "forbid_self_review", "prepare_playback", "understand", "version", "create_time", "update_time")
    COLLECTION_ID_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_APPROVALS_FIELD_NUMBER: _ClassVar[int]
    FORBID_SELF_REVIEW_FIELD_NUMBER: _ClassVar[int]
    PREPARE_PLAYBACK_FIELD_NUMBER: _ClassVar[int]
    UNDERSTAND_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    collection_id: str
    required_approvals: int
    forbid_self_review: bool
    prepare_playback: bool
    understand: bool
    version: int
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    def __init__(self, collection_id: _Optional[str] = ..., required_approvals: _Optional[int] = ..., forbid_self_review: _Optional[bool] = ..., prepare_playback: _Optional[bool] = ..., understand: _Optional[bool] = ..., version: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class PutCollectionRequest(_message.Message):
    __slots__ = ("collection", "expected_version", "operation_id")
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    collection: Collection
    expected_version: int
    operation_id: str
    def __init__(self, collection: _Optional[_Union[Collection, _Mapping]] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class PutCollectionResponse(_message.Message):
    __slots__ = ("collection", "replayed")
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    collection: Collection
    replayed: bool
    def __init__(self, collection: _Optional[_Union[Collection, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class GetCollectionRequest(_message.Message):
    __slots__ = ("collection_id",)
    COLLECTION_ID_FIELD_NUMBER: _ClassVar[int]
    collection_id: str
    def __init__(self, collection_id: _Optional[str] = ...) -> None: ...

class GetCollectionResponse(_message.Message):
    __slots__ = ("collection",)
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    collection: Collection
    def __init__(self, collection: _Optional[_Union[Collection, _Mapping]] = ...) -> None: ...

class ListCollectionsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCollectionsResponse(_message.Message):
    __slots__ = ("collections", "next_page_token")
    COLLECTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    collections: _containers.RepeatedCompositeFieldContainer[Collection]
    next_page_token: str
    def __init__(self, collections: _Optional[_Iterable[_Union[Collection, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("x", "y", "width", "height")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    width: float
    height: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., width: _Optional[float] = ..., height: _Optional[float] = ...) -> None: ...

class Comment(_message.Message):
    __slots__ = ("comment_id", "media_id", "author_id", "text", "offset", "end_offset", "region", "parent_id", "visible_to_uploader", "resolved", "resolver_id", "deleted", "create_time")
    COMMENT_ID_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_OFFSET_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    VISIBLE_TO_UPLOADER_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_FIELD_NUMBER: _ClassVar[int]
    RESOLVER_ID_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    comment_id: str
    media_id: str
    author_id: str
    text: str
    offset: _duration_pb2.Duration
    end_offset: _duration_pb2.Duration
    region: Region
    parent_id: str
    visible_to_uploader: bool
    resolved: bool
    resolver_id: str
    deleted: bool
    create_time: _timestamp_pb2.Timestamp
    def __init__(self, comment_id: _Optional[str] = ..., media_id: _Optional[str] = ..., author_id: _Optional[str] = ..., text: _Optional[str] = ..., offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., end_offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., region: _Optional[_Union[Region, _Mapping]] = ..., parent_id: _Optional[str] = ..., visible_to_uploader: _Optional[bool] = ..., resolved: _Optional[bool] = ..., resolver_id: _Optional[str] = ..., deleted: _Optional[bool] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class AddCommentRequest(_message.Message):
    __slots__ = ("media_id", "text", "offset", "end_offset", "region", "parent_id", "visible_to_uploader", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_OFFSET_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    VISIBLE_TO_UPLOADER_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    text: str
    offset: _duration_pb2.Duration
    end_offset: _duration_pb2.Duration
    region: Region
    parent_id: str
    visible_to_uploader: bool
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., text: _Optional[str] = ..., offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., end_offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., region: _Optional[_Union[Region, _Mapping]] = ..., parent_id: _Optional[str] = ..., visible_to_uploader: _Optional[bool] = ..., operation_id: _Optional[str] = ...) -> None: ...

class AddCommentResponse(_message.Message):
    __slots__ = ("comment", "replayed")
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    comment: Comment
    replayed: bool
    def __init__(self, comment: _Optional[_Union[Comment, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ListCommentsRequest(_message.Message):
    __slots__ = ("media_id", "page_size", "page_token")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    page_size: int
    page_token: str
    def __init__(self, media_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCommentsResponse(_message.Message):
    __slots__ = ("comments", "next_page_token")
    COMMENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    comments: _containers.RepeatedCompositeFieldContainer[Comment]
    next_page_token: str
    def __init__(self, comments: _Optional[_Iterable[_Union[Comment, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ResolveCommentRequest(_message.Message):
    __slots__ = ("comment_id", "undo", "operation_id")
    COMMENT_ID_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    comment_id: str
    undo: bool
    operation_id: str
    def __init__(self, comment_id: _Optional[str] = ..., undo: _Optional[bool] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ResolveCommentResponse(_message.Message):
    __slots__ = ("comment", "replayed")
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    comment: Comment
    replayed: bool
    def __init__(self, comment: _Optional[_Union[Comment, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class DeleteCommentRequest(_message.Message):
    __slots__ = ("comment_id", "operation_id")
    COMMENT_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    comment_id: str
    operation_id: str
    def __init__(self, comment_id: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class DeleteCommentResponse(_message.Message):
    __slots__ = ("comment", "replayed")
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    comment: Comment
    replayed: bool
    def __init__(self, comment: _Optional[_Union[Comment, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class GetSeriesRequest(_message.Message):
    __slots__ = ("series_id",)
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    series_id: str
    def __init__(self, series_id: _Optional[str] = ...) -> None: ...

class GetSeriesResponse(_message.Message):
    __slots__ = ("cuts", "current")
    CUTS_FIELD_NUMBER: _ClassVar[int]
    CURRENT_FIELD_NUMBER: _ClassVar[int]
    cuts: _containers.RepeatedCompositeFieldContainer[_media_approval_pb2.Media]
    current: _media_approval_pb2.Media
    def __init__(self, cuts: _Optional[_Iterable[_Union[_media_approval_pb2.Media, _Mapping]]] = ..., current: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ...) -> None: ...

class Cue(_message.Message):
    __slots__ = ("offset", "end_offset", "text")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_OFFSET_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    offset: _duration_pb2.Duration
    end_offset: _duration_pb2.Duration
    text: str
    def __init__(self, offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., end_offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., text: _Optional[str] = ...) -> None: ...

class Transcript(_message.Message):
    __slots__ = ("cues", "language", "corrected", "version", "update_time")
    CUES_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    cues: _containers.RepeatedCompositeFieldContainer[Cue]
    language: str
    corrected: bool
    version: int
    update_time: _timestamp_pb2.Timestamp
    def __init__(self, cues: _Optional[_Iterable[_Union[Cue, _Mapping]]] = ..., language: _Optional[str] = ..., corrected: _Optional[bool] = ..., version: _Optional[int] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetTranscriptRequest(_message.Message):
    __slots__ = ("media_id",)
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    def __init__(self, media_id: _Optional[str] = ...) -> None: ...

class GetTranscriptResponse(_message.Message):
    __slots__ = ("transcript", "pending")
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    transcript: Transcript
    pending: bool
    def __init__(self, transcript: _Optional[_Union[Transcript, _Mapping]] = ..., pending: _Optional[bool] = ...) -> None: ...

class UpdateTranscriptRequest(_message.Message):
    __slots__ = ("media_id", "cues", "language", "expected_version", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    CUES_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    cues: _containers.RepeatedCompositeFieldContainer[Cue]
    language: str
    expected_version: int
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., cues: _Optional[_Iterable[_Union[Cue, _Mapping]]] = ..., language: _Optional[str] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class UpdateTranscriptResponse(_message.Message):
    __slots__ = ("transcript", "replayed")
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    transcript: Transcript
    replayed: bool
    def __init__(self, transcript: _Optional[_Union[Transcript, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class SimilarMedia(_message.Message):
    __slots__ = ("media", "identical")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    IDENTICAL_FIELD_NUMBER: _ClassVar[int]
    media: _media_approval_pb2.Media
    identical: bool
    def __init__(self, media: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ..., identical: _Optional[bool] = ...) -> None: ...

class ListSimilarMediaRequest(_message.Message):
    __slots__ = ("media_id",)
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    def __init__(self, media_id: _Optional[str] = ...) -> None: ...

class ListSimilarMediaResponse(_message.Message):
    __slots__ = ("similar",)
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    similar: _containers.RepeatedCompositeFieldContainer[SimilarMedia]
    def __init__(self, similar: _Optional[_Iterable[_Union[SimilarMedia, _Mapping]]] = ...) -> None: ...

class Hold(_message.Message):
    __slots__ = ("hold_id", "media_id", "uploader_id", "reason", "placer_id", "create_time", "releaser_id", "release_time")
    HOLD_ID_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PLACER_ID_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    RELEASER_ID_FIELD_NUMBER: _ClassVar[int]
    RELEASE_TIME_FIELD_NUMBER: _ClassVar[int]
    hold_id: str
    media_id: str
    uploader_id: str
    reason: str
    placer_id: str
    create_time: _timestamp_pb2.Timestamp
    releaser_id: str
    release_time: _timestamp_pb2.Timestamp
    def __init__(self, hold_id: _Optional[str] = ..., media_id: _Optional[str] = ..., uploader_id: _Optional[str] = ..., reason: _Optional[str] = ..., placer_id: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., releaser_id: _Optional[str] = ..., release_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class PlaceHoldRequest(_message.Message):
    __slots__ = ("media_id", "uploader_id", "reason", "operation_id")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    uploader_id: str
    reason: str
    operation_id: str
    def __init__(self, media_id: _Optional[str] = ..., uploader_id: _Optional[str] = ..., reason: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class PlaceHoldResponse(_message.Message):
    __slots__ = ("hold", "replayed", "lost_media_ids")
    HOLD_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    LOST_MEDIA_IDS_FIELD_NUMBER: _ClassVar[int]
    hold: Hold
    replayed: bool
    lost_media_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, hold: _Optional[_Union[Hold, _Mapping]] = ..., replayed: _Optional[bool] = ..., lost_media_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ReleaseHoldRequest(_message.Message):
    __slots__ = ("hold_id", "operation_id")
    HOLD_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    hold_id: str
    operation_id: str
    def __init__(self, hold_id: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ReleaseHoldResponse(_message.Message):
    __slots__ = ("hold", "replayed")
    HOLD_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    hold: Hold
    replayed: bool
    def __init__(self, hold: _Optional[_Union[Hold, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ListHoldsRequest(_message.Message):
    __slots__ = ("media_id", "uploader_id", "show_released", "page_size", "page_token")
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    UPLOADER_ID_FIELD_NUMBER: _ClassVar[int]
    SHOW_RELEASED_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    uploader_id: str
    show_released: bool
    page_size: int
    page_token: str
    def __init__(self, media_id: _Optional[str] = ..., uploader_id: _Optional[str] = ..., show_released: _Optional[bool] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListHoldsResponse(_message.Message):
    __slots__ = ("holds", "next_page_token")
    HOLDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    holds: _containers.RepeatedCompositeFieldContainer[Hold]
    next_page_token: str
    def __init__(self, holds: _Optional[_Iterable[_Union[Hold, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListHeldMediaRequest(_message.Message):
    __slots__ = ("hold_id", "page_size", "page_token")
    HOLD_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    hold_id: str
    page_size: int
    page_token: str
    def __init__(self, hold_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListHeldMediaResponse(_message.Message):
    __slots__ = ("media", "next_page_token")
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    media: _containers.RepeatedCompositeFieldContainer[_media_approval_pb2.Media]
    next_page_token: str
    def __init__(self, media: _Optional[_Iterable[_Union[_media_approval_pb2.Media, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DownloadHeldMediaRequest(_message.Message):
    __slots__ = ("media_id",)
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    media_id: str
    def __init__(self, media_id: _Optional[str] = ...) -> None: ...

class DownloadHeldMediaResponse(_message.Message):
    __slots__ = ("link", "media")
    LINK_FIELD_NUMBER: _ClassVar[int]
    MEDIA_FIELD_NUMBER: _ClassVar[int]
    link: _common_pb2.Link
    media: _media_approval_pb2.Media
    def __init__(self, link: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., media: _Optional[_Union[_media_approval_pb2.Media, _Mapping]] = ...) -> None: ...
