"""What the approval service says of a media, as a row of the local table."""

from typing import Any
from uuid import UUID

from google.protobuf.descriptor import EnumDescriptor

from community_svc.db.media_table import Media
from community_svc.domain.states import MediaState
from shared.enums import UNKNOWN_NAME
from waybill.v1 import common_pb2, media_approval_pb2

_NEVER_POSTED = ("UPLOADING", "UPLOADED", "FAILED")


def state_name(state: int) -> str:
    return _name(media_approval_pb2.MediaState.DESCRIPTOR, state, "MEDIA_STATE_")


def as_told(source: Any, state: int, facts: Any) -> Media | None:
    """From a Media, or a MediaEvent and its facts. None if the state is of no use to a post."""
    if (name := state_name(state)) in _NEVER_POSTED:
        return None
    media = Media(UUID(source.media_id), source.tenant_id, source.version, MediaState.read(name))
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
