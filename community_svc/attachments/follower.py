"""Follows the media feed, and judges anew the posts that its news can change.

The table is guarded by version, so news may come twice, out of order, or to every worker at once.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from uuid import UUID

import sqlalchemy as sa
import structlog

from community_svc.attachments import news
from community_svc.attachments.approval_client import ApprovalClient, CursorRefused
from community_svc.attachments.copies import Copies
from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.post_writer import Change, PostWriter
from community_svc.db.tables import attachments, media_feed, posts
from community_svc.domain.content import judge
from community_svc.domain.states import BlockReason, ContentState, MediaState, PostEventType
from shared.db.connections import Database
from shared.errors import ApiError, ErrorReason
from shared.jobs.queue import Job, JobKind
from shared.rpc.fields import DEFAULT_PAGE_SIZE
from waybill.v1.media_approval_pb2 import MediaEvent

log = structlog.get_logger()

# A migration queues it for media that was reopened while release 0.1 followed the feed.
REFRESH_MEDIA = JobKind("refresh_media", queue="quick")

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
        self._apply(_latest(page.events))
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

    def refresh(self, job: Job) -> None:
        assert job.media_id
        try:
            told = news.of_answer(self.approval.get(job.tenant_id, job.media_id))
        except ApiError as error:
            # The feed tells of a deletion.
            if error.reason is ErrorReason.MEDIA_NOT_FOUND:
                return
            raise
        self._apply({job.media_id: told} if told else {})

    def _read_what_is_held_back(self) -> None:
        """Any open transaction in the cluster stalls the feed. A takedown cannot wait for that."""
        while True:
            page = self.approval.held_back_events(self._held_back_cursor)
            self._apply(_latest(page.events))
            self._held_back_cursor = page.cursor
            if len(page.events) < DEFAULT_PAGE_SIZE:
                return

    def _apply(self, told: Mapping[UUID, Media]) -> None:
        if not told:
            return
        # From this commit on, submits and edits judge by the news, and links are withheld.
        with self.db.connect() as conn:
            media_table.remember(conn, list(told.values()))
        # Not only rows that changed just now: a submit may have stored this news before us.
        self.judge_posts_of(told)

    def judge_posts_of(self, media_ids: Collection[UUID]) -> None:
        after: UUID | None = None
        while after := self._judge_a_chunk(media_ids, after):
            pass

    def _judge_a_chunk(self, media_ids: Iterable[UUID], after: UUID | None) -> UUID | None:
        """One short transaction, however many posts a media has. Returns where to go on."""
        with self.db.transaction() as conn:
            told = media_table.lock(conn, *media_ids)
            if not (post_ids := post_rows.next_chunk(conn, _may_change(told.values()), after)):
                self.copies.order_or_retire(conn, *told.values())
                return None
            chunk, now = post_rows.lock(conn, *post_ids)
            # Unlocked, but read after the posts' locks: of two files' news, the later sees both.
            media = media_table.read(conn, *post_rows.media_ids_of(chunk))
            changes = []
            for old in chunk:
                new = old if old.deleted else judge(old, media, now)
                if (new.content_state, new.block_reason) != (old.content_state, old.block_reason):
                    changes.append(Change(old, new.next_version(now), PostEventType.MEDIA_CHANGED))
            self.writer.save(conn, *changes)
        return post_ids[-1]


def _may_change(media: Collection[Media]) -> sa.Select[UUID]:
    def of(matches: Callable[[Media], bool]) -> sa.ColumnElement[bool]:
        return attachments.c.media_id.in_([each.media_id for each in media if matches(each)])

    taken_down = of(lambda each: each.gone or not each.state.known)
    approved = of(lambda each: each.state is MediaState.APPROVED)
    waits = posts.c.content_state == ContentState.PENDING_APPROVAL
    is_through_gate = (posts.c.content_state == ContentState.VISIBLE) & posts.c.requires_approval
    return (
        sa.select(attachments.c.post_id)
        .join(posts)
        .where(of(lambda each: True), ~attachments.c.pending)
        .where(
            taken_down
            | (waits & (approved | ~posts.c.requires_approval))
            | (is_through_gate & ~approved)
            | (posts.c.block_reason == BlockReason.MEDIA_REJECTED)
        )
    )


def _latest(events: Iterable[MediaEvent]) -> dict[UUID, Media]:
    latest: dict[UUID, Media] = {}
    for event in sorted(events, key=lambda event: (event.version, event.sequence)):
        if media := news.of_event(event):
            decided = media.decision_time or latest.get(media.media_id, media).decision_time
            latest[media.media_id] = media._replace(decision_time=decided)
    return latest
