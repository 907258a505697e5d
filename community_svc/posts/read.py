"""Reading posts and their events."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.tables import post_log, posts
from community_svc.domain import access
from community_svc.domain.states import ContentState, DeliveryState, Post, RetractionState
from shared.db import events
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.db.wakeups import Wakeups
from shared.rpc.identity import Caller, Role


@dataclass(frozen=True)
class PostFilter:
    community_id: str
    author_id: str
    content_states: frozenset[ContentState]
    delivery_states: frozenset[DeliveryState]
    retraction_states: frozenset[RetractionState]


@dataclass(frozen=True)
class Posts:
    db: Database
    wakeups: Wakeups

    def get(self, caller: Caller, post_id: UUID) -> Post:
        with self.db.connect() as conn:
            return post_rows.read_as(conn, caller, post_id)

    def wait_for(
        self, caller: Caller, post: Post, settled: Callable[[Post], bool], seconds: float
    ) -> Post:
        if not access.sees_announcement(caller, post):
            return post
        return self.wakeups.wait_for(
            post.post_id, post, lambda: self.get(caller, post.post_id), settled, seconds
        )

    def list(self, caller: Caller, wanted: PostFilter, page: PageRequest) -> Page[Post]:
        # A retraction is mostly of a post that is no longer visible.
        default = ContentState if wanted.retraction_states else {ContentState.VISIBLE}
        states = wanted.content_states or frozenset(default)
        query = sa.select(posts).where(_listed_for(caller, states))
        if wanted.community_id:
            query = query.where(posts.c.community_id == wanted.community_id)
        if wanted.author_id:
            query = query.where(posts.c.author_id == wanted.author_id)
        if wanted.delivery_states:
            query = query.where(posts.c.delivery_state.in_(wanted.delivery_states))
        if wanted.retraction_states:
            query = query.where(posts.c.retraction_state.in_(wanted.retraction_states))
        if (wanted.delivery_states or wanted.retraction_states) and not caller.has(*access.STAFF):
            query = query.where(posts.c.author_id == caller.actor_id)
        with self.db.connect() as conn:
            rows = paginate(conn, query, page, posts.c.post_id)
        return Page([post_rows.post_of(row) for row in rows.items], rows.next_token)

    def media_of(self, *shown: Post) -> dict[UUID, Media]:
        with self.db.connect() as conn:
            return media_table.read(conn, *(post.media_id for post in shown if post.media_id))

    def events(
        self, caller: Caller, post_id: UUID | None, page: PageRequest, wait: float
    ) -> Page[Row]:
        if not post_id:
            caller.require(Role.OPERATOR)

        def read() -> Page[Row]:
            with self.db.connect() as conn:
                if not post_id:
                    return post_log.feed(conn, caller.tenant_id, page)
                post_rows.read_as(conn, caller, post_id)
                return post_log.trail(conn, caller.tenant_id, post_id, page)

        key = post_id or events.WAKEUP_KEY
        return self.wakeups.wait_for(key, read(), read, lambda found: found.items, wait)


def _listed_for(caller: Caller, states: frozenset[ContentState]) -> sa.ColumnElement[bool]:
    """`access.visible_to` as a filter."""
    wanted = (posts.c.tenant_id == caller.tenant_id) & posts.c.content_state.in_(states)
    if caller.has(*access.STAFF) or states == {ContentState.VISIBLE}:
        return wanted
    own = posts.c.author_id == caller.actor_id
    if ContentState.VISIBLE in states:
        return wanted & (own | (posts.c.content_state == ContentState.VISIBLE))
    return wanted & own
