"""The feed, one post with its receipt, and what a member can do to a post."""

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.console import conflicts, forms
from waybill.console.access import client, me, needs
from waybill.console.pages.communities import open_communities
from waybill.v1 import community_post_pb2 as pb

routes = Blueprint("posts", __name__)

LIVE_STATES = (
    pb.CONTENT_STATE_VISIBLE,
    pb.CONTENT_STATE_PENDING_APPROVAL,
    pb.CONTENT_STATE_BLOCKED,
)


@routes.get("/feed")
@needs("member", "moderator")
def feed() -> ResponseReturnValue:
    mine = forms.text("tab") == "mine"
    request = pb.ListPostsRequest(
        community_id=forms.text("community"),
        author_id=me.actor_id if mine else "",
        content_states=LIVE_STATES if mine else (),
        page_size=20,
        page_token=forms.page_token(),
    )
    found = client.community.ListPosts(request)
    return render_template("feed.html", found=found, mine=mine, communities=open_communities())


@routes.get("/posts/<post_id>")
@needs("member", "moderator", "operator")
def show(post_id: str) -> ResponseReturnValue:
    post = client.community.GetPost(pb.GetPostRequest(post_id=post_id)).post
    return render_template("post.html", post=post, trail=conflicts.post_trail(post_id))


@routes.post("/posts/<post_id>/delete")
@needs("member", "moderator")
def delete(post_id: str) -> ResponseReturnValue:
    request = pb.DeletePostRequest(
        post_id=post_id, expected_version=forms.version(), operation_id=forms.operation_id()
    )
    client.community.DeletePost(request)
    return forms.done("The post is deleted.")


@routes.post("/posts/<post_id>/report")
@needs("member")
def report(post_id: str) -> ResponseReturnValue:
    request = pb.ReportPostRequest(
        post_id=post_id, reason=forms.text("reason"), operation_id=forms.operation_id()
    )
    client.community.ReportPost(request)
    return forms.done("Thank you. A moderator will look at it.")


@routes.post("/posts/<post_id>/announce")
@needs("member", "moderator", "operator")
def announce(post_id: str) -> ResponseReturnValue:
    request = pb.RetryAnnouncementRequest(
        post_id=post_id,
        announcement_id=forms.text("announcement_id"),
        operation_id=forms.operation_id(),
    )
    client.community.RetryAnnouncement(request)
    return forms.done("The announcement is queued.", url_for(".show", post_id=post_id))
