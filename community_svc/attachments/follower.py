"""Follows the media feed: approval releases posts; rejection and deletion block them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import sqlalchemy as sa
import structlog

from community_svc import ledger
from community_svc.attachments import media_table
from community_svc.attachments.approval_client import ApprovalClient, CursorRefused
from community_svc.attachments.copies import Copies
from community_svc.attachments.media_table import Media
from community_svc.ledger import Change, Ledger
from community_svc.outbox import rules
from community_svc.states import ContentState, MediaState, PostEventType, judge, next_version
from community_svc.tables import media_feed, posts
from shared.columns import age
from shared.database import Database
from shared.fields import DEFAULT_PAGE_SIZE
from waybill.v1 import media_approval_pb2

log = structlog.get_logger()

# Short, since a worker that is asked to stop first waits for this call.
_WAIT_SECONDS = 1


@dataclass(frozen=True)
class Follower:
    db: Database
    ledger: Ledger
    approval: ApprovalClient
    copies: Copies

    def run_once(self) -> int:
        with self.db.connect() as conn:
            cursor = conn.execute(sa.select(media_feed.c.cursor)).scalar_one()
        # Every worker follows. The first to move the cursor applies the page; the others drop it.
        advance = sa.update(media_feed).where(media_feed.c.cursor == cursor)
        try:
            page = self.approval.events(cursor, _WAIT_SECONDS)
        except CursorRefused:
            log.warning("reading the media feed again from its start")
            with self.db.connect() as conn:
                return conn.execute(advance.values(cursor="")).rowcount
        if len(page.events) < DEFAULT_PAGE_SIZE:
            advance = advance.values(level_time=sa.func.now())
        with self.db.transaction() as conn:
            if conn.execute(advance.values(cursor=page.cursor)).rowcount and page.events:
                self._apply(conn, _latest(page.events))
        return len(page.events)

    def _apply(self, conn: sa.Connection, told: list[Media]) -> None:
        media_table.remember(conn, told)
        # Not only rows that changed just now: a submit may have stored this news before us.
        media = media_table.read(conn, *(entry.media_id for entry in told))
        gone = [entry for entry in media.values() if entry.gone]
        approved = [key for key, entry in media.items() if entry.state is MediaState.APPROVED]
        affected = posts.c.media_id.in_([entry.media_id for entry in gone]) | (
            posts.c.media_id.in_(approved)
            & (posts.c.content_state == ContentState.PENDING_APPROVAL)
        )
        now = ledger.now(conn)
        for chunk in ledger.lock_all(conn, affected):
            changes = []
            for old in chunk:
                assert old.media_id
                if (new := judge(old, media[old.media_id].state)) != old:
                    new = rules.follow_content(next_version(new, now), now)
                    changes.append(Change(old, new, PostEventType.MEDIA_CHANGED))
            self.ledger.save(conn, *changes)
        self.copies.order_or_retire(conn, *gone)


def lag(conn: sa.Connection) -> timedelta:
    return conn.execute(sa.select(age(media_feed.c.level_time))).scalar_one()


def _latest(events: Iterable[media_approval_pb2.MediaEvent]) -> list[Media]:
    latest: dict[UUID, Media] = {}
    for event in sorted(events, key=lambda event: event.version):
        if media := media_table.as_told(event, event.new_state, event.facts):
            latest[media.media_id] = media
    return list(latest.values())
