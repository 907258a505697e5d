"""A channel's breakers, which all workers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.db.tables import breakers
from community_svc.domain.breakers import Breaker, Breakers, Room

_OF_CHANNEL = sa.select(breakers).where(breakers.c.channel == sa.bindparam("channel"))
_room_values, _breaker_values = attrgetter(*Room._fields), attrgetter(*Breaker._fields)


def read(conn: sa.Connection, channel: str) -> Breakers:
    rows = conn.execute(_OF_CHANNEL, {"channel": channel})
    return {Room(*_room_values(row)): Breaker(*_breaker_values(row)) for row in rows}


@contextmanager
def changing(conn: sa.Connection, channel: str) -> Iterator[Breakers]:
    """Saves what the block does to them. They stay locked, so wait for no post afterwards."""
    conn.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"breakers {channel}"))))
    before = read(conn, channel)
    yield (after := dict(before))
    for room in before.keys() - after.keys():
        conn.execute(sa.delete(breakers).filter_by(channel=channel, **room._asdict()))
    for room, breaker in after.items() - before.items():
        conn.execute(
            insert(breakers)
            .values(channel=channel, **room._asdict(), **breaker._asdict())
            .on_conflict_do_update(breakers.primary_key, set_=breaker._asdict())
        )
