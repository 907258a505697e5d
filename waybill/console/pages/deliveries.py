"""Announcements that need a person: their evidence, and the decisions on one or on many."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from flask import Blueprint, abort, render_template
from flask.typing import ResponseReturnValue

from waybill.client import WaybillError
from waybill.console import conflicts, forms, problems, wording
from waybill.console.access import client, needs
from waybill.console.pages.posts import LIVE_STATES
from waybill.v1 import community_post_pb2 as pb

routes = Blueprint("deliveries", __name__)

_STATES = {
    "": pb.DELIVERY_STATE_UNKNOWN,
    "failed": pb.DELIVERY_STATE_FAILED,
    "retractions": pb.DELIVERY_STATE_SENT,
}
_DECISIONS = {
    "found": pb.RESOLUTION_FOUND,
    "resend": pb.RESOLUTION_NOT_FOUND,
    "abandon": pb.RESOLUTION_ABANDON,
}


class Case(NamedTuple):
    post: pb.Post
    announcement: pb.Announcement
    attempts: Sequence[pb.AnnouncementAttempt]


@routes.get("/deliveries")
@needs("moderator", "operator")
def unsettled() -> ResponseReturnValue:
    tab, channel, state = forms.text("tab"), forms.text("channel"), forms.choice("tab", _STATES)
    retractions = [pb.RETRACTION_STATE_FAILED] if tab == "retractions" else []
    now = datetime.now(UTC)
    found = client.community.ListPosts(
        pb.ListPostsRequest(
            content_states=[*LIVE_STATES, pb.CONTENT_STATE_DELETED],
            delivery_states=[] if retractions else [state],
            retraction_states=retractions,
            channel=channel,
            page_size=20,
            page_token=forms.page_token(),
        )
    )
    cases = [
        Case(post, each, _attempts(post, each))
        for post in found.posts
        for each in post.announcements
        if (each.retraction_state in retractions if retractions else each.state == state)
        and channel in ("", each.channel)
    ]
    total = 0
    if cases and not retractions:
        counted = _resolve_all(pb.RESOLUTION_ABANDON, **_matching(now), validate_only=True)
        total = counted.failed_count + counted.unknown_count
    return render_template(
        "deliveries.html", tab=tab, cases=cases, found=found, total=total, until=now.timestamp()
    )


@routes.post("/deliveries/decide")
@needs("moderator", "operator")
def decide() -> ResponseReturnValue:
    items, resolution = forms.texts("item"), forms.choice("decision", _DECISIONS)
    if not items:
        abort(400, "Select at least one delivery.")
    refusals = []
    for item in items:
        post_id, _, rest = item.partition(" ")
        announcement_id, _, attempts = rest.partition(" ")
        try:
            _decide(post_id, announcement_id, forms.whole_number(attempts), resolution)
        except WaybillError as error:
            if not problems.describe(error).stale:
                raise
            last = conflicts.post_trail(post_id)[-3:]
            story = " ".join(wording.told(e) for e in last)
            refusals.append(story or "It has changed since this page showed it.")
    notice = f"{wording.counted(len(items) - len(refusals), 'announcement')} settled."
    if refusals:
        title = "Someone else got there first"
        return problems.show(problems.Problem(409, title, notice, refusals, stale=True))
    return forms.done(notice)


@routes.post("/deliveries/decide-all")
@needs("moderator", "operator")
def decide_all() -> ResponseReturnValue:
    """Only what the page counted: nothing that was attempted after it was shown."""
    until = forms.seconds(forms.text("until"))
    if not until or not 0 < until.days < 100_000:
        abort(400, "The form does not say when it was shown.")
    fields = _matching(datetime.fromtimestamp(0, UTC) + until)
    fields["operation_id"] = forms.operation_id()
    resolution = forms.choice("decision", _DECISIONS)
    reply: Any
    if resolution == pb.RESOLUTION_NOT_FOUND:
        risky = fields["states"] == [pb.DELIVERY_STATE_UNKNOWN]
        request = pb.BatchRetryAnnouncementsRequest(**fields, accept_duplicate_risk=risky)
        reply = client.community.BatchRetryAnnouncements(request)
    else:
        reply = _resolve_all(resolution, **fields)
    settled = wording.counted(reply.failed_count + reply.unknown_count, "announcement")
    return forms.done(f"{settled} settled.")


@routes.post("/posts/<post_id>/retract")
@needs("moderator", "operator")
def retract(post_id: str) -> ResponseReturnValue:
    request = pb.RetryRetractionRequest(
        post_id=post_id,
        announcement_id=forms.text("announcement_id"),
        operation_id=forms.operation_id(),
    )
    client.community.RetryRetraction(request)
    return forms.done("Waybill will try again to take the message back.")


def _decide(post_id: str, announcement_id: str, attempts: int, resolution: Any) -> None:
    which: dict[str, Any] = {
        "post_id": post_id,
        "announcement_id": announcement_id,
        "expected_attempts": attempts,
        "operation_id": forms.operation_id(announcement_id),
    }
    if resolution == pb.RESOLUTION_NOT_FOUND and forms.text("tab") == "failed":
        client.community.RetryAnnouncement(pb.RetryAnnouncementRequest(**which))
        return
    message_id = forms.text("message_id") if resolution == pb.RESOLUTION_FOUND else ""
    client.community.ResolveAnnouncement(
        pb.ResolveAnnouncementRequest(**which, resolution=resolution, message_id=message_id)
    )


def _matching(until: datetime) -> dict[str, Any]:
    state = forms.choice("tab", _STATES)
    return {"states": [state], "channel": forms.text("channel"), "end_time": until}


def _resolve_all(resolution: Any, **fields: Any) -> pb.BatchResolveAnnouncementsResponse:
    request = pb.BatchResolveAnnouncementsRequest(**fields, resolution=resolution)
    return client.community.BatchResolveAnnouncements(request)


def _attempts(post: pb.Post, announcement: pb.Announcement) -> Sequence[pb.AnnouncementAttempt]:
    request = pb.ListAnnouncementAttemptsRequest(
        post_id=post.post_id, announcement_id=announcement.announcement_id, page_size=3
    )
    return client.community.ListAnnouncementAttempts(request).attempts
