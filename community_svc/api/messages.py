"""Rows as protobuf messages, showing each caller only what is theirs to see."""

from datetime import timedelta
from typing import TypeVar

from google.protobuf.message import Message

from community_svc.db.media_table import Media
from community_svc.domain import access
from community_svc.domain.receipts import receipt_for
from community_svc.domain.states import AttemptOutcome, DeliveryState, Post
from shared.db.rows import Row, as_fields
from shared.enums import wire
from shared.rpc.identity import Caller
from shared.storage import Signer
from waybill.v1 import community_post_pb2 as pb

M = TypeVar("M", bound=Message)


def message_of(message_type: type[M], row: Row) -> M:
    """For a message whose fields are all columns of the same name."""
    return message_type(**as_fields(row, *message_type.DESCRIPTOR.fields_by_name))


def attempt(row: Row) -> pb.AnnouncementAttempt:
    message = message_of(pb.AnnouncementAttempt, row)
    if row.in_flight:
        message.MergeFrom(pb.AnnouncementAttempt(outcome=AttemptOutcome.IN_FLIGHT.wire))
    elif not row.outcome:
        message.MergeFrom(pb.AnnouncementAttempt(outcome=AttemptOutcome.UNCERTAIN.wire))
        message.detail = "the worker has not reported"
    return message


def post(post: Post, media: Media | None, caller: Caller) -> pb.Post:
    message = pb.Post(
        post_id=str(post.post_id),
        community_id=post.community_id,
        author_id=post.author_id,
        text=post.text,
        alt_text=post.alt_text,
        media_id=str(post.media_id or ""),
        has_posting_rights=post.has_posting_rights and not post.deleted,
        content_state=post.content_state.wire,
        block_reason=wire(post.block_reason),
        version=post.version,
        revision=post.revision,
        create_time=post.create_time,
        update_time=post.update_time,
        attachment=_attachment(media) if media and not post.deleted and media.kind else None,
    )
    if access.sees_announcement(caller, post):
        text, next_action = receipt_for(post)
        message.operation_id = post.operation_id
        message.receipt.CopyFrom(pb.Receipt(message=text, next_action=next_action.wire))
        message.announcement.CopyFrom(_announcement(post))
    return message


def add_links(attachment: pb.Attachment, media: Media, signer: Signer, lifetime: timedelta) -> None:
    if media.gone:
        return
    if media.poster_key:
        attachment.poster.CopyFrom(signer.sign("GET", media.poster_key, lifetime).to_proto())
    if media.playback_key:
        # Every seek is a new request, so the link has to outlast the clip.
        lifetime += media.duration or timedelta()
        attachment.playback.CopyFrom(signer.sign("GET", media.playback_key, lifetime).to_proto())


def _attachment(media: Media) -> pb.Attachment:
    return pb.Attachment(
        kind=f"MEDIA_KIND_{media.kind}",
        size_bytes=media.size_bytes,
        width=media.width,
        height=media.height,
        duration=media.duration,
    )


def _announcement(post: Post) -> pb.Announcement:
    queued = post.delivery_state is DeliveryState.QUEUED
    return pb.Announcement(
        state=post.delivery_state.wire,
        message_id=post.message_id,
        reason=wire(post.delivery_reason),
        attempts=post.attempts,
        next_attempt_time=None if queued else post.next_attempt_time,
        retraction_state=wire(post.retraction_state),
    )
