"""Lists of media, and of their events."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.media_rows import (
    COLUMNS,
    SEE_EVERYTHING,
    MediaRecords,
    MediaRow,
    fetch,
    in_state,
)
from approval_svc.db.tables import media, media_events
from approval_svc.domain.states import INSPECTED, LIVE, MediaState
from shared.db import events
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, page_of
from shared.db.rows import Row
from shared.rpc.identity import Caller

EVENTS = events.EventLog(media_events, "media_id")
FACTS = ("kind", "size_bytes", "width", "height", "duration")
_FACTS_OF = sa.select(*media.c["media_id", "uploader_id", *FACTS]).where(
    media.c.tenant_id == sa.any_(sa.bindparam("tenant_ids")),
    media.c.media_id == sa.any_(sa.bindparam("media_ids")),
)


@dataclass(frozen=True)
class MediaFilter:
    states: Collection[MediaState]
    collection: str
    reference: str
    uploader_id: str
    reviewer_id: str
    oldest_first: bool
    show_deleted: bool


class Event(NamedTuple):
    row: Row
    facts: MediaRow | None


def list_media(
    db: Database, caller: Caller, wanted: MediaFilter, page: PageRequest
) -> Page[MediaRow]:
    # A tombstone has no references.
    shown = frozenset(MediaState) if wanted.show_deleted and not wanted.reference else LIVE
    states = shown.intersection(wanted.states or shown)
    after = page.position(tuple[UUID])
    if not states:
        return Page([], "")
    filters = {
        "uploader_id": wanted.uploader_id,
        "reviewer_id": wanted.reviewer_id,
        "collection": wanted.collection,
        "reference": wanted.reference and [wanted.reference],
        "after": after and after[0],
    }
    given = {name: value for name, value in filters.items() if value}
    if not caller.has(*SEE_EVERYTHING):
        given["own"] = caller.actor_id
    query = _page_query(frozenset(given), states, wanted.oldest_first)
    with db.connect() as conn:
        rows = conn.execute(query, given | {"tenant_id": caller.tenant_id, "most": page.size + 1})
        return page_of(rows.all(), page, media.c.media_id)


@lru_cache(256)
def _page_query(
    filters: frozenset[str], states: frozenset[MediaState], oldest_first: bool
) -> sa.Select[*tuple[Any, ...]]:
    """Kept, since building it takes longer than running it."""
    key, order = media.c.media_id, sa.asc if oldest_first else sa.desc
    of_tenant = media.c.tenant_id == sa.bindparam("tenant_id")
    most = sa.bindparam("most", type_=sa.Integer)
    conditions = {
        "own": media.c.uploader_id == sa.bindparam("own"),
        "uploader_id": media.c.uploader_id == sa.bindparam("uploader_id"),
        "reviewer_id": media.c.reviewer_id == sa.bindparam("reviewer_id"),
        "collection": media.c.collection == sa.bindparam("collection"),
        "reference": media.c["references"].contains(sa.bindparam("reference")),
        "after": key > sa.bindparam("after") if oldest_first else key < sa.bindparam("after"),
    }
    ids = sa.select(key).where(of_tenant, *map(conditions.__getitem__, sorted(filters)))
    ids = ids.correlate(None)
    candidates: sa.SelectBase
    if "reference" in filters:
        # OFFSET hides the page's order, which would tempt the planner to walk the whole tenant.
        candidates = ids.where(in_state(*sorted(states))).offset(0)
    else:
        # A page from each state's stretch of an index, however rare that state is.
        first = ids.order_by(order(key)).limit(most)
        candidates = sa.union_all(*(first.where(in_state(state)) for state in sorted(states)))
    found = candidates.subquery()
    top = sa.select(found).order_by(order(found.c.media_id)).limit(most)
    on_page = key == sa.any_(sa.func.array(top.scalar_subquery()))
    return sa.select(*COLUMNS).where(of_tenant, on_page).order_by(order(key))


def list_events(
    records: MediaRecords,
    tenant_id: str | None,
    media_id: UUID | None,
    page: PageRequest,
    wait: float,
) -> Page[Event]:
    """One media's trail, even after its deletion, or the feed: every tenant's for None."""

    def read() -> Page[Event]:
        with records.db.connect() as conn:
            if tenant_id and media_id:
                fetch(conn, tenant_id, media_id)
                return _with_facts(conn, EVENTS.trail(conn, tenant_id, media_id, page))
            return _with_facts(conn, EVENTS.feed(conn, tenant_id, page))

    return records.wakeups.wait_for(
        media_id or events.WAKEUP_KEY, read(), read, lambda found: found.items, wait
    )


def is_feed_held_back(db: Database, tenant_id: str | None) -> bool:
    with db.connect() as conn:
        return bool(EVENTS.lag(conn, tenant_id))


def list_held_back_events(db: Database, page: PageRequest) -> Page[Event]:
    with db.connect() as conn:
        return _with_facts(conn, EVENTS.held_back(conn, page))


def _with_facts(conn: sa.Connection, page: Page[Row]) -> Page[Event]:
    facts = {}
    if inspected := [row for row in page.items if row.new_state in INSPECTED]:
        ids = {
            "tenant_ids": list({row.tenant_id for row in inspected}),
            "media_ids": list({row.media_id for row in inspected}),
        }
        facts = {row.media_id: row for row in conn.execute(_FACTS_OF, ids)}
    items = [
        Event(row, facts.get(row.media_id) if row.new_state in INSPECTED else None)
        for row in page.items
    ]
    return Page(items, page.next_token)
