"""The local table of media states. Whoever judges a post holds the lock on its media's row."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.attachments.approval_client import ApprovalClient
from community_svc.states import MediaState
from community_svc.tables import media_states
from shared.auth import Caller, Role
from shared.database import Database
from shared.errors import ApiError, ErrorReason, not_found
from waybill.v1 import common_pb2, media_approval_pb2

_FACTS = ("uploader_id", "kind", "size_bytes", "width", "height", "duration")
_GONE = (MediaState.REJECTED, MediaState.DELETED)
_BY_IDS = sa.select(media_states).where(media_states.c.media_id == sa.any_(sa.bindparam("ids")))
_LOCK = _BY_IDS.order_by(media_states.c.media_id).with_for_update(key_share=True)


class Media(NamedTuple):
    """A row of `media_states`."""

    media_id: UUID
    tenant_id: str
    version: int
    state: MediaState
    uploader_id: str | None = None
    kind: str | None = None
    size_bytes: int | None = None
    width: int | None = None
    height: int | None = None
    duration: timedelta | None = None
    copies_ordered: bool = False
    poster_key: str | None = None
    playback_key: str | None = None

    @property
    def gone(self) -> bool:
        return self.state in _GONE

    def postable_by(self, caller: Caller) -> bool:
        if self.tenant_id != caller.tenant_id or self.state is MediaState.DELETED or not self.kind:
            return False
        in_library = self.state is MediaState.APPROVED and caller.has(Role.VIEWER, Role.LIBRARIAN)
        return in_library or self.uploader_id == caller.actor_id


def state_name(state: int) -> str:
    return str(media_approval_pb2.MediaState.Name(state)).removeprefix(MediaState.prefix())


def as_told(source: Any, state: int, facts: Any) -> Media | None:
    """From a Media, or a MediaEvent and its facts. None if the state is of no use to a post."""
    if not (known_state := MediaState.__members__.get(state_name(state))):
        return None
    media = Media(UUID(source.media_id), source.tenant_id, source.version, known_state)
    if not facts.kind:
        return media
    return media._replace(
        uploader_id=facts.uploader_id,
        kind=common_pb2.MediaKind.Name(facts.kind).removeprefix("MEDIA_KIND_"),
        size_bytes=facts.size_bytes,
        width=facts.width,
        height=facts.height,
        duration=facts.duration.ToTimedelta() if facts.HasField("duration") else None,
    )


def read(conn: sa.Connection, *media_ids: UUID) -> dict[UUID, Media]:
    return {row[0]: Media._make(row) for row in conn.execute(_BY_IDS, {"ids": list(media_ids)})}


def lock(conn: sa.Connection, *media_ids: UUID) -> dict[UUID, Media]:
    return {row[0]: Media._make(row) for row in conn.execute(_LOCK, {"ids": list(media_ids)})}


def remember(conn: sa.Connection, told: Sequence[Media]) -> None:
    """Store each media unless a later version of it is known. Its row stays locked either way."""
    if not told:
        return
    upsert = insert(media_states).values([media._asdict() for media in sorted(told)])
    new, old = upsert.excluded, media_states.c
    news = {"version": sa.func.greatest(new.version, old.version), "state": new.state}
    facts = {name: sa.func.coalesce(old[name], new[name]) for name in _FACTS}
    # After a restore of the approval service, its versions can be behind ours.
    ends = (old.state != MediaState.DELETED) & new.state.in_(_GONE) & (new.state != old.state)
    conn.execute(
        upsert.on_conflict_do_update(
            index_elements=["media_id"],
            set_=news | facts,
            where=(new.version > old.version) | ends,
        )
    )


def postable(
    db: Database, approval: ApprovalClient, caller: Caller, media_id: UUID, known: Media | None
) -> Media:
    """The media, if the caller may post it. Asks the approval service unless `known` says yes."""
    if known and known.postable_by(caller):
        return known
    if not known or known.state is not MediaState.DELETED:
        answer = approval.get(caller.tenant_id, media_id)
        if told := as_told(answer, answer.state, answer):
            # The feed brings the same news later, and then judges this media's earlier posts.
            with db.connect() as conn:
                remember(conn, [told])
                known = read(conn, media_id)[media_id]
            if known.postable_by(caller):
                return known
        elif answer.uploader_id == caller.actor_id:
            raise ApiError(
                ErrorReason.MEDIA_NOT_READY,
                "The media has not passed inspection. Complete its upload and wait for READY; "
                "if it is FAILED, upload another file.",
                state=state_name(answer.state),
            )
    raise not_found(ErrorReason.MEDIA_NOT_FOUND)
