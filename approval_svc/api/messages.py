"""Rows as protobuf messages, with no more in them than the caller may know."""

from approval_svc.bucket.links import Links
from approval_svc.db.media_rows import MediaRow
from approval_svc.domain.states import INSPECTED, MediaState
from approval_svc.library.lists import FACTS, Event
from shared.db.rows import as_fields
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb

_IDENTITY = ("media_id", "tenant_id", "uploader_id", "state", "version")
_TIMES = ("create_time", "update_time", "review_time")
_DELETION = ("operation_id", "deleter_id", "delete_time", "purge_time")
_INSPECTION = (*FACTS, "content_type", "failure_reason")
_WORKFLOW = ("operation_id", "upload_expire_time", "claim_expire_time")
_TEXTS = ("filename", "title", "tags", "suggested_tags", "references", "collection")
_REVIEW = ("reviewer_id", "review_note")
_EVENT = ("media_id", "tenant_id", "sequence", "type", "actor_id", "time", "version", "rendition")


def media(row: MediaRow, caller: Caller, links: Links) -> pb.Media:
    knows_review = caller.has(Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER) or (
        caller.has(Role.MEMBER) and row.uploader_id == caller.actor_id
    )
    if row.state is MediaState.DELETED:
        reviewer = ("reviewer_id",) if knows_review else ()
        return pb.Media(**as_fields(row, *_IDENTITY, *_TIMES, *_DELETION, *reviewer))
    review = _REVIEW if knows_review else ()
    for_people = () if caller.has(Role.SERVICE) else (*_WORKFLOW, *_TEXTS, *review)
    inspected = row.state in INSPECTED
    return pb.Media(
        **as_fields(row, *_IDENTITY, *_TIMES, *_INSPECTION, *for_people),
        poster=links.poster(caller, row).to_proto() if inspected else None,
        trimmed=bool(row.trimmed) if inspected and not row.awaits_reinspection else None,
    )


def verdict(row: MediaRow) -> pb.Media:
    """For an operator, who may see no content."""
    found = () if row.state is MediaState.DELETED else _INSPECTION
    return pb.Media(**as_fields(row, *_IDENTITY, *found))


def event(entry: Event) -> pb.MediaEvent:
    facts = pb.MediaFacts(**as_fields(entry.facts, "uploader_id", *FACTS)) if entry.facts else None
    return pb.MediaEvent(**as_fields(entry.row, *_EVENT, "old_state", "new_state"), facts=facts)
