"""The local table of media states. Whoever judges a post holds the lock on its media's row."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import Insert, insert

from community_svc.db.tables import attachments, media_feed, media_states
from community_svc.domain.states import MediaState
from shared.db.columns import age
from shared.db.rows import Row
from shared.rpc.identity import Caller, Role

# A worker confirms about once a second that it has read all there is.
STALE_AFTER = timedelta(seconds=5)

_FACTS = ("uploader_id", "kind", "size_bytes", "width", "height", "duration")
_GONE = (MediaState.REJECTED, MediaState.DELETED)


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
    barred: bool = False
    decision_time: datetime | None = None

    @property
    def gone(self) -> bool:
        return self.state in _GONE

    def barred_for(self, caller: Caller) -> bool:
        return self.barred and not caller.has(Role.MODERATOR)

    def postable_by(self, caller: Caller) -> bool:
        if self.tenant_id != caller.tenant_id or self.state is MediaState.DELETED or not self.kind:
            return False
        in_library = self.state is MediaState.APPROVED and caller.has(Role.VIEWER, Role.LIBRARIAN)
        return in_library or self.uploader_id == caller.actor_id


_BY_IDS = sa.select(*media_states.c[Media._fields]).where(
    media_states.c.media_id == sa.any_(sa.bindparam("ids"))
)
_LOCK = _BY_IDS.order_by(media_states.c.media_id).with_for_update(key_share=True)


def lag(conn: sa.Connection) -> timedelta:
    """How old the newest change can be that the table lacks."""
    return conn.execute(sa.select(age(media_feed.c.level_time))).scalar_one()


def read(conn: sa.Connection, *media_ids: UUID) -> dict[UUID, Media]:
    return _by_id(conn.execute(_BY_IDS, {"ids": list(media_ids)}))


def lock(conn: sa.Connection, *media_ids: UUID) -> dict[UUID, Media]:
    return _by_id(conn.execute(_LOCK, {"ids": list(media_ids)}))


def set_barred(conn: sa.Connection, media_ids: Sequence[UUID], barred: bool) -> None:
    conn.execute(
        sa.update(media_states).where(media_states.c.media_id.in_(media_ids)).values(barred=barred)
    )


def _by_id(rows: Iterable[Row]) -> dict[UUID, Media]:
    return {media.media_id: media for media in map(Media._make, rows)}


def remember(conn: sa.Connection, told: Sequence[Media]) -> None:
    """Store each media unless a later version of it is known. Its row stays locked either way."""
    rows = [media._asdict() for media in sorted(told)]
    if len(rows) == 1:
        conn.execute(_upsert(), *rows)
    elif rows:
        # Not executemany: no timeout frees the locks of a process that freezes between two rows.
        conn.execute(_upsert().values(rows))


@cache
def _upsert() -> Insert:
    """Kept, since compiling it takes longer than all the rest of a submit."""
    upsert = insert(media_states)
    new, old = upsert.excluded, media_states.c
    news = {name: sa.func.greatest(new[name], old[name]) for name in ("version", "decision_time")}
    facts: dict[str, object] = {name: sa.func.coalesce(new[name], old[name]) for name in _FACTS}
    # An erasure needs the uploader to find the messages that showed it.
    is_posted = sa.exists().where(attachments.c.media_id == sa.literal_column("excluded.media_id"))
    keeps_uploader = (new.state != MediaState.DELETED) | is_posted
    facts["uploader_id"] = sa.case((keeps_uploader, facts["uploader_id"]))
    dates_what_we_know = (new.version == old.version) & new.decision_time.is_not(None)
    # After a restore of the approval service, its versions can be behind ours. Its clock is not.
    is_later = (old.state != MediaState.DELETED) & sa.or_(
        new.state == MediaState.DELETED,
        new.decision_time > old.decision_time,
        old.decision_time.is_(None) & ((new.state == MediaState.REJECTED) | dates_what_we_know),
    )
    return upsert.on_conflict_do_update(
        index_elements=["media_id"],
        set_=news | facts | {"state": new.state},
        where=(new.version > old.version) | is_later,
    )


def correct_facts(conn: sa.Connection, told: Media) -> None:
    """Whatever the version: release 0.1 stores a correction's version and keeps the old facts."""
    facts = {name: getattr(told, name) for name in _FACTS}
    live = media_states.c.media_id == told.media_id, media_states.c.state != MediaState.DELETED
    conn.execute(sa.update(media_states).where(*live), facts)
