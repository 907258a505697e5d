"""Rows as protobuf messages, with no more in them than the caller may know."""

from typing import Any
from uuid import UUID

from approval_svc.ledger import MediaRow
from approval_svc.links import Links
from approval_svc.lists import Event
from approval_svc.states import INSPECTED, MediaState
from shared.auth import Caller, Role
from shared.enums import WireEnum
from waybill.v1 import media_approval_pb2 as pb

# Each is the name of both a column and a field.
_IDENTITY = ("media_id", "tenant_id", "uploader_id", "state", "version")
_TIMES = ("create_time", "update_time", "review_time")
_DELETION = ("operation_id", "reviewer_id", "deleter_id", "delete_time", "purge_time")
_FACTS = ("kind", "size_bytes", "width", "height", "duration")
_INSPECTION = (*_FACTS, "content_type", "failure_reason")
_WORKFLOW = ("operation_id", "reviewer_id", "upload_expire_time", "claim_expire_time")
_TEXTS = ("filename", "title", "tags", "suggested_tags", "references", "collection", "review_note")
_EVENT = ("media_id", "tenant_id", "sequence", "type", "actor_id", "time", "version", "rendition")


def media(row: MediaRow, caller: Caller, links: Links) -> pb.Media:
    if row.state is MediaState.DELETED:
        return pb.Media(**_fields(row, *_IDENTITY, *_TIMES, *_DELETION))
    for_people = () if caller.has(Role.SERVICE) else (*_WORKFLOW, *_TEXTS)
    return pb.Media(
        **_fields(row, *_IDENTITY, *_TIMES, *_INSPECTION, *for_people),
        poster=links.poster(caller, row).to_proto() if row.state in INSPECTED else None,
    )


def event(entry: Event) -> pb.MediaEvent:
    facts = pb.MediaFacts(**_fields(entry.facts, "uploader_id", *_FACTS)) if entry.facts else None
    return pb.MediaEvent(**_fields(entry.row, *_EVENT, "old_state", "new_state"), facts=facts)


def _fields(row: MediaRow, *names: str) -> dict[str, Any]:
    columns = row._mapping
    return {name: _to_wire(columns[name]) for name in names}


def _to_wire(value: object) -> object:
    if isinstance(value, WireEnum):
        return value.wire
    return str(value) if isinstance(value, UUID) else value
