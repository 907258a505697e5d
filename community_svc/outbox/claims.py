"""Picks the announcements that one channel should send next."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.channels import ConfiguredChannel
from community_svc.db import community_rows, media_table, post_rows
from community_svc.db.media_table import Media
from community_svc.db.tables import communities
from community_svc.domain import delivery
from community_svc.domain.breakers import Room
from community_svc.domain.post import Announcement, Post
from shared.db.rows import as_json


class Due(NamedTuple):
    post: Post
    # Pointed at where its community now points, which can be another channel.
    announcement: Announcement
    media: Mapping[UUID, Media]
    post_url_template: str
    serial: int
    now: datetime


_QUEUE = "tenant_id, community_id, position, destination"
_IS_DUE = """
    (due.channel, due.tenant_id, due.community_id, due.position, due.destination)
        = (:channel, turn.tenant_id, turn.community_id, turn.position, turn.destination)
    AND due.next_attempt_time <= now()
    AND ({posters} = 0 OR due.doubt_since IS NOT NULL OR NOT EXISTS (
        SELECT FROM attachments AS file JOIN media_states USING (media_id)
        WHERE file.post_id = due.post_id AND NOT pending AND file.position < {posters}
          AND poster_key IS NULL))
"""
# `backlog` hops through the index from one room's queue to the next, however long each is. Those
# with something due are drawn at random, tenant by tenant, and share the slots.
_LOCK_DUE = f"""
    WITH RECURSIVE backlog ({_QUEUE}) AS (
        SELECT '', '', 0::smallint, ''
        UNION ALL
        SELECT following.* FROM backlog AS b, LATERAL (
            SELECT {_QUEUE} FROM announcements
            WHERE channel = :channel AND next_attempt_time IS NOT NULL
              AND ({_QUEUE}) > (b.tenant_id, b.community_id, b.position, b.destination)
            ORDER BY {_QUEUE} LIMIT 1
        ) AS following
    ), rooms AS (
        SELECT backlog.*, post_url_template, community.channel AS home_channel,
               community.destination AS home_destination,
               CASE position WHEN 0 THEN community.destination ELSE backlog.destination END AS room
        FROM backlog JOIN communities AS community USING (tenant_id, community_id)
    ), turns AS (
        SELECT turn.* FROM rooms AS turn
        CROSS JOIN LATERAL (
            SELECT FROM announcements AS due WHERE {_IS_DUE} ORDER BY due.next_attempt_time LIMIT 1
        ) AS has_work
        WHERE NOT EXISTS (
            SELECT FROM destination_pauses
            WHERE channel = :channel AND (destination, all_rooms) IN ((room, false), ('', true))
              AND route IN ('', 'send') AND until > now())
          AND NOT EXISTS (
            SELECT FROM channel_pauses WHERE (channel, tenant_id) = (:channel, turn.tenant_id))
          AND NOT EXISTS (
            SELECT FROM json_to_recordset(:avoided)
                AS x (tenant_id text, community_id text, destination text)
            WHERE x.tenant_id = turn.tenant_id AND (x.community_id IS NULL
                OR (x.community_id, x.destination) = (turn.community_id, room)))
        ORDER BY row_number() OVER (PARTITION BY tenant_id ORDER BY random()), random()
        LIMIT :slots
    )
    SELECT due.*, home_channel, home_destination, post_url_template,
           nextval('message_serials') AS serial, now()
    FROM turns AS turn, LATERAL (
        SELECT post_id, due.position FROM announcements AS due JOIN posts USING (post_id)
        WHERE {_IS_DUE} ORDER BY due.next_attempt_time
        LIMIT least(:per_room, :slots / greatest((SELECT count(*) FROM turns), 1))
        FOR NO KEY UPDATE OF posts, due SKIP LOCKED
    ) AS due
"""


@cache
def _lock_due(posters: int) -> sa.TextClause:
    """So many of a post's files must have their poster before it is due. As a parameter, the
    number would have Postgres plan each claim anew, which takes longer than the claim."""
    return sa.text(_LOCK_DUE.format(posters=posters))


def gather(conn: sa.Connection, post: Post, announcement: Announcement) -> Due:
    """What it takes to render one announcement, outside a claim."""
    query = sa.select(
        communities.c.post_url_template, sa.func.nextval("message_serials"), sa.func.now()
    ).where(community_rows.named(post.tenant_id, post.community_id))
    media = media_table.read(conn, *post.media_ids)
    return Due(post, announcement, media, *conn.execute(query).one())


def lock_due(
    conn: sa.Connection, channel: ConfiguredChannel, slots: int, avoided: Sequence[Room]
) -> list[Due]:
    parameters = {
        "channel": channel.name,
        "slots": slots,
        "per_room": 1 if channel.room_rate_per_second else slots,
        "avoided": as_json([room._asdict() for room in avoided]),
    }
    if not (rows := conn.execute(_lock_due(channel.adapter.max_posters), parameters).all()):
        return []
    found = post_rows.read(conn, *(row.post_id for row in rows))
    posts = {post.post_id: post for post in found}
    media = media_table.read(conn, *post_rows.media_ids_of(found))
    due = []
    for row in rows:
        post = posts[row.post_id]
        announcement = post.announcements[row.position]
        if not row.position:
            announcement = delivery.redirect(post, row.home_channel, row.home_destination)
        due.append(Due(post, announcement, media, row.post_url_template, row.serial, row.now))
    return due
