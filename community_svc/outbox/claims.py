"""Picks the announcements that one channel should send next."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from community_svc.db import post_rows
from community_svc.db.tables import posts
from community_svc.domain.states import Post


class Due(NamedTuple):
    post: Post
    # The community as it now is.
    channel: str
    destination: str
    post_url_template: str
    serial: int
    now: datetime
    poster_key: str | None


_IS_DUE = """
    post.channel = :channel
    AND (post.tenant_id, post.community_id) = (turn.tenant_id, turn.community_id)
    AND post.next_attempt_time <= now()
    AND (NOT :needs_poster OR post.doubt_since IS NOT NULL OR EXISTS (
        SELECT FROM media_states WHERE media_id = post.media_id AND poster_key IS NOT NULL))
"""
# `backlog` hops through the index from one community to the next, however long their queues are.
# Those with something due are drawn at random and share the slots, so that none can starve another.
# With every column listed in order, SQLAlchemy works out the rows' layout once, not on each call.
_LOCK_DUE = sa.text(f"""
    WITH RECURSIVE backlog (tenant_id, community_id) AS (
        SELECT '', ''
        UNION ALL
        SELECT following.* FROM backlog, LATERAL (
            SELECT tenant_id, community_id FROM posts
            WHERE channel = :channel AND next_attempt_time IS NOT NULL
              AND (tenant_id, community_id) > (backlog.tenant_id, backlog.community_id)
            ORDER BY tenant_id, community_id LIMIT 1
        ) AS following
    ), turns AS (
        SELECT turn.* FROM backlog
        JOIN communities AS turn USING (tenant_id, community_id)
        CROSS JOIN LATERAL (
            SELECT FROM posts AS post WHERE {_IS_DUE} ORDER BY post.next_attempt_time LIMIT 1
        ) AS has_work
        WHERE NOT EXISTS (
            SELECT FROM destination_pauses
            WHERE (channel, destination) = (turn.channel, turn.destination) AND until > now())
        ORDER BY random() LIMIT :slots
    )
    SELECT due.*, turn.channel AS to_channel, turn.destination AS to_destination,
           turn.post_url_template, nextval('message_serials') AS serial, now() AS now,
           (SELECT poster_key FROM media_states WHERE :needs_poster AND media_id = due.media_id)
    FROM turns AS turn, LATERAL (
        SELECT {", ".join(Post._fields)} FROM posts AS post WHERE {_IS_DUE}
        ORDER BY post.next_attempt_time LIMIT :slots / greatest((SELECT count(*) FROM turns), 1)
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS due
""").columns(*posts.c, *(sa.column(f"due_{name}") for name in Due._fields[1:]))


def lock_due(conn: sa.Connection, channel: str, slots: int, needs_poster: bool) -> list[Due]:
    parameters = {"channel": channel, "slots": slots, "needs_poster": needs_poster}
    rows = conn.execute(_LOCK_DUE, parameters)
    return [Due(post_rows.post_of(row), *row[len(Post._fields) :]) for row in rows]
