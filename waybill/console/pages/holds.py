"""Legal holds, and the media that each keeps."""

import re

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms, wording
from waybill.console.access import client, needs
from waybill.v1 import media_review_pb2 as pb

routes = Blueprint("holds", __name__)


@routes.get("/holds")
@needs("custodian")
def overview() -> ResponseReturnValue:
    tab = forms.text("tab")
    request = pb.ListHoldsRequest(show_released=tab == "all", page_token=forms.page_token())
    return render_template("holds.html", tab=tab, found=client.review.ListHolds(request))


@routes.get("/holds/<hold_id>")
@needs("custodian")
def kept(hold_id: str) -> ResponseReturnValue:
    request = pb.ListHeldMediaRequest(hold_id=hold_id, page_token=forms.page_token())
    return render_template("held_media.html", found=client.review.ListHeldMedia(request))


@routes.post("/holds")
@needs("custodian")
def place() -> ResponseReturnValue:
    subject, on_uploader = forms.text("subject"), forms.text("on") == "uploader"
    request = pb.PlaceHoldRequest(
        # The address of the file's page will do for its id.
        media_id="" if on_uploader else re.sub(r"^.*/media/|[?#].*$", "", subject),
        uploader_id=subject if on_uploader else "",
        reason=forms.text("reason"),
        operation_id=forms.operation_id(),
    )
    lost = len(client.review.PlaceHold(request).lost_media_ids)
    too_late = f" It came too late for {wording.counted(lost, 'file')}." if lost else ""
    return forms.done(f"The hold is placed.{too_late}")


@routes.post("/holds/<hold_id>/release")
@needs("custodian")
def release(hold_id: str) -> ResponseReturnValue:
    client.review.ReleaseHold(
        pb.ReleaseHoldRequest(hold_id=hold_id, operation_id=forms.operation_id())
    )
    return forms.done("The hold is released.")


@routes.post("/held-media/<media_id>/download")
@needs("custodian")
def download(media_id: str) -> ResponseReturnValue:
    reply = client.review.DownloadHeldMedia(pb.DownloadHeldMediaRequest(media_id=media_id))
    return forms.done("", reply.link.url)
