"""The retractions of a withdrawn announcement: one for each message that is known or suspected."""

import sqlalchemy as sa

from community_svc.db.tables import retractions
from community_svc.domain.delivery import Policy
from community_svc.domain.post import Announcement
from community_svc.domain.states import DeliveryState, RetractionState

_ORDER = sa.text("""
    INSERT INTO retractions (post_id, position, channel, message_id)
    SELECT :post_id, :position, :channel, receipt
    FROM (
        SELECT unnest(ARRAY[message_id, found_message_id]) FROM attempts
        WHERE (post_id, position) = (:post_id, :position)
        UNION VALUES (:shown), (:on_doubt)
    ) AS known (receipt)
    WHERE receipt IS NOT NULL
    ON CONFLICT DO NOTHING
""")
_WORST_FIRST = (RetractionState.FAILED, RetractionState.PENDING, RetractionState.RETRACTED)


def of(announcement: Announcement) -> sa.ColumnElement[bool]:
    return sa.and_(
        retractions.c.post_id == announcement.post_id,
        retractions.c.position == announcement.position,
    )


def order(
    conn: sa.Connection, announcement: Announcement, policy: Policy
) -> RetractionState | None:
    """Add those that are missing, and return the worst state among them all."""
    on_doubt = (
        announcement.doubt_since is not None
        and announcement.delivery_state is not DeliveryState.SENDING
        and policy.retracts_on_doubt
    )
    conn.execute(
        _ORDER,
        {
            "post_id": announcement.post_id,
            "position": announcement.position,
            "channel": announcement.channel,
            # The attempt that has this receipt may have been pruned.
            "shown": announcement.message_id,
            "on_doubt": "" if on_doubt else None,
        },
    )
    states = set(conn.scalars(sa.select(retractions.c.state).where(of(announcement))))
    return next((state for state in _WORST_FIRST if state in states), None)


def repeat(conn: sa.Connection, announcement: Announcement, *states: RetractionState) -> int:
    """Queue those in these states from the start, and return how many there were."""
    return conn.execute(
        sa.update(retractions)
        .where(of(announcement), retractions.c.state.in_(states))
        .values(state=RetractionState.PENDING, failures=0, next_attempt_time=sa.func.now())
    ).rowcount
