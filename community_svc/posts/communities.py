"""Communities: where a group's posts are announced, and on what terms."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.channels import ConfiguredChannel
from community_svc.db import community_rows
from community_svc.db.changes import Changes, LockedPost
from community_svc.db.tables import AWAITING_REVIEW, announcements, communities, posts
from community_svc.domain import delivery
from community_svc.domain.content import judge
from community_svc.domain.states import ContentState, PostEventType
from community_svc.domain.terms import Terms
from community_svc.outbox.channel_names import require_usable
from community_svc.posts.revisions import Revisions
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


@dataclass(frozen=True)
class Communities:
    db: Database
    changes: Changes
    revisions: Revisions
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
        meaning = [community_id, *terms[:4], expected_version]
        if later := {
            name: value for name in Terms._field_defaults if (value := getattr(terms, name))
        }:
            meaning.append(later)
        operation = Operation.of(caller, operation_id, "PutCommunity", *meaning)
        with self.db.transaction() as conn:
            if idempotency.claim(conn, operation, "community_id", community_id):
                return community_rows.read(conn, caller.tenant_id, community_id), True
            require_usable(self.channels, caller.tenant_id, "community.channel", terms.channel)
            for index, mirror in enumerate(terms.mirrors):
                field = f"community.mirrors[{index}].channel"
                require_usable(self.channels, caller.tenant_id, field, mirror.channel)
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
            if expected_version or terms != community_rows.terms_of(existing._asdict()):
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
        with self.db.connect() as conn:
            terms = community_rows.terms(conn, job.tenant_id, job.variant)
        its_posts = sa.select(posts.c.post_id).filter_by(
            tenant_id=job.tenant_id, community_id=job.variant
        )
        if not terms.require_approval:
            # A blocked post would start to wait as soon as a moderator restored it.
            held = posts.c.content_state.in_([ContentState.PENDING_APPROVAL, ContentState.BLOCKED])
            self.changes.apply_to_all(its_posts.where(held, posts.c.requires_approval), _open_gate)
        if not terms.review_posts:
            self.changes.apply_to_all(its_posts.where(AWAITING_REVIEW), self._end_review)
        # A sender redirects what it finds, but a channel that was removed has no sender.
        misdirected = (
            sa.select(announcements.c.post_id)
            .filter_by(tenant_id=job.tenant_id, community_id=job.variant, position=0)
            .where(sa.text("delivery_state <> 'SENT'"), announcements.c.doubt_since.is_(None))
            .where(announcements.c.channel != terms.channel)
        )
        self.changes.apply_to_all(misdirected, _redirect)

    def _end_review(self, locked: LockedPost) -> None:
        post, terms = locked.post, _terms(locked)
        if not terms.review_posts and (post.awaits_review or post.pending):
            self.revisions.approve(locked, post, terms, PostEventType.RELEASED)


def _open_gate(locked: LockedPost) -> None:
    if _terms(locked).require_approval or not locked.post.requires_approval:
        return
    post, event = locked.post._replace(requires_approval=False), None
    if post.content_state is ContentState.PENDING_APPROVAL and not post.awaits_review:
        post = judge(post.next_version(locked.now), locked.media, locked.now)
        event = PostEventType.RELEASED
    locked.save(post, event)


def _redirect(locked: LockedPost) -> None:
    terms = _terms(locked)
    locked.save(delivery.redirect(locked.post, terms.channel, terms.destination), None)


def _terms(locked: LockedPost) -> Terms:
    """Read again under the post's lock: it may have come under newer terms than its job."""
    return community_rows.terms(locked.conn, locked.post.tenant_id, locked.post.community_id)
