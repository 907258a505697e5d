"""Limits that all workers share: a channel's send rates, and pauses that a chat system asks for."""

import math
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.channels import ConfiguredChannel
from community_svc.db.tables import announcements, channel_rates, destination_pauses
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Outcome, Refused
from community_svc.domain.post import Announcement
from community_svc.domain.routes import Route
from community_svc.outbox.claims import Due

# Unused allowance is kept only this long, which bounds a burst.
_CREDIT = timedelta(seconds=0.1)


class _Scope(NamedTuple):
    destination: str
    all_rooms: bool
    route: str


class Pace:
    """When a worker looks for sends again. No wake-up tells it that a rate allows the next one."""

    def __init__(self, channel: ConfiguredChannel, poll_seconds: float) -> None:
        rate, room_rate = channel.rate_per_second or 0, channel.room_rate_per_second or 0
        looks = max(rate, 4 * room_rate)
        self._poll_seconds = poll_seconds
        self._short_rest = min(poll_seconds, max(1 / looks, 0.05)) if looks else poll_seconds
        self._longest_gap = max(1 / each if each else 0 for each in (rate, room_rate))
        self._quiet_from = -math.inf

    def expect_work(self) -> None:
        self._quiet_from = time.monotonic() + self._longest_gap + self._poll_seconds

    def rest_seconds(self) -> float:
        """Short only while a send may be waiting for a rate, since every look is a write."""
        return self._short_rest if time.monotonic() < self._quiet_from else self._poll_seconds


def allowance(conn: sa.Connection, channel: ConfiguredChannel, slots: int) -> int:
    """How many of these sends may start now. The channel's rates stay locked until the commit."""
    if not (channel.rate_per_second or channel.room_rate_per_second):
        return slots
    now = sa.func.clock_timestamp()
    credit: timedelta = conn.execute(
        insert(channel_rates)
        .values(channel=channel.name, paid_until=now)
        .on_conflict_do_update(
            index_elements=["channel"],
            set_={"paid_until": sa.func.greatest(channel_rates.c.paid_until, now - _CREDIT)},
        )
        .returning(now - channel_rates.c.paid_until)
    ).scalar_one()
    if not channel.rate_per_second:
        return slots
    return max(0, min(slots, math.floor(credit.total_seconds() * channel.rate_per_second) + 1))


def spend(conn: sa.Connection, channel: ConfiguredChannel, due: list[Due]) -> list[Due]:
    """Returns those that the rates allow: two communities may share a room."""
    if due and (room_rate := channel.room_rate_per_second):
        due = list({each.announcement.destination: each for each in due}.values())
        scopes = (_Scope(each.announcement.destination, False, Route.SEND) for each in due)
        _pause(conn, channel.name, dict.fromkeys(scopes, timedelta(seconds=1 / room_rate)))
    if due and (rate := channel.rate_per_second):
        conn.execute(
            sa.update(channel_rates)
            .where(channel_rates.c.channel == channel.name)
            .values(paid_until=channel_rates.c.paid_until + timedelta(seconds=len(due) / rate))
        )
    return due


def pause_as_asked(
    conn: sa.Connection,
    channel: str,
    route: Route,
    outcomes: Iterable[tuple[Announcement, Outcome]],
    policy: Policy,
) -> None:
    delays: dict[_Scope, timedelta] = {}
    for announcement, outcome in outcomes:
        if isinstance(outcome, Refused) and _asks_for_pause(outcome):
            room = "" if outcome.all_rooms else announcement.destination
            scope = _Scope(room, outcome.all_rooms, route if outcome.this_route_only else "")
            delay = policy.delay_after(outcome, failures=1)
            delays[scope] = max(delay, delays.get(scope, delay))
    _pause(conn, channel, delays)


def is_paused(route: Route) -> sa.ColumnElement[bool]:
    """Of the announcement in the enclosing query."""
    pause = destination_pauses.c
    its_room = (pause.destination == announcements.c.destination) & ~pause.all_rooms
    return sa.exists().where(
        pause.channel == announcements.c.channel,
        its_room | ((pause.destination == "") & pause.all_rooms),
        pause.route.in_(["", route]),
        pause.until > sa.func.now(),
    )


def _asks_for_pause(refusal: Refused) -> bool:
    return refusal.rate_limited or (refusal.retryable and bool(refusal.retry_after_seconds))


def _pause(conn: sa.Connection, channel: str, delays: dict[_Scope, timedelta]) -> None:
    """A longer pause that is already in force stands."""
    for scope, delay in sorted(delays.items()):
        until = sa.func.clock_timestamp() + delay
        conn.execute(
            insert(destination_pauses)
            .values(channel=channel, until=until, **scope._asdict())
            .on_conflict_do_update(
                destination_pauses.primary_key,
                set_={"until": sa.func.greatest(destination_pauses.c.until, until)},
            )
        )
