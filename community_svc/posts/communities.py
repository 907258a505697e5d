"""Communities: where a group's posts are announced, and on what terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.channels import ConfiguredChannel
from community_svc.db import community_rows, media_table, post_rows
from community_svc.db.post_rows import Change, PostWriter
from community_svc.db.tables import communities, posts
from community_svc.domain import delivery
from community_svc.domain.states import (
    ContentState,
    DeliveryState,
    PostEventType,
    judge,
    next_version,
)
from community_svc.outbox.channel_names import require_usable
from shared import idempotency, versioning
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.idempotency import Operation
from shared.jobs import queue
from shared.jobs.queue import Job, JobKind
from shared.rpc.identity import Caller

# Applies a community's new terms to the posts that it already has.
APPLY_TERMS = JobKind("apply_community_terms", queue="quick")


class Terms(NamedTuple):
    channel: str
    destination: str
    require_approval: bool
    post_url_template: str


@dataclass(frozen=True)
class Communities:
    db: Database
    writer: PostWriter
    channels: Mapping[str, ConfiguredChannel]

    def put(
        self,
        caller: Caller,
        operation_id: str,
        community_id: str,
        terms: Terms,
        expected_version: int,
    ) -> tuple[Row, bool]:
        """The community, and whether the call was a replay."""
        operation = Operation.of(
            caller, operation_id, "PutCommunity", community_id, *terms, expected_version
        )
        with self.db.transaction() as conn:
            if idempotency.claim(conn, operation, "community_id", community_id):
                return community_rows.read(conn, caller.tenant_id, community_id), True
            require_usable(self.channels, caller.tenant_id, "community.channel", terms.channel)
            write: sa.Update | sa.Insert
            if expected_version:
                write = versioning.bump(communities, expected_version).where(
                    community_rows.named(caller.tenant_id, community_id)
                )
            else:
                write = (
                    insert(communities)
                    .values(tenant_id=caller.tenant_id, community_id=community_id)
                    .on_conflict_do_nothing()
                    .returning(communities)
                )
            if written := conn.execute(write.values(terms._asdict())).one_or_none():
                if expected_version:
                    queue.defer(conn, APPLY_TERMS, Job(caller.tenant_id, variant=community_id))
                return written, False
            existing = community_rows.read(conn, caller.tenant_id, community_id)
            # Creating what is already there, as a set-up script does on each run, is no conflict.
            if expected_version or terms != tuple(getattr(existing, f) for f in Terms._fields):
                raise versioning.conflict(existing.version)
            return existing, False

    def get(self, caller: Caller, community_id: str) -> Row:
        with self.db.connect() as conn:
            return community_rows.read(conn, caller.tenant_id, community_id)

    def list(self, caller: Caller, page: PageRequest) -> Page[Row]:
        query = sa.select(communities).where(communities.c.tenant_id == caller.tenant_id)
        with self.db.connect() as conn:
            key = (communities.c.create_time, communities.c.community_id)
            return paginate(conn, query, page, *key)

    def apply_terms(self, job: Job) -> None:
        while self._apply_to_a_chunk(job.tenant_id, job.variant):
            pass

    def _apply_to_a_chunk(self, tenant_id: str, community_id: str) -> int:
        with self.db.transaction() as conn:
            community, now = community_rows.read(conn, tenant_id, community_id), post_rows.now(conn)
            # A blocked post would start to wait as soon as a moderator restored it.
            waits_in_vain = sa.and_(
                sa.literal(not community.require_approval),
                posts.c.requires_approval,
                posts.c.content_state.in_([ContentState.PENDING_APPROVAL, ContentState.BLOCKED]),
            )
            # A sender redirects what it finds, but a channel that was removed has no sender.
            misdirected = sa.and_(
                posts.c.delivery_state.not_in([DeliveryState.SENT, DeliveryState.SENDING]),
                posts.c.doubt_since.is_(None),
                posts.c.channel != community.channel,
            )
            its_posts = (posts.c.tenant_id == tenant_id) & (posts.c.community_id == community_id)
            chunk = post_rows.lock_chunk(conn, its_posts & (waits_in_vain | misdirected))
            if community_rows.read(conn, tenant_id, community_id).version != community.version:
                # These may have come under newer terms, which have a job of their own.
                return 0
            media = media_table.read(conn, *(post.media_id for post in chunk if post.media_id))
            changes = []
            for old in chunk:
                new = delivery.redirect(old, community.channel, community.destination)
                event = None
                if not community.require_approval:
                    new = new._replace(requires_approval=False)
                if old.content_state is ContentState.PENDING_APPROVAL and not new.requires_approval:
                    # Unlocked, since the follower judges this post again after any change.
                    assert old.media_id
                    new = judge(next_version(new, now), media[old.media_id].state)
                    new = delivery.follow_content(new, now)
                    event = PostEventType.RELEASED
                changes.append(Change(old, new, event))
            return len(self.writer.save(conn, *changes))
