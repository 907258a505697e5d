"""Rows as protobuf messages, with no more in them than the caller may know."""

from datetime import datetime
from typing import Any

from approval_svc.bucket.links import Links
from approval_svc.db import series
from approval_svc.db.media_rows import MediaRow, is_own
from approval_svc.domain.states import INSPECTED, REVIEWABLE, MediaState
from approval_svc.library.lists import FACTS, Event
from shared.db.rows import as_fields
from shared.enums import wire
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb

_IDENTITY = ("media_id", "tenant_id", "uploader_id", "state", "version")
_TIMES = ("create_time", "update_time", "review_time")
_DELETION = ("operation_id", "deleter_id", "delete_time")
_INSPECTION = (*FACTS, "content_type", "failure_reason")
_WORKFLOW = ("operation_id", "upload_expire_time", "claim_expire_time")
_TEXTS = ("filename", "title", "tags", "suggested_tags", "references", "collection")
_EVENT = ("media_id", "tenant_id", "sequence", "actor_id", "time", "version")
_EVENT_DETAILS = ("old_state", "new_state", "reopened_from", "rendition", "comment_id")


def media(row: MediaRow, caller: Caller, links: Links, show_deleted: bool) -> pb.Media:
    knows_review = caller.has(Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER) or is_own(caller, row)
    if row.state is MediaState.DELETED:
        return _tombstone(row, knows_review, show_deleted)
    for_people = not caller.has(Role.SERVICE)
    inspected = row.state in INSPECTED
    return pb.Media(
        **_identity(row),
        **as_fields(row, *_INSPECTION, *((*_WORKFLOW, *_TEXTS) if for_people else ())),
        **(_review(row) if for_people and knows_review else {}),
        reopened_from=wire(row.reopened_from) if row.state in REVIEWABLE else None,
        poster=links.poster(caller, row).to_proto() if inspected else None,
        thumbnail=links.thumbnail(caller, row).to_proto() if inspected and for_people else None,
        trimmed=bool(row.trimmed) if inspected and not row.awaits_reinspection else None,
    )


def held_media(row: MediaRow) -> pb.Media:
    """For a custodian: everything but links, even after a deletion."""
    return pb.Media(
        **_identity(row),
        **as_fields(row, *_INSPECTION, *_TEXTS, *_DELETION, "delete_reason"),
        **_review(row),
        purge_time=_purge_time(row),
    )


def _tombstone(row: MediaRow, knows_review: bool, with_reason: bool) -> pb.Media:
    # A reason that outlasted its purge time would give a hold away.
    knows_reason = with_reason and row.now < _purge_time(row)
    return pb.Media(
        **_identity(row),
        **as_fields(row, *_DELETION),
        purge_time=_purge_time(row),
        reviewer_id=row.reviewer_id if knows_review else None,
        delete_reason=row.delete_reason if knows_reason else None,
    )


def _identity(row: MediaRow) -> dict[str, Any]:
    return as_fields(row, *_IDENTITY, *_TIMES, "cut") | {"series_id": str(series.id_of(row))}


def _review(row: MediaRow) -> dict[str, Any]:
    sign_offs = [each | {"time": datetime.fromisoformat(each["time"])} for each in row.sign_offs]
    reopening = ("reopener_id", "reopen_reason") if row.state in REVIEWABLE else ()
    return as_fields(row, "reviewer_id", "review_note", *reopening) | {"sign_offs": sign_offs}


def _purge_time(row: MediaRow) -> Any:
    return row.postponed_purge_time or row.purge_time


def verdict(row: MediaRow) -> pb.Media:
    """For an operator, who may see no content."""
    found = () if row.state is MediaState.DELETED else _INSPECTION
    return pb.Media(**as_fields(row, *_IDENTITY, *found))


def event(entry: Event) -> pb.MediaEvent:
    facts = pb.MediaFacts(**as_fields(entry.facts, "uploader_id", *FACTS)) if entry.facts else None
    kind = entry.row.subtype or entry.row.type
    return pb.MediaEvent(
        **as_fields(entry.row, *_EVENT, *_EVENT_DETAILS), type=kind.wire, facts=facts
    )
