"""The rules of review for each collection."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms
from waybill.console.access import client, me, needs
from waybill.v1 import media_review_pb2 as pb

routes = Blueprint("collections", __name__)


def known_collections() -> list[str]:
    """To suggest in a field. Any other name can be typed."""
    if not me.has("reviewer", "librarian"):
        return []
    found = client.review.ListCollections(pb.ListCollectionsRequest())
    return [each.collection_id for each in found.collections]


@routes.get("/collections")
@needs("librarian")
def overview() -> ResponseReturnValue:
    found = client.review.ListCollections(pb.ListCollectionsRequest(page_token=forms.page_token()))
    return render_template("collections.html", found=found, blank=pb.Collection())


@routes.post("/collections")
@needs("librarian")
def put() -> ResponseReturnValue:
    collection = pb.Collection(
        collection_id=forms.text("id"),
        required_approvals=forms.whole_number(forms.text("required_approvals")),
        forbid_self_review=forms.checked("forbid_self_review"),
        prepare_playback=forms.checked("prepare_playback"),
        understand=forms.checked("understand"),
    )
    request = pb.PutCollectionRequest(
        collection=collection, expected_version=forms.version(), operation_id=forms.operation_id()
    )
    with forms.if_name_is_taken("A collection of this name has rules already."):
        client.review.PutCollection(request)
    return forms.done("The collection is saved.")
