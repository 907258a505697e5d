"""`waybill comment`"""

import re
from datetime import timedelta
from typing import Annotated, Any

import typer
from typer import Argument, Option

from waybill.cli.calls import MediaId, calling, group, print_row
from waybill.cli.connecting import Target, with_target

app = group("Comment on a moment or a region of a media.")

CommentId = Annotated[str, Argument(metavar="COMMENT_ID")]
_SIDES = ("x", "y", "width", "height")


def _moment(text: str) -> timedelta:
    if not re.fullmatch(r"(\d{1,4}:){0,2}\d{1,6}(\.\d+)?", text):
        raise typer.BadParameter("must be like 42, 0:42.5 or 1:00:42")
    parts = reversed(text.split(":"))
    return timedelta(seconds=sum(float(part) * 60**place for place, part in enumerate(parts)))


@app.command()
@with_target
def add(
    target: Target,
    media_id: MediaId,
    text: Annotated[str, Argument(metavar="TEXT")],
    at: Annotated[
        timedelta | None, Option(metavar="TIME", parser=_moment, help="Such as 0:42.")
    ] = None,
    until: Annotated[
        timedelta | None, Option(metavar="TIME", parser=_moment, help="The end of a stretch.")
    ] = None,
    region: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="X Y WIDTH HEIGHT", help="In fractions of the picture, from its top left."),
    ] = None,
    answer: Annotated[
        str, Option(metavar="COMMENT_ID", help="The comment that this answers.")
    ] = "",
    for_uploader: Annotated[bool, Option("--for-uploader", help="Let them read it.")] = False,
) -> None:
    """Add a comment, or an answer."""
    where = {
        "offset": at,
        "end_offset": until,
        "region": region and dict(zip(_SIDES, region, strict=True)),
    }
    thread = {"parent_id": answer, "visible_to_uploader": for_uploader}
    with calling(target, "reviewer") as call:
        _print(call("AddComment", media_id=media_id, text=text, **where, **thread).comment)


@app.command("list")
@with_target
def list_(target: Target, media_id: MediaId) -> None:
    """Print a media's comments, oldest first."""
    with calling(target, "reviewer") as call:
        for comment in call.items("ListComments", media_id=media_id):
            _print(comment)


@app.command()
@with_target
def resolve(
    target: Target,
    comment_id: CommentId,
    undo: Annotated[bool, Option("--undo", help="Mark it as open again.")] = False,
) -> None:
    """Mark a comment as dealt with."""
    with calling(target, "reviewer") as call:
        _print(call("ResolveComment", comment_id=comment_id, undo=undo).comment)


@app.command()
@with_target
def delete(target: Target, comment_id: CommentId) -> None:
    """Remove the words of your comment or, as a librarian, of anyone's."""
    with calling(target, "reviewer", "librarian") as call:
        _print(call("DeleteComment", comment_id=comment_id).comment)


def _print(comment: Any) -> None:
    times = [
        f"{label}={getattr(comment, name).ToTimedelta()}"
        for label, name in (("at", "offset"), ("until", "end_offset"))
        if comment.HasField(name)
    ]
    region = ",".join(f"{getattr(comment.region, side):g}" for side in _SIDES)
    print_row(
        comment.comment_id,
        comment.author_id,
        *times,
        comment.HasField("region") and f"region={region}",
        comment.parent_id and f"answers={comment.parent_id}",
        *(
            name
            for name in ("visible_to_uploader", "resolved", "deleted")
            if getattr(comment, name)
        ),
        comment.text,
    )
