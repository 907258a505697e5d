"""Derives a post's content state from its facts, and has its announcements follow."""

import unicodedata
from collections.abc import Mapping
from datetime import datetime
from typing import Protocol
from uuid import UUID

from community_svc.domain import delivery
from community_svc.domain.post import Content, Post
from community_svc.domain.states import BlockReason, ContentState, MediaState

FILE_REQUIRED = "is required, unless the post has text and its community has allow_text_only"


class _Media(Protocol):
    @property
    def state(self) -> MediaState: ...


def judge(
    post: Post, media: Mapping[UUID, _Media], now: datetime, *, file_removed: bool = False
) -> Post:
    """For a live post. The state is derived anew, so no edit or restore can undo another block."""
    files = post.content.attachments
    states = {media[file.media_id].state for file in files}
    blocks = {
        BlockReason.HIDDEN_BY_MODERATOR: post.hidden or any(file.barred for file in files),
        BlockReason.POSTING_RIGHTS_NOT_CONFIRMED: files and not post.content.has_posting_rights,
        BlockReason.ALT_TEXT_REQUIRED: any(is_blank(file.alt_text) for file in files),
        BlockReason.MEDIA_DELETED: MediaState.DELETED in states,
        BlockReason.MEDIA_REJECTED: MediaState.REJECTED in states,
    }
    reason = next((reason for reason, applies in blocks.items() if applies), None)
    at_the_gate = post.requires_approval and states - {MediaState.APPROVED}
    if reason:
        state = ContentState.BLOCKED
    elif post.awaits_review or at_the_gate or not all(each.known for each in states):
        state = ContentState.PENDING_APPROVAL
    else:
        state = ContentState.VISIBLE
    return _enter(post, state, reason, now, file_removed)


def tombstone(post: Post, now: datetime) -> Post:
    empty = post._replace(content=Content("", (), False), pending=None, awaits_review=False)
    return _enter(empty, ContentState.DELETED, None, now, file_removed=True)


def is_blank(text: str) -> bool:
    # Spaces, controls and zero-width marks give a reader nothing.
    return all(unicodedata.category(char) in ("Zs", "Zl", "Zp", "Cc", "Cf") for char in text)


def _enter(
    post: Post, state: ContentState, reason: BlockReason | None, now: datetime, file_removed: bool
) -> Post:
    announcements = tuple(
        delivery.follow_content(each._replace(content_state=state), now, file_removed)
        for each in post.announcements
    )
    return post._replace(content_state=state, block_reason=reason, announcements=announcements)
