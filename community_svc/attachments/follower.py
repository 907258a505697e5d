"""Follows the media feed: approval releases posts; rejection and deletion block them.

The table is guarded by version, so news may come twice, out of order, or to every worker at once.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from uuid import UUID

import sqlalchemy as sa
import structlog

from community_svc.attachments import news
from community_svc.attachments.approval_client import ApprovalClient, CursorRefused
from community_svc.attachments.copies import Copies
from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.post_rows import Change, PostWriter
from community_svc.db.tables import media_feed, posts
from community_svc.domain import delivery
from community_svc.domain.states import ContentState, MediaState, PostEventType, judge, next_version
from shared.db.connections import Database
from shared.rpc.fields import DEFAULT_PAGE_SIZE
from waybill.v1.media_approval_pb2 import MediaEvent

log = structlog.get_logger()

# Short, since a worker that is asked to stop first waits for this call.
_WAIT_SECONDS = 1


@dataclass
class Follower:
    db: Database
    writer: PostWriter
    approval: ApprovalClient
    copies: Copies
    # Not stored: the feed itself brings whatever a worker that stops here has left unread.
    _held_back_cursor: str = field(default="", init=False)

    def run_once(self) -> int:
        with self.db.connect() as conn:
            cursor, asked_time = conn.execute(sa.select(media_feed.c.cursor, sa.func.now())).one()
        advance = sa.update(media_feed).where(media_feed.c.cursor == cursor)
        try:
            page = self.approval.events(cursor, _WAIT_SECONDS)
        except CursorRefused:
            log.warning("reading the media feed again from its start")
            with self.db.connect() as conn:
                return conn.execute(advance.values(cursor="")).rowcount
        self._apply(page.events)
        if page.events:
            with self.db.connect() as conn:
                conn.execute(advance.values(cursor=page.cursor))
        if len(page.events) < DEFAULT_PAGE_SIZE:
            if page.held_back:
                self._read_what_is_held_back()
            level_time = sa.func.greatest(media_feed.c.level_time, asked_time)
            with self.db.connect() as conn:
                conn.execute(sa.update(media_feed).values(level_time=level_time))
        return len(page.events)

    def _read_what_is_held_back(self) -> None:
        """Any open transaction in the cluster stalls the feed. A takedown cannot wait for that."""
        while True:
            page = self.approval.held_back_events(self._held_back_cursor)
            self._apply(page.events)
            self._held_back_cursor = page.cursor
            if len(page.events) < DEFAULT_PAGE_SIZE:
                return

    def _apply(self, events: Sequence[MediaEvent]) -> None:
        if not (told := _latest(events)):
            return
        # From this commit on, submits and edits judge by the news, and links are withheld.
        with self.db.connect() as conn:
            media_table.remember(conn, list(told.values()))
        # Not only rows that changed just now: a submit may have stored this news before us.
        after: UUID | None = None
        while after := self._judge_a_chunk(told, after):
            pass

    def _judge_a_chunk(self, media_ids: Iterable[UUID], after: UUID | None) -> UUID | None:
        """One short transaction, however many posts a media has. Returns where to go on."""
        with self.db.transaction() as conn:
            media = media_table.lock(conn, *media_ids)
            chunk = post_rows.lock_chunk(conn, _may_change(media.values()), after)
            if not chunk:
                self.copies.order_or_retire(conn, *(each for each in media.values() if each.gone))
                return None
            now, changes = post_rows.now(conn), []
            for old in chunk:
                assert old.media_id
                if (new := judge(old, media[old.media_id].state)) != old:
                    new = delivery.follow_content(next_version(new, now), now)
                    changes.append(Change(old, new, PostEventType.MEDIA_CHANGED))
            self.writer.save(conn, *changes)
        return chunk[-1].post_id


def _may_change(media: Collection[Media]) -> sa.ColumnElement[bool]:
    def of(matches: Callable[[Media], bool]) -> sa.ColumnElement[bool]:
        return posts.c.media_id.in_([each.media_id for each in media if matches(each)])

    taken_down = of(lambda each: each.gone or not each.state.known)
    approved = of(lambda each: each.state is MediaState.APPROVED)
    needs_no_approval = of(lambda each: True) & ~posts.c.requires_approval
    waits = posts.c.content_state == ContentState.PENDING_APPROVAL
    return taken_down | (waits & (approved | needs_no_approval))


def _latest(events: Iterable[MediaEvent]) -> dict[UUID, Media]:
    latest: dict[UUID, Media] = {}
    for event in sorted(events, key=lambda event: event.version):
        if media := news.as_told(event, event.new_state, event.facts):
            latest[media.media_id] = media
    return latest
