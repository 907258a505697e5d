"""What a front end tells the author. A saved post is never said to have failed."""

from enum import auto

from community_svc.domain.states import (
    BlockReason,
    ContentState,
    DeliveryReason,
    DeliveryState,
    Post,
)
from shared.enums import WireEnum


class NextAction(WireEnum):
    NONE = auto()
    EDIT = auto()
    WAIT = auto()
    RETRY_ANNOUNCEMENT = auto()
    CHECK_CHANNEL = auto()


Receipt = tuple[str, NextAction]

# For a state or reason of a later release.
_SAVED: Receipt = ("Your post is saved.", NextAction.NONE)
_BLOCKED: dict[BlockReason, Receipt] = {
    BlockReason.HIDDEN_BY_MODERATOR: (
        "A moderator has hidden your post. Only a moderator can restore it.",
        NextAction.NONE,
    ),
    BlockReason.POSTING_RIGHTS_NOT_CONFIRMED: (
        "Your post is saved. To show it, confirm that you have the rights to post this media.",
        NextAction.EDIT,
    ),
    BlockReason.ALT_TEXT_REQUIRED: (
        "Your post is saved. To show it, add alt text that describes the media.",
        NextAction.EDIT,
    ),
    BlockReason.MEDIA_DELETED: (
        "Your post is saved, but its media was deleted. To show it, choose other media.",
        NextAction.EDIT,
    ),
    BlockReason.MEDIA_REJECTED: (
        "Your post is saved, but its media was rejected. To show it, choose other media.",
        NextAction.EDIT,
    ),
}
_VISIBLE: dict[DeliveryState, Receipt] = {
    DeliveryState.QUEUED: ("Your post is saved and waiting to be announced.", NextAction.WAIT),
    DeliveryState.SENDING: ("Your post is saved and is being announced.", NextAction.WAIT),
    DeliveryState.SENT: ("Your post is saved and was announced.", NextAction.NONE),
    DeliveryState.UNKNOWN: (
        "Your post is saved. Its announcement is unconfirmed: check whether it is in the channel.",
        NextAction.CHECK_CHANNEL,
    ),
    DeliveryState.ABANDONED: (
        "Your post is saved. Its announcement was given up.",
        NextAction.NONE,
    ),
}


def receipt_for(post: Post) -> Receipt:
    if post.deleted:
        return "This post was deleted.", NextAction.NONE
    if post.content_state is ContentState.PENDING_APPROVAL:
        return "Your post is saved and waiting for its media to be approved.", NextAction.WAIT
    if post.block_reason:
        return _BLOCKED.get(post.block_reason, _SAVED)
    if post.withdrawn and post.delivery_state is DeliveryState.SENT:
        return "Your post is saved. Its announcement was withdrawn.", NextAction.NONE
    if post.delivery_state is DeliveryState.FAILED:
        return f"Your post is saved. {_why_not_announced(post)}", NextAction.RETRY_ANNOUNCEMENT
    return _VISIBLE.get(post.delivery_state, _SAVED) if post.visible else _SAVED


def _why_not_announced(post: Post) -> str:
    if post.next_attempt_time:
        return "Its announcement is late."
    if post.delivery_reason is DeliveryReason.REFUSED:
        return "The chat refused its announcement, and it will not be sent unless someone retries."
    return "The chat could not be reached, and it will not be announced unless someone retries."
