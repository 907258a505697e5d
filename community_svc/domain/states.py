"""A post, its states and the moves between them. No I/O."""

import unicodedata
from datetime import datetime
from enum import auto
from typing import NamedTuple
from uuid import UUID

from shared.enums import WireEnum


class ContentState(WireEnum):
    VISIBLE = auto()
    PENDING_APPROVAL = auto()
    BLOCKED = auto()
    DELETED = auto()


class BlockReason(WireEnum):
    HIDDEN_BY_MODERATOR = auto()
    POSTING_RIGHTS_NOT_CONFIRMED = auto()
    ALT_TEXT_REQUIRED = auto()
    MEDIA_DELETED = auto()
    MEDIA_REJECTED = auto()


class MediaState(WireEnum):
    """Those of the approval service's states that a posted media can be in."""

    READY = auto()
    IN_REVIEW = auto()
    APPROVED = auto()
    REJECTED = auto()
    DELETED = auto()


class DeliveryState(WireEnum):
    NOT_APPLICABLE = auto()
    QUEUED = auto()
    SENDING = auto()
    SENT = auto()
    FAILED = auto()
    UNKNOWN = auto()
    CANCELLED = auto()
    ABANDONED = auto()


class DeliveryReason(WireEnum):
    REFUSED = auto()
    TEMPORARILY_UNAVAILABLE = auto()
    RATE_LIMITED = auto()
    NO_CONFIRMATION = auto()
    LEASE_EXPIRED = auto()


class RetractionState(WireEnum):
    PENDING = auto()
    RETRACTED = auto()
    FAILED = auto()


class AttemptCause(WireEnum):
    NOT_YET_SENT = auto()
    DEDUPE_WINDOW = auto()
    RISK_ACCEPTED = auto()


class AttemptOutcome(WireEnum):
    IN_FLIGHT = auto()
    DELIVERED = auto()
    REFUSED = auto()
    UNCERTAIN = auto()


class ReportState(WireEnum):
    OPEN = auto()
    ACTIONED = auto()
    DISMISSED = auto()


class PostEventType(WireEnum):
    SUBMITTED = auto()
    EDITED = auto()
    DELETED = auto()
    REPORTED = auto()
    HIDDEN = auto()
    RESTORED = auto()
    REPORTS_DISMISSED = auto()
    MEDIA_CHANGED = auto()
    RELEASED = auto()
    ATTEMPT_STARTED = auto()
    ATTEMPT_ENDED = auto()
    LEASE_EXPIRED = auto()
    MESSAGE_FOUND = auto()
    RETRY_REQUESTED = auto()
    RISK_ACCEPTED = auto()
    ABANDONED = auto()
    RETRACTED = auto()
    RETRACTION_FAILED = auto()
    RETRACTION_RETRIED = auto()


_D = DeliveryState
DELIVERY_MOVES: dict[DeliveryState, set[DeliveryState]] = {
    _D.NOT_APPLICABLE: {_D.QUEUED},
    # To SENT and UNKNOWN only as a resend: an earlier receipt turns up, or it is called off.
    _D.QUEUED: {_D.SENDING, _D.CANCELLED, _D.SENT, _D.UNKNOWN},
    _D.SENDING: {_D.SENT, _D.FAILED, _D.UNKNOWN, _D.CANCELLED},
    _D.SENT: set(),
    _D.FAILED: {_D.QUEUED, _D.SENDING, _D.CANCELLED, _D.ABANDONED},
    _D.UNKNOWN: {_D.SENT, _D.QUEUED, _D.SENDING, _D.ABANDONED},
    _D.CANCELLED: {_D.QUEUED},
    _D.ABANDONED: {_D.SENT},
}
LIVE = frozenset(ContentState) - {ContentState.DELETED}


class Post(NamedTuple):
    """A row of `posts`. The announcement is part of it, so that one lock covers both."""

    post_id: UUID
    tenant_id: str
    community_id: str
    author_id: str
    operation_id: str
    create_time: datetime
    update_time: datetime

    # The facts that `judge` derives the content state from.
    text: str
    alt_text: str
    media_id: UUID | None
    has_posting_rights: bool
    requires_approval: bool
    # Where the announcement goes. It follows the community until a message may be out.
    channel: str
    destination: str
    delivery_time: datetime

    hidden: bool = False
    content_state: ContentState = ContentState.PENDING_APPROVAL
    block_reason: BlockReason | None = None
    version: int = 1
    revision: int = 1
    # Of the latest event.
    sequence: int = 1
    traceparent: str | None = None

    delivery_state: DeliveryState = DeliveryState.NOT_APPLICABLE
    delivery_reason: DeliveryReason | None = None
    attempts: int = 0
    # Attempts that count against the limit on tries.
    failures: int = 0
    attempt_time: datetime | None = None
    next_attempt_time: datetime | None = None
    lease_expire_time: datetime | None = None
    # The envelope, kept unchanged for as long as any attempt may have landed.
    message_key: str | None = None
    message_sender: str | None = None
    message_body: str | None = None
    message_id: str | None = None
    # The start of the first attempt that may have landed. Only a receipt clears it.
    doubt_since: datetime | None = None
    # Who allowed the next attempt in spite of that doubt.
    risk_accepted_by: str | None = None
    look_ups: int = 0
    next_look_up_time: datetime | None = None
    # Any message that is out must be retracted, and none may be sent again.
    withdrawn: bool = False
    retraction_state: RetractionState | None = None

    @property
    def visible(self) -> bool:
        return self.content_state is ContentState.VISIBLE

    @property
    def deleted(self) -> bool:
        return self.content_state is ContentState.DELETED

    @property
    def message_may_be_out(self) -> bool:
        return self.delivery_state in (_D.SENDING, _D.SENT) or self.doubt_since is not None


def judge(post: Post, media: MediaState) -> Post:
    """Derive a live post's content state. No edit or restore can undo another block."""
    blocks = {
        BlockReason.HIDDEN_BY_MODERATOR: post.hidden,
        BlockReason.POSTING_RIGHTS_NOT_CONFIRMED: not post.has_posting_rights,
        BlockReason.ALT_TEXT_REQUIRED: _is_blank(post.alt_text),
        BlockReason.MEDIA_DELETED: media is MediaState.DELETED,
        BlockReason.MEDIA_REJECTED: media is MediaState.REJECTED,
    }
    reason = next((reason for reason, applies in blocks.items() if applies), None)
    if reason:
        state = ContentState.BLOCKED
    elif not media.known or (post.requires_approval and media is not MediaState.APPROVED):
        state = ContentState.PENDING_APPROVAL
    else:
        state = ContentState.VISIBLE
    return post._replace(content_state=state, block_reason=reason)


def next_version(post: Post, now: datetime) -> Post:
    return post._replace(version=post.version + 1, update_time=now)


def _is_blank(text: str) -> bool:
    # Spaces, controls and zero-width marks give a screen reader nothing to say.
    return all(unicodedata.category(char) in ("Zs", "Zl", "Zp", "Cc", "Cf") for char in text)
