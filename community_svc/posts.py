"""Submitting and reading posts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from community_svc import access, ledger
from community_svc.attachments import media_table
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.attachments.copies import Copies
from community_svc.attachments.media_table import Media
from community_svc.ledger import EVENT_COLUMNS
from community_svc.outbox import rules
from community_svc.states import (
    ContentState,
    DeliveryState,
    Post,
    PostEventType,
    RetractionState,
    judge,
)
from community_svc.tables import media_states, post_log, posts
from shared import events, idempotency, tracing
from shared.auth import Caller, Role
from shared.database import Database
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.paging import Page, PageRequest, Row, paginate
from shared.signals import Signals

_READ_FACTS = sa.text(f"""
    SELECT {", ".join(f"media.{column}" for column in Media._fields)},
           community.channel, community.destination, community.require_approval, now() AS now,
           EXISTS (
               SELECT FROM operations
               WHERE (tenant_id, actor_id, operation_id) = (:tenant_id, :actor_id, :operation_id)
           ) AS seen_before
    FROM (SELECT) AS one_row
    LEFT JOIN communities AS community
           ON (community.tenant_id, community.community_id) = (:tenant_id, :community_id)
    LEFT JOIN media_states AS media ON (media.tenant_id, media.media_id) = (:tenant_id, :media_id)
""").columns(state=media_states.c.state.type)

# Saves nothing if the media has changed since it was read, or if a twin has the operation id. The
# media's lock lasts to the commit, so whoever changes the media next finds this post. A post that
# waits for approval holds its community's gate in the same way.
_INSERT_IF_MEDIA_UNCHANGED = sa.text(f"""
    WITH media AS (
        SELECT FROM media_states
        WHERE (media_id, version, copies_ordered) = (:media_id, :media_version, :copies_ordered)
          AND (NOT :waits_for_approval OR EXISTS (
              SELECT FROM communities
              WHERE (tenant_id, community_id) = (:tenant_id, :community_id) AND require_approval
              FOR SHARE))
        FOR SHARE
    ), operation AS (
        INSERT INTO operations
            (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)
        SELECT :tenant_id, :actor_id, :operation_id, :fingerprint, 'post_id', :post_id FROM media
        ON CONFLICT DO NOTHING
        RETURNING true
    ), post AS (
        INSERT INTO posts
        SELECT new.* FROM json_populate_record(NULL::posts, :post) AS new, operation
    )
    INSERT INTO post_events ({EVENT_COLUMNS})
    SELECT {EVENT_COLUMNS} FROM json_populate_record(NULL::post_events, :event), operation
""")


class Submission(NamedTuple):
    community_id: str
    text: str
    media_id: UUID
    alt_text: str
    has_posting_rights: bool


class Result(NamedTuple):
    post: Post
    replayed: bool = False
    # The post's media, if the use case has read it anyway.
    media: Media | None = None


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
    signals: Signals
    approval: ApprovalClient
    copies: Copies

    def submit(self, caller: Caller, operation_id: str, submission: Submission) -> Result:
        operation = Operation.of(caller, operation_id, "SubmitPost", *submission)
        while not (result := self._try_to_submit(caller, operation, submission)):
            pass
        return result

    def _try_to_submit(
        self, caller: Caller, operation: Operation, submission: Submission
    ) -> Result | None:
        """None when the facts changed between reading and writing."""
        with self.db.connect() as conn:
            facts = conn.execute(_READ_FACTS, vars(operation) | submission._asdict()).one()
            if facts.seen_before and (replay := idempotency.find(conn, operation)):
                return Result(access.read(conn, caller, UUID(replay.resource_id)), replayed=True)
        if facts.channel is None:
            raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)
        media = Media._make(facts[: len(Media._fields)]) if facts.media_id else None
        media = media_table.postable(self.db, self.approval, caller, submission.media_id, media)
        post = Post(
            post_id=uuid7(),
            tenant_id=caller.tenant_id,
            author_id=caller.actor_id,
            operation_id=operation.operation_id,
            create_time=facts.now,
            update_time=facts.now,
            delivery_time=facts.now,
            requires_approval=facts.require_approval,
            channel=facts.channel,
            destination=facts.destination,
            traceparent=tracing.traceparent(),
            **submission._asdict(),
        )
        post = rules.follow_content(judge(post, media.state), facts.now)
        if not self._insert(operation, post, media):
            return None
        self.signals.send(*ledger.signals_for(post))
        return Result(post, media=media)

    def _insert(self, operation: Operation, post: Post, media: Media) -> bool:
        event = ledger.event_of(post, None, PostEventType.SUBMITTED, post.author_id)
        parameters = vars(operation) | {
            "media_id": media.media_id,
            "media_version": media.version,
            "copies_ordered": media.copies_ordered,
            "waits_for_approval": post.content_state is ContentState.PENDING_APPROVAL,
            "community_id": post.community_id,
            "post_id": str(post.post_id),
            "post": ledger.as_json(post._asdict()),
            "event": ledger.as_json(event),
        }
        if media.copies_ordered:
            with self.db.connect() as conn:
                return conn.execute(_INSERT_IF_MEDIA_UNCHANGED, parameters).rowcount == 1
        # A media's first post orders its copies in the same commit.
        with self.db.transaction() as conn:
            locked = media_table.lock(conn, media.media_id)[media.media_id]
            inserted = conn.execute(_INSERT_IF_MEDIA_UNCHANGED, parameters).rowcount == 1
            self.copies.order_or_retire(conn, locked)
        return inserted

    def get(self, caller: Caller, post_id: UUID) -> Post:
        with self.db.connect() as conn:
            return access.read(conn, caller, post_id)

    def wait_for(
        self, caller: Caller, post: Post, settled: Callable[[Post], bool], seconds: float
    ) -> Post:
        if not access.sees_announcement(caller, post):
            return post
        return self.signals.wait_for(
            post.post_id, post, lambda: self.get(caller, post.post_id), settled, seconds
        )

    def list(self, caller: Caller, wanted: PostFilter, page: PageRequest) -> Page[Post]:
        # A retraction is mostly of a post that is no longer visible.
        default = ContentState if wanted.retraction_states else {ContentState.VISIBLE}
        states = wanted.content_states or frozenset(default)
        query = sa.select(posts).where(access.listed_for(caller, states))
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
        return Page([ledger.post_of(row) for row in rows.items], rows.next_token)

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
                access.read(conn, caller, post_id)
                return post_log.trail(conn, caller.tenant_id, post_id, page)

        key = post_id or events.SIGNAL
        return self.signals.wait_for(key, read(), read, lambda found: found.items, wait)
