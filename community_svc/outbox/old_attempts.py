"""Prunes the attempts that nothing depends on any more."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

import sqlalchemy as sa

from community_svc.db.tables import announcements, attempts
from community_svc.domain.states import AttemptCause, DeliveryState
from shared.db import pruning
from shared.db.connections import Database

_SETTLED = (DeliveryState.SENT, DeliveryState.CANCELLED, DeliveryState.ABANDONED)
_NOT_NEEDED = sa.and_(
    announcements.c.post_id == attempts.c.post_id,
    announcements.c.position == attempts.c.position,
    announcements.c.delivery_state.in_(_SETTLED),
    # A doubt is settled by evidence, and a late receipt counts only for an attempt on record.
    announcements.c.doubt_since.is_(None),
    # These tell of a second message, which a retraction or an erasure has to know of.
    attempts.c.cause != AttemptCause.RISK_ACCEPTED,
    *(
        receipt.is_(None) | (receipt == announcements.c.message_id)
        for receipt in attempts.c["message_id", "found_message_id"]
    ),
)


def prune(db: Database, cutoff: datetime) -> Iterator[None]:
    # A post's id begins with its time, so no later one can have an attempt that is old enough.
    first_too_new = UUID(int=max(0, int(cutoff.timestamp() * 1000)) << 80)
    older = sa.select(attempts.c.post_id).where(attempts.c.post_id < first_too_new)
    after = UUID(int=0)
    while True:
        with db.connect() as conn:
            batch = older.where(attempts.c.post_id > after).order_by(attempts.c.post_id)
            if not (post_ids := conn.scalars(batch.limit(pruning.BATCH)).all()):
                return
            conn.execute(
                sa.delete(attempts).where(
                    attempts.c.post_id.in_(post_ids),
                    announcements.c.post_id.in_(post_ids),
                    announcements.c.delivery_time < cutoff,
                    _NOT_NEEDED,
                )
            )
        after = post_ids[-1]
        yield
