"""Marks every announcement that was waiting in a restored backup as UNKNOWN.

It may have been sent since the backup was taken, and a worker would send it again. Run this with
the community service's settings, after the approval service has started and before any community
worker does. It shows nothing in any chat, and can be repeated.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import media_table, post_rows
from community_svc.db.post_rows import Change
from community_svc.db.tables import SCHEMA, communities, posts
from community_svc.domain import delivery
from community_svc.domain.outcomes import Envelope, Refused, Uncertain
from community_svc.domain.states import DeliveryReason, DeliveryState, Post, PostEventType
from community_svc.outbox import attempt_log
from community_svc.outbox.sender import announcement_of
from community_svc.settings import Settings
from community_svc.wiring import MIGRATIONS, Service
from shared import migrations

_WAITING = (DeliveryState.QUEUED, DeliveryState.FAILED)
_DOUBT = Uncertain("the database was restored from a backup in which this was waiting")
# Numbers were handed out after the backup, and a chat system drops a message that repeats one.
_SKIP_SERIALS = sa.text(
    "SELECT setval('message_serials', (nextval('message_serials') + 100000000) % 4294967295 + 1)"
)


def after_restore(settings: Settings) -> None:
    migrations.require_current(settings, SCHEMA, MIGRATIONS)
    with closing(Service(settings)) as service:
        waiting = _find_waiting(service)
        left = Counter(filter(None, (_cast_doubt(service, post_id) for post_id in waiting)))
    print(f"Marked as UNKNOWN: {len(waiting) - left.total()} of {len(waiting)}")
    if left:
        sys.exit("\n".join(f"Left as they were: {count}, {why}" for why, count in left.items()))


def _find_waiting(service: Service) -> Sequence[UUID]:
    # An approval that is in the backup may have released its posts just afterwards.
    while service.follower.run_once():
        pass
    with service.db.connect() as conn:
        conn.execute(_SKIP_SERIALS)
        waiting = sa.select(posts.c.post_id).where(posts.c.delivery_state.in_(_WAITING))
        return conn.scalars(waiting).all()


def _cast_doubt(service: Service, post_id: UUID) -> str | None:
    """Record an attempt without a result. Returns what prevented that, if anything did."""
    with service.db.connect() as conn:
        stored = post_rows.read(conn, post_id)
    assert stored
    post, envelope = (stored, None) if stored.doubt_since else _prepare(service, stored)
    if isinstance(envelope, Refused):
        return f"on channel {post.channel}: {envelope.detail}"
    policy = service.policies[post.channel]
    with service.db.transaction() as conn:
        (locked,), now = post_rows.lock(conn, post_id)
        if locked != stored:
            return "changed meanwhile: stop the community service, and run this again"
        sending = delivery.start(post, envelope, now, policy)
        # It can have left at any time since it began to wait, which is how far look-ups go back.
        doubted = sending._replace(doubt_since=post.doubt_since or post.delivery_time)
        unknown = delivery.uncertain(doubted, DeliveryReason.NO_CONFIRMATION, now, policy)
        # What was really sent may have had another key, so no dedupe window makes a resend safe.
        unknown = unknown._replace(next_attempt_time=None)
        attempt_log.start(conn, [(post, sending)])
        attempt_log.end(conn, [attempt_log.Ended(post_id, sending.attempts, _DOUBT)])
        service.writer.save(
            conn,
            Change(stored, sending, PostEventType.ATTEMPT_STARTED),
            Change(sending, unknown, PostEventType.ATTEMPT_ENDED),
        )
    return None


def _prepare(service: Service, post: Post) -> tuple[Post, Envelope | Refused]:
    """The message that a worker would have sent: look-ups and retractions go by its label."""
    assert post.media_id
    with service.db.connect() as conn:
        community = conn.execute(
            sa.select(communities, sa.func.nextval("message_serials").label("serial")).where(
                communities.c.tenant_id == post.tenant_id,
                communities.c.community_id == post.community_id,
            )
        ).one()
        poster_key = media_table.read(conn, post.media_id)[post.media_id].poster_key
    post = delivery.redirect(post, community.channel, community.destination)
    if not (channel := service.channels.get(post.channel)):
        return post, Refused("it is not in WAYBILL_CONFIG", retryable=False)
    poster = None
    if poster_key and channel.adapter.max_posters:
        poster = service.copies.read_poster(poster_key)
    announcement = announcement_of(post, community.post_url_template, community.serial, poster)
    return post, channel.adapter.prepare(announcement)
