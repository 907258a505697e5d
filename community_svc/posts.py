"""Submitting and reading posts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self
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
    MediaState,
    Post,
    PostEventType,
    RetractionState,
    judge,
)
from community_svc.tables import post_log, posts
from shared import events, idempotency, tracing
from shared.auth import Caller, Role
from shared.database import Database
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.paging import Page, PageRequest, paginate
from shared.rows import Row
from shared.signals import Signals

# The columns of a new post that only the database can fill. `_Facts.fill_in` does the same.
_FILLED_IN = {
    "channel": "facts.channel",
    "destination": "facts.destination",
    "create_time": "now()",
    "update_time": "now()",
    "delivery_time": "now()",
    "next_attempt_time": "CASE WHEN new.next_attempt_time IS NOT NULL THEN now() END",
}
# Returns the facts that a post depends on. It also saves the post, if they are as presumed and no
# twin has the operation id. The media's lock lasts to the commit, so whoever changes the media next
# finds this post. A post that waits for approval holds its community's gate in the same way.
_SAVE_IF_AS_PRESUMED = f"""
    WITH facts AS (
        SELECT channel, destination, require_approval, EXISTS (
            SELECT FROM operations
            WHERE (tenant_id, actor_id, operation_id)
                = (%(tenant_id)s, %(actor_id)s, %(operation_id)s)
        ) AS seen_before
        FROM (SELECT) AS one_row
        LEFT JOIN communities ON (tenant_id, community_id) = (%(tenant_id)s, %(community_id)s)
    ), as_presumed AS (
        SELECT FROM facts, media_states
        WHERE (tenant_id, media_id) = (%(tenant_id)s, %(media_id)s) AND NOT seen_before
          AND (uploader_id, copies_ordered, require_approval)
            = (%(uploader_id)s, %(copies_ordered)s, %(require_approval)s)
          AND state = ANY (string_to_array(%(media_states)s, ' '))
          AND (NOT %(waits_for_approval)s OR EXISTS (
              SELECT FROM communities
              WHERE (tenant_id, community_id) = (%(tenant_id)s, %(community_id)s)
                AND require_approval
              FOR SHARE))
        FOR SHARE OF media_states
    ), operation AS (
        INSERT INTO operations
            (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)
        SELECT %(tenant_id)s, %(actor_id)s, %(operation_id)s, %(fingerprint)s,
               'post_id', %(post_id)s
        FROM as_presumed
        ON CONFLICT DO NOTHING
        RETURNING true
    ), post AS (
        INSERT INTO posts ({", ".join(Post._fields)})
        SELECT {", ".join(_FILLED_IN.get(name, f"new.{name}") for name in Post._fields)}
        FROM json_populate_record(NULL::posts, %(post)s) AS new, facts, operation
    ), event AS (
        INSERT INTO post_events ({EVENT_COLUMNS})
        SELECT {EVENT_COLUMNS} FROM json_populate_record(NULL::post_events, %(event)s), operation
    )
    SELECT EXISTS (SELECT FROM operation), facts.*, now(), {", ".join(Media._fields)}
    FROM facts LEFT JOIN media_states ON (tenant_id, media_id) = (%(tenant_id)s, %(media_id)s)
"""
_USABLE = (MediaState.READY, MediaState.IN_REVIEW, MediaState.APPROVED)


class _Presumed(NamedTuple):
    """What a post is judged on before it is saved. The judgement holds for each of the states."""

    uploader_id: str | None
    media_states: tuple[MediaState, ...]
    copies_ordered: bool
    require_approval: bool


class _Facts(NamedTuple):
    saved: bool
    # None if there is no such community.
    channel: str | None
    destination: str
    require_approval: bool
    seen_before: bool
    now: datetime
    media: Media | None

    @classmethod
    def of(cls, row: Sequence[Any]) -> Self:
        media = Media._make(row[-len(Media._fields) :])
        known = media._replace(state=MediaState(media.state)) if media.media_id else None
        return cls._make((*row[: -len(Media._fields)], known))

    def fill_in(self, post: Post) -> Post:
        assert self.channel
        return post._replace(
            channel=self.channel,
            destination=self.destination,
            create_time=self.now,
            update_time=self.now,
            delivery_time=self.now,
            next_attempt_time=post.next_attempt_time and self.now,
        )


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
        # Where this guess is right, the first statement is the only one. Else it brings the facts.
        presumed = _Presumed(caller.actor_id, _USABLE, copies_ordered=True, require_approval=False)
        while True:
            post = _draft(operation, submission, presumed)
            facts = self._save_if(presumed, operation, post)
            if facts.saved:
                post = facts.fill_in(post)
                self.signals.send(*ledger.signals_for(post))
                return Result(post, media=facts.media)
            if facts.seen_before:
                return self._replay(caller, operation)
            if facts.channel is None:
                raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)
            media = media_table.postable(
                self.db, self.approval, caller, submission.media_id, facts.media
            )
            presumed = _Presumed(
                media.uploader_id, (media.state,), media.copies_ordered, facts.require_approval
            )

    def _save_if(self, presumed: _Presumed, operation: Operation, post: Post) -> _Facts:
        assert post.media_id
        event = ledger.event_of(post, None, PostEventType.SUBMITTED, post.author_id)
        parameters = {
            **vars(operation),
            **presumed._asdict(),
            "media_states": " ".join(presumed.media_states),
            "waits_for_approval": post.content_state is ContentState.PENDING_APPROVAL,
            "media_id": post.media_id,
            "community_id": post.community_id,
            "post_id": str(post.post_id),
            "post": ledger.as_json(post._asdict()),
            "event": ledger.as_json(event),
        }
        if presumed.copies_ordered:
            return _Facts.of(self.db.fetch_one(_SAVE_IF_AS_PRESUMED, parameters))
        # A media's first post orders its copies in the same commit.
        with self.db.transaction() as conn:
            locked = media_table.lock(conn, post.media_id)[post.media_id]
            row = conn.exec_driver_sql(_SAVE_IF_AS_PRESUMED, parameters).one()
            self.copies.order_or_retire(conn, locked)
        return _Facts.of(row)

    def _replay(self, caller: Caller, operation: Operation) -> Result:
        with self.db.connect() as conn:
            replay = idempotency.find(conn, operation)
            assert replay, "an operation's record is never removed"
            return Result(access.read(conn, caller, UUID(replay.resource_id)), replayed=True)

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


def _draft(operation: Operation, submission: Submission, presumed: _Presumed) -> Post:
    """A judged post, with stand-ins for what the database fills in."""
    now = datetime.min.replace(tzinfo=UTC)
    post = Post(
        post_id=uuid7(),
        tenant_id=operation.tenant_id,
        author_id=operation.actor_id,
        operation_id=operation.operation_id,
        create_time=now,
        update_time=now,
        delivery_time=now,
        requires_approval=presumed.require_approval,
        channel="",
        destination="",
        traceparent=tracing.traceparent(),
        **submission._asdict(),
    )
    return rules.follow_content(judge(post, presumed.media_states[0]), now)
