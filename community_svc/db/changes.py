"""The frame around every RPC that changes one existing post: replay, visibility and locks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import post_rows
from community_svc.db.media_table import Media
from community_svc.db.post_writer import Change, PostWriter
from community_svc.domain import access
from community_svc.domain.post import Announcement, Post
from community_svc.domain.states import LIVE, PostEventType
from shared import idempotency
from shared.db.connections import Database
from shared.errors import invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller


class Result(NamedTuple):
    post: Post
    replayed: bool = False
    # The post's media, if the use case has read it anyway.
    media: Mapping[UUID, Media] = {}


@dataclass(frozen=True)
class LockedPost:
    conn: sa.Connection
    post: Post
    # The post's media and any other that was asked for, locked too.
    media: dict[UUID, Media]
    now: datetime
    actor_id: str
    writer: PostWriter

    def require_live(self, action: str) -> None:
        if self.post.deleted:
            raise invalid_transition(action, self.post.content_state, LIVE)

    def save(self, new: Post | Announcement, event: PostEventType | None) -> Post:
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
        seen = post_rows.read_as(conn, caller, post_id)
        (post,), media, now = post_rows.lock_with_media(conn, [seen], *other_media)
        access.visible_to(caller, post)
        return LockedPost(conn, post, media, now, caller.actor_id, self.writer)

    def apply_to_all(self, wanted: sa.Select[UUID], change: Callable[[LockedPost], object]) -> None:
        """The service's own work, a chunk to a commit. `change` checks each post for itself."""
        after = None
        while True:
            with self.db.transaction() as conn:
                if not (post_ids := post_rows.next_chunk(conn, wanted, after)):
                    return
                chunk, media, now = post_rows.lock_with_media(conn, post_rows.read(conn, *post_ids))
                for post in chunk:
                    change(LockedPost(conn, post, media, now, "", self.writer))
            after = post_ids[-1]
