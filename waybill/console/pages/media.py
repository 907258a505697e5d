"""One media: its player, details and trail, and what can be done to it."""

import time
from contextlib import suppress
from datetime import timedelta

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.client import MediaNotFoundError
from waybill.console import conflicts, forms, problems, wording
from waybill.console.access import client, me, needs
from waybill.console.pages import comments, transcripts
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1 import media_review_pb2 as team

routes = Blueprint("media", __name__)

_READERS = ("member", "viewer", "reviewer", "librarian", "tagger")
_RENDITIONS = {"original": pb.RENDITION_ORIGINAL, "playback": pb.RENDITION_PLAYBACK}
_PLAYBACK_WAIT = timedelta(seconds=10)


@routes.get("/media/<media_id>")
@needs(*_READERS)
def show(media_id: str) -> ResponseReturnValue:
    try:
        found = client.approval.RetrieveMedia(pb.RetrieveMediaRequest(media_id=media_id))
    except MediaNotFoundError:
        if not me.has("librarian"):
            raise
        tombstone = pb.GetMediaRequest(media_id=media_id, show_deleted=True)
        found = pb.RetrieveMediaResponse(media=client.approval.GetMedia(tombstone).media)
    media, state = found.media, wording.named(found.media)
    is_live = state != "DELETED"
    on_team = me.has("reviewer", "librarian")
    sees_comments = media.HasField("poster") and (on_team or _is_uploader(media))
    claimed = state == "IN_REVIEW" and media.reviewer_id == me.actor_id and me.has("reviewer")
    rules = _rules(media) if on_team and is_live else None
    has_speech = is_live and wording.named(media, "kind") == "VIDEO" and media.HasField("poster")
    return render_template(
        "media/page.html",
        found=found,
        media=media,
        state=state,
        claimed=claimed,
        claim_seconds=media.claim_expire_time.seconds - time.time(),
        up_next=_up_next() if claimed else None,
        series=_series(media.series_id) if is_live else team.GetSeriesResponse(),
        rules=rules,
        similar=_similar(media_id) if rules and rules.understand else [],
        speech=transcripts.read(media_id) if has_speech else None,
        threads=comments.threads(media_id) if sees_comments else None,
        trail=conflicts.media_trail(media_id),
    )


@routes.get("/watch/<series_id>")
@needs(*_READERS)
def watch(series_id: str) -> ResponseReturnValue:
    # To a viewer, a series with no approved cut is not found.
    with suppress(MediaNotFoundError):
        if current := _series(series_id).current.media_id:
            return show(current)
    message = "This link shows a file's approved cut, and there is none that you may see now."
    return problems.show(problems.Problem(404, "Nothing to watch yet", message))


@routes.get("/media/<media_id>/playback")
@needs(*_READERS)
def playback(media_id: str) -> ResponseReturnValue:
    """A fresh link, for a page that has been open for long or that loads the next media ahead."""
    request = pb.RetrieveMediaRequest(media_id=media_id, wait=_PLAYBACK_WAIT)
    found = client.approval.RetrieveMedia(request)
    return {"url": found.playback.url, "kind": wording.named(found.media, "kind")}


@routes.post("/media/<media_id>/describe")
@needs("reviewer", "librarian", "tagger")
def describe(media_id: str) -> ResponseReturnValue:
    request = pb.UpdateMediaRequest(
        media_id=media_id,
        expected_version=forms.version(),
        title=forms.text("title"),
        tags=forms.labels("tags"),
        # A tag may hold a comma, and must not be split because the title changed.
        update_mask={"paths": ["title"] + ["tags"] * (forms.text("tags") != forms.text("shown"))},
        operation_id=forms.operation_id(),
    )
    return forms.done("Saved.", version=client.approval.UpdateMedia(request).media.version)


@routes.post("/media/<media_id>/download")
@needs("viewer", "librarian")
def download(media_id: str) -> ResponseReturnValue:
    request = pb.DownloadMediaRequest(
        media_id=media_id, rendition=forms.choice("rendition", _RENDITIONS), wait=_PLAYBACK_WAIT
    )
    return forms.done("", client.approval.DownloadMedia(request).link.url)


@routes.post("/media/<media_id>/reopen")
@needs("librarian")
def reopen(media_id: str) -> ResponseReturnValue:
    request = team.ReopenReviewRequest(
        media_id=media_id,
        expected_version=forms.version(),
        reason=forms.text("reason"),
        operation_id=forms.operation_id(),
    )
    client.review.ReopenReview(request)
    # /watch no longer shows this cut.
    return forms.done("It is back in the review queue.", url_for(".show", media_id=media_id))


@routes.post("/media/<media_id>/delete")
@needs("member", "librarian")
def delete(media_id: str) -> ResponseReturnValue:
    request = pb.DeleteMediaRequest(
        media_id=media_id,
        expected_version=forms.version(),
        reason=forms.text("reason"),
        operation_id=forms.operation_id(),
    )
    client.approval.DeleteMedia(request)
    home = "library.search" if me.has("librarian") else "uploads.mine"
    return forms.done("The file is deleted.", url_for(home))


def _is_uploader(media: pb.Media) -> bool:
    return me.has("member") and media.uploader_id == me.actor_id


def _series(series_id: str) -> team.GetSeriesResponse:
    return client.review.GetSeries(team.GetSeriesRequest(series_id=series_id))


def _rules(media: pb.Media) -> team.Collection | None:
    if not media.collection:
        return None
    request = team.GetCollectionRequest(collection_id=media.collection)
    return client.review.GetCollection(request).collection


def _similar(media_id: str) -> list[team.SimilarMedia]:
    """Rejected ones first: only two are shown unasked."""
    found = client.review.ListSimilarMedia(team.ListSimilarMediaRequest(media_id=media_id))
    return sorted(found.similar, key=lambda each: each.media.state != pb.MEDIA_STATE_REJECTED)


def _up_next() -> pb.Media | None:
    """What ClaimNextReview will probably give."""
    request = pb.ListMediaRequest(
        states=[pb.MEDIA_STATE_READY],
        collection=forms.text("collection"),
        oldest_first=True,
        page_size=10,
    )
    for media in client.approval.ListMedia(request).media:
        if all(sign_off.reviewer_id != me.actor_id for sign_off in media.sign_offs):
            return media
    return None
