"""`waybill audit`"""

import sys
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Annotated
from uuid import UUID

import typer
from typer import Option

from waybill.cli.connecting import Target, with_target
from waybill.devstack.errors import StackError


class Format(StrEnum):
    CSV = auto()
    JSONL = auto()


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("must be like 2026-03-01 or 2026-03-01T09:30+01:00") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@with_target
def audit(
    target: Target,
    media: Annotated[UUID | None, Option(metavar="ID", help="One media's trail.")] = None,
    post: Annotated[UUID | None, Option(metavar="ID", help="One post's trail.")] = None,
    by: Annotated[str | None, Option(metavar="ID", help="Only what this person did.")] = None,
    since: Annotated[
        datetime | None, Option(metavar="TIME", parser=_time, help="In UTC, unless it has a zone.")
    ] = None,
    until: Annotated[
        datetime | None, Option(metavar="TIME", parser=_time, help="Only what came before.")
    ] = None,
    format: Annotated[Format, Option(help="CSV, or a JSON object on each line.")] = Format.CSV,
) -> None:
    """Print a trail, or else the tenant's media events and then its post events.

    Needs the role custodian or operator. With the role librarian too, media have their titles.
    """
    from waybill.cli import trails
    from waybill.client import WaybillError

    if not target.is_local and ((media and not target.approval) or (post and not target.community)):
        raise StackError("--media needs --approval, and --post needs --community")
    whole_tenant = not (media or post)
    wanted = trails.Filter(by, since, until)
    write = trails.write_csv if format is Format.CSV else trails.write_json_lines
    try:
        with target.client(["custodian", "librarian"]) as client:
            sources = []
            if media or (whole_tenant and (target.approval or target.is_local)):
                sources.append(trails.of_media(client, media, wanted))
            if post or (whole_tenant and (target.community or target.is_local)):
                sources.append(trails.of_posts(client, post, wanted))
            write((entry for source in sources for entry in source), sys.stdout.buffer)
    except WaybillError as error:
        raise StackError(f"the export is incomplete: {error}") from None
