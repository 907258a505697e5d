"""Comments on a media."""

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue

from waybill.client import items
from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import media_review_pb2 as pb

routes = Blueprint("comments", __name__)


def threads(media_id: str) -> list[list[pb.Comment]]:
    """Each is a comment and its answers. They are in the order of the clip."""
    request = pb.ListCommentsRequest(media_id=media_id)
    by_first: dict[str, list[pb.Comment]] = {}
    for comment in items(client.review.ListComments, request):
        by_first.setdefault(comment.parent_id or comment.comment_id, []).append(comment)
    return sorted(by_first.values(), key=lambda thread: thread[0].offset.ToNanoseconds())


@routes.post("/media/<media_id>/comments")
@needs("member", "reviewer", "librarian")
def add(media_id: str) -> ResponseReturnValue:
    request = pb.AddCommentRequest(
        media_id=media_id,
        text=forms.text("text"),
        offset=forms.seconds(forms.text("offset")) if forms.checked("timed") else None,
        region=_region(),
        parent_id=forms.text("parent_id"),
        visible_to_uploader=forms.checked("visible_to_uploader"),
        operation_id=forms.operation_id(),
    )
    client.review.AddComment(request)
    return forms.done("Comment added.")


@routes.post("/comments/<comment_id>/resolve")
@needs("reviewer", "librarian")
def resolve(comment_id: str) -> ResponseReturnValue:
    undo = forms.checked("undo")
    client.review.ResolveComment(
        pb.ResolveCommentRequest(
            comment_id=comment_id, undo=undo, operation_id=forms.operation_id()
        )
    )
    return forms.done("Comment opened again." if undo else "Comment resolved.")


@routes.post("/comments/<comment_id>/delete")
@needs("member", "reviewer", "librarian")
def delete(comment_id: str) -> ResponseReturnValue:
    client.review.DeleteComment(
        pb.DeleteCommentRequest(comment_id=comment_id, operation_id=forms.operation_id())
    )
    return forms.done("Comment deleted.")


def _region() -> pb.Region | None:
    if not forms.text("region"):
        return None
    try:
        x, y, width, height = map(float, forms.text("region").split())
    except ValueError:
        abort(400, "A region is four numbers.")
    return pb.Region(x=x, y=y, width=width, height=height)
