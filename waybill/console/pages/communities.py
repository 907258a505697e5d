"""Communities: where their posts are announced, and on what terms."""

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.client import items
from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import community_post_pb2 as pb

routes = Blueprint("communities", __name__)


def open_communities() -> list[pb.Community]:
    found = items(client.community.ListCommunityTerms, pb.ListCommunityTermsRequest())
    return sorted(found, key=lambda community: community.community_id)


@routes.get("/communities")
@needs("operator")
def overview() -> ResponseReturnValue:
    request = pb.ListCommunitiesRequest(page_token=forms.page_token())
    return render_template("communities.html", found=client.community.ListCommunities(request))


@routes.get("/communities/edit")
@needs("operator")
def edit() -> ResponseReturnValue:
    """The id is in the query, since it may hold any character."""
    community = pb.Community()
    if community_id := forms.text("id"):
        request = pb.GetCommunityRequest(community_id=community_id)
        community = client.community.GetCommunity(request).community
    channels = client.community.ListChannels(pb.ListChannelsRequest()).channels
    names = [each.channel for each in channels]
    return render_template("community.html", community=community, channels=names)


@routes.post("/communities")
@needs("operator")
def put() -> ResponseReturnValue:
    mirrors = [
        pb.Mirror(channel=forms.text(name), destination=forms.text(name.replace("channel", "room")))
        for name in forms.filled("mirror-channel-")
    ]
    community = pb.Community(
        community_id=forms.text("id"),
        channel=forms.text("channel"),
        destination=forms.text("room"),
        mirrors=mirrors,
        post_url_template=forms.text("post_url_template"),
        require_approval=forms.checked("require_approval"),
        review_posts=forms.checked("review_posts"),
        allow_text_only=forms.checked("allow_text_only"),
        update_messages=forms.checked("update_messages"),
    )
    request = pb.PutCommunityRequest(
        community=community, expected_version=forms.version(), operation_id=forms.operation_id()
    )
    with forms.if_name_is_taken("Another community has this name."):
        client.community.PutCommunity(request)
    return forms.done("The community is saved.", url_for(".overview"))
