"""`SubmitPost`: a post, its operation, announcement, event and copy jobs in one statement."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, Self
from uuid import UUID

from uuid_utils.compat import uuid7

from community_svc import access, ledger
from community_svc.attachments import media_table
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.attachments.copies import COPY_JOBS
from community_svc.attachments.media_table import Media
from community_svc.ledger import EVENT_COLUMNS
from community_svc.outbox import rules
from community_svc.posts import Result
from community_svc.states import MediaState, Post, PostEventType, judge
from shared import idempotency, tracing
from shared.auth import Caller
from shared.batches import Batches
from shared.database import Database
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.jobs import queue
from shared.signals import Signals

# The columns of a new post that only the database can fill. `_Facts.fill_in` does the same.
_FILLED_IN = {
    "channel": "channel",
    "destination": "destination",
    "create_time": "now()",
    "update_time": "now()",
    "delivery_time": "now()",
    "next_attempt_time": "CASE WHEN (post).next_attempt_time IS NOT NULL THEN now() END",
}
# Returns the facts that each post depends on. It also saves the post, if they are as presumed and
# no twin has the operation id. The media's lock lasts to the commit, so whoever changes the media
# next finds this post. A post that waits for approval holds its community's gate in the same way.
# The LIMITs keep each look-up on its index: the planner cannot know how few rows a batch has.
_SAVE_IF_AS_PRESUMED = f"""
    WITH facts AS (
        SELECT wanted.*, community.*, earlier.seen_before
        FROM json_to_recordset(%(batch)s) AS wanted (
            number int, post posts, event post_events, fingerprint text,
            presumed_uploader text, presumed_states text[])
        LEFT JOIN LATERAL (
            SELECT channel, destination, require_approval FROM communities
            WHERE (tenant_id, community_id) = ((post).tenant_id, (post).community_id) LIMIT 1
        ) AS community ON true
        LEFT JOIN LATERAL (
            SELECT true AS seen_before FROM operations
            WHERE (tenant_id, actor_id, operation_id)
                = ((post).tenant_id, (post).author_id, (post).operation_id) LIMIT 1
        ) AS earlier ON true
    ), as_presumed AS (
        SELECT facts.*, media.lacks_copies FROM facts, LATERAL (
            SELECT NOT copies_ordered AND state <> 'REJECTED' AS lacks_copies FROM media_states
            WHERE (tenant_id, media_id) = ((post).tenant_id, (post).media_id)
              AND uploader_id = presumed_uploader AND state = ANY (presumed_states)
              AND require_approval = (post).requires_approval AND seen_before IS NULL
              AND ((post).content_state <> 'PENDING_APPROVAL' OR EXISTS (
                  SELECT FROM communities AS gate
                  WHERE (tenant_id, community_id) = ((post).tenant_id, (post).community_id)
                    AND gate.require_approval
                  FOR SHARE))
            FOR NO KEY UPDATE {{if_locked}}
        ) AS media
    ), operation AS (
        INSERT INTO operations
            (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)
        SELECT (post).tenant_id, (post).author_id, (post).operation_id,
               decode(fingerprint, 'hex'), 'post_id', (post).post_id
        FROM as_presumed
        ORDER BY 1, 2, 3  -- Or two batches with the same twins could wait for each other.
        ON CONFLICT DO NOTHING
        RETURNING resource_id::uuid
    ), saved AS (
        SELECT * FROM as_presumed WHERE (post).post_id IN (TABLE operation)
    ), new_posts AS (
        INSERT INTO posts ({", ".join(Post._fields)})
        SELECT {", ".join(_FILLED_IN.get(name, f"(post).{name}") for name in Post._fields)}
        FROM saved
    ), new_events AS (
        INSERT INTO post_events ({EVENT_COLUMNS})
        SELECT {EVENT_COLUMNS} FROM (SELECT (event).* FROM saved) AS event
    ), first_posts AS (
        SELECT DISTINCT ON (media_id)
               (post).tenant_id, (post).media_id, '' AS variant, (post).traceparent
        FROM saved WHERE lacks_copies
    ), copies_ordered AS (
        UPDATE media_states SET copies_ordered = true
        WHERE media_id = ANY (ARRAY(SELECT media_id FROM first_posts))
    ), copy_jobs AS ({queue.deferring(COPY_JOBS, "TABLE first_posts")})
    SELECT (post).post_id IN (TABLE operation), channel, destination, require_approval,
           seen_before, now(), media.*
    FROM facts LEFT JOIN LATERAL (
        SELECT {", ".join(Media._fields)} FROM media_states
        WHERE (tenant_id, media_id) = ((post).tenant_id, (post).media_id) LIMIT 1
    ) AS media ON true
    ORDER BY number
"""
# A batch must not wait for one post's media. That post tries again alone.
_SAVE_TOGETHER = _SAVE_IF_AS_PRESUMED.format(if_locked="SKIP LOCKED")
_SAVE_ALONE = _SAVE_IF_AS_PRESUMED.format(if_locked="")
_USABLE = (MediaState.READY, MediaState.IN_REVIEW, MediaState.APPROVED)


class Submission(NamedTuple):
    community_id: str
    text: str
    media_id: UUID
    alt_text: str
    has_posting_rights: bool


class _Presumed(NamedTuple):
    """What a post is judged on before it is saved. The judgement holds for each of the states."""

    uploader_id: str | None
    media_states: tuple[MediaState, ...]
    require_approval: bool


class _Wanted(NamedTuple):
    post: Post
    operation: Operation
    presumed: _Presumed

    def as_record(self, number: int) -> dict[str, object]:
        return {
            "number": number,
            "post": self.post._asdict(),
            "event": ledger.event_of(self.post, None, PostEventType.SUBMITTED, self.post.author_id),
            "fingerprint": self.operation.fingerprint.hex(),
            "presumed_uploader": self.presumed.uploader_id,
            "presumed_states": self.presumed.media_states,
        }


class _Facts(NamedTuple):
    saved: bool
    # None if there is no such community.
    channel: str | None
    destination: str
    require_approval: bool
    seen_before: bool | None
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


class Submits:
    def __init__(self, db: Database, signals: Signals, approval: ApprovalClient) -> None:
        self._db = db
        self._signals = signals
        self._approval = approval
        self._together = Batches(partial(self._save, _SAVE_TOGETHER), db.timeout_seconds)

    def submit(self, caller: Caller, operation_id: str, submission: Submission) -> Result:
        operation = Operation.of(caller, operation_id, "SubmitPost", *submission)
        # Where this guess is right, the first statement is the only one. Else it brings the facts.
        presumed = _Presumed(caller.actor_id, _USABLE, require_approval=False)
        post = _draft(operation, submission, presumed)
        facts = self._together.submit(_Wanted(post, operation, presumed))
        while not facts.saved:
            if facts.seen_before:
                return self._replay(caller, operation)
            if facts.channel is None:
                raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)
            media = media_table.postable(
                self._db, self._approval, caller, submission.media_id, facts.media
            )
            presumed = _Presumed(media.uploader_id, (media.state,), facts.require_approval)
            post = _draft(operation, submission, presumed)
            (facts,) = self._save(_SAVE_ALONE, [_Wanted(post, operation, presumed)])
        post = facts.fill_in(post)
        self._signals.send(*ledger.signals_for(post))
        return Result(post, media=facts.media)

    def _save(self, statement: str, batch: Sequence[_Wanted]) -> list[_Facts]:
        records = [wanted.as_record(number) for number, wanted in enumerate(batch)]
        rows = self._db.fetch(statement, {"batch": ledger.as_json(records)})
        return [_Facts.of(row) for row in rows]

    def _replay(self, caller: Caller, operation: Operation) -> Result:
        with self._db.connect() as conn:
            replay = idempotency.find(conn, operation)
            assert replay, "an operation's record is never removed"
            return Result(access.read(conn, caller, UUID(replay.resource_id)), replayed=True)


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
