"""Lists of media, and of their events."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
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
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.rpc.identity import Caller

EVENTS = events.EventLog(media_events, "media_id")
FACTS = ("kind", "size_bytes", "width", "height", "duration")


@dataclass(frozen=True)
class MediaFilter:
    states: Collection[MediaState]
    collection: str
    reference: str
    uploader_id: str
    reviewer_id: str = ""
    oldest_first: bool = False
    show_deleted: bool = False


class Event(NamedTuple):
    row: Row
    facts: MediaRow | None


def list_media(
    db: Database, caller: Caller, wanted: MediaFilter, page: PageRequest
) -> Page[MediaRow]:
    of_tenant = media.c.tenant_id == caller.tenant_id
    conditions = [of_tenant]
    key, order = media.c.media_id, sa.asc if wanted.oldest_first else sa.desc
    if not caller.has(*SEE_EVERYTHING):
        conditions.append(media.c.uploader_id == caller.actor_id)
    if wanted.uploader_id:
        conditions.append(media.c.uploader_id == wanted.uploader_id)
    if wanted.reviewer_id:
        conditions.append(media.c.reviewer_id == wanted.reviewer_id)
    if wanted.collection:
        conditions.append(media.c.collection == wanted.collection)
    if after := page.position(tuple[UUID]):
        conditions.append(key > after[0] if wanted.oldest_first else key < after[0])
    # A tombstone has no references.
    shown = frozenset(MediaState) if wanted.show_deleted and not wanted.reference else LIVE
    states = sorted(shown.intersection(wanted.states or shown))
    if not states:
        return Page([], "")
    ids = sa.select(media.c.media_id).where(*conditions).correlate(None)
    candidates: sa.SelectBase
    if wanted.reference:
        # OFFSET hides the page's order, which would tempt the planner to walk the whole tenant.
        referring = media.c["references"].contains([wanted.reference])
        candidates = ids.where(referring, in_state(*states)).offset(0)
    else:
        # A page from each state's stretch of an index, however rare that state is.
        first = ids.order_by(order(key)).limit(page.size + 1)
        candidates = sa.union_all(*(first.where(in_state(state)) for state in states))
    found = candidates.subquery()
    top = sa.select(found).order_by(order(found.c.media_id)).limit(page.size + 1)
    on_page = media.c.media_id == sa.any_(sa.func.array(top.scalar_subquery()))
    with db.connect() as conn:
        rows = sa.select(*COLUMNS).where(of_tenant, on_page)
        return paginate(conn, rows, page, key, ascending=wanted.oldest_first)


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
        query = sa.select(*media.c["media_id", "uploader_id", *FACTS]).where(
            media.c.tenant_id.in_({row.tenant_id for row in inspected}),
            media.c.media_id.in_({row.media_id for row in inspected}),
        )
        facts = {row.media_id: row for row in conn.execute(query)}
    items = [
        Event(row, facts.get(row.media_id) if row.new_state in INSPECTED else None)
        for row in page.items
    ]
    return Page(items, page.next_token)
