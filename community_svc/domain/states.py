"""The states of posts and announcements, and the moves between them."""

from enum import auto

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


class UpdateState(WireEnum):
    PENDING = auto()
    UPDATED = auto()
    FAILED = auto()
    UNSUPPORTED = auto()


class ChannelHealth(WireEnum):
    UP = auto()
    DOWN = auto()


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
    EDIT_HELD = auto()
    APPROVED = auto()
    EDIT_DECLINED = auto()
    MESSAGE_UPDATED = auto()
    UPDATE_FAILED = auto()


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
