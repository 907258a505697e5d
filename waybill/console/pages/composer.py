"""Writing a post, and editing one."""

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.console import forms
from waybill.console.access import client, me, needs
from waybill.console.pages.communities import open_communities
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import GetMediaRequest

routes = Blueprint("composer", __name__)


@routes.get("/posts/new")
@needs("member")
def new() -> ResponseReturnValue:
    files = []
    if media_id := forms.text("media"):
        media = client.approval.GetMedia(GetMediaRequest(media_id=media_id)).media
        files.append(pb.Attachment(media_id=media_id, poster=media.poster))
    return render_template(
        "composer.html",
        post=None,
        content=pb.PostRevision(attachments=files),
        communities=open_communities(),
    )


@routes.post("/posts")
@needs("member")
def submit() -> ResponseReturnValue:
    request = pb.SubmitPostRequest(
        operation_id=forms.operation_id(),
        community_id=forms.text("community"),
        text=forms.text("text"),
        attachments=_attachments(),
        has_posting_rights=forms.checked("rights"),
    )
    post = client.community.SubmitPost(request).post
    return forms.done("", url_for("posts.show", post_id=post.post_id))


@routes.get("/posts/<post_id>/edit")
@needs("member")
def edit(post_id: str) -> ResponseReturnValue:
    post = client.community.GetPost(pb.GetPostRequest(post_id=post_id)).post
    if post.author_id != me.actor_id:
        abort(403)
    content = post.pending_revision if post.HasField("pending_revision") else post
    return render_template("composer.html", post=post, content=content)


@routes.post("/posts/<post_id>/edit")
@needs("member")
def save(post_id: str) -> ResponseReturnValue:
    request = pb.EditPostRequest(
        operation_id=forms.operation_id(),
        post_id=post_id,
        expected_version=forms.version(),
        update_mask={"paths": ["text", "attachments", "has_posting_rights"]},
        text=forms.text("text"),
        attachments=_attachments(),
        has_posting_rights=forms.checked("rights"),
    )
    client.community.EditPost(request)
    return forms.done("Your edit is saved.", url_for("posts.show", post_id=post_id))


def _attachments() -> list[pb.Attachment]:
    return [
        pb.Attachment(media_id=media_id, alt_text=forms.text(f"alt-{media_id}"))
        for media_id in forms.texts("file")
    ]
