"""The record of every attempt and of the evidence about it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db.tables import attempts
from community_svc.domain import delivery
from community_svc.domain.outcomes import Delivered, Outcome, Refused, Uncertain
from community_svc.domain.post import Announcement
from community_svc.domain.states import AttemptOutcome
from shared.db.rows import as_json

OUTCOMES = {
    Delivered: AttemptOutcome.DELIVERED,
    Refused: AttemptOutcome.REFUSED,
    Uncertain: AttemptOutcome.UNCERTAIN,
}

_START = sa.text("""
    INSERT INTO attempts
        (post_id, position, attempt, cause, risk_accepted_by, channel, destination, dedupe_key)
    SELECT post_id, position, attempt, cause, risk_accepted_by, channel, destination, dedupe_key
    FROM json_populate_recordset(NULL::attempts, :attempts)
""")
_END_IF_OPEN = sa.text("""
    WITH new AS (
        SELECT * FROM json_populate_recordset(NULL::attempts, :attempts)
    ), locked AS (
        SELECT post_id FROM posts WHERE post_id = ANY (ARRAY(SELECT post_id FROM new))
        ORDER BY post_id FOR NO KEY UPDATE
    )
    UPDATE attempts
    SET (end_time, outcome, detail, message_id) = (now(), new.outcome, new.detail, new.message_id)
    FROM new
    WHERE (attempts.post_id, attempts.position, attempts.attempt)
        = (new.post_id, new.position, new.attempt)
      AND attempts.post_id = ANY (ARRAY(TABLE locked)) AND attempts.end_time IS NULL
    RETURNING attempts.post_id, attempts.position, attempts.attempt, attempts.end_time
""").columns(*attempts.c["post_id", "position", "attempt", "end_time"])


class Ended(NamedTuple):
    post_id: UUID
    position: int
    attempt: int
    outcome: Outcome


def start(conn: sa.Connection, started: Sequence[tuple[Announcement, Announcement]]) -> None:
    """Takes each as it was before and after `delivery.start`."""
    rows = [
        {
            "post_id": new.post_id,
            "position": new.position,
            "attempt": new.attempts,
            "cause": delivery.cause_of_next_attempt(old),
            "risk_accepted_by": old.risk_accepted_by,
            "channel": new.channel,
            "destination": new.destination,
            "dedupe_key": new.message_key,
        }
        for old, new in started
    ]
    if rows:
        conn.execute(_START, {"attempts": as_json(rows)})


def end(conn: sa.Connection, ended: Sequence[Ended]) -> list[tuple[Ended, datetime]]:
    """Locks their posts. Returns those that were not on record yet, with the database's time: a
    commit whose reply was lost gets repeated."""
    rows = [
        entry._asdict() | vars(entry.outcome) | {"outcome": OUTCOMES[type(entry.outcome)]}
        for entry in ended
    ]
    closed = conn.execute(_END_IF_OPEN, {"attempts": as_json(rows)})
    times = {row[:3]: row.end_time for row in closed}
    return [(entry, times[entry[:3]]) for entry in ended if entry[:3] in times]


def found(
    conn: sa.Connection, announcement: Announcement, message_id: str, by: str | None = None
) -> None:
    """Whoever found it first stays on record."""
    conn.execute(
        _latest(announcement).values(
            found_time=sa.func.coalesce(attempts.c.found_time, sa.func.now()),
            found_by=sa.case((attempts.c.found_time.is_(None), by), else_=attempts.c.found_by),
            found_message_id=message_id,
        )
    )


def not_found(conn: sa.Connection, announcement: Announcement, detail: str) -> None:
    conn.execute(
        _latest(announcement).values(look_ups=attempts.c.look_ups + 1, look_up_detail=detail)
    )


def _latest(announcement: Announcement) -> sa.Update:
    return sa.update(attempts).filter_by(
        post_id=announcement.post_id, position=announcement.position, attempt=announcement.attempts
    )
