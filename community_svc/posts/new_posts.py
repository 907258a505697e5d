"""The two statements of a submit: one reads its facts, and one saves it if they still hold.

Submits that arrive together share both, since Python's cost for a statement is most of a call.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.copies import COPY_JOBS
from community_svc.db import community_rows, media_table, post_writer
from community_svc.db.media_table import Media
from community_svc.db.post_writer import EVENT_COLUMNS
from community_svc.domain.post import Post
from community_svc.domain.states import MediaState, PostEventType
from community_svc.domain.terms import Terms
from shared.db.connections import Database
from shared.db.group_commit import GroupCommit
from shared.db.rows import as_json
from shared.idempotency import Operation
from shared.jobs import queue

# One row for each file. The LIMITs keep each look-up on its index: the planner cannot know how few
# rows a batch has.
_READ_FACTS = f"""
    SELECT call, now(), now() - level_time AS lag, community.*, media.*, seen_before
    FROM media_feed, ROWS FROM (json_to_recordset(%(batch)s) AS (
        call int, tenant text, actor text, operation text, community text, media uuid
    )) WITH ORDINALITY AS wanted
    LEFT JOIN LATERAL (
        SELECT true AS seen_before FROM operations
        WHERE (tenant_id, actor_id, operation_id) = (tenant, actor, operation) LIMIT 1
    ) AS earlier ON true
    LEFT JOIN LATERAL (
        SELECT version AS community_version, {", ".join(Terms._fields)} FROM communities
        WHERE (tenant_id, community_id) = (tenant, community) LIMIT 1
    ) AS community ON true
    LEFT JOIN LATERAL (
        SELECT {", ".join(Media._fields)} FROM media_states WHERE media_id = wanted.media LIMIT 1
    ) AS media ON media.tenant_id = tenant
    ORDER BY ordinality
"""
# Saves each post with its operation, files, announcements, event and copy jobs. The locks last to
# the commit, so whoever opens a gate or changes the media next finds the post. None is waited for:
# a post whose lock is taken is left out, and so cannot hold up or deadlock the others.
_SAVE = f"""
    WITH still_true AS (
        SELECT wanted.*, lack_copies
        FROM jsonb_to_recordset(%(batch)s) AS wanted (
            post posts, files attachments[], rooms announcements[], event post_events,
            fingerprint text, lock_key bigint, community_version bigint, media media_states[]
        ), LATERAL (
            SELECT count(*) AS unchanged,
                   array_agg(media_id) FILTER (WHERE lacks_copies) AS lack_copies
            FROM unnest(media) AS seen, LATERAL (
                SELECT NOT copies_ordered AND state <> 'REJECTED' AS lacks_copies FROM media_states
                WHERE (media_id, state, barred) = (seen.media_id, seen.state, seen.barred)
                FOR NO KEY UPDATE SKIP LOCKED
            ) AS locked
        ) AS of_media
        WHERE unchanged = cardinality(media) AND pg_try_advisory_xact_lock(lock_key)
          AND (NOT ((post).requires_approval OR (post).awaits_review) OR EXISTS (
              SELECT FROM communities
              WHERE (tenant_id, community_id, version)
                  = ((post).tenant_id, (post).community_id, community_version)
              FOR SHARE SKIP LOCKED))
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
        INSERT INTO posts SELECT (post).* FROM saved
    ), new_attachments AS (
        INSERT INTO attachments SELECT file.* FROM saved, unnest(files) AS file
    ), new_announcements AS (
        INSERT INTO announcements SELECT room.* FROM saved, unnest(rooms) AS room
    ), new_events AS (
        INSERT INTO post_events ({EVENT_COLUMNS})
        SELECT {EVENT_COLUMNS} FROM (SELECT (event).* FROM saved) AS event
    ), first_posts AS (
        SELECT DISTINCT ON (media_id) (post).tenant_id, media_id, '' AS variant, (post).traceparent
        FROM saved, unnest(lack_copies) AS media_id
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
    # None if there is no such community.
    terms: Terms | None
    community_version: int
    media: dict[UUID, Media]


class NewPost(NamedTuple):
    post: Post
    operation: Operation
    # What the post was judged on.
    community_version: int
    media: Mapping[UUID, Media]


class Submission(NamedTuple):
    operation: Operation
    community_id: str
    media_ids: Sequence[UUID]
    # The post, if the facts are enough to tell. It runs in the batch's thread, and must not wait.
    decide: Callable[[Facts], NewPost | None]


class NewPosts:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._batches = GroupCommit(self._try_together, db)

    def try_with_others(self, submission: Submission) -> tuple[Facts, NewPost | None]:
        """The facts, and the post if it has been saved."""
        return self._batches.submit(submission)

    def save(self, new: NewPost) -> bool:
        """False if the operation id has been used, or the facts have changed."""
        # It joins a batch for the shared commit, and ignores the facts that the batch reads.
        decided = Submission(new.operation, new.post.community_id, (), lambda _: new)
        return bool(self.try_with_others(decided)[1]) or self._save_in_its_turn(new)

    def _save_in_its_turn(self, new: NewPost) -> bool:
        with self._db.transaction() as conn:
            conn.execute(sa.select(new.operation.lock()))
            media_table.lock(conn, *new.media)
            community_rows.terms(conn, new.post.tenant_id, new.post.community_id)
            return bool(conn.exec_driver_sql(_SAVE, _parameters([new])).all())

    def _try_together(self, batch: Sequence[Submission]) -> list[tuple[Facts, NewPost | None]]:
        facts = self._read_together(batch)
        decided = [each.decide(its) for each, its in zip(batch, facts, strict=True)]
        new = list(filter(None, decided))
        saved = {row["post_id"] for row in self._db.fetch(_SAVE, _parameters(new))} if new else ()
        return [
            (its, each if each and each.post.post_id in saved else None)
            for its, each in zip(facts, decided, strict=True)
        ]

    def _read_together(self, batch: Sequence[Submission]) -> list[Facts]:
        wanted = [
            {
                "call": call,
                "tenant": operation.tenant_id,
                "actor": operation.actor_id,
                "operation": operation.operation_id,
                "community": community_id,
                "media": media_id,
            }
            for call, (operation, community_id, media_ids, _) in enumerate(batch)
            for media_id in media_ids or (None,)
        ]
        rows = self._db.fetch(_READ_FACTS, {"batch": as_json(wanted)})
        return [_facts_of(list(of_call)) for _, of_call in groupby(rows, itemgetter("call"))]


def _facts_of(rows: list[dict[str, Any]]) -> Facts:
    media = {}
    for row in filter(itemgetter("media_id"), rows):
        row["state"] = MediaState.read(row["state"])
        media[row["media_id"]] = Media(**{name: row[name] for name in Media._fields})
    row = rows[0]
    return Facts(
        now=row["now"],
        lag=row["lag"],
        seen_before=bool(row["seen_before"]),
        terms=community_rows.terms_of(row) if row["channel"] else None,
        community_version=row["community_version"],
        media=media,
    )


def _parameters(batch: Sequence[NewPost]) -> dict[str, str]:
    records = [
        {
            "post": post_writer.post_record(post),
            "files": post_writer.attachment_records(post),
            "rooms": [each._asdict() for each in post.announcements],
            "event": post_writer.event_of(post, None, PostEventType.SUBMITTED, post.author_id),
            "fingerprint": operation.fingerprint.hex(),
            "lock_key": operation.lock_key,
            "community_version": community_version,
            "media": [
                {"media_id": each.media_id, "state": each.state, "barred": each.barred}
                for each in media.values()
            ],
        }
        for post, operation, community_version, media in batch
    ]
    return {"batch": as_json(records)}
