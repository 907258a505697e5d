"""A new cut of a series, and reading its cuts."""

from typing import Any
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db import series
from approval_svc.db.media_rows import (
    COLUMNS,
    MediaRow,
    fetch,
    in_state,
    is_own,
    is_visible,
    lock,
    require_visible,
)
from approval_svc.db.tables import erasure_media, media
from approval_svc.domain import carried_words
from approval_svc.domain.states import MediaState
from shared.db.connections import Database
from shared.erasure.records import erasures
from shared.errors import ErrorReason, InvalidArgument, not_found
from shared.rpc.identity import Caller, Role

# So that GetSeries needs no pages.
MAX_CUTS = 100
_LIVE = ~in_state(MediaState.DELETED)


def next_cut(
    conn: sa.Connection, caller: Caller, replaced_id: UUID, given: dict[str, Any]
) -> dict[str, Any]:
    """The columns of the upload that `given` describes, as a new cut."""
    replaced = require_visible(caller, fetch(conn, caller.tenant_id, replaced_id))
    if not is_own(caller, replaced):
        caller.require(Role.LIBRARIAN)
    # Another collection would be a way around this one's rules.
    if given["collection"] not in ("", replaced.collection):
        raise InvalidArgument(("collection", "must be empty, or that of the media it replaces"))
    series_id = series.id_of(replaced)
    # The first cut's row outlasts its deletion, and its lock hands out the numbers.
    fetch(conn, caller.tenant_id, series_id, lock=True)
    replaced = require_visible(caller, lock(conn, replaced))
    last, live = conn.execute(
        sa.select(sa.func.max(media.c.cut), sa.func.count().filter(_LIVE)).where(
            series.cuts_of(caller.tenant_id, series_id)
        )
    ).one()
    if live >= MAX_CUTS:
        rule = f"must be of a series with fewer than {MAX_CUTS} cuts; delete an old one"
        raise InvalidArgument(("replaces_media_id", rule))
    old = _without_erased_words(conn, replaced)
    kept = {name: given[name] or old[name] for name in ("title", "tags", "collection")}
    carried = _carried_words(old, given)
    return given | kept | {"series_id": series_id, "cut": last + 1, "carried_words": carried}


def _without_erased_words(conn: sa.Connection, replaced: MediaRow) -> dict[str, Any]:
    """A hold can keep an erased person's words on a cut. They must not spread from there."""
    erased = conn.scalars(
        sa.select(erasures.c.actor_id).where(
            erasures.c.tenant_id == replaced.tenant_id,
            erasures.c.erasure_id == erasure_media.c.erasure_id,
            erasure_media.c.media_id == replaced.media_id,
        )
    )
    words = {word for whose in erased for word in replaced.carried_words.get(whose, ())}
    return replaced._asdict() | carried_words.without(words, replaced.title, replaced.tags)


def _carried_words(old: dict[str, Any], given: dict[str, Any]) -> dict[str, list[str]]:
    """By the uploader of the cut in which each first stood."""
    title, tags = [] if given["title"] else [old["title"]], [] if given["tags"] else old["tags"]
    earlier = {word: whose for whose, words in old["carried_words"].items() for word in words}
    carried: dict[str, list[str]] = {}
    for word in filter(None, [*title, *tags]):
        carried.setdefault(earlier.get(word, old["uploader_id"]), []).append(word)
    return carried


def read_series(
    db: Database, caller: Caller, series_id: UUID
) -> tuple[list[MediaRow], MediaRow | None]:
    """The cuts that the caller may see, and the current one if it is among them."""
    query = sa.select(*COLUMNS).where(series.cuts_of(caller.tenant_id, series_id), _LIVE)
    with db.connect() as conn:
        cuts = conn.execute(query.order_by(media.c.cut)).all()
    if not (visible := [cut for cut in cuts if is_visible(caller, cut)]):
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
    current = next((cut for cut in reversed(cuts) if cut.state is MediaState.APPROVED), None)
    return visible, current if current and is_visible(caller, current) else None
