"""`SubmitPost`: replay, check, decide, save."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from uuid_utils.compat import uuid7

from community_svc.attachments.permission import MediaPermission, needs_no_asking
from community_svc.db import post_rows
from community_svc.db.changes import Result
from community_svc.db.media_table import Media
from community_svc.db.post_writer import wakeups_for
from community_svc.domain.content import FILE_REQUIRED, judge
from community_svc.domain.post import Announcement, Content, Post
from community_svc.domain.states import ContentState
from community_svc.posts.new_posts import Facts, NewPost, NewPosts, Submission
from shared import idempotency
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.errors import ApiError, ErrorReason, InvalidArgument, not_found
from shared.idempotency import Operation
from shared.process import tracing
from shared.rpc.identity import Caller


@dataclass(frozen=True)
class Submits:
    db: Database
    wakeups: Wakeups
    permission: MediaPermission
    new_posts: NewPosts

    def submit(
        self, caller: Caller, operation_id: str, community_id: str, content: Content
    ) -> Result:
        operation = Operation.of(
            caller, operation_id, "SubmitPost", community_id, *_meaning(content)
        )
        decide = partial(_decide, caller, operation, community_id, content, tracing.traceparent())

        def decide_if_plain(facts: Facts) -> NewPost | None:
            media_is_known = needs_no_asking(caller, content.media_ids, facts.media, facts.lag)
            is_plain = media_is_known and not facts.seen_before and not _refusal(content, facts)
            return decide(facts, facts.media) if is_plain else None

        submission = Submission(operation, community_id, content.media_ids, decide_if_plain)
        # Once, unless a twin of this call or a change to the facts comes between read and save.
        while True:
            facts, new = self.new_posts.try_with_others(submission)
            if not new:
                if facts.seen_before:
                    return self._replay(caller, operation)
                if refusal := _refusal(content, facts):
                    raise refusal
                media = self.permission.require(caller, content.media_ids, facts.media, facts.lag)
                if not self.new_posts.save(new := decide(facts, media)):
                    continue
            self.wakeups.send(*wakeups_for(new.post))
            return Result(new.post, media=new.media)

    def _replay(self, caller: Caller, operation: Operation) -> Result:
        with self.db.connect() as conn:
            replay = idempotency.find_again(conn, operation)
            return Result(post_rows.read_as(conn, caller, UUID(replay.resource_id)), replayed=True)


def _meaning(content: Content) -> list[object]:
    """With one file, this is the fingerprint of every SubmitPost ever made."""
    files = [(str(file.media_id), file.alt_text) for file in content.attachments]
    first, *others = files or [("", "")]
    return [content.text, *first, content.has_posting_rights, *others]


def _refusal(content: Content, facts: Facts) -> ApiError | None:
    if not (content.attachments or (facts.terms and facts.terms.allow_text_only)):
        return InvalidArgument(("media_id", FILE_REQUIRED))
    return None if facts.terms else not_found(ErrorReason.COMMUNITY_NOT_FOUND)


def _decide(
    caller: Caller,
    operation: Operation,
    community_id: str,
    content: Content,
    traceparent: str | None,
    facts: Facts,
    media: Mapping[UUID, Media],
) -> NewPost:
    terms, now = facts.terms, facts.now
    assert terms
    post_id, tenant_id, unjudged = uuid7(), caller.tenant_id, ContentState.PENDING_APPROVAL
    if barred := {each.media_id for each in media.values() if each.barred_for(caller)}:
        content = content.with_barred(barred)
    post = Post(
        post_id=post_id,
        tenant_id=tenant_id,
        community_id=community_id,
        author_id=caller.actor_id,
        operation_id=operation.operation_id,
        create_time=now,
        update_time=now,
        traceparent=traceparent,
        content=content,
        announcements=tuple(
            Announcement(post_id, position, tenant_id, community_id, *address, unjudged, now)
            for position, address in enumerate(terms.addresses)
        ),
        requires_approval=terms.require_approval,
        awaits_review=terms.review_posts,
    )
    return NewPost(judge(post, media, now), operation, facts.community_version, media)
