"""A post with its files and its announcements. The lock on the post's row covers them all."""

from collections.abc import Container
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID, uuid5

from community_svc.domain.states import (
    BlockReason,
    ContentState,
    DeliveryReason,
    DeliveryState,
    RetractionState,
    UpdateState,
)
from shared.errors import ErrorReason, not_found


class Attachment(NamedTuple):
    media_id: UUID
    alt_text: str
    # It was attached after a moderator hid or deleted a post of the same media.
    barred: bool = False


class Content(NamedTuple):
    """What an author writes, and an edit replaces."""

    text: str
    attachments: tuple[Attachment, ...]
    has_posting_rights: bool

    @property
    def media_ids(self) -> list[UUID]:
        return [attachment.media_id for attachment in self.attachments]

    @property
    def barred_ids(self) -> set[UUID]:
        return {attachment.media_id for attachment in self.attachments if attachment.barred}

    def with_barred(self, media_ids: Container[UUID]) -> Self:
        files = (each._replace(barred=each.media_id in media_ids) for each in self.attachments)
        return self._replace(attachments=tuple(files))


class Announcement(NamedTuple):
    """A post's message in one room: a row of `announcements`."""

    post_id: UUID
    # 0 for the community's own room, which it follows until a message may be out. Then the mirrors.
    position: int
    tenant_id: str
    community_id: str
    channel: str
    destination: str
    # The post's.
    content_state: ContentState
    delivery_time: datetime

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

    update_state: UpdateState | None = None
    update_failures: int = 0
    next_update_time: datetime | None = None
    # When the update that is under way was claimed.
    updating_since: datetime | None = None
    # Until then an unanswered update may still land, over a newer one.
    update_doubt_until: datetime | None = None

    @property
    def visible(self) -> bool:
        return self.content_state is ContentState.VISIBLE

    @property
    def on_its_way(self) -> bool:
        return self.delivery_state in (DeliveryState.QUEUED, DeliveryState.SENDING)

    @property
    def message_may_be_out(self) -> bool:
        out = self.delivery_state in (DeliveryState.SENDING, DeliveryState.SENT)
        return out or self.doubt_since is not None


class Post(NamedTuple):
    post_id: UUID
    tenant_id: str
    community_id: str
    author_id: str
    operation_id: str
    create_time: datetime
    update_time: datetime
    traceparent: str | None

    content: Content
    announcements: tuple[Announcement, ...]
    # An edit that waits for a moderator.
    pending: Content | None = None

    # With the content and its media's states, these are what the content state is derived from.
    requires_approval: bool = False
    awaits_review: bool = False
    hidden: bool = False

    content_state: ContentState = ContentState.PENDING_APPROVAL
    block_reason: BlockReason | None = None
    version: int = 1
    revision: int = 1
    # Of the latest event.
    sequence: int = 1

    @property
    def visible(self) -> bool:
        return self.content_state is ContentState.VISIBLE

    @property
    def deleted(self) -> bool:
        return self.content_state is ContentState.DELETED

    @property
    def media_ids(self) -> list[UUID]:
        """Those of a pending edit too."""
        return self.content.media_ids + (self.pending.media_ids if self.pending else [])

    def announcement(self, wanted: UUID | None) -> Announcement:
        """The one that a request names, or else the first."""
        for each in self.announcements:
            if not wanted or wanted == announcement_id(self.post_id, each.position):
                return each
        raise not_found(ErrorReason.ANNOUNCEMENT_NOT_FOUND)

    def with_announcement(self, new: Announcement) -> Self:
        old, at = self.announcements, new.position
        return self._replace(announcements=(*old[:at], new, *old[at + 1 :]))

    def next_version(self, now: datetime) -> Self:
        return self._replace(version=self.version + 1, update_time=now)


def announcement_id(post_id: UUID, position: int) -> UUID:
    return uuid5(post_id, str(position))
