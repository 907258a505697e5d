"""Erases a person from the posts, and reports on their messages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import auto
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.copies import Copies
from community_svc.attachments.follower import Follower
from community_svc.db import media_table, post_rows
from community_svc.db.changes import Changes, LockedPost
from community_svc.db.tables import (
    DONE_TO_A_POST,
    announcements,
    attachments,
    attempts,
    media_feed,
    media_states,
    post_events,
    posts,
    reports,
)
from community_svc.domain.delivery import Policy
from community_svc.domain.post import announcement_id
from community_svc.domain.states import (
    AttemptCause,
    DeliveryState,
    MediaState,
    RetractionState,
)
from community_svc.posts.edit import delete_post
from community_svc.posts.revisions import Revisions
from shared.db.connections import Database
from shared.db.rows import as_fields
from shared.enums import WireEnum
from shared.erasure.records import MOST_NAMED, Erasure, named, rename

_CHUNK = 50
# No news from the feed is newer, so none can bring back the media or its uploader's id.
_LAST_VERSION = 2**63 - 1
_PENDING, _RETRACTED = RetractionState.PENDING, RetractionState.RETRACTED


class RemainingReason(WireEnum):
    RETRACTION_FAILED = auto()
    DELIVERY_UNKNOWN = auto()
    CHANNEL_GONE = auto()


@dataclass(frozen=True)
class PostTraces:
    db: Database
    changes: Changes
    revisions: Revisions
    follower: Follower
    copies: Copies
    policies: Mapping[str, Policy]

    def erase_some(self, conn: sa.Connection, erasure: Erasure) -> bool:
        if post_ids := conn.scalars(_posts_that_name(erasure)).all():
            self._erase_from(conn, erasure, post_ids)
            return True
        if media_ids := _media_of(conn, erasure, media_states.c.version < _LAST_VERSION):
            _update_media(conn, media_ids, state=MediaState.DELETED, version=_LAST_VERSION)
        return bool(media_ids)

    def settle(self, erasure: Erasure) -> bool:
        with self.db.connect() as conn:
            # First: until the feed has been read up to here, it may tell of more of their media.
            level_time = conn.execute(sa.select(media_feed.c.level_time)).scalar_one()
        self._take_down_media(erasure)
        with self.db.connect() as conn:
            if level_time < erasure.create_time or self._count_messages(conn, erasure)[_PENDING]:
                return False
        self.copies.remove_retired(erasure.tenant_id)
        return True

    def are_held(self, conn: sa.Connection, erasure: Erasure) -> bool:
        return False

    def report(self, conn: sa.Connection, erasure: Erasure) -> dict[str, Any]:
        counts, messages = self._count_messages(conn, erasure), self._messages(erasure)
        remaining = sum(counts[reason] for reason in RemainingReason)
        first = sa.select(messages).where(messages.c.fate.in_(RemainingReason))
        first = first.order_by(*messages.c["post_id", "position"]).limit(MOST_NAMED)
        count = sa.select(sa.func.count())
        return {
            "post_count": conn.scalar(count.where(named(posts.c.author_id, erasure))),
            "report_count": conn.scalar(count.where(named(reports.c.reporter_id, erasure))),
            "retracted_message_count": counts[_RETRACTED],
            "pending_message_count": counts[_PENDING],
            "remaining_message_count": remaining,
            "remaining_messages": [
                as_fields(row, "post_id", "channel", "destination", "message_id")
                | {"announcement_id": str(announcement_id(row.post_id, row.position))}
                | {"reason": RemainingReason(row.fate).wire}
                for row in (conn.execute(first) if remaining else ())
            ],
        }

    def _erase_from(self, conn: sa.Connection, erasure: Erasure, post_ids: Sequence[UUID]) -> None:
        chunk, media, now = post_rows.lock_with_media(conn, post_rows.read(conn, *post_ids))
        for post in chunk:
            if post.author_id == erasure.actor_id and not post.deleted:
                locked = LockedPost(conn, post, media, now, "", self.changes.writer)
                delete_post(locked, self.revisions)
        places: dict[sa.ColumnElement[str], dict[str, object]] = {
            posts.c.author_id: {"operation_id": "", "traceparent": None},
            reports.c.reporter_id: {"reason": ""},
            reports.c.resolver_id: {},
            announcements.c.risk_accepted_by: {},
            attempts.c.risk_accepted_by: {},
            attempts.c.found_by: {},
        }
        for column, emptied in places.items():
            rename(conn, erasure, column, column.table.c.post_id.in_(post_ids), **emptied)
        trails = post_events.c.tenant_id == erasure.tenant_id, post_events.c.post_id.in_(post_ids)
        rename(conn, erasure, post_events.c.actor_id, *trails)

    def _take_down_media(self, erasure: Erasure) -> None:
        """Other people's posts of it. Until that is done, the media keeps the id."""
        while True:
            with self.db.connect() as conn:
                media_ids = _media_of(conn, erasure, media_states.c.version == _LAST_VERSION)
            if not media_ids:
                return
            self.follower.judge_posts_of(media_ids)
            with self.db.transaction() as conn:
                _update_media(conn, media_ids, uploader_id=erasure.pseudonym)

    def _count_messages(self, conn: sa.Connection, erasure: Erasure) -> Counter[str]:
        fate = self._messages(erasure).c.fate
        return Counter(dict(conn.execute(sa.select(fate, sa.func.count()).group_by(fate)).all()))

    def _messages(self, erasure: Erasure) -> sa.Subquery:
        """Of their posts, and of others' posts of their media. One never sent has no `fate`."""
        it = announcements.c
        retracting = it.retraction_state == _PENDING
        first_look_up = it.next_look_up_time.is_not(None) & (it.look_ups == 0)
        under_way = retracting | first_look_up | (it.delivery_state == DeliveryState.SENDING)
        sent_again = sa.exists().where(
            attempts.c.post_id == it.post_id,
            attempts.c.position == it.position,
            attempts.c.cause == AttemptCause.RISK_ACCEPTED,
        )
        # These retract by the post, and so every copy, with or without a receipt.
        need_no_receipt = [name for name, each in self.policies.items() if each.retracts_on_doubt]
        in_doubt = (it.doubt_since.is_not(None) | sent_again) & it.channel.not_in(need_no_receipt)
        fates = (
            (under_way & it.channel.in_(list(self.policies)), _PENDING),
            (under_way, RemainingReason.CHANNEL_GONE),
            (it.retraction_state == RetractionState.FAILED, RemainingReason.RETRACTION_FAILED),
            (in_doubt, RemainingReason.DELIVERY_UNKNOWN),
            (it.retraction_state == _RETRACTED, _RETRACTED),
            (it.doubt_since.is_not(None), RemainingReason.DELIVERY_UNKNOWN),
        )
        fate = sa.case(*((applies, str(name)) for applies, name in fates)).label("fate")
        taken_down = sa.union(
            sa.select(posts.c.post_id).where(named(posts.c.author_id, erasure)),
            sa.select(attachments.c.post_id)
            .join(media_states, media_states.c.media_id == attachments.c.media_id)
            .where(named(media_states.c.uploader_id, erasure), ~attachments.c.pending),
        )
        return (
            sa.select(*it["post_id", "position", "channel", "destination", "message_id"], fate)
            .where(it.post_id.in_(taken_down))
            .subquery()
        )


def _posts_that_name(erasure: Erasure) -> sa.Select[UUID]:
    """Some of them. Their own come first, so that those are the first to vanish."""

    def by(column: sa.ColumnElement[str]) -> sa.Select[UUID]:
        return sa.select(column.table.c.post_id).where(named(column, erasure, erasure.actor_id))

    def by_attempt(column: sa.ColumnElement[str]) -> sa.Select[UUID]:
        theirs = sa.select(attempts.c.post_id).where(column == erasure.actor_id)
        return theirs.join(posts).where(posts.c.tenant_id == erasure.tenant_id)

    places = (
        by(posts.c.author_id),
        by(reports.c.reporter_id),
        by(reports.c.resolver_id),
        by(announcements.c.risk_accepted_by).where(sa.text("delivery_state = 'QUEUED'")),
        by_attempt(attempts.c.risk_accepted_by),
        by_attempt(attempts.c.found_by),
        by(post_events.c.actor_id).where(DONE_TO_A_POST),
    )
    return sa.select(sa.union_all(*places).subquery().c.post_id).limit(_CHUNK)


def _media_of(
    conn: sa.Connection, erasure: Erasure, which: sa.ColumnElement[bool]
) -> Sequence[UUID]:
    theirs = named(media_states.c.uploader_id, erasure, erasure.actor_id) & which
    return conn.scalars(sa.select(media_states.c.media_id).where(theirs).limit(_CHUNK)).all()


def _update_media(conn: sa.Connection, media_ids: Sequence[UUID], **values: object) -> None:
    media_table.lock(conn, *media_ids)
    conn.execute(sa.update(media_states).where(media_states.c.media_id.in_(media_ids)), values)
