"""`waybill hold`"""

from typing import Annotated, Any

from typer import Argument, Option

from waybill.cli.calls import MediaId, calling, group, print_media, print_row
from waybill.cli.connecting import Target, with_target

app = group("Keep media from being purged. Needs the role custodian.")

HoldId = Annotated[str, Argument(metavar="HOLD_ID")]
OnMedia = Annotated[str, Option(metavar="ID", help="One media.")]
OnUploader = Annotated[str, Option(metavar="ID", help="Everything that this person uploads.")]


@app.command()
@with_target
def place(
    target: Target,
    reason: Annotated[str, Option(metavar="TEXT", help="Such as a case's number.")],
    media: OnMedia = "",
    uploader: OnUploader = "",
) -> None:
    """Place a hold on --media or on --uploader, and name whatever it came too late for."""
    with calling(target, "custodian") as call:
        reply = call("PlaceHold", media_id=media, uploader_id=uploader, reason=reason)
    _print(reply.hold)
    for media_id in reply.lost_media_ids:
        print_row(media_id, "PURGE_BEGUN")


@app.command()
@with_target
def release(target: Target, hold_id: HoldId) -> None:
    """End a hold. Deleted media that is overdue is then purged at once."""
    with calling(target, "custodian") as call:
        _print(call("ReleaseHold", hold_id=hold_id).hold)


@app.command("list")
@with_target
def list_(
    target: Target,
    media: OnMedia = "",
    uploader: OnUploader = "",
    released: Annotated[bool, Option("--released", help="Those that have ended, too.")] = False,
) -> None:
    """Print holds, newest first."""
    wanted = {"media_id": media, "uploader_id": uploader, "show_released": released}
    with calling(target, "custodian") as call:
        for hold in call.items("ListHolds", **wanted):
            _print(hold)


@app.command()
@with_target
def media(target: Target, hold_id: HoldId) -> None:
    """Print the media that a hold keeps."""
    with calling(target, "custodian") as call:
        for each in call.items("ListHeldMedia", hold_id=hold_id):
            print_media(each)


@app.command()
@with_target
def link(target: Target, media_id: MediaId) -> None:
    """Print a link that downloads a held media's original. Its trail records that."""
    with calling(target, "custodian") as call:
        print(call("DownloadHeldMedia", media_id=media_id).link.url)


def _print(hold: Any) -> None:
    print_row(
        hold.hold_id,
        "RELEASED" if hold.HasField("release_time") else "ACTIVE",
        f"media={hold.media_id}" if hold.media_id else f"uploader={hold.uploader_id}",
        hold.reason,
    )
