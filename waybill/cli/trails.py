"""Both services' events as the rows of one table, and that table as a file."""

import codecs
import csv
import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, BinaryIO
from uuid import UUID

from waybill.client import Client, MediaNotFoundError, PermissionDeniedError
from waybill.devstack.errors import StackError
from waybill.v1.community_post_pb2 import ListPostEventsRequest
from waybill.v1.media_approval_pb2 import GetMediaRequest, ListMediaEventsRequest

# Beside `time` and `title`, each is a field of MediaEvent, of PostEvent or of both.
COLUMNS = """
    time media_id post_id sequence type actor_id version title old_state new_state rendition
    reopened_from comment_id community_id announcement_id old_content_state new_content_state
    old_delivery_state new_delivery_state attempts
""".split()  # noqa: SIM905
_HELD_BACK_SECONDS = 10

Entry = dict[str, str | int]


@dataclass(frozen=True)
class Filter:
    actor_id: str | None
    since: datetime | None
    until: datetime | None

    def passes(self, event: Any) -> bool:
        time = event.time.ToDatetime(UTC)
        in_time = not (self.since and time < self.since) and not (self.until and time >= self.until)
        return in_time and self.actor_id in (None, event.actor_id)


def of_media(client: Client, media_id: UUID | None, wanted: Filter) -> Iterator[Entry]:
    may_read = True

    @lru_cache(10_000)
    def title_of(media_id: str) -> str:
        """As it is now. Events hold no words, and deleted media shows none."""
        nonlocal may_read
        try:
            with suppress(MediaNotFoundError):
                if may_read:
                    return client.approval.GetMedia(GetMediaRequest(media_id=media_id)).media.title
        except PermissionDeniedError:
            may_read = False
        return ""

    request = ListMediaEventsRequest(media_id=str(media_id or ""))
    for event in filter(
        wanted.passes, _events(client.approval.ListMediaEvents, request, "media_id")
    ):
        yield _entry(event, title=title_of(event.media_id))


def of_posts(client: Client, post_id: UUID | None, wanted: Filter) -> Iterator[Entry]:
    request = ListPostEventsRequest(post_id=str(post_id or ""))
    events = _events(client.community.ListPostEvents, request, "post_id")
    return map(_entry, filter(wanted.passes, events))


def _events(rpc: Callable[[Any], Any], request: Any, id_field: str) -> Iterator[Any]:
    """At least all that were committed when it began, or else it says what is missing."""
    began, latest, seen, pruned = datetime.now(UTC), None, set(), 0
    while True:
        reply = rpc(request)
        for event in reply.events:
            if (resource_id := getattr(event, id_field)) not in seen:
                seen.add(resource_id)
                pruned += event.sequence > 1
            latest = event.time.ToDatetime(UTC)
            yield event
        if reply.events:
            request.after = reply.cursor
            request.ClearField("wait")
        elif not reply.held_back or (latest and latest > began):
            break
        elif request.HasField("wait"):
            raise StackError(
                "the export is incomplete: a transaction that stays open in Postgres holds back "
                "the latest events"
            )
        else:
            request.wait.FromSeconds(_HELD_BACK_SECONDS)
    if pruned:
        print(f"Pruning has removed the start of {pruned} of these trails.", file=sys.stderr)


def write_json_lines(entries: Iterable[Entry], file: BinaryIO) -> None:
    for entry in entries:
        file.write(json.dumps(entry).encode() + b"\n")


def write_csv(entries: Iterable[Entry], file: BinaryIO) -> None:
    table = csv.DictWriter(codecs.getwriter("utf-8")(file), COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    table.writeheader()
    for entry in entries:
        table.writerow({name: _as_text(value) for name, value in entry.items()})


def _as_text(value: str | int) -> str | int:
    """A spreadsheet that splits at `;` or at tabs ignores our quotes, and finds more cells."""
    if isinstance(value, int):
        return value
    first, *others = re.split(r"(?<=[;\t\r\n])", value)
    return _mark(value) + first + "".join(_mark(cell) + cell for cell in others)


def _mark(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, even behind spaces or in full width. An
    apostrophe is itself marked too, so that removing one always gives the text back."""
    shown = (char for char in unicodedata.normalize("NFKC", cell) if char.isprintable())
    first = next((char for char in shown if char not in ' "'), " ")
    return "'" if first in "=+-@'" else ""


def _entry(event: Any, **others: str) -> Entry:
    known: Entry = {"time": event.time.ToDatetime(UTC).isoformat(timespec="microseconds"), **others}
    for field, value in event.ListFields():
        if enum := field.enum_type:
            prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
            named = enum.values_by_number.get(value)
            value = named.name.removeprefix(prefix) if named else value
        known.setdefault(field.name, value)
    return {name: known[name] for name in COLUMNS if known.get(name)}
