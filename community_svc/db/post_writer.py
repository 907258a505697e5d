"""Writes changes to locked posts, together with the events that record them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import retraction_rows
from community_svc.db.post_rows import PLAIN_FIELDS
from community_svc.db.tables import attachments, posts
from community_svc.domain.delivery import Policy
from community_svc.domain.post import Announcement, Post
from community_svc.domain.routes import Route
from community_svc.domain.states import DeliveryState, PostEventType, RetractionState
from shared.db import events
from shared.db.rows import as_json
from shared.db.wakeups import Wakeups

EVENT_COLUMNS = """
    tenant_id, post_id, sequence, actor_id, version, type, community_id, position, attempts,
    old_content_state, new_content_state, old_delivery_state, new_delivery_state
"""


def _assigning(names: Iterable[str]) -> str:
    return ", ".join(f"{name} = new.{name}" for name in names if name != "post_id")


_SAVE_CONTENT = sa.text(f"""
    UPDATE posts SET {_assigning(posts.c.keys())}
    FROM json_populate_recordset(NULL::posts, :posts) AS new
    WHERE posts.post_id = new.post_id AND posts.post_id = ANY (:post_ids)
""")
_SAVE = sa.text(f"""
    WITH ids AS (
        SELECT json_object_keys(:sequences)::uuid
    ), numbered AS (
        UPDATE posts SET sequence = new.value::bigint FROM json_each_text(:sequences) AS new
        WHERE posts.post_id = new.key::uuid AND posts.post_id = ANY (ARRAY(TABLE ids))
    ), changed AS (
        UPDATE announcements AS old SET {_assigning(Announcement._fields)}
        FROM json_populate_recordset(NULL::announcements, :announcements) AS new
        WHERE (old.post_id, old.position) = (new.post_id, new.position)
          AND old.post_id = ANY (ARRAY(TABLE ids))
    )
    INSERT INTO post_events ({EVENT_COLUMNS})
    SELECT {EVENT_COLUMNS} FROM json_populate_recordset(NULL::post_events, :events)
""")


class Change(NamedTuple):
    # As it was locked.
    post: Post
    # The whole post, or one of its announcements.
    new: Post | Announcement
    # None for bookkeeping that is nobody's business, such as when to look again.
    event: PostEventType | None
    actor_id: str = ""


class PostWriter:
    def __init__(self, wakeups: Wakeups, policies: Mapping[str, Policy]) -> None:
        self._wakeups = wakeups
        self._policies = policies

    def save(self, conn: sa.Connection, *changes: Change) -> list[Post]:
        """Returns the posts as they now are. Changes to one post apply in their order."""
        stored: dict[UUID, Post] = {}
        latest: dict[UUID, Post] = {}
        new_events = []
        for post, new, event, actor_id in changes:
            old = latest.get(post.post_id) or stored.setdefault(post.post_id, post)
            position = 0
            if isinstance(new, Announcement):
                position, new = new.position, old.with_announcement(new)
            new = latest[post.post_id] = new._replace(sequence=old.sequence + bool(event))
            if event:
                new_events.append(event_of(new, old, event, actor_id, position))
        if not latest:
            return []
        # Every change passes here, so even a receipt that comes late is retracted.
        saved = retraction_rows.order(conn, latest.values(), self._policies)
        if whole := {change.post.post_id for change in changes if isinstance(change.new, Post)}:
            _save_content(conn, [(stored[post_id], latest[post_id]) for post_id in whole])
        changed = [
            new._asdict()
            for post in saved
            for old, new in zip(stored[post.post_id].announcements, post.announcements, strict=True)
            if new != old
        ]
        parameters = {
            "sequences": as_json({str(post.post_id): post.sequence for post in saved}),
            "announcements": as_json(changed),
            "events": as_json(new_events),
        }
        conn.execute(_SAVE, parameters)
        self._wakeups.send_after_commit(conn, *(key for post in saved for key in wakeups_for(post)))
        return saved


def post_record(post: Post) -> dict[str, Any]:
    return {name: getattr(post, name) for name in PLAIN_FIELDS} | {
        "text": post.content.text,
        "has_posting_rights": post.content.has_posting_rights,
        "pending_text": post.pending and post.pending.text,
        "pending_has_posting_rights": post.pending and post.pending.has_posting_rights,
    }


def attachment_records(post: Post) -> list[dict[str, Any]]:
    return [
        attachment._asdict() | {"post_id": post.post_id, "pending": pending, "position": position}
        for pending, content in ((False, post.content), (True, post.pending))
        if content
        for position, attachment in enumerate(content.attachments)
    ]


def event_of(
    post: Post, old: Post | None, type_: PostEventType, actor_id: str, position: int = 0
) -> dict[str, Any]:
    announcement = post.announcements[position]
    return {
        "tenant_id": post.tenant_id,
        "post_id": post.post_id,
        "sequence": post.sequence,
        "actor_id": actor_id,
        "version": post.version,
        "type": type_,
        "community_id": post.community_id,
        "position": position,
        "attempts": announcement.attempts,
        "old_content_state": old and old.content_state,
        "new_content_state": post.content_state,
        "old_delivery_state": old and old.announcements[position].delivery_state,
        "new_delivery_state": announcement.delivery_state,
    }


def wakeup_key(route: Route, channel: str) -> str:
    return f"{route}:{channel.encode().hex()[:40]}"


def wakeups_for(post: Post) -> Iterator[object]:
    """For unchanged announcements too: a worker may have passed one by while it was locked."""
    yield from (events.WAKEUP_KEY, post.post_id)
    for each in post.announcements:
        if each.delivery_state is DeliveryState.QUEUED:
            yield wakeup_key(Route.SEND, each.channel)
        if each.next_look_up_time and not each.look_ups:
            yield wakeup_key(Route.LOOK_UP, each.channel)
        if each.next_update_time and not each.updating_since:
            yield wakeup_key(Route.UPDATE, each.channel)
        if each.retraction_state is RetractionState.PENDING:
            yield wakeup_key(Route.RETRACT, each.channel)


def _save_content(conn: sa.Connection, changed: list[tuple[Post, Post]]) -> None:
    records = as_json([post_record(new) for _, new in changed])
    conn.execute(_SAVE_CONTENT, {"posts": records, "post_ids": [new.post_id for _, new in changed]})
    for old, new in changed:
        if (files := attachment_records(new)) != attachment_records(old):
            conn.execute(sa.delete(attachments).where(attachments.c.post_id == new.post_id))
            if files:
                conn.execute(sa.insert(attachments).values(files))
