"""Limits that all workers share: a channel's send rate, and pauses that a chat system asks for."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.db.tables import channel_rates, destination_pauses
from community_svc.domain.outcomes import Outcome, Refused

# Unused allowance is kept only this long, which bounds a burst.
_CREDIT = timedelta(seconds=0.1)


def asks_for_pause(outcome: Outcome) -> bool:
    return isinstance(outcome, Refused) and (
        outcome.rate_limited or (outcome.retryable and bool(outcome.retry_after_seconds))
    )


def pause(conn: sa.Connection, channel: str, until: Mapping[str, datetime]) -> None:
    """Takes a time for each destination. A longer pause that is already in force stands."""
    for destination, time in sorted(until.items()):
        conn.execute(
            insert(destination_pauses)
            .values(channel=channel, destination=destination, until=time)
            .on_conflict_do_update(
                index_elements=["channel", "destination"],
                set_={"until": sa.func.greatest(destination_pauses.c.until, time)},
            )
        )


def allowance(conn: sa.Connection, channel: str, per_second: float) -> int:
    """How many sends may start now. The channel's rate stays locked until the commit."""
    now = sa.func.clock_timestamp()
    credit: timedelta = conn.execute(
        insert(channel_rates)
        .values(channel=channel, paid_until=now)
        .on_conflict_do_update(
            index_elements=["channel"],
            set_={"paid_until": sa.func.greatest(channel_rates.c.paid_until, now - _CREDIT)},
        )
        .returning(now - channel_rates.c.paid_until)
    ).scalar_one()
    return max(0, math.floor(credit.total_seconds() * per_second) + 1)


def spend(conn: sa.Connection, channel: str, per_second: float, sends: int) -> None:
    conn.execute(
        sa.update(channel_rates)
        .where(channel_rates.c.channel == channel)
        .values(paid_until=channel_rates.c.paid_until + timedelta(seconds=sends / per_second))
    )
