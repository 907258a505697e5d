"""Reads and locks posts, each with its attachments and announcements.

Locks are taken in one order: an operation id, then media by id, then posts by id.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by

from community_svc.db import media_table
from community_svc.db.media_table import Media
from community_svc.db.tables import announcements, attachments, posts
from community_svc.domain import access
from community_svc.domain.post import Announcement, Attachment, Content, Post
from shared.db.rows import Row
from shared.rpc.identity import Caller

FreeAnnouncements = sa.Select[UUID, int, datetime]

_CHUNK = 200
PLAIN_FIELDS = [name for name in Post._fields if name in posts.c]

_file = sa.func.json_build_array(*attachments.c["pending", "media_id", "alt_text", "barred"])
_FILES = sa.select(sa.func.json_agg(aggregate_order_by(_file, attachments.c.position))).where(
    attachments.c.post_id == posts.c.post_id
)
_NAMED = posts.c.post_id == sa.any_(sa.bindparam("post_ids"))
_READ = (
    sa.select(posts, _FILES.scalar_subquery().label("files"))
    .add_columns(*(column for column in announcements.c if column.name not in posts.c))
    .join_from(posts, announcements, announcements.c.post_id == posts.c.post_id)
    .where(_NAMED, announcements.c.post_id == sa.any_(sa.bindparam("post_ids")))
    .order_by(posts.c.post_id, announcements.c.position)
)
_LOCK = (
    sa.select(sa.func.now()).where(_NAMED).order_by(posts.c.post_id).with_for_update(key_share=True)
)


def _columns(*names: str) -> Callable[[Row], Any]:
    return itemgetter(*map(_READ.selected_columns.keys().index, names))


_post_id = _columns("post_id")
_plain, _announcement = _columns(*PLAIN_FIELDS), _columns(*Announcement._fields)
_contents = _columns(
    "files", "text", "has_posting_rights", "pending_text", "pending_has_posting_rights"
)


class Locked(NamedTuple):
    posts: list[Post]
    media: dict[UUID, Media]
    now: datetime


def read(conn: sa.Connection, *post_ids: UUID) -> list[Post]:
    """In the order of their ids."""
    rows = conn.execute(_READ, {"post_ids": list(post_ids)}).all() if post_ids else ()
    return [_post_of(list(group)) for _, group in groupby(rows, _post_id)]


def read_as(conn: sa.Connection, caller: Caller, post_id: UUID) -> Post:
    return access.visible_to(caller, next(iter(read(conn, post_id)), None))


def lock(conn: sa.Connection, *post_ids: UUID) -> tuple[list[Post], datetime]:
    """These posts, which exist, and the database's time."""
    now = conn.scalars(_LOCK, {"post_ids": list(post_ids)}).all()[0]
    # A statement that has waited for a lock would still see the other tables as they were before.
    return read(conn, *post_ids), now


def lock_with_media(conn: sa.Connection, seen: Sequence[Post], *other_media: UUID) -> Locked:
    while True:
        locks = conn.begin_nested()
        media = media_table.lock(conn, *media_ids_of(seen), *other_media)
        seen, now = lock(conn, *(post.post_id for post in seen))
        if media_ids_of(seen) <= media.keys():
            locks.commit()
            return Locked(seen, media, now)
        # An edit came first. Holding these while waiting for its media would break the order.
        locks.rollback()


def free_announcements(
    where: sa.ColumnElement[bool], order: sa.ColumnElement[Any], limit: int
) -> FreeAnnouncements:
    """The first that match and whose posts nobody has locked. Keep it: building it for each poll
    would be most of an idle worker's work."""
    return (
        sa.select(announcements.c.post_id, announcements.c.position, sa.func.now().label("now"))
        .join(posts, posts.c.post_id == announcements.c.post_id)
        .where(where)
        .order_by(order)
        .limit(limit)
        .with_for_update(key_share=True, skip_locked=True, of=[posts, announcements])
    )


def lock_free(
    conn: sa.Connection, wanted: FreeAnnouncements
) -> list[tuple[Post, Announcement, datetime]]:
    """Each with its post and the database's time."""
    rows = conn.execute(wanted).all()
    found = {post.post_id: post for post in read(conn, *(row.post_id for row in rows))}
    return [(found[at], found[at].announcements[position], now) for at, position, now in rows]


def next_chunk(conn: sa.Connection, wanted: sa.Select[UUID], after: UUID | None) -> Sequence[UUID]:
    """Some of the ids that `wanted` selects. Until they are locked, they can stop matching."""
    (post_id,) = wanted.selected_columns
    chunk = wanted.where(post_id > (after or UUID(int=0))).order_by(post_id).limit(_CHUNK)
    return conn.scalars(chunk.distinct()).all()


def media_ids_of(several: Sequence[Post]) -> set[UUID]:
    return {media_id for post in several for media_id in post.media_ids}


def now(conn: sa.Connection) -> datetime:
    """Leases and windows go by the database's clock, which all processes share."""
    return conn.execute(sa.select(sa.func.now())).scalar_one()


def _post_of(rows: list[Row]) -> Post:
    all_files, text, rights, pending_text, pending_rights = _contents(rows[0])
    files: dict[bool, tuple[Attachment, ...]] = {False: (), True: ()}
    for pending, media_id, alt_text, barred in all_files or ():
        files[pending] += (Attachment(UUID(media_id), alt_text, barred),)
    return Post(
        content=Content(text, files[False], rights),
        pending=None
        if pending_text is None
        else Content(pending_text, files[True], pending_rights),
        announcements=tuple(Announcement(*_announcement(row)) for row in rows),
        **dict(zip(PLAIN_FIELDS, _plain(rows[0]), strict=True)),
    )
