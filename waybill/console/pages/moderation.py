"""Reported posts, posts that wait for a moderator, and blocked ones."""

from contextlib import suppress

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from waybill.client import PostNotFoundError
from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import community_post_pb2 as pb

routes = Blueprint("moderation", __name__)

_PAGE_SIZE = 20
_LISTS = {
    "waiting": {"awaiting_review": True},
    "blocked": {"content_states": ["CONTENT_STATE_BLOCKED"]},
}
_ACTIONS = {
    "approve": (pb.MODERATION_ACTION_APPROVE, "Approved."),
    "decline": (pb.MODERATION_ACTION_DECLINE_EDIT, "The edit is declined."),
    "hide": (pb.MODERATION_ACTION_HIDE, "The post is hidden."),
    "restore": (pb.MODERATION_ACTION_RESTORE, "The post is restored."),
    "dismiss": (pb.MODERATION_ACTION_DISMISS, "The reports are dismissed."),
}


@routes.get("/moderation")
@needs("moderator")
def queue() -> ResponseReturnValue:
    tab = forms.text("tab")
    reports: dict[str, list[pb.Report]] = {}
    if tab:
        request = pb.ListPostsRequest(
            **forms.choice("tab", _LISTS), page_size=_PAGE_SIZE, page_token=forms.page_token()
        )
        found = client.community.ListPosts(request)
    else:
        listed = client.community.ListReports(
            pb.ListReportsRequest(page_size=_PAGE_SIZE, page_token=forms.page_token())
        )
        for report in listed.reports:
            reports.setdefault(report.post_id, []).append(report)
        found = pb.ListPostsResponse(next_page_token=listed.next_page_token)
        for post_id in reports:
            with suppress(PostNotFoundError):
                post = client.community.GetPost(pb.GetPostRequest(post_id=post_id)).post
                found.posts.append(post)
    return render_template("moderation.html", tab=tab, found=found, reports=reports)


@routes.post("/posts/<post_id>/moderate")
@needs("moderator")
def moderate(post_id: str) -> ResponseReturnValue:
    action, notice = forms.choice("verdict", _ACTIONS)
    request = pb.ModeratePostRequest(
        post_id=post_id,
        action=action,
        expected_version=forms.version(),
        operation_id=forms.operation_id(),
    )
    client.community.ModeratePost(request)
    return forms.done(notice)
