"""`waybill review`"""

import re
from typing import Annotated, Any

import typer
from typer import Argument, Option

from waybill.cli.calls import Calls, MediaId, calling, group, print_media, print_row
from waybill.cli.connecting import Target, with_target

app = group("Decide on media, take a decision back, and see its cuts and copies.")

_SEEN = "An id, or ID@VERSION as these commands print it, to act only on what you saw."
Media = Annotated[str, Argument(metavar="MEDIA", help=_SEEN)]
SeveralMedia = Annotated[list[str], Argument(metavar="MEDIA...", help=f"Up to 100. {_SEEN}")]
Note = Annotated[str, Option(metavar="TEXT", help="For reviewers and the uploader.")]


@app.command()
@with_target
def queue(target: Target, collection: Annotated[str, Option(metavar="NAME")] = "") -> None:
    """Print the media that awaits a decision, oldest first."""
    waiting = {"states": ["MEDIA_STATE_READY", "MEDIA_STATE_IN_REVIEW"], "oldest_first": True}
    with calling(target, "reviewer") as call:
        for media in call.items("ListMedia", collection=collection, **waiting):
            print_media(media, media.reviewer_id and f"claimed={media.reviewer_id}")


@app.command()
@with_target
def approve(target: Target, media: SeveralMedia, note: Note = "") -> None:
    """Claim and approve. Exits with 1 if any was refused."""
    _decide(target, media, "REVIEW_DECISION_APPROVE", note)


@app.command()
@with_target
def reject(target: Target, media: SeveralMedia, note: Note = "") -> None:
    """Claim and reject. Exits with 1 if any was refused."""
    _decide(target, media, "REVIEW_DECISION_REJECT", note)


@app.command()
@with_target
def release(target: Target, media: Media) -> None:
    """Give up your claim or, as a librarian, anyone's."""
    with calling(target, "reviewer", "librarian") as call:
        print_media(call("ReleaseReview", **_as_seen(call, media)).media)


@app.command()
@with_target
def reopen(target: Target, media: Media, reason: Note = "") -> None:
    """Take back an approval or a rejection. Needs the role librarian."""
    with calling(target, "librarian") as call:
        print_media(call("ReopenReview", **_as_seen(call, media), reason=reason).media)


@app.command()
@with_target
def cuts(target: Target, series_id: Annotated[str, Argument(metavar="SERIES_ID")]) -> None:
    """Print the cuts of a series, whose id is that of its first cut."""
    with calling(target, "reviewer") as call:
        series = call("GetSeries", series_id=series_id)
    for cut in series.cuts:
        print_media(cut, "current" if cut.media_id == series.current.media_id else "")


@app.command()
@with_target
def similar(target: Target, media_id: MediaId) -> None:
    """Print the media that look like copies of this one, with the day of each one's decision."""
    with calling(target, "reviewer") as call:
        found = call("ListSimilarMedia", media_id=media_id).similar
    for each in found:
        decided = each.media.HasField("review_time") and each.media.review_time.ToDatetime().date()
        day = f"decided={decided}" if decided else ""
        print_media(each.media, "identical" if each.identical else "alike", day)


def _decide(target: Target, named: list[str], decision: str, note: str) -> None:
    with calling(target, "reviewer") as call:
        items = [_as_seen(call, each) for each in named]
        results = call("BatchReviewMedia", items=items, decision=decision, note=note).results
    for result in results:
        if result.HasField("error"):
            print_row(result.media_id, result.error.reason, result.error.message)
        else:
            print_media(result.media)
    if any(result.HasField("error") for result in results):
        raise typer.Exit(1)


def _as_seen(call: Calls, named: str) -> dict[str, Any]:
    from waybill.client import MediaNotFoundError

    media_id, has_version, version = named.partition("@")
    if not has_version:
        try:
            version = str(call("GetMedia", media_id=media_id).media.version)
        except MediaNotFoundError:
            # The change is refused likewise, and in a batch for this media alone.
            version = "1"
    if not re.fullmatch("[0-9]{1,18}", version):
        raise typer.BadParameter("what follows @ must be a version, such as 3", param_hint="MEDIA")
    return {"media_id": media_id, "expected_version": int(version)}
