"""`SubmitPost`: replay, check, decide, save."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from uuid_utils.compat import uuid7

from community_svc.attachments.permission import MediaPermission
from community_svc.db import post_rows
from community_svc.db.changes import Result
from community_svc.db.media_table import Media
from community_svc.domain import delivery
from community_svc.domain.states import Post, judge
from community_svc.posts.new_posts import Facts, NewPost, NewPosts
from shared import idempotency
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.process import tracing
from shared.rpc.identity import Caller


class Submission(NamedTuple):
    """These fields, in this order, are the fingerprint of every SubmitPost ever made."""

    community_id: str
    text: str
    media_id: UUID
    alt_text: str
    has_posting_rights: bool


@dataclass(frozen=True)
class Submits:
    db: Database
    wakeups: Wakeups
    permission: MediaPermission
    new_posts: NewPosts

    def submit(self, caller: Caller, operation_id: str, submission: Submission) -> Result:
        operation = Operation.of(caller, operation_id, "SubmitPost", *submission)
        # Once, unless a twin of this call or a change to the facts comes between read and save.
        while True:
            facts = self.new_posts.facts(operation, submission.community_id, submission.media_id)
            if facts.seen_before:
                return self._replay(caller, operation)
            if not facts.channel:
                raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)
            media = self.permission.require(caller, submission.media_id, facts.media, facts.lag)
            post = _decide(operation, submission, facts, media)
            if self.new_posts.save(NewPost(post, operation, media.state)):
                self.wakeups.send(*post_rows.wakeups_for(post))
                return Result(post, media=media)

    def _replay(self, caller: Caller, operation: Operation) -> Result:
        with self.db.connect() as conn:
            replay = idempotency.find(conn, operation)
            assert replay, "an operation's record is never removed"
            return Result(post_rows.read_as(conn, caller, UUID(replay.resource_id)), replayed=True)


def _decide(operation: Operation, submission: Submission, facts: Facts, media: Media) -> Post:
    post = Post(
        post_id=uuid7(),
        tenant_id=operation.tenant_id,
        author_id=operation.actor_id,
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
    return delivery.follow_content(judge(post, media.state), facts.now)
