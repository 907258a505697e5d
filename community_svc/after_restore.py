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

from community_svc.db import community_rows, post_rows
from community_svc.db.post_writer import Change
from community_svc.db.tables import SCHEMA, announcements
from community_svc.domain import delivery
from community_svc.domain.outcomes import Envelope, Refused, Uncertain
from community_svc.domain.states import DeliveryReason, DeliveryState, PostEventType
from community_svc.outbox import attempt_log, claims, rendering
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
        left = Counter(filter(None, (_cast_doubt(service, *each) for each in waiting)))
    print(f"Marked as UNKNOWN: {len(waiting) - left.total()} of {len(waiting)}")
    if left:
        sys.exit("\n".join(f"Left as they were: {count}, {why}" for why, count in left.items()))


def _find_waiting(service: Service) -> Sequence[sa.Row[UUID, int]]:
    # An approval that is in the backup may have released its posts just afterwards.
    while service.follower.run_once():
        pass
    waiting = sa.select(announcements.c.post_id, announcements.c.position)
    with service.db.connect() as conn:
        conn.execute(_SKIP_SERIALS)
        return conn.execute(waiting.where(announcements.c.delivery_state.in_(_WAITING))).all()


def _cast_doubt(service: Service, post_id: UUID, position: int) -> str | None:
    """Record an attempt without a result. Returns what prevented that, if anything did."""
    with service.db.connect() as conn:
        (post,) = post_rows.read(conn, post_id)
        terms = community_rows.terms(conn, post.tenant_id, post.community_id)
        waiting = post.announcements[position]
        if not position:
            waiting = delivery.redirect(post, terms.channel, terms.destination)
        due = claims.gather(conn, post, waiting)
    envelope = None if waiting.doubt_since else _prepare(service, due)
    if isinstance(envelope, Refused):
        return f"on channel {waiting.channel}: {envelope.detail}"
    policy = service.policies[waiting.channel]
    with service.db.transaction() as conn:
        (locked,), now = post_rows.lock(conn, post_id)
        if locked != post:
            return "changed meanwhile: stop the community service, and run this again"
        sending = delivery.start(waiting, envelope, now, policy)
        # It can have left at any time since it began to wait, which is how far look-ups go back.
        doubted = sending._replace(doubt_since=waiting.doubt_since or waiting.delivery_time)
        unknown = delivery.uncertain(doubted, DeliveryReason.NO_CONFIRMATION, now, policy)
        # What was really sent may have had another key, so no dedupe window makes a resend safe.
        unknown = unknown._replace(next_attempt_time=None)
        attempt_log.start(conn, [(waiting, sending)])
        attempt_log.end(conn, [attempt_log.Ended(post_id, position, sending.attempts, _DOUBT)])
        service.writer.save(
            conn,
            Change(post, sending, PostEventType.ATTEMPT_STARTED),
            Change(post, unknown, PostEventType.ATTEMPT_ENDED),
        )
    return None


def _prepare(service: Service, due: claims.Due) -> Envelope | Refused:
    """The message that a worker would have sent: look-ups and retractions go by its label."""
    if not (channel := service.channels.get(due.announcement.channel)):
        return Refused("it is not in WAYBILL_CONFIG", retryable=False)
    adapter = channel.adapter
    return adapter.prepare(
        rendering.message_of(due, adapter.max_posters, service.copies.read_poster)
    )
