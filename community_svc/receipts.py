"""What a front end tells the author. A saved post is never said to have failed."""

from enum import auto

from community_svc.states import BlockReason, ContentState, DeliveryState, Post
from shared.enums import WireEnum


class NextAction(WireEnum):
    NONE = auto()
    EDIT = auto()
    WAIT = auto()
    RETRY_ANNOUNCEMENT = auto()
    CHECK_CHANNEL = auto()


Receipt = tuple[str, NextAction]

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
    DeliveryState.FAILED: (
        "Your post is saved. Its announcement is late.",
        NextAction.RETRY_ANNOUNCEMENT,
    ),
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
    if post.content_state is ContentState.DELETED:
        return "This post was deleted.", NextAction.NONE
    if post.content_state is ContentState.PENDING_APPROVAL:
        return "Your post is saved and waiting for its media to be approved.", NextAction.WAIT
    if post.block_reason:
        return _BLOCKED[post.block_reason]
    if post.withdrawn and post.delivery_state is DeliveryState.SENT:
        return "Your post is saved. Its announcement was withdrawn.", NextAction.NONE
    return _VISIBLE[post.delivery_state]
