"""The review queue, claims and decisions."""

from contextlib import suppress

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from waybill.client import WaybillError
from waybill.console import forms, problems, wording
from waybill.console.access import client, me, needs
from waybill.console.pages.collections import known_collections
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1 import media_review_pb2 as team

routes = Blueprint("review", __name__)

_DECISIONS = {"approve": pb.REVIEW_DECISION_APPROVE, "reject": pb.REVIEW_DECISION_REJECT}
_TABS = {
    "": [pb.MEDIA_STATE_READY, pb.MEDIA_STATE_IN_REVIEW],
    "decided": [pb.MEDIA_STATE_APPROVED, pb.MEDIA_STATE_REJECTED],
}


@routes.get("/review")
@needs("reviewer")
def queue() -> ResponseReturnValue:
    tab = forms.text("tab")
    found = client.approval.ListMedia(
        pb.ListMediaRequest(
            states=forms.choice("tab", _TABS),
            collection=forms.text("collection"),
            reviewer_id=me.actor_id if tab else "",
            oldest_first=not tab,
            page_size=48,
            page_token=forms.page_token(),
        )
    )
    return render_template("review.html", tab=tab, found=found, collections=known_collections())


@routes.post("/review/next")
@needs("reviewer")
def claim_next() -> ResponseReturnValue:
    location = _next_claim()
    return forms.done("" if location else "Nothing is waiting for you.", location or _queue_url())


@routes.post("/media/<media_id>/claim")
@needs("reviewer")
def claim(media_id: str) -> ResponseReturnValue:
    """Also renews it."""
    media = client.approval.StartReview(
        pb.StartReviewRequest(
            media_id=media_id, expected_version=forms.version(), operation_id=forms.operation_id()
        )
    ).media
    return forms.done("It is yours to review.", version=media.version)


@routes.post("/media/<media_id>/renew")
@needs("reviewer")
def renew(media_id: str) -> ResponseReturnValue:
    """With no operation id, since each would be stored for good and renewing twice is harmless."""
    client.approval.StartReview(
        pb.StartReviewRequest(media_id=media_id, expected_version=forms.version())
    )
    return forms.done("")


@routes.post("/media/<media_id>/release")
@needs("reviewer", "librarian")
def release(media_id: str) -> ResponseReturnValue:
    client.review.ReleaseReview(
        team.ReleaseReviewRequest(
            media_id=media_id, expected_version=forms.version(), operation_id=forms.operation_id()
        )
    )
    return forms.done("Released for others to review.", _queue_url() if me.has("reviewer") else "")


@routes.post("/media/<media_id>/decide")
@needs("reviewer")
def decide(media_id: str) -> ResponseReturnValue:
    [result] = _decide([team.ReviewItem(media_id=media_id, expected_version=forms.version())])
    if result.HasField("error"):
        raise _as_error(result.error)
    state = wording.named(result.media)
    verdict = wording.state_label(state) if state in ("APPROVED", "REJECTED") else "Signed off"
    notice = f"{verdict}: {wording.title_of(result.media)}"
    if not forms.checked("claimed"):
        return forms.done(notice)
    location = ""
    # The decision stands, and is reported, even if the next claim fails.
    with suppress(WaybillError):
        location = _next_claim()
    return forms.done(notice, location or _queue_url())


@routes.post("/review/decide")
@needs("reviewer")
def decide_many() -> ResponseReturnValue:
    chosen = [value.partition(" ") for value in forms.texts("item")]
    if not chosen:
        abort(400, "Select at least one photo.")
    results = _decide(
        [team.ReviewItem(media_id=i, expected_version=forms.whole_number(v)) for i, _, v in chosen]
    )
    refused = [result for result in results if result.HasField("error")]
    notice = f"{wording.counted(len(results) - len(refused), 'photo')} decided."
    if not refused:
        return forms.done(notice)
    title = f"{len(refused)} of {len(results)} could not be decided"
    details = [_why_not(result) for result in refused[:10]]
    return problems.show(problems.Problem(409, title, notice, details, stale=True))


def _decide(items: list[team.ReviewItem]) -> list[team.ReviewResult]:
    """A batch claims and decides in one step, so one can decide without having claimed."""
    request = team.BatchReviewMediaRequest(
        items=items,
        decision=forms.choice("decision", _DECISIONS),
        note=forms.text("note"),
        operation_id=forms.operation_id(),
    )
    return list(client.review.BatchReviewMedia(request).results)


def _why_not(result: team.ReviewResult) -> str:
    try:
        media = client.approval.GetMedia(pb.GetMediaRequest(media_id=result.media_id)).media
    except WaybillError as error:
        return f"{problems.describe(error).title}."
    problem, state = problems.describe(_as_error(result.error)), wording.named(media)
    if not problem.stale:
        return f"{wording.title_of(media)}: {problem.message}"
    change = f"{wording.state_label(state)} by {media.reviewer_id}" if media.reviewer_id else None
    return f"{wording.title_of(media)}: {change or 'Changed since this page showed it'}."


def _as_error(error: team.ItemError) -> WaybillError:
    return WaybillError(error.message, reason=error.reason, metadata=error.metadata)


def _next_claim() -> str:
    """The address of the media that is now claimed. Empty if none was waiting."""
    collection = forms.text("collection")
    reply = client.approval.ClaimNextReview(
        pb.ClaimNextReviewRequest(operation_id=forms.operation_id("next"), collection=collection)
    )
    if not reply.HasField("media"):
        return ""
    return url_for("media.show", media_id=reply.media.media_id, collection=collection or None)


def _queue_url() -> str:
    return url_for("review.queue", collection=forms.text("collection") or None)
