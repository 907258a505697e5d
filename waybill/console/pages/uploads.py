"""A member's own media, and the calls of static/transfer.js. No byte passes through here."""

from datetime import timedelta

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.console import forms, wording
from waybill.console.access import client, me, needs
from waybill.console.pages.collections import known_collections
from waybill.v1 import media_approval_pb2 as pb

routes = Blueprint("uploads", __name__)


@routes.get("/uploads")
@needs("member")
def mine() -> ResponseReturnValue:
    found = client.approval.ListMedia(
        pb.ListMediaRequest(uploader_id=me.actor_id, page_size=48, page_token=forms.page_token())
    )
    collections = sorted({*known_collections(), *(m.collection for m in found.media)} - {""})
    return render_template("uploads.html", found=found, collections=collections)


@routes.post("/uploads")
@needs("member")
def create() -> ResponseReturnValue:
    """Starts an upload or, when repeated, says which parts are still missing."""
    size = forms.text("size")
    if not (size.isdecimal() and len(size) < 19):
        abort(400, "The file's size must be a whole number.")
    reply = client.approval.CreateUpload(
        pb.CreateUploadRequest(
            operation_id=forms.operation_id(),
            filename=forms.text("filename"),
            size_bytes=int(size),
            tags=forms.labels("tags"),
            collection=forms.text("collection"),
            replaces_media_id=forms.text("replaces"),
        )
    )
    parts = [{"offset": p.offset, "size": p.size_bytes, "url": p.link.url} for p in reply.parts]
    return _progress(reply.media) | {"parts": parts}


@routes.post("/uploads/<media_id>/complete")
@needs("member")
def complete(media_id: str) -> ResponseReturnValue:
    request = pb.CompleteUploadRequest(
        media_id=media_id, operation_id=f"complete-{media_id}", wait=timedelta(seconds=5)
    )
    return _progress(client.approval.CompleteUpload(request).media)


@routes.post("/uploads/<media_id>/discard")
@needs("member")
def discard(media_id: str) -> ResponseReturnValue:
    """Only what nothing can use. A finished upload may be in a post of another tab by now."""
    media = client.approval.GetMedia(pb.GetMediaRequest(media_id=media_id)).media
    if media.state in (pb.MEDIA_STATE_UPLOADING, pb.MEDIA_STATE_FAILED):
        client.approval.DeleteMedia(
            pb.DeleteMediaRequest(media_id=media_id, expected_version=media.version)
        )
    return forms.done("")


def _progress(media: pb.Media) -> dict[str, object]:
    state = wording.named(media)
    failures = {
        "FAILED": wording.cause(media, "failure_reason") or "The file cannot be used.",
        "DELETED": "The file has been deleted.",
    }
    return {
        "id": media.media_id,
        "state": state,
        "failure": failures.get(state),
        "poster": media.poster.url,
        "page": url_for("media.show", media_id=media.media_id),
    }
