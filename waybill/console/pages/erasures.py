"""Erasing a person from both services, and how each erasure stands."""

from typing import Any

from flask import Blueprint, abort, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as media

routes = Blueprint("erasures", __name__)

_PAGE_SIZE = 20


@routes.get("/erasures")
@needs("custodian")
def overview() -> ResponseReturnValue:
    tab = forms.text("tab")
    parts = forms.choice("tab", {"": ["media", "posts"], "media": ["media"], "posts": ["posts"]})
    pages = {part: _page_of(part) for part in parts}
    erasures = [(part, each) for part, page in pages.items() for each in page.erasures]
    erasures.sort(key=lambda pair: pair[1].create_time.ToNanoseconds(), reverse=True)
    return render_template("erasures.html", tab=tab, erasures=erasures, pages=pages)


@routes.post("/erasures")
@needs("custodian")
def erase() -> ResponseReturnValue:
    """If either call fails, sending the form again replays the one and makes the other."""
    actor_id = forms.text("actor_id")
    if actor_id != forms.text("again"):
        abort(400, "The two ids differ. Nobody was erased.")
    asked: dict[str, Any] = {"actor_id": actor_id, "operation_id": forms.operation_id()}
    client.approval.EraseActor(media.MediaApprovalServiceEraseActorRequest(**asked))
    client.community.EraseActor(posts.CommunityPostServiceEraseActorRequest(**asked))
    return forms.done("The erasure has begun.")


def _page_of(part: str) -> Any:
    page: dict[str, Any] = {"page_size": _PAGE_SIZE, "page_token": forms.page_token()}
    if part == "media":
        return client.approval.ListErasures(media.MediaApprovalServiceListErasuresRequest(**page))
    return client.community.ListErasures(posts.CommunityPostServiceListErasuresRequest(**page))
