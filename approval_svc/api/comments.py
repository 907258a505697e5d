"""The RPCs on comments."""

from dataclasses import dataclass
from typing import Any

from approval_svc.settings import Settings
from approval_svc.workflow.comments import STAFF, Comments, NewComment, Saved
from shared.db.rows import Row, as_fields
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_review_pb2 as pb

_SIDES = ("x", "y", "width", "height")
# Fractions that add up to 1 on paper can come to a little more.
_EDGE = 1 + 1e-6
_AS_STORED = (
    *("comment_id", "media_id", "parent_id", "author_id", "create_time", "deleted"),
    *("text", "offset", "end_offset", "visible_to_uploader", "resolver_id"),
)


@dataclass(frozen=True)
class CommentRpcs:
    settings: Settings
    comments: Comments

    @allow(*STAFF, Role.MEMBER)
    def AddComment(self, request: pb.AddCommentRequest, caller: Caller) -> pb.AddCommentResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
            new = NewComment(
                text=fields.text("text", self.settings.max_note_length),
                offset=fields.duration("offset"),
                end_offset=fields.duration("end_offset"),
                region=_read_region(request, fields),
                parent_id=fields.optional_uuid("parent_id"),
                visible_to_uploader=request.visible_to_uploader,
            )
            fields.check(new.text.strip(), "text", "is required")
            fields.check(
                new.end_offset is None or (new.offset is not None and new.offset <= new.end_offset),
                "end_offset",
                "must come with an offset, and not before it",
            )
            operation = Operation.of(caller, fields.operation_id(), "AddComment", media_id, *new)
        return pb.AddCommentResponse(**_reply(self.comments.add(caller, operation, media_id, new)))

    @allow(*STAFF, Role.MEMBER)
    def ListComments(
        self, request: pb.ListCommentsRequest, caller: Caller
    ) -> pb.ListCommentsResponse:
        with Fields(request, self.settings) as fields:
            media_id, page = fields.uuid("media_id"), fields.page(caller)
        found = self.comments.list(caller, media_id, page)
        return pb.ListCommentsResponse(
            comments=map(_message, found.items), next_page_token=found.next_token
        )

    @allow(*STAFF)
    def ResolveComment(
        self, request: pb.ResolveCommentRequest, caller: Caller
    ) -> pb.ResolveCommentResponse:
        with Fields(request, self.settings) as fields:
            change = fields.uuid("comment_id"), request.undo
            operation = Operation.of(caller, fields.operation_id(), "ResolveComment", *change)
        return pb.ResolveCommentResponse(
            **_reply(self.comments.resolve(caller, operation, *change))
        )

    @allow(*STAFF, Role.MEMBER)
    def DeleteComment(
        self, request: pb.DeleteCommentRequest, caller: Caller
    ) -> pb.DeleteCommentResponse:
        with Fields(request, self.settings) as fields:
            comment_id = fields.uuid("comment_id")
            operation = Operation.of(caller, fields.operation_id(), "DeleteComment", comment_id)
        return pb.DeleteCommentResponse(
            **_reply(self.comments.delete(caller, operation, comment_id))
        )


def _read_region(request: pb.AddCommentRequest, fields: Fields) -> list[float] | None:
    if not request.HasField("region"):
        return None
    x, y, width, height = sides = [getattr(request.region, side) for side in _SIDES]
    fields.check(
        0 <= x < x + width <= _EDGE and 0 <= y < y + height <= _EDGE,
        "region",
        "must have an area and lie within the picture, in fractions from 0 to 1",
    )
    return sides


def _reply(saved: Saved) -> dict[str, Any]:
    tombstone = pb.Comment(comment_id=str(saved.comment_id), deleted=True)
    comment = _message(saved.comment) if saved.comment else tombstone
    return {"comment": comment, "replayed": saved.replayed}


def _message(row: Row) -> pb.Comment:
    return pb.Comment(
        **as_fields(row, *_AS_STORED),
        region=dict(zip(_SIDES, row.region, strict=True)) if row.region else None,
        resolved=row.resolver_id is not None,
    )
