"""The frame around every RPC that changes one existing post: replay, visibility and locks."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.post_rows import Change, PostWriter
from community_svc.domain import access
from community_svc.domain.states import LIVE, Post, PostEventType
from shared import idempotency
from shared.db.connections import Database
from shared.errors import invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller


class Result(NamedTuple):
    post: Post
    replayed: bool = False
    # The post's media, if the use case has read it anyway.
    media: Media | None = None


@dataclass(frozen=True)
class LockedPost:
    conn: sa.Connection
    post: Post
    # The post's media and any other that was asked for, locked too.
    media: dict[UUID, Media]
    now: datetime
    actor_id: str
    writer: PostWriter

    def require_live(self, action: str) -> Media:
        """The media of a post that is not deleted."""
        if self.post.deleted:
            raise invalid_transition(action, self.post.content_state, LIVE)
        assert self.post.media_id
        return self.media[self.post.media_id]

    def save(self, new: Post, event: PostEventType) -> Post:
        return self.writer.save(self.conn, Change(self.post, new, event, self.actor_id))[0]


@dataclass(frozen=True)
class Changes:
    db: Database
    writer: PostWriter

    def apply(
        self,
        caller: Caller,
        operation: Operation,
        post_id: UUID,
        change: Callable[[LockedPost], Post],
        *other_media: UUID,
    ) -> Result:
        with self.db.transaction() as conn:
            if idempotency.claim(conn, operation, "post_id", post_id):
                return Result(post_rows.read_as(conn, caller, post_id), replayed=True)
            return Result(change(self.lock(conn, caller, post_id, *other_media)))

    def lock(
        self, conn: sa.Connection, caller: Caller, post_id: UUID, *other_media: UUID
    ) -> LockedPost:
        post = post_rows.read_as(conn, caller, post_id)
        # Media is locked before posts, and until it is, an edit can replace it.
        while True:
            locks = conn.begin_nested()
            media = media_table.lock(conn, *filter(None, [post.media_id]), *other_media)
            post = post_rows.read_as(conn, caller, post_id)
            if post.deleted or post.media_id in media:
                locks.commit()
                (post,), now = post_rows.lock(conn, post_id)
                access.visible_to(caller, post)
                return LockedPost(conn, post, media, now, caller.actor_id, self.writer)
            # Holding these while waiting for another media would break the order of locks.
            locks.rollback()
