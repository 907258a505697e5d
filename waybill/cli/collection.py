"""`waybill collection`"""

from typing import Annotated, Any

from typer import Argument, Option

from waybill.cli.calls import calling, group, print_row
from waybill.cli.connecting import Target, with_target

app = group("Set and read the rules of collections. Needs the role librarian.")

_SWITCHES = ("forbid_self_review", "prepare_playback", "understand")


@app.command("set")
@with_target
def set_(
    target: Target,
    name: Annotated[str, Argument(metavar="NAME")],
    required_approvals: Annotated[
        int | None, Option(metavar="N", min=1, max=10, help="How many reviewers must approve.")
    ] = None,
    forbid_self_review: Annotated[
        bool | None, Option("--forbid-self-review/--allow-self-review", help="Of the uploader.")
    ] = None,
    prepare_playback: Annotated[bool | None, Option(help="Right after inspection.")] = None,
    understand: Annotated[bool | None, Option(help="Read what is said and shown.")] = None,
) -> None:
    """Change the rules that are given, and leave the others."""
    given = (required_approvals, forbid_self_review, prepare_playback, understand)
    with calling(target, "librarian") as call:
        collection = call("GetCollection", collection_id=name).collection
        for rule, value in zip(("required_approvals", *_SWITCHES), given, strict=True):
            if value is not None:
                setattr(collection, rule, value)
        reply = call("PutCollection", collection=collection, expected_version=collection.version)
    _print(reply.collection)


@app.command("list")
@with_target
def list_(target: Target) -> None:
    """Print the collections that have rules."""
    with calling(target, "librarian") as call:
        for collection in call.items("ListCollections"):
            _print(collection)


def _print(collection: Any) -> None:
    print_row(
        collection.collection_id,
        f"required_approvals={collection.required_approvals}",
        *(name for name in _SWITCHES if getattr(collection, name)),
    )
