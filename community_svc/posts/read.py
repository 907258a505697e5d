"""Reading posts and their events."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.tables import AWAITING_REVIEW, announcements, post_log, posts
from community_svc.domain import access
from community_svc.domain.post import Post
from community_svc.domain.states import ContentState, DeliveryState, RetractionState
from community_svc.outbox import channel_names
from shared.db import events
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, page_of
from shared.db.rows import Row
from shared.db.wakeups import Wakeups
from shared.errors import ErrorReason, not_found
from shared.rpc.identity import Caller, Role

_TENANT = sa.bindparam("tenant_id", type_=sa.Text)
_OWN = posts.c.author_id == sa.bindparam("actor_id")
_TROUBLED = {DeliveryState.FAILED, DeliveryState.UNKNOWN, DeliveryState.ABANDONED}


@dataclass(frozen=True)
class PostFilter:
    community_id: str
    author_id: str
    content_states: frozenset[ContentState]
    delivery_states: frozenset[DeliveryState]
    retraction_states: frozenset[RetractionState]
    channel: str
    awaiting_review: bool


@dataclass(frozen=True)
class Posts:
    db: Database
    wakeups: Wakeups
    channels: channel_names.Channels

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
        after = page.position(tuple[UUID])
        names = {name: getattr(wanted, name) for name in ("community_id", "author_id", "channel")}
        given: dict[str, Any] = {name: value and "given" for name, value in names.items()}
        query = _page_query(replace(wanted, **given), caller.has(*access.STAFF), after is not None)
        values = names | {"tenant_id": caller.tenant_id, "actor_id": caller.actor_id}
        values |= {"after": after and after[0], "most": page.size + 1}
        with self.db.connect() as conn:
            ids = page_of(conn.execute(query, values).all(), page, posts.c.post_id)
            if not ids.items:
                named = wanted.channel, wanted.community_id
                channel_names.require_known(conn, self.channels, caller.tenant_id, *named)
            found = post_rows.read(conn, *(row.post_id for row in ids.items))
        # One may have been hidden between the two statements.
        shown = [post for post in reversed(found) if access.may_see(caller, post)]
        return Page(shown, ids.next_token)

    def media_of(self, *shown: Post) -> dict[UUID, Media]:
        with self.db.connect() as conn:
            return media_table.read(conn, *post_rows.media_ids_of(shown))

    def events(
        self, caller: Caller, post_id: UUID | None, page: PageRequest, wait: float
    ) -> Page[Row]:
        if not post_id:
            caller.require(Role.OPERATOR, Role.CUSTODIAN)

        def read() -> Page[Row]:
            with self.db.connect() as conn:
                if not post_id:
                    return post_log.feed(conn, caller.tenant_id, page)
                # Whoever may read trails sees those of all the tenant's posts.
                if not conn.scalar(sa.select(_exists(caller.tenant_id, post_id))):
                    raise not_found(ErrorReason.POST_NOT_FOUND)
                return post_log.trail(conn, caller.tenant_id, post_id, page)

        key = post_id or events.WAKEUP_KEY
        return self.wakeups.wait_for(key, read(), read, lambda found: found.items, wait)

    def is_feed_held_back(self, caller: Caller) -> bool:
        with self.db.connect() as conn:
            return bool(post_log.lag(conn, caller.tenant_id))


@lru_cache(256)
def _page_query(wanted: PostFilter, is_staff: bool, goes_on: bool) -> sa.Select[UUID]:
    """Kept, since building it takes longer than running it. Ids and names are its parameters."""
    states = wanted.content_states or _default_states(wanted)
    query = sa.select(posts.c.post_id).where(_listed_for(is_staff, states))
    if wanted.community_id:
        query = query.where(posts.c.community_id == sa.bindparam("community_id"))
    if wanted.author_id:
        query = query.where(posts.c.author_id == sa.bindparam("author_id"))
    if wanted.awaiting_review:
        query = query.where(AWAITING_REVIEW)
    if matches := _of_announcements(wanted):
        matching = sa.select(announcements.c.post_id).filter_by(tenant_id=_TENANT)
        matching = matching.where(*matches)
        if is_staff and not wanted.author_id and _names_only_rare_states(wanted):
            # As a join, Postgres may walk all of the tenant's posts to meet these few.
            ids = sa.func.array(matching.scalar_subquery())
            query = query.where(posts.c.post_id == sa.any_(ids))
        else:
            query = query.where(posts.c.post_id.in_(matching))
    if (matches or wanted.awaiting_review) and not is_staff:
        query = query.where(_OWN)
    if goes_on:
        query = query.where(posts.c.post_id < sa.bindparam("after"))
    return query.order_by(posts.c.post_id.desc()).limit(sa.bindparam("most", type_=sa.Integer))


def _exists(tenant_id: str, post_id: UUID) -> sa.Exists:
    return sa.exists().where(posts.c.tenant_id == tenant_id, posts.c.post_id == post_id)


def _default_states(wanted: PostFilter) -> frozenset[ContentState]:
    # A retraction is mostly of a post that is no longer visible.
    if wanted.retraction_states:
        return frozenset(ContentState)
    if wanted.awaiting_review:
        return frozenset({ContentState.VISIBLE, ContentState.PENDING_APPROVAL})
    return frozenset({ContentState.VISIBLE})


def _of_announcements(wanted: PostFilter) -> list[sa.ColumnElement[bool]]:
    matches = []
    if wanted.channel:
        matches.append(announcements.c.channel == sa.bindparam("channel"))
    if wanted.delivery_states:
        matches.append(announcements.c.delivery_state.in_(wanted.delivery_states))
    if wanted.retraction_states:
        matches.append(announcements.c.retraction_state.in_(wanted.retraction_states))
    return matches


def _names_only_rare_states(wanted: PostFilter) -> bool:
    only_troubled = wanted.delivery_states and wanted.delivery_states <= _TROUBLED
    return bool(only_troubled or wanted.retraction_states)


def _listed_for(is_staff: bool, states: frozenset[ContentState]) -> sa.ColumnElement[bool]:
    """`access.may_see` as a filter."""
    wanted = (posts.c.tenant_id == _TENANT) & posts.c.content_state.in_(states)
    if is_staff or states == {ContentState.VISIBLE}:
        return wanted
    if ContentState.VISIBLE in states:
        return wanted & (_OWN | (posts.c.content_state == ContentState.VISIBLE))
    return wanted & _OWN
