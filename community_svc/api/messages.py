"""Rows as protobuf messages, showing each caller only what is theirs to see."""

from collections.abc import Callable
from typing import Any

from community_svc.db.media_table import Media
from community_svc.domain import access
from community_svc.domain.post import Announcement, Attachment, Content, Post, announcement_id
from community_svc.domain.receipts import most_in_need, receipt_for
from community_svc.domain.states import AttemptOutcome, DeliveryState
from shared.db.rows import Row, as_fields, timestamp
from shared.enums import wire
from shared.rpc.identity import Caller
from waybill.v1 import community_post_pb2 as pb

_EVENT = set(pb.PostEvent.DESCRIPTOR.fields_by_name) - {"announcement_id"}


def attempt(row: Row) -> pb.AnnouncementAttempt:
    message = pb.AnnouncementAttempt(
        **as_fields(row, *pb.AnnouncementAttempt.DESCRIPTOR.fields_by_name)
    )
    if row.in_flight:
        message.MergeFrom(pb.AnnouncementAttempt(outcome=AttemptOutcome.IN_FLIGHT.wire))
    elif not row.outcome:
        message.MergeFrom(pb.AnnouncementAttempt(outcome=AttemptOutcome.UNCERTAIN.wire))
        message.detail = "the worker has not reported"
    return message


def community(row: Row) -> pb.Community:
    names = set(pb.Community.DESCRIPTOR.fields_by_name) - {"mirrors"}
    mirrors = [pb.Mirror(channel=channel, destination=room) for channel, room in row.mirrors]
    return pb.Community(**as_fields(row, *names), mirrors=mirrors)


def community_for_members(row: Row) -> pb.Community:
    terms = ("require_approval", "allow_text_only", "review_posts")
    return pb.Community(**as_fields(row, "community_id", *terms))


def revision(row: Row) -> pb.PostRevision:
    fields = as_fields(row, "revision", "text", "attachments", "has_posting_rights", "replace_time")
    return pb.PostRevision(**fields, **next(iter(row.attachments), {}))


def report(row: Row) -> pb.Report:
    names = set(pb.Report.DESCRIPTOR.fields_by_name) - {"alt_text"}
    return pb.Report(**as_fields(row, *names), alt_text=next(iter(row.alt_texts), ""))


def event(row: Row) -> pb.PostEvent:
    about = announcement_id(row.post_id, row.position)
    return pb.PostEvent(**as_fields(row, *_EVENT), announcement_id=str(about))


def post(post: Post, caller: Caller, show: Callable[[Attachment], pb.Attachment]) -> pb.Post:
    message = pb.Post(
        post_id=str(post.post_id),
        community_id=post.community_id,
        author_id=post.author_id,
        content_state=post.content_state.wire,
        block_reason=wire(post.block_reason),
        version=post.version,
        revision=post.revision,
        create_time=timestamp(post.create_time),
        update_time=timestamp(post.update_time),
        **_content(post.content, show),
    )
    if post.deleted:
        # Release 0.1 left it set in its tombstones.
        message.has_posting_rights = False
    if message.attachments and message.attachments[0].kind:
        message.attachment.CopyFrom(message.attachments[0])
    if access.sees_announcement(caller, post):
        message.operation_id = post.operation_id
        message.announcements.extend(map(_announcement, post.announcements))
        message.announcement.CopyFrom(message.announcements[0])
        text, next_action = receipt_for(post)
        about = message.announcements[most_in_need(post).position].announcement_id
        message.receipt.CopyFrom(
            pb.Receipt(message=text, next_action=next_action.wire, announcement_id=about)
        )
        if post.pending:
            pending = pb.PostRevision(revision=post.revision + 1, **_content(post.pending, show))
            message.pending_revision.CopyFrom(pending)
    return message


def attachment(file: Attachment, media: Media) -> pb.Attachment:
    return pb.Attachment(
        media_id=str(file.media_id),
        alt_text=file.alt_text,
        kind=f"MEDIA_KIND_{media.kind}" if media.kind else None,
        size_bytes=media.size_bytes,
        width=media.width,
        height=media.height,
        duration=media.duration,
    )


def _content(content: Content, show: Callable[[Attachment], pb.Attachment]) -> dict[str, Any]:
    files = [show(file) for file in content.attachments]
    first = {"media_id": files[0].media_id, "alt_text": files[0].alt_text} if files else {}
    rights = content.has_posting_rights
    return {"text": content.text, "attachments": files, "has_posting_rights": rights} | first


def _announcement(announcement: Announcement) -> pb.Announcement:
    queued = announcement.delivery_state is DeliveryState.QUEUED
    return pb.Announcement(
        announcement_id=str(announcement_id(announcement.post_id, announcement.position)),
        channel=announcement.channel,
        destination=announcement.destination,
        state=announcement.delivery_state.wire,
        message_id=announcement.message_id,
        reason=wire(announcement.delivery_reason),
        attempts=announcement.attempts,
        next_attempt_time=None if queued else announcement.next_attempt_time,
        retraction_state=wire(announcement.retraction_state),
        update_state=wire(announcement.update_state),
    )
