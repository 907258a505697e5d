"""The two statements of a submit: one reads its facts, and one saves it if they still hold.

Submits that arrive together share each statement, since Python's cost for one is most of a call.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.copies import COPY_JOBS
from community_svc.db import media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.post_rows import EVENT_COLUMNS, as_json
from community_svc.db.tables import communities
from community_svc.domain.states import MediaState, Post, PostEventType
from shared.db.connections import Database
from shared.db.group_commit import GroupCommit
from shared.idempotency import Operation
from shared.jobs import queue

_POST_COLUMNS = ", ".join(Post._fields)
# The LIMITs keep each look-up on its index: the planner cannot know how few rows a batch has.
_READ_FACTS = f"""
    SELECT now(), now() - level_time AS lag, community.*, media.*, seen_before
    FROM media_feed, ROWS FROM (json_to_recordset(%(batch)s) AS (
        tenant text, actor text, operation text, community text, media uuid
    )) WITH ORDINALITY AS wanted
    LEFT JOIN LATERAL (
        SELECT true AS seen_before FROM operations
        WHERE (tenant_id, actor_id, operation_id) = (tenant, actor, operation) LIMIT 1
    ) AS earlier ON true
    LEFT JOIN LATERAL (
        SELECT channel, destination, require_approval FROM communities
        WHERE (tenant_id, community_id) = (tenant, community) LIMIT 1
    ) AS community ON true
    LEFT JOIN LATERAL (
        SELECT {", ".join(Media._fields)} FROM media_states
        WHERE (tenant_id, media_id) = (tenant, wanted.media) LIMIT 1
    ) AS media ON true
    ORDER BY ordinality
"""
# Saves each post with its operation, event and copy jobs. The locks last to the commit, so whoever
# opens the gate or changes the media next finds the post. None is waited for: a post whose lock is
# taken is left out, and so cannot hold up or deadlock the others.
_SAVE = f"""
    WITH still_true AS (
        SELECT wanted.*, lacks_copies
        FROM json_to_recordset(%(batch)s) AS wanted (
            post posts, event post_events, fingerprint text, lock_key bigint, media_state text
        ), LATERAL (
            SELECT NOT copies_ordered AND state <> 'REJECTED' AS lacks_copies FROM media_states
            WHERE media_id = (post).media_id AND state = media_state
              AND pg_try_advisory_xact_lock(lock_key)
              AND (NOT (post).requires_approval OR EXISTS (
                  SELECT FROM communities AS gate
                  WHERE (tenant_id, community_id) = ((post).tenant_id, (post).community_id)
                    AND require_approval
                  FOR SHARE SKIP LOCKED))
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS media
    ), operation AS (
        INSERT INTO operations
            (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)
        SELECT (post).tenant_id, (post).author_id, (post).operation_id,
               decode(fingerprint, 'hex'), 'post_id', (post).post_id
        FROM still_true
        ON CONFLICT DO NOTHING
        RETURNING resource_id::uuid AS post_id
    ), saved AS (
        SELECT * FROM still_true WHERE (post).post_id IN (TABLE operation)
    ), new_posts AS (
        INSERT INTO posts ({_POST_COLUMNS})
        SELECT {_POST_COLUMNS} FROM (SELECT (post).* FROM saved) AS post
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
    TABLE operation
"""


class Facts(NamedTuple):
    now: datetime
    # Of the local table of media.
    lag: timedelta
    seen_before: bool
    # Empty if there is no such community.
    channel: str
    destination: str
    require_approval: bool
    media: Media | None


class NewPost(NamedTuple):
    post: Post
    operation: Operation
    # What the post was judged on.
    media_state: MediaState


class NewPosts:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._reads = GroupCommit(self._read_together, db.timeout_seconds)
        self._saves = GroupCommit(self._save_together, db.timeout_seconds)

    def facts(self, operation: Operation, community_id: str, media_id: UUID) -> Facts:
        return self._reads.submit(
            {
                "tenant": operation.tenant_id,
                "actor": operation.actor_id,
                "operation": operation.operation_id,
                "community": community_id,
                "media": media_id,
            }
        )

    def save(self, new: NewPost) -> bool:
        """False if the operation id has been used, or the facts have changed."""
        return self._saves.submit(new) or self._save_in_its_turn(new)

    def _read_together(self, batch: Sequence[dict[str, object]]) -> list[Facts]:
        return [_facts_of(row) for row in self._db.fetch(_READ_FACTS, {"batch": as_json(batch)})]

    def _save_together(self, batch: Sequence[NewPost]) -> list[bool]:
        saved = {row["post_id"] for row in self._db.fetch(_SAVE, _parameters(batch))}
        return [new.post.post_id in saved for new in batch]

    def _save_in_its_turn(self, new: NewPost) -> bool:
        post = new.post
        assert post.media_id
        gate = sa.select(communities.c.version).filter_by(
            tenant_id=post.tenant_id, community_id=post.community_id
        )
        with self._db.transaction() as conn:
            conn.execute(sa.select(new.operation.lock()))
            media_table.lock(conn, post.media_id)
            if post.requires_approval:
                conn.execute(gate.with_for_update(read=True))
            return bool(conn.exec_driver_sql(_SAVE, _parameters([new])).all())


def _facts_of(row: dict[str, Any]) -> Facts:
    media = None
    if row["media_id"]:
        row["state"] = MediaState.read(row["state"])
        media = Media(**{name: row[name] for name in Media._fields})
    return Facts(
        now=row["now"],
        lag=row["lag"],
        seen_before=bool(row["seen_before"]),
        channel=row["channel"] or "",
        destination=row["destination"],
        require_approval=row["require_approval"],
        media=media,
    )


def _parameters(batch: Sequence[NewPost]) -> dict[str, str]:
    records = [
        {
            "post": post._asdict(),
            "event": post_rows.event_of(post, None, PostEventType.SUBMITTED, post.author_id),
            "fingerprint": operation.fingerprint.hex(),
            "lock_key": operation.lock_key,
            "media_state": media_state,
        }
        for post, operation, media_state in batch
    ]
    return {"batch": as_json(records)}
