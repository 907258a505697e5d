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

class ContentState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTENT_STATE_UNSPECIFIED: _ClassVar[ContentState]
    CONTENT_STATE_VISIBLE: _ClassVar[ContentState]
    CONTENT_STATE_PENDING_APPROVAL: _ClassVar[ContentState]
    CONTENT_STATE_BLOCKED: _ClassVar[ContentState]
    CONTENT_STATE_DELETED: _ClassVar[ContentState]

class BlockReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BLOCK_REASON_UNSPECIFIED: _ClassVar[BlockReason]
    BLOCK_REASON_HIDDEN_BY_MODERATOR: _ClassVar[BlockReason]
    BLOCK_REASON_POSTING_RIGHTS_NOT_CONFIRMED: _ClassVar[BlockReason]
    BLOCK_REASON_ALT_TEXT_REQUIRED: _ClassVar[BlockReason]
    BLOCK_REASON_MEDIA_DELETED: _ClassVar[BlockReason]
    BLOCK_REASON_MEDIA_REJECTED: _ClassVar[BlockReason]

class DeliveryState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DELIVERY_STATE_UNSPECIFIED: _ClassVar[DeliveryState]
    DELIVERY_STATE_NOT_APPLICABLE: _ClassVar[DeliveryState]
    DELIVERY_STATE_QUEUED: _ClassVar[DeliveryState]
    DELIVERY_STATE_SENDING: _ClassVar[DeliveryState]
    DELIVERY_STATE_SENT: _ClassVar[DeliveryState]
    DELIVERY_STATE_FAILED: _ClassVar[DeliveryState]
    DELIVERY_STATE_UNKNOWN: _ClassVar[DeliveryState]
    DELIVERY_STATE_CANCELLED: _ClassVar[DeliveryState]
    DELIVERY_STATE_ABANDONED: _ClassVar[DeliveryState]

class DeliveryReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DELIVERY_REASON_UNSPECIFIED: _ClassVar[DeliveryReason]
    DELIVERY_REASON_REFUSED: _ClassVar[DeliveryReason]
    DELIVERY_REASON_TEMPORARILY_UNAVAILABLE: _ClassVar[DeliveryReason]
    DELIVERY_REASON_RATE_LIMITED: _ClassVar[DeliveryReason]
    DELIVERY_REASON_NO_CONFIRMATION: _ClassVar[DeliveryReason]
    DELIVERY_REASON_LEASE_EXPIRED: _ClassVar[DeliveryReason]

class RetractionState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RETRACTION_STATE_UNSPECIFIED: _ClassVar[RetractionState]
    RETRACTION_STATE_PENDING: _ClassVar[RetractionState]
    RETRACTION_STATE_RETRACTED: _ClassVar[RetractionState]
    RETRACTION_STATE_FAILED: _ClassVar[RetractionState]

class UpdateState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UPDATE_STATE_UNSPECIFIED: _ClassVar[UpdateState]
    UPDATE_STATE_PENDING: _ClassVar[UpdateState]
    UPDATE_STATE_UPDATED: _ClassVar[UpdateState]
    UPDATE_STATE_FAILED: _ClassVar[UpdateState]
    UPDATE_STATE_UNSUPPORTED: _ClassVar[UpdateState]

class NextAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NEXT_ACTION_UNSPECIFIED: _ClassVar[NextAction]
    NEXT_ACTION_NONE: _ClassVar[NextAction]
    NEXT_ACTION_EDIT: _ClassVar[NextAction]
    NEXT_ACTION_WAIT: _ClassVar[NextAction]
    NEXT_ACTION_RETRY_ANNOUNCEMENT: _ClassVar[NextAction]
    NEXT_ACTION_CHECK_CHANNEL: _ClassVar[NextAction]

class ReportState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REPORT_STATE_UNSPECIFIED: _ClassVar[ReportState]
    REPORT_STATE_OPEN: _ClassVar[ReportState]
    REPORT_STATE_ACTIONED: _ClassVar[ReportState]
    REPORT_STATE_DISMISSED: _ClassVar[ReportState]

class ModerationAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MODERATION_ACTION_UNSPECIFIED: _ClassVar[ModerationAction]
    MODERATION_ACTION_HIDE: _ClassVar[ModerationAction]
    MODERATION_ACTION_RESTORE: _ClassVar[ModerationAction]
    MODERATION_ACTION_DISMISS: _ClassVar[ModerationAction]
    MODERATION_ACTION_APPROVE: _ClassVar[ModerationAction]
    MODERATION_ACTION_DECLINE_EDIT: _ClassVar[ModerationAction]

class Resolution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESOLUTION_UNSPECIFIED: _ClassVar[Resolution]
    RESOLUTION_FOUND: _ClassVar[Resolution]
    RESOLUTION_NOT_FOUND: _ClassVar[Resolution]
    RESOLUTION_ABANDON: _ClassVar[Resolution]

class AttemptCause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ATTEMPT_CAUSE_UNSPECIFIED: _ClassVar[AttemptCause]
    ATTEMPT_CAUSE_NOT_YET_SENT: _ClassVar[AttemptCause]
    ATTEMPT_CAUSE_DEDUPE_WINDOW: _ClassVar[AttemptCause]
    ATTEMPT_CAUSE_RISK_ACCEPTED: _ClassVar[AttemptCause]

class AttemptOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ATTEMPT_OUTCOME_UNSPECIFIED: _ClassVar[AttemptOutcome]
    ATTEMPT_OUTCOME_IN_FLIGHT: _ClassVar[AttemptOutcome]
    ATTEMPT_OUTCOME_DELIVERED: _ClassVar[AttemptOutcome]
    ATTEMPT_OUTCOME_REFUSED: _ClassVar[AttemptOutcome]
    ATTEMPT_OUTCOME_UNCERTAIN: _ClassVar[AttemptOutcome]

class PostEventType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    POST_EVENT_TYPE_UNSPECIFIED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_SUBMITTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_EDITED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_DELETED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_REPORTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_HIDDEN: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RESTORED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_REPORTS_DISMISSED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_MEDIA_CHANGED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RELEASED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_ATTEMPT_STARTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_ATTEMPT_ENDED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_LEASE_EXPIRED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_MESSAGE_FOUND: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RETRY_REQUESTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RISK_ACCEPTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_ABANDONED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RETRACTED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RETRACTION_FAILED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_RETRACTION_RETRIED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_EDIT_HELD: _ClassVar[PostEventType]
    POST_EVENT_TYPE_APPROVED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_EDIT_DECLINED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_MESSAGE_UPDATED: _ClassVar[PostEventType]
    POST_EVENT_TYPE_UPDATE_FAILED: _ClassVar[PostEventType]

class ChannelHealth(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHANNEL_HEALTH_UNSPECIFIED: _ClassVar[ChannelHealth]
    CHANNEL_HEALTH_UP: _ClassVar[ChannelHealth]
    CHANNEL_HEALTH_DOWN: _ClassVar[ChannelHealth]
CONTENT_STATE_UNSPECIFIED: ContentState
CONTENT_STATE_VISIBLE: ContentState
CONTENT_STATE_PENDING_APPROVAL: ContentState
CONTENT_STATE_BLOCKED: ContentState
CONTENT_STATE_DELETED: ContentState
BLOCK_REASON_UNSPECIFIED: BlockReason
BLOCK_REASON_HIDDEN_BY_MODERATOR: BlockReason
BLOCK_REASON_POSTING_RIGHTS_NOT_CONFIRMED: BlockReason
BLOCK_REASON_ALT_TEXT_REQUIRED: BlockReason
BLOCK_REASON_MEDIA_DELETED: BlockReason
BLOCK_REASON_MEDIA_REJECTED: BlockReason
DELIVERY_STATE_UNSPECIFIED: DeliveryState
DELIVERY_STATE_NOT_APPLICABLE: DeliveryState
DELIVERY_STATE_QUEUED: DeliveryState
DELIVERY_STATE_SENDING: DeliveryState
DELIVERY_STATE_SENT: DeliveryState
DELIVERY_STATE_FAILED: DeliveryState
DELIVERY_STATE_UNKNOWN: DeliveryState
DELIVERY_STATE_CANCELLED: DeliveryState
DELIVERY_STATE_ABANDONED: DeliveryState
DELIVERY_REASON_UNSPECIFIED: DeliveryReason
DELIVERY_REASON_REFUSED: DeliveryReason
DELIVERY_REASON_TEMPORARILY_UNAVAILABLE: DeliveryReason
DELIVERY_REASON_RATE_LIMITED: DeliveryReason
DELIVERY_REASON_NO_CONFIRMATION: DeliveryReason
DELIVERY_REASON_LEASE_EXPIRED: DeliveryReason
RETRACTION_STATE_UNSPECIFIED: RetractionState
RETRACTION_STATE_PENDING: RetractionState
RETRACTION_STATE_RETRACTED: RetractionState
RETRACTION_STATE_FAILED: RetractionState
UPDATE_STATE_UNSPECIFIED: UpdateState
UPDATE_STATE_PENDING: UpdateState
UPDATE_STATE_UPDATED: UpdateState
UPDATE_STATE_FAILED: UpdateState
UPDATE_STATE_UNSUPPORTED: UpdateState
NEXT_ACTION_UNSPECIFIED: NextAction
NEXT_ACTION_NONE: NextAction
NEXT_ACTION_EDIT: NextAction
NEXT_ACTION_WAIT: NextAction
NEXT_ACTION_RETRY_ANNOUNCEMENT: NextAction
NEXT_ACTION_CHECK_CHANNEL: NextAction
REPORT_STATE_UNSPECIFIED: ReportState
REPORT_STATE_OPEN: ReportState
REPORT_STATE_ACTIONED: ReportState
REPORT_STATE_DISMISSED: ReportState
MODERATION_ACTION_UNSPECIFIED: ModerationAction
MODERATION_ACTION_HIDE: ModerationAction
MODERATION_ACTION_RESTORE: ModerationAction
MODERATION_ACTION_DISMISS: ModerationAction
MODERATION_ACTION_APPROVE: ModerationAction
MODERATION_ACTION_DECLINE_EDIT: ModerationAction
RESOLUTION_UNSPECIFIED: Resolution
RESOLUTION_FOUND: Resolution
RESOLUTION_NOT_FOUND: Resolution
RESOLUTION_ABANDON: Resolution
ATTEMPT_CAUSE_UNSPECIFIED: AttemptCause
ATTEMPT_CAUSE_NOT_YET_SENT: AttemptCause
ATTEMPT_CAUSE_DEDUPE_WINDOW: AttemptCause
ATTEMPT_CAUSE_RISK_ACCEPTED: AttemptCause
ATTEMPT_OUTCOME_UNSPECIFIED: AttemptOutcome
ATTEMPT_OUTCOME_IN_FLIGHT: AttemptOutcome
ATTEMPT_OUTCOME_DELIVERED: AttemptOutcome
ATTEMPT_OUTCOME_REFUSED: AttemptOutcome
ATTEMPT_OUTCOME_UNCERTAIN: AttemptOutcome
POST_EVENT_TYPE_UNSPECIFIED: PostEventType
POST_EVENT_TYPE_SUBMITTED: PostEventType
POST_EVENT_TYPE_EDITED: PostEventType
POST_EVENT_TYPE_DELETED: PostEventType
POST_EVENT_TYPE_REPORTED: PostEventType
POST_EVENT_TYPE_HIDDEN: PostEventType
POST_EVENT_TYPE_RESTORED: PostEventType
POST_EVENT_TYPE_REPORTS_DISMISSED: PostEventType
POST_EVENT_TYPE_MEDIA_CHANGED: PostEventType
POST_EVENT_TYPE_RELEASED: PostEventType
POST_EVENT_TYPE_ATTEMPT_STARTED: PostEventType
POST_EVENT_TYPE_ATTEMPT_ENDED: PostEventType
POST_EVENT_TYPE_LEASE_EXPIRED: PostEventType
POST_EVENT_TYPE_MESSAGE_FOUND: PostEventType
POST_EVENT_TYPE_RETRY_REQUESTED: PostEventType
POST_EVENT_TYPE_RISK_ACCEPTED: PostEventType
POST_EVENT_TYPE_ABANDONED: PostEventType
POST_EVENT_TYPE_RETRACTED: PostEventType
POST_EVENT_TYPE_RETRACTION_FAILED: PostEventType
POST_EVENT_TYPE_RETRACTION_RETRIED: PostEventType
POST_EVENT_TYPE_EDIT_HELD: PostEventType
POST_EVENT_TYPE_APPROVED: PostEventType
POST_EVENT_TYPE_EDIT_DECLINED: PostEventType
POST_EVENT_TYPE_MESSAGE_UPDATED: PostEventType
POST_EVENT_TYPE_UPDATE_FAILED: PostEventType
CHANNEL_HEALTH_UNSPECIFIED: ChannelHealth
CHANNEL_HEALTH_UP: ChannelHealth
CHANNEL_HEALTH_DOWN: ChannelHealth

class Community(_message.Message):
    __slots__ = ("community_id", "channel", "destination", "require_approval", "post_url_template", "version", "create_time", "update_time", "allow_text_only", "mirrors", "update_messages", "review_posts")
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    POST_URL_TEMPLATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    ALLOW_TEXT_ONLY_FIELD_NUMBER: _ClassVar[int]
    MIRRORS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    REVIEW_POSTS_FIELD_NUMBER: _ClassVar[int]
    community_id: str
    channel: str
    destination: str
    require_approval: bool
    post_url_template: str
    version: int
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    allow_text_only: bool
    mirrors: _containers.RepeatedCompositeFieldContainer[Mirror]
    update_messages: bool
    review_posts: bool
    def __init__(self, community_id: _Optional[str] = ..., channel: _Optional[str] = ..., destination: _Optional[str] = ..., require_approval: _Optional[bool] = ..., post_url_template: _Optional[str] = ..., version: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., allow_text_only: _Optional[bool] = ..., mirrors: _Optional[_Iterable[_Union[Mirror, _Mapping]]] = ..., update_messages: _Optional[bool] = ..., review_posts: _Optional[bool] = ...) -> None: ...

class Mirror(_message.Message):
    __slots__ = ("channel", "destination")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    channel: str
    destination: str
    def __init__(self, channel: _Optional[str] = ..., destination: _Optional[str] = ...) -> None: ...

class Announcement(_message.Message):
    __slots__ = ("state", "message_id", "reason", "attempts", "next_attempt_time", "retraction_state", "announcement_id", "channel", "destination", "update_state")
    STATE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_ATTEMPT_TIME_FIELD_NUMBER: _ClassVar[int]
    RETRACTION_STATE_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    UPDATE_STATE_FIELD_NUMBER: _ClassVar[int]
    state: DeliveryState
    message_id: str
    reason: DeliveryReason
    attempts: int
    next_attempt_time: _timestamp_pb2.Timestamp
    retraction_state: RetractionState
    announcement_id: str
    channel: str
    destination: str
    update_state: UpdateState
    def __init__(self, state: _Optional[_Union[DeliveryState, str]] = ..., message_id: _Optional[str] = ..., reason: _Optional[_Union[DeliveryReason, str]] = ..., attempts: _Optional[int] = ..., next_attempt_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., retraction_state: _Optional[_Union[RetractionState, str]] = ..., announcement_id: _Optional[str] = ..., channel: _Optional[str] = ..., destination: _Optional[str] = ..., update_state: _Optional[_Union[UpdateState, str]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("message", "next_action", "announcement_id")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NEXT_ACTION_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    message: str
    next_action: NextAction
    announcement_id: str
    def __init__(self, message: _Optional[str] = ..., next_action: _Optional[_Union[NextAction, str]] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class Attachment(_message.Message):
    __slots__ = ("kind", "size_bytes", "width", "height", "duration", "poster", "playback", "media_id", "alt_text", "thumbnail")
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    POSTER_FIELD_NUMBER: _ClassVar[int]
    PLAYBACK_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_FIELD_NUMBER: _ClassVar[int]
    kind: _common_pb2.MediaKind
    size_bytes: int
    width: int
    height: int
    duration: _duration_pb2.Duration
    poster: _common_pb2.Link
    playback: _common_pb2.Link
    media_id: str
    alt_text: str
    thumbnail: _common_pb2.Link
    def __init__(self, kind: _Optional[_Union[_common_pb2.MediaKind, str]] = ..., size_bytes: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., poster: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., playback: _Optional[_Union[_common_pb2.Link, _Mapping]] = ..., media_id: _Optional[str] = ..., alt_text: _Optional[str] = ..., thumbnail: _Optional[_Union[_common_pb2.Link, _Mapping]] = ...) -> None: ...

class Post(_message.Message):
    __slots__ = ("post_id", "operation_id", "community_id", "author_id", "text", "alt_text", "media_id", "has_posting_rights", "content_state", "block_reason", "version", "announcement", "receipt", "attachment", "create_time", "update_time", "revision", "attachments", "announcements", "pending_revision")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    HAS_POSTING_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    CONTENT_STATE_FIELD_NUMBER: _ClassVar[int]
    BLOCK_REASON_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENTS_FIELD_NUMBER: _ClassVar[int]
    PENDING_REVISION_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    operation_id: str
    community_id: str
    author_id: str
    text: str
    alt_text: str
    media_id: str
    has_posting_rights: bool
    content_state: ContentState
    block_reason: BlockReason
    version: int
    announcement: Announcement
    receipt: Receipt
    attachment: Attachment
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    revision: int
    attachments: _containers.RepeatedCompositeFieldContainer[Attachment]
    announcements: _containers.RepeatedCompositeFieldContainer[Announcement]
    pending_revision: PostRevision
    def __init__(self, post_id: _Optional[str] = ..., operation_id: _Optional[str] = ..., community_id: _Optional[str] = ..., author_id: _Optional[str] = ..., text: _Optional[str] = ..., alt_text: _Optional[str] = ..., media_id: _Optional[str] = ..., has_posting_rights: _Optional[bool] = ..., content_state: _Optional[_Union[ContentState, str]] = ..., block_reason: _Optional[_Union[BlockReason, str]] = ..., version: _Optional[int] = ..., announcement: _Optional[_Union[Announcement, _Mapping]] = ..., receipt: _Optional[_Union[Receipt, _Mapping]] = ..., attachment: _Optional[_Union[Attachment, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., revision: _Optional[int] = ..., attachments: _Optional[_Iterable[_Union[Attachment, _Mapping]]] = ..., announcements: _Optional[_Iterable[_Union[Announcement, _Mapping]]] = ..., pending_revision: _Optional[_Union[PostRevision, _Mapping]] = ...) -> None: ...

class GetCallerRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetCallerResponse(_message.Message):
    __slots__ = ("tenant_id", "actor_id", "roles")
    TENANT_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    tenant_id: str
    actor_id: str
    roles: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, tenant_id: _Optional[str] = ..., actor_id: _Optional[str] = ..., roles: _Optional[_Iterable[str]] = ...) -> None: ...

class PutCommunityRequest(_message.Message):
    __slots__ = ("community", "expected_version", "operation_id")
    COMMUNITY_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    community: Community
    expected_version: int
    operation_id: str
    def __init__(self, community: _Optional[_Union[Community, _Mapping]] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class PutCommunityResponse(_message.Message):
    __slots__ = ("community", "replayed")
    COMMUNITY_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    community: Community
    replayed: bool
    def __init__(self, community: _Optional[_Union[Community, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class GetCommunityRequest(_message.Message):
    __slots__ = ("community_id",)
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    community_id: str
    def __init__(self, community_id: _Optional[str] = ...) -> None: ...

class GetCommunityResponse(_message.Message):
    __slots__ = ("community",)
    COMMUNITY_FIELD_NUMBER: _ClassVar[int]
    community: Community
    def __init__(self, community: _Optional[_Union[Community, _Mapping]] = ...) -> None: ...

class ListCommunitiesRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCommunitiesResponse(_message.Message):
    __slots__ = ("communities", "next_page_token")
    COMMUNITIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    communities: _containers.RepeatedCompositeFieldContainer[Community]
    next_page_token: str
    def __init__(self, communities: _Optional[_Iterable[_Union[Community, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListCommunityTermsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCommunityTermsResponse(_message.Message):
    __slots__ = ("communities", "next_page_token")
    COMMUNITIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    communities: _containers.RepeatedCompositeFieldContainer[Community]
    next_page_token: str
    def __init__(self, communities: _Optional[_Iterable[_Union[Community, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SubmitPostRequest(_message.Message):
    __slots__ = ("operation_id", "community_id", "text", "media_id", "alt_text", "has_posting_rights", "wait", "attachments")
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    HAS_POSTING_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    operation_id: str
    community_id: str
    text: str
    media_id: str
    alt_text: str
    has_posting_rights: bool
    wait: _duration_pb2.Duration
    attachments: _containers.RepeatedCompositeFieldContainer[Attachment]
    def __init__(self, operation_id: _Optional[str] = ..., community_id: _Optional[str] = ..., text: _Optional[str] = ..., media_id: _Optional[str] = ..., alt_text: _Optional[str] = ..., has_posting_rights: _Optional[bool] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., attachments: _Optional[_Iterable[_Union[Attachment, _Mapping]]] = ...) -> None: ...

class SubmitPostResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class GetPostRequest(_message.Message):
    __slots__ = ("post_id", "wait")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    wait: _duration_pb2.Duration
    def __init__(self, post_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetPostResponse(_message.Message):
    __slots__ = ("post",)
    POST_FIELD_NUMBER: _ClassVar[int]
    post: Post
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ...) -> None: ...

class ListPostsRequest(_message.Message):
    __slots__ = ("community_id", "author_id", "content_states", "delivery_states", "page_size", "page_token", "retraction_states", "awaiting_review", "channel")
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_ID_FIELD_NUMBER: _ClassVar[int]
    CONTENT_STATES_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_STATES_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RETRACTION_STATES_FIELD_NUMBER: _ClassVar[int]
    AWAITING_REVIEW_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    community_id: str
    author_id: str
    content_states: _containers.RepeatedScalarFieldContainer[ContentState]
    delivery_states: _containers.RepeatedScalarFieldContainer[DeliveryState]
    page_size: int
    page_token: str
    retraction_states: _containers.RepeatedScalarFieldContainer[RetractionState]
    awaiting_review: bool
    channel: str
    def __init__(self, community_id: _Optional[str] = ..., author_id: _Optional[str] = ..., content_states: _Optional[_Iterable[_Union[ContentState, str]]] = ..., delivery_states: _Optional[_Iterable[_Union[DeliveryState, str]]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., retraction_states: _Optional[_Iterable[_Union[RetractionState, str]]] = ..., awaiting_review: _Optional[bool] = ..., channel: _Optional[str] = ...) -> None: ...

class ListPostsResponse(_message.Message):
    __slots__ = ("posts", "next_page_token")
    POSTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    posts: _containers.RepeatedCompositeFieldContainer[Post]
    next_page_token: str
    def __init__(self, posts: _Optional[_Iterable[_Union[Post, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class EditPostRequest(_message.Message):
    __slots__ = ("operation_id", "post_id", "expected_version", "update_mask", "text", "alt_text", "media_id", "has_posting_rights", "wait", "attachments")
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    UPDATE_MASK_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    HAS_POSTING_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    operation_id: str
    post_id: str
    expected_version: int
    update_mask: _field_mask_pb2.FieldMask
    text: str
    alt_text: str
    media_id: str
    has_posting_rights: bool
    wait: _duration_pb2.Duration
    attachments: _containers.RepeatedCompositeFieldContainer[Attachment]
    def __init__(self, operation_id: _Optional[str] = ..., post_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., update_mask: _Optional[_Union[_field_mask_pb2.FieldMask, _Mapping]] = ..., text: _Optional[str] = ..., alt_text: _Optional[str] = ..., media_id: _Optional[str] = ..., has_posting_rights: _Optional[bool] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., attachments: _Optional[_Iterable[_Union[Attachment, _Mapping]]] = ...) -> None: ...

class EditPostResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class PostRevision(_message.Message):
    __slots__ = ("revision", "text", "alt_text", "media_id", "has_posting_rights", "replace_time", "attachments")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    MEDIA_ID_FIELD_NUMBER: _ClassVar[int]
    HAS_POSTING_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_TIME_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    revision: int
    text: str
    alt_text: str
    media_id: str
    has_posting_rights: bool
    replace_time: _timestamp_pb2.Timestamp
    attachments: _containers.RepeatedCompositeFieldContainer[Attachment]
    def __init__(self, revision: _Optional[int] = ..., text: _Optional[str] = ..., alt_text: _Optional[str] = ..., media_id: _Optional[str] = ..., has_posting_rights: _Optional[bool] = ..., replace_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., attachments: _Optional[_Iterable[_Union[Attachment, _Mapping]]] = ...) -> None: ...

class ListPostRevisionsRequest(_message.Message):
    __slots__ = ("post_id", "page_size", "page_token")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    page_size: int
    page_token: str
    def __init__(self, post_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPostRevisionsResponse(_message.Message):
    __slots__ = ("revisions", "next_page_token")
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    revisions: _containers.RepeatedCompositeFieldContainer[PostRevision]
    next_page_token: str
    def __init__(self, revisions: _Optional[_Iterable[_Union[PostRevision, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeletePostRequest(_message.Message):
    __slots__ = ("post_id", "expected_version", "operation_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    expected_version: int
    operation_id: str
    def __init__(self, post_id: _Optional[str] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class DeletePostResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("report_id", "post_id", "community_id", "reporter_id", "state", "reason", "text", "alt_text", "revision", "create_time", "resolver_id", "resolve_time", "alt_texts")
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    REPORTER_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    RESOLVER_ID_FIELD_NUMBER: _ClassVar[int]
    RESOLVE_TIME_FIELD_NUMBER: _ClassVar[int]
    ALT_TEXTS_FIELD_NUMBER: _ClassVar[int]
    report_id: str
    post_id: str
    community_id: str
    reporter_id: str
    state: ReportState
    reason: str
    text: str
    alt_text: str
    revision: int
    create_time: _timestamp_pb2.Timestamp
    resolver_id: str
    resolve_time: _timestamp_pb2.Timestamp
    alt_texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, report_id: _Optional[str] = ..., post_id: _Optional[str] = ..., community_id: _Optional[str] = ..., reporter_id: _Optional[str] = ..., state: _Optional[_Union[ReportState, str]] = ..., reason: _Optional[str] = ..., text: _Optional[str] = ..., alt_text: _Optional[str] = ..., revision: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., resolver_id: _Optional[str] = ..., resolve_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., alt_texts: _Optional[_Iterable[str]] = ...) -> None: ...

class ReportPostRequest(_message.Message):
    __slots__ = ("post_id", "reason", "operation_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    reason: str
    operation_id: str
    def __init__(self, post_id: _Optional[str] = ..., reason: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ReportPostResponse(_message.Message):
    __slots__ = ("report", "replayed")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    report: Report
    replayed: bool
    def __init__(self, report: _Optional[_Union[Report, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ListReportsRequest(_message.Message):
    __slots__ = ("post_id", "community_id", "states", "page_size", "page_token")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    community_id: str
    states: _containers.RepeatedScalarFieldContainer[ReportState]
    page_size: int
    page_token: str
    def __init__(self, post_id: _Optional[str] = ..., community_id: _Optional[str] = ..., states: _Optional[_Iterable[_Union[ReportState, str]]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListReportsResponse(_message.Message):
    __slots__ = ("reports", "next_page_token")
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    next_page_token: str
    def __init__(self, reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ModeratePostRequest(_message.Message):
    __slots__ = ("post_id", "action", "expected_version", "operation_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    action: ModerationAction
    expected_version: int
    operation_id: str
    def __init__(self, post_id: _Optional[str] = ..., action: _Optional[_Union[ModerationAction, str]] = ..., expected_version: _Optional[int] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ModeratePostResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class RetryAnnouncementRequest(_message.Message):
    __slots__ = ("post_id", "accept_duplicate_risk", "expected_attempts", "wait", "operation_id", "announcement_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_DUPLICATE_RISK_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    accept_duplicate_risk: bool
    expected_attempts: int
    wait: _duration_pb2.Duration
    operation_id: str
    announcement_id: str
    def __init__(self, post_id: _Optional[str] = ..., accept_duplicate_risk: _Optional[bool] = ..., expected_attempts: _Optional[int] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., operation_id: _Optional[str] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class RetryAnnouncementResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ResolveAnnouncementRequest(_message.Message):
    __slots__ = ("post_id", "expected_attempts", "resolution", "message_id", "operation_id", "announcement_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    expected_attempts: int
    resolution: Resolution
    message_id: str
    operation_id: str
    announcement_id: str
    def __init__(self, post_id: _Optional[str] = ..., expected_attempts: _Optional[int] = ..., resolution: _Optional[_Union[Resolution, str]] = ..., message_id: _Optional[str] = ..., operation_id: _Optional[str] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class ResolveAnnouncementResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class BatchRetryAnnouncementsRequest(_message.Message):
    __slots__ = ("channel", "community_id", "states", "start_time", "end_time", "accept_duplicate_risk", "validate_only", "operation_id", "limit")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_DUPLICATE_RISK_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    channel: str
    community_id: str
    states: _containers.RepeatedScalarFieldContainer[DeliveryState]
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    accept_duplicate_risk: bool
    validate_only: bool
    operation_id: str
    limit: int
    def __init__(self, channel: _Optional[str] = ..., community_id: _Optional[str] = ..., states: _Optional[_Iterable[_Union[DeliveryState, str]]] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., accept_duplicate_risk: _Optional[bool] = ..., validate_only: _Optional[bool] = ..., operation_id: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class BatchRetryAnnouncementsResponse(_message.Message):
    __slots__ = ("failed_count", "unknown_count", "replayed", "remaining_count")
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_COUNT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    REMAINING_COUNT_FIELD_NUMBER: _ClassVar[int]
    failed_count: int
    unknown_count: int
    replayed: bool
    remaining_count: int
    def __init__(self, failed_count: _Optional[int] = ..., unknown_count: _Optional[int] = ..., replayed: _Optional[bool] = ..., remaining_count: _Optional[int] = ...) -> None: ...

class BatchResolveAnnouncementsRequest(_message.Message):
    __slots__ = ("channel", "community_id", "states", "start_time", "end_time", "resolution", "validate_only", "operation_id", "limit")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_ONLY_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    channel: str
    community_id: str
    states: _containers.RepeatedScalarFieldContainer[DeliveryState]
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    resolution: Resolution
    validate_only: bool
    operation_id: str
    limit: int
    def __init__(self, channel: _Optional[str] = ..., community_id: _Optional[str] = ..., states: _Optional[_Iterable[_Union[DeliveryState, str]]] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., resolution: _Optional[_Union[Resolution, str]] = ..., validate_only: _Optional[bool] = ..., operation_id: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class BatchResolveAnnouncementsResponse(_message.Message):
    __slots__ = ("failed_count", "unknown_count", "replayed", "remaining_count")
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_COUNT_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    REMAINING_COUNT_FIELD_NUMBER: _ClassVar[int]
    failed_count: int
    unknown_count: int
    replayed: bool
    remaining_count: int
    def __init__(self, failed_count: _Optional[int] = ..., unknown_count: _Optional[int] = ..., replayed: _Optional[bool] = ..., remaining_count: _Optional[int] = ...) -> None: ...

class RetryRetractionRequest(_message.Message):
    __slots__ = ("post_id", "operation_id", "announcement_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    operation_id: str
    announcement_id: str
    def __init__(self, post_id: _Optional[str] = ..., operation_id: _Optional[str] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class RetryRetractionResponse(_message.Message):
    __slots__ = ("post", "replayed")
    POST_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    post: Post
    replayed: bool
    def __init__(self, post: _Optional[_Union[Post, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class AnnouncementAttempt(_message.Message):
    __slots__ = ("attempt", "cause", "risk_accepted_by", "channel", "destination", "dedupe_key", "start_time", "end_time", "outcome", "detail", "message_id", "look_ups", "look_up_detail", "found_time", "found_by", "found_message_id")
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    RISK_ACCEPTED_BY_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    DEDUPE_KEY_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    LOOK_UPS_FIELD_NUMBER: _ClassVar[int]
    LOOK_UP_DETAIL_FIELD_NUMBER: _ClassVar[int]
    FOUND_TIME_FIELD_NUMBER: _ClassVar[int]
    FOUND_BY_FIELD_NUMBER: _ClassVar[int]
    FOUND_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    cause: AttemptCause
    risk_accepted_by: str
    channel: str
    destination: str
    dedupe_key: str
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    outcome: AttemptOutcome
    detail: str
    message_id: str
    look_ups: int
    look_up_detail: str
    found_time: _timestamp_pb2.Timestamp
    found_by: str
    found_message_id: str
    def __init__(self, attempt: _Optional[int] = ..., cause: _Optional[_Union[AttemptCause, str]] = ..., risk_accepted_by: _Optional[str] = ..., channel: _Optional[str] = ..., destination: _Optional[str] = ..., dedupe_key: _Optional[str] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., outcome: _Optional[_Union[AttemptOutcome, str]] = ..., detail: _Optional[str] = ..., message_id: _Optional[str] = ..., look_ups: _Optional[int] = ..., look_up_detail: _Optional[str] = ..., found_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., found_by: _Optional[str] = ..., found_message_id: _Optional[str] = ...) -> None: ...

class ListAnnouncementAttemptsRequest(_message.Message):
    __slots__ = ("post_id", "page_size", "page_token", "announcement_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    page_size: int
    page_token: str
    announcement_id: str
    def __init__(self, post_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class ListAnnouncementAttemptsResponse(_message.Message):
    __slots__ = ("attempts", "next_page_token")
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    attempts: _containers.RepeatedCompositeFieldContainer[AnnouncementAttempt]
    next_page_token: str
    def __init__(self, attempts: _Optional[_Iterable[_Union[AnnouncementAttempt, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PostEvent(_message.Message):
    __slots__ = ("post_id", "sequence", "type", "tenant_id", "actor_id", "time", "old_content_state", "new_content_state", "old_delivery_state", "new_delivery_state", "version", "attempts", "community_id", "announcement_id")
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TENANT_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    OLD_CONTENT_STATE_FIELD_NUMBER: _ClassVar[int]
    NEW_CONTENT_STATE_FIELD_NUMBER: _ClassVar[int]
    OLD_DELIVERY_STATE_FIELD_NUMBER: _ClassVar[int]
    NEW_DELIVERY_STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    ANNOUNCEMENT_ID_FIELD_NUMBER: _ClassVar[int]
    post_id: str
    sequence: int
    type: PostEventType
    tenant_id: str
    actor_id: str
    time: _timestamp_pb2.Timestamp
    old_content_state: ContentState
    new_content_state: ContentState
    old_delivery_state: DeliveryState
    new_delivery_state: DeliveryState
    version: int
    attempts: int
    community_id: str
    announcement_id: str
    def __init__(self, post_id: _Optional[str] = ..., sequence: _Optional[int] = ..., type: _Optional[_Union[PostEventType, str]] = ..., tenant_id: _Optional[str] = ..., actor_id: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., old_content_state: _Optional[_Union[ContentState, str]] = ..., new_content_state: _Optional[_Union[ContentState, str]] = ..., old_delivery_state: _Optional[_Union[DeliveryState, str]] = ..., new_delivery_state: _Optional[_Union[DeliveryState, str]] = ..., version: _Optional[int] = ..., attempts: _Optional[int] = ..., community_id: _Optional[str] = ..., announcement_id: _Optional[str] = ...) -> None: ...

class ListPostEventsRequest(_message.Message):
    __slots__ = ("after", "wait", "post_id", "page_size")
    AFTER_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    POST_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    after: str
    wait: _duration_pb2.Duration
    post_id: str
    page_size: int
    def __init__(self, after: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., post_id: _Optional[str] = ..., page_size: _Optional[int] = ...) -> None: ...

class ListPostEventsResponse(_message.Message):
    __slots__ = ("events", "cursor", "held_back")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    HELD_BACK_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[PostEvent]
    cursor: str
    held_back: bool
    def __init__(self, events: _Optional[_Iterable[_Union[PostEvent, _Mapping]]] = ..., cursor: _Optional[str] = ..., held_back: _Optional[bool] = ...) -> None: ...

class Channel(_message.Message):
    __slots__ = ("channel", "kind", "paused", "health", "last_fault", "next_probe_time", "can_look_up", "can_update", "can_retract", "down_rooms")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    LAST_FAULT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PROBE_TIME_FIELD_NUMBER: _ClassVar[int]
    CAN_LOOK_UP_FIELD_NUMBER: _ClassVar[int]
    CAN_UPDATE_FIELD_NUMBER: _ClassVar[int]
    CAN_RETRACT_FIELD_NUMBER: _ClassVar[int]
    DOWN_ROOMS_FIELD_NUMBER: _ClassVar[int]
    channel: str
    kind: str
    paused: bool
    health: ChannelHealth
    last_fault: str
    next_probe_time: _timestamp_pb2.Timestamp
    can_look_up: bool
    can_update: bool
    can_retract: bool
    down_rooms: _containers.RepeatedCompositeFieldContainer[DownRoom]
    def __init__(self, channel: _Optional[str] = ..., kind: _Optional[str] = ..., paused: _Optional[bool] = ..., health: _Optional[_Union[ChannelHealth, str]] = ..., last_fault: _Optional[str] = ..., next_probe_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., can_look_up: _Optional[bool] = ..., can_update: _Optional[bool] = ..., can_retract: _Optional[bool] = ..., down_rooms: _Optional[_Iterable[_Union[DownRoom, _Mapping]]] = ...) -> None: ...

class DownRoom(_message.Message):
    __slots__ = ("community_id", "destination", "last_fault", "next_probe_time")
    COMMUNITY_ID_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    LAST_FAULT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PROBE_TIME_FIELD_NUMBER: _ClassVar[int]
    community_id: str
    destination: str
    last_fault: str
    next_probe_time: _timestamp_pb2.Timestamp
    def __init__(self, community_id: _Optional[str] = ..., destination: _Optional[str] = ..., last_fault: _Optional[str] = ..., next_probe_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListChannelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListChannelsResponse(_message.Message):
    __slots__ = ("channels",)
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    channels: _containers.RepeatedCompositeFieldContainer[Channel]
    def __init__(self, channels: _Optional[_Iterable[_Union[Channel, _Mapping]]] = ...) -> None: ...

class PauseChannelRequest(_message.Message):
    __slots__ = ("channel", "operation_id")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    channel: str
    operation_id: str
    def __init__(self, channel: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class PauseChannelResponse(_message.Message):
    __slots__ = ("channel", "replayed")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    channel: Channel
    replayed: bool
    def __init__(self, channel: _Optional[_Union[Channel, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class ResumeChannelRequest(_message.Message):
    __slots__ = ("channel", "operation_id")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    channel: str
    operation_id: str
    def __init__(self, channel: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class ResumeChannelResponse(_message.Message):
    __slots__ = ("channel", "replayed")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    channel: Channel
    replayed: bool
    def __init__(self, channel: _Optional[_Union[Channel, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class CheckChannelRequest(_message.Message):
    __slots__ = ("channel", "destination")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    channel: str
    destination: str
    def __init__(self, channel: _Optional[str] = ..., destination: _Optional[str] = ...) -> None: ...

class ChannelCheck(_message.Message):
    __slots__ = ("name", "ok", "detail")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OK_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    name: str
    ok: bool
    detail: str
    def __init__(self, name: _Optional[str] = ..., ok: _Optional[bool] = ..., detail: _Optional[str] = ...) -> None: ...

class CheckChannelResponse(_message.Message):
    __slots__ = ("ok", "checks")
    OK_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    ok: bool
    checks: _containers.RepeatedCompositeFieldContainer[ChannelCheck]
    def __init__(self, ok: _Optional[bool] = ..., checks: _Optional[_Iterable[_Union[ChannelCheck, _Mapping]]] = ...) -> None: ...

class ReasonCount(_message.Message):
    __slots__ = ("reason", "count")
    REASON_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    reason: DeliveryReason
    count: int
    def __init__(self, reason: _Optional[_Union[DeliveryReason, str]] = ..., count: _Optional[int] = ...) -> None: ...

class DeliveryStats(_message.Message):
    __slots__ = ("channel", "state", "count", "oldest_age", "reasons")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    OLDEST_AGE_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    channel: str
    state: DeliveryState
    count: int
    oldest_age: _duration_pb2.Duration
    reasons: _containers.RepeatedCompositeFieldContainer[ReasonCount]
    def __init__(self, channel: _Optional[str] = ..., state: _Optional[_Union[DeliveryState, str]] = ..., count: _Optional[int] = ..., oldest_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., reasons: _Optional[_Iterable[_Union[ReasonCount, _Mapping]]] = ...) -> None: ...

class RetractionStats(_message.Message):
    __slots__ = ("channel", "pending", "failed")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    channel: str
    pending: int
    failed: int
    def __init__(self, channel: _Optional[str] = ..., pending: _Optional[int] = ..., failed: _Optional[int] = ...) -> None: ...

class CommunityPostServiceGetQueueStatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CommunityPostServiceGetQueueStatsResponse(_message.Message):
    __slots__ = ("deliveries", "retractions", "jobs", "feed_lag", "media_feed_lag")
    DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    RETRACTIONS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    FEED_LAG_FIELD_NUMBER: _ClassVar[int]
    MEDIA_FEED_LAG_FIELD_NUMBER: _ClassVar[int]
    deliveries: _containers.RepeatedCompositeFieldContainer[DeliveryStats]
    retractions: _containers.RepeatedCompositeFieldContainer[RetractionStats]
    jobs: _containers.RepeatedCompositeFieldContainer[_common_pb2.JobStats]
    feed_lag: _duration_pb2.Duration
    media_feed_lag: _duration_pb2.Duration
    def __init__(self, deliveries: _Optional[_Iterable[_Union[DeliveryStats, _Mapping]]] = ..., retractions: _Optional[_Iterable[_Union[RetractionStats, _Mapping]]] = ..., jobs: _Optional[_Iterable[_Union[_common_pb2.JobStats, _Mapping]]] = ..., feed_lag: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., media_feed_lag: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CommunityPostServiceListJobsRequest(_message.Message):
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

class CommunityPostServiceListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_common_pb2.Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[_common_pb2.Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CommunityPostServiceRetryJobRequest(_message.Message):
    __slots__ = ("job_id", "operation_id")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    operation_id: str
    def __init__(self, job_id: _Optional[str] = ..., operation_id: _Optional[str] = ...) -> None: ...

class CommunityPostServiceRetryJobResponse(_message.Message):
    __slots__ = ("job", "replayed")
    JOB_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    job: _common_pb2.Job
    replayed: bool
    def __init__(self, job: _Optional[_Union[_common_pb2.Job, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class CommunityPostServiceEraseActorRequest(_message.Message):
    __slots__ = ("actor_id", "operation_id", "wait")
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATION_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    actor_id: str
    operation_id: str
    wait: _duration_pb2.Duration
    def __init__(self, actor_id: _Optional[str] = ..., operation_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CommunityPostServiceEraseActorResponse(_message.Message):
    __slots__ = ("erasure", "replayed")
    ERASURE_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    erasure: _common_pb2.Erasure
    replayed: bool
    def __init__(self, erasure: _Optional[_Union[_common_pb2.Erasure, _Mapping]] = ..., replayed: _Optional[bool] = ...) -> None: ...

class CommunityPostServiceGetErasureRequest(_message.Message):
    __slots__ = ("erasure_id", "wait")
    ERASURE_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    erasure_id: str
    wait: _duration_pb2.Duration
    def __init__(self, erasure_id: _Optional[str] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CommunityPostServiceGetErasureResponse(_message.Message):
    __slots__ = ("erasure",)
    ERASURE_FIELD_NUMBER: _ClassVar[int]
    erasure: _common_pb2.Erasure
    def __init__(self, erasure: _Optional[_Union[_common_pb2.Erasure, _Mapping]] = ...) -> None: ...

class CommunityPostServiceListErasuresRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class CommunityPostServiceListErasuresResponse(_message.Message):
    __slots__ = ("erasures", "next_page_token")
    ERASURES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    erasures: _containers.RepeatedCompositeFieldContainer[_common_pb2.Erasure]
    next_page_token: str
    def __init__(self, erasures: _Optional[_Iterable[_Union[_common_pb2.Erasure, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
