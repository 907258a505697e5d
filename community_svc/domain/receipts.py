"""What a front end tells the author. A saved post is never said to have failed."""

from enum import auto

from community_svc.domain.post import Announcement, Post
from community_svc.domain.states import BlockReason, ContentState, DeliveryReason, DeliveryState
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
_RISING_NEED = (
    DeliveryState.SENT,
    DeliveryState.ABANDONED,
    DeliveryState.SENDING,
    DeliveryState.QUEUED,
    DeliveryState.FAILED,
    DeliveryState.UNKNOWN,
)


def receipt_for(post: Post) -> Receipt:
    if post.deleted:
        return "This post was deleted.", NextAction.NONE
    if post.content_state is ContentState.PENDING_APPROVAL:
        what = "a moderator to approve it" if post.awaits_review else "its media to be approved"
        return f"Your post is saved and waiting for {what}.", NextAction.WAIT
    if post.block_reason is BlockReason.HIDDEN_BY_MODERATOR and not post.hidden:
        return "Your post is saved, but a moderator has hidden its media.", NextAction.NONE
    if post.block_reason:
        return _BLOCKED.get(post.block_reason, _SAVED)
    receipt = _of_announcement(most_in_need(post)) if post.visible else _SAVED
    if post.pending and receipt[1] is NextAction.NONE:
        return "Your edit is saved and waiting for a moderator to approve it.", NextAction.WAIT
    return receipt


def most_in_need(post: Post) -> Announcement:
    def need(each: Announcement) -> tuple[int, bool, bool]:
        state = each.delivery_state
        rank = _RISING_NEED.index(state) if state in _RISING_NEED else 0
        return rank, not each.next_attempt_time, each.withdrawn

    return max(post.announcements, key=need)


def _of_announcement(announcement: Announcement) -> Receipt:
    if announcement.withdrawn and announcement.delivery_state is DeliveryState.SENT:
        return "Your post is saved. Its announcement was withdrawn.", NextAction.NONE
    if announcement.delivery_state is DeliveryState.FAILED:
        return f"Your post is saved. {_why_not(announcement)}", NextAction.RETRY_ANNOUNCEMENT
    return _VISIBLE.get(announcement.delivery_state, _SAVED)


def _why_not(announcement: Announcement) -> str:
    if announcement.next_attempt_time:
        return "Its announcement is late."
    if announcement.delivery_reason is DeliveryReason.REFUSED:
        return "The chat refused its announcement, and it will not be sent unless someone retries."
    return "The chat could not be reached, and it will not be announced unless someone retries."
