"""Reads posts, and writes their changes together with the events that record them."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from pydantic_core import to_json

from community_svc.db.tables import posts, retractions
from community_svc.domain import access
from community_svc.domain.delivery import Policy
from community_svc.domain.states import DeliveryState, Post, PostEventType, RetractionState
from shared.db import events
from shared.db.rows import Row
from shared.db.wakeups import Wakeups
from shared.rpc.identity import Caller

_CHUNK = 200
_MUTABLE = Post._fields[Post._fields.index("update_time") :]
EVENT_COLUMNS = """
    tenant_id, post_id, sequence, actor_id, version, type, community_id, attempts,
    old_content_state, new_content_state, old_delivery_state, new_delivery_state
"""
_SAVE = sa.text(f"""
    WITH changed AS (
        UPDATE posts SET ({", ".join(_MUTABLE)}) = ({", ".join(f"new.{c}" for c in _MUTABLE)})
        FROM json_populate_recordset(NULL::posts, :posts) AS new
        WHERE posts.post_id = new.post_id AND posts.post_id = ANY (:post_ids)
    )
    INSERT INTO post_events ({EVENT_COLUMNS})
    SELECT {EVENT_COLUMNS} FROM json_populate_recordset(NULL::post_events, :events)
""")
_ORDER_RETRACTIONS = sa.text("""
    INSERT INTO retractions (post_id, channel, message_id)
    SELECT :post_id, :channel, receipt
    FROM attempts, unnest(ARRAY[message_id, found_message_id, :shown, :on_doubt]) AS receipt
    WHERE post_id = :post_id AND receipt IS NOT NULL
    ON CONFLICT DO NOTHING
""")
_BY_ID = sa.select(posts).where(posts.c.post_id == sa.bindparam("post_id"))
_LOCK = (
    sa.select(posts, sa.func.now())
    .where(posts.c.post_id == sa.any_(sa.bindparam("post_ids")))
    .order_by(posts.c.post_id)
    .with_for_update(key_share=True)
)


class Change(NamedTuple):
    old: Post
    new: Post
    # None for bookkeeping that is nobody's business, such as when to look again.
    event: PostEventType | None
    actor_id: str = ""


def post_of(row: Row) -> Post:
    """From a row that starts with the columns of `posts`."""
    return Post._make(row[: len(Post._fields)])


def read(conn: sa.Connection, post_id: UUID) -> Post | None:
    row = conn.execute(_BY_ID, {"post_id": post_id}).one_or_none()
    return post_of(row) if row else None


def read_as(conn: sa.Connection, caller: Caller, post_id: UUID) -> Post:
    return access.visible_to(caller, read(conn, post_id))


def lock(conn: sa.Connection, *post_ids: UUID) -> tuple[list[Post], datetime]:
    """These posts, which exist, and the database's time.

    Locks are taken in one order: an operation, then media, then posts by id.
    """
    rows = conn.execute(_LOCK, {"post_ids": list(post_ids)}).all()
    return [post_of(row) for row in rows], rows[0][-1]


def lock_chunk(
    conn: sa.Connection, where: sa.ColumnElement[bool], after: UUID | None = None
) -> list[Post]:
    query = sa.select(posts).where(where, posts.c.post_id > (after or UUID(int=0)))
    query = query.order_by(posts.c.post_id).limit(_CHUNK).with_for_update(key_share=True)
    return [post_of(row) for row in conn.execute(query)]


def lock_all(conn: sa.Connection, where: sa.ColumnElement[bool]) -> Iterator[list[Post]]:
    """Every matching post, a chunk at a time."""
    chunk = lock_chunk(conn, where)
    while chunk:
        yield chunk
        chunk = lock_chunk(conn, where, chunk[-1].post_id)


def now(conn: sa.Connection) -> datetime:
    """Leases and windows go by the database's clock, which all processes share."""
    return conn.execute(sa.select(sa.func.now())).scalar_one()


def wakeup_key(task: str, channel: str) -> str:
    return f"{task}:{channel.encode().hex()[:40]}"


def wakeups_for(post: Post) -> list[object]:
    keys: list[object] = [events.WAKEUP_KEY, post.post_id]
    if post.delivery_state is DeliveryState.QUEUED:
        keys.append(wakeup_key("send", post.channel))
    if post.next_look_up_time and not post.look_ups:
        keys.append(wakeup_key("look", post.channel))
    if post.retraction_state is RetractionState.PENDING:
        keys.append(wakeup_key("retract", post.channel))
    return keys


def event_of(post: Post, old: Post | None, type_: PostEventType, actor_id: str) -> dict[str, Any]:
    return {
        "tenant_id": post.tenant_id,
        "post_id": post.post_id,
        "sequence": post.sequence,
        "actor_id": actor_id,
        "version": post.version,
        "type": type_,
        "community_id": post.community_id,
        "attempts": post.attempts,
        "old_content_state": old and old.content_state,
        "new_content_state": post.content_state,
        "old_delivery_state": old and old.delivery_state,
        "new_delivery_state": post.delivery_state,
    }


def as_json(value: object) -> str:
    return to_json(value).decode()


class PostWriter:
    def __init__(self, wakeups: Wakeups, policies: Mapping[str, Policy]) -> None:
        self._wakeups = wakeups
        self._policies = policies

    def save(self, conn: sa.Connection, *changes: Change) -> list[Post]:
        """Write changes to posts that `conn` has locked, in one statement, and return the posts.

        A post may change several times, each change starting from the last one's `new`.
        """
        saved: dict[UUID, Post] = {}
        new_events = []
        for old, new, event, actor_id in changes:
            sequence = saved.get(old.post_id, old).sequence
            new = saved[new.post_id] = new._replace(sequence=sequence + bool(event))
            if event:
                new_events.append(event_of(new, old, event, actor_id))
        written = [self._with_retractions(conn, p) if p.withdrawn else p for p in saved.values()]
        if written:
            parameters = {
                "posts": as_json([post._asdict() for post in written]),
                "post_ids": list(saved),
                "events": as_json(new_events),
            }
            conn.execute(_SAVE, parameters)
            self._wakeups.send_after_commit(conn, *(k for p in written for k in wakeups_for(p)))
        return written

    def _with_retractions(self, conn: sa.Connection, post: Post) -> Post:
        """Every change passes here, so even a receipt that comes late is retracted."""
        on_doubt = (
            post.doubt_since is not None
            and post.delivery_state is not DeliveryState.SENDING
            and self._policies[post.channel].retracts_on_doubt
        )
        conn.execute(
            _ORDER_RETRACTIONS,
            {
                "post_id": post.post_id,
                "channel": post.channel,
                "shown": post.message_id or None,
                "on_doubt": "" if on_doubt else None,
            },
        )
        states = set(
            conn.scalars(
                sa.select(retractions.c.state).where(retractions.c.post_id == post.post_id)
            )
        )
        worst_first = (RetractionState.FAILED, RetractionState.PENDING, RetractionState.RETRACTED)
        return post._replace(retraction_state=next((s for s in worst_first if s in states), None))
