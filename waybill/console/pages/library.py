"""Searching approved media, and listing all of it."""

from collections import Counter

from flask import Blueprint, redirect, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms, navigation
from waybill.console.access import client, needs
from waybill.console.pages.collections import known_collections
from waybill.v1 import media_approval_pb2 as pb

routes = Blueprint("library", __name__)

_PAGE_SIZE = 48
_QUOTED = (pb.MATCH_SOURCE_SPEECH, pb.MATCH_SOURCE_PICTURE)
_STATES = {
    "": [],
    "waiting": [pb.MEDIA_STATE_READY, pb.MEDIA_STATE_IN_REVIEW],
    "approved": [pb.MEDIA_STATE_APPROVED],
    "rejected": [pb.MEDIA_STATE_REJECTED],
    "failed": [pb.MEDIA_STATE_FAILED],
    "deleted": [pb.MEDIA_STATE_DELETED],
}


@routes.get("/library")
@needs("viewer", "librarian")
def search() -> ResponseReturnValue:
    tag = forms.text("tag")
    request = pb.SearchMediaRequest(
        query=forms.text("q"),
        match_any=bool(forms.text("any")),
        tags=[tag] if tag else [],
        collection=forms.text("collection"),
        page_size=_PAGE_SIZE,
        page_token=forms.page_token(),
    )
    found = client.approval.SearchMedia(request)
    if not (found.media or request.match_any or request.page_token) and " " in request.query:
        # Probably a question.
        return redirect(navigation.this_page(any="1"))
    tags = Counter(each for media in found.media for each in media.tags if each != tag)
    return render_template(
        "library.html",
        found=found,
        quotes=[match for match in found.matches if match.source in _QUOTED],
        tags=[name for name, _ in tags.most_common(12)],
        collections=sorted({*known_collections(), *(m.collection for m in found.media)} - {""}),
    )


@routes.get("/files")
@needs("librarian", "tagger")
def everything() -> ResponseReturnValue:
    tab = forms.text("tab")
    request = pb.ListMediaRequest(
        states=forms.choice("tab", _STATES),
        show_deleted=tab == "deleted",
        collection=forms.text("collection"),
        page_size=_PAGE_SIZE,
        page_token=forms.page_token(),
    )
    found = client.approval.ListMedia(request)
    return render_template("files.html", tab=tab, found=found, collections=known_collections())
