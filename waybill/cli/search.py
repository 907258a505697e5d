"""`waybill search`"""

from typing import Annotated

from typer import Argument, Option

from waybill.cli.calls import calling, moment, print_media, print_row
from waybill.cli.connecting import Target, with_target


@with_target
def search(
    target: Target,
    words: Annotated[list[str], Argument(metavar="WORDS...")],
    match_any: Annotated[
        bool, Option("--any", help="For a question: not every word must match.")
    ] = False,
    tag: Annotated[list[str] | None, Option(metavar="TAG", help="May be repeated.")] = None,
    collection: Annotated[str, Option(metavar="NAME")] = "",
    limit: Annotated[int, Option(metavar="N", min=1, max=100)] = 20,
) -> None:
    """Print the approved media that match best, each with where and when it matches."""
    from waybill.v1.media_approval_pb2 import MatchSource

    wanted = {"query": " ".join(words), "tags": tag, "collection": collection}
    with calling(target, "viewer") as call:
        found = call("SearchMedia", **wanted, match_any=match_any, page_size=limit)
    for media in found.media:
        print_media(media)
        for match in found.matches:
            if match.media_id == media.media_id:
                source = MatchSource.Name(match.source).removeprefix("MATCH_SOURCE_").lower()
                at = match.HasField("offset") and f"at={moment(match.offset)}"
                print_row(f"  {source}", at, match.snippet)
