"""What the approval service says of a media, as a row of the local table."""

from datetime import UTC
from typing import Any
from uuid import UUID

from google.protobuf.descriptor import EnumDescriptor
from google.protobuf.timestamp_pb2 import Timestamp

from community_svc.db.media_table import Media
from community_svc.domain.states import MediaState
from shared.enums import UNKNOWN_NAME
from waybill.v1 import common_pb2, media_approval_pb2
from waybill.v1.media_approval_pb2 import MediaEvent

_NEVER_POSTED = ("UPLOADING", "UPLOADED", "FAILED")
_DECISIONS = (
    media_approval_pb2.MEDIA_EVENT_TYPE_APPROVED,
    media_approval_pb2.MEDIA_EVENT_TYPE_REJECTED,
    media_approval_pb2.MEDIA_EVENT_TYPE_REOPENED,
)


def state_name(state: int) -> str:
    return _name(media_approval_pb2.MediaState.DESCRIPTOR, state, "MEDIA_STATE_")


def of_event(event: MediaEvent) -> Media | None:
    decided = event.time if event.type in _DECISIONS else None
    return _as_told(event, event.new_state, decided, event.facts)


def of_answer(answer: media_approval_pb2.Media) -> Media | None:
    was_decided = answer.HasField("review_time") or answer.reopened_from
    return _as_told(answer, answer.state, answer.update_time if was_decided else None, answer)


def _as_told(source: Any, state: int, decided: Timestamp | None, facts: Any) -> Media | None:
    """None if the state is of no use to a post."""
    if (name := state_name(state)) in _NEVER_POSTED:
        return None
    # To a post, a rejection stands until an approval replaces it.
    if source.reopened_from == media_approval_pb2.MEDIA_STATE_REJECTED:
        name = MediaState.REJECTED
    media = Media(
        UUID(source.media_id),
        source.tenant_id,
        source.version,
        MediaState.read(name),
        decision_time=decided.ToDatetime(UTC) if decided else None,
    )
    if not facts.kind:
        return media
    return media._replace(
        uploader_id=facts.uploader_id,
        kind=_name(common_pb2.MediaKind.DESCRIPTOR, facts.kind, "MEDIA_KIND_"),
        size_bytes=facts.size_bytes,
        width=facts.width,
        height=facts.height,
        duration=facts.duration.ToTimedelta() if facts.HasField("duration") else None,
    )


def _name(enum: EnumDescriptor, number: int, prefix: str) -> str:
    """A later release of the approval service can send numbers that this one has no name for."""
    value = enum.values_by_number.get(number)
    return value.name.removeprefix(prefix) if value else UNKNOWN_NAME
