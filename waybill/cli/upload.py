"""`waybill upload`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from waybill.cli.connecting import Target, with_target
from waybill.devstack.errors import StackError


@with_target
def upload(
    target: Target,
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", readable=False)] = None,
    title: Annotated[str, Option(metavar="TEXT", help="For every file.")] = "",
    tag: Annotated[list[str] | None, Option(metavar="TEXT", help="Repeat for several.")] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="ID", help="Such as a ticket. Repeat for several.")
    ] = None,
    collection: Annotated[str, Option(metavar="NAME", help="Such as support.")] = "",
    replaces: Annotated[
        str, Option(metavar="MEDIA_ID", help="Make the file the next cut of that media.")
    ] = "",
    sha256: Annotated[bool, Option("--sha256", help="Have the service verify the bytes.")] = False,
    parallel: Annotated[int, Option(min=1, max=64, help="Parts to send at once.")] = 4,
    wait: Annotated[
        int, Option(metavar="SECONDS", min=0, max=86400, help="For each file's inspection.")
    ] = 120,
    post: Annotated[
        str | None, Option(metavar="COMMUNITY", help="Make one post of the files there.")
    ] = None,
    text: Annotated[str, Option(metavar="CAPTION", help="The post's words.")] = "",
    alt_text: Annotated[
        list[str] | None, Option(metavar="TEXT", help="One for each file of the post, in order.")
    ] = None,
    posting_rights: Annotated[
        bool, Option("--posting-rights", help="Confirm that you may post the files.")
    ] = False,
    operation_id: Annotated[
        str, Option(metavar="ID", help="The post's, to post the same thing once more.")
    ] = "",
    retry: Annotated[
        list[str] | None, Option(metavar="ID", help="A FAILED announcement of it to send again.")
    ] = None,
) -> None:
    """Upload photos and videos, and print each one's media id and state.

    Run again on an unchanged file, it resumes the upload or prints the media that it became.
    With --post they become one post, which may also be of --text alone.
    """
    files = files or []
    if post is None and not files:
        context.fail("Missing argument 'FILE'.")
    if post is None and (text or alt_text or posting_rights or operation_id or retry):
        context.fail("The options of a post need --post COMMUNITY.")
    if replaces and len(files) != 1:
        context.fail("--replaces takes one FILE.")

    from waybill.cli.file_uploads import upload_files
    from waybill.cli.posting import PlannedPost

    planned = None
    if post is not None:
        planned = PlannedPost(post, text, alt_text or [], posting_rights, operation_id, retry or [])
        planned.check(files)
        if bool(target.approval) != bool(target.community):
            raise StackError("to post elsewhere, give both --approval and --community")
    else:
        target = replace(target, community=None)
    fields = {
        "title": title,
        "tags": tag or [],
        "references": reference or [],
        "collection": collection,
        "sha256": sha256,
    }
    # Only when given: the upload's operation id is derived from these.
    if replaces:
        fields["replaces_media_id"] = replaces
    try:
        with target.client(["member", "librarian"] if replaces else ["member"]) as client:
            media = upload_files(client, files, fields, parallel=parallel, wait=wait)
            succeeded = planned.submit(client, media, wait) if planned else len(media) == len(files)
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes.", err=True)
        raise typer.Exit(130) from None
    if not succeeded:
        raise typer.Exit(1)
