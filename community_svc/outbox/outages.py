"""Applies a channel's breakers to its sends. `domain/breakers.py` has the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
import structlog

from community_svc.channels import ConfiguredChannel
from community_svc.db import breaker_rows, post_rows
from community_svc.db.tables import announcements
from community_svc.domain import breakers
from community_svc.domain.breakers import WHOLE_CHANNEL, Breakers, Room
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Outcome, Refused
from community_svc.domain.post import Announcement
from community_svc.outbox.claims import Due
from shared.db.connections import Database

log = structlog.get_logger()

# Locks up to so many announcements that are due, outside these rooms.
Picker = Callable[[int, Sequence[Room]], list[Due]]


class Probe:
    """The claim to ask a channel that is down for a harmless read."""


@dataclass(frozen=True)
class Outages:
    db: Database
    channel: ConfiguredChannel
    policy: Policy

    def admit(self, conn: sa.Connection, slots: int, pick: Picker) -> list[Due] | Probe:
        """What may be tried now. Where something is down, that is one probe at a time."""
        seen = breaker_rows.read(conn, self.channel.name)
        if not (down := {key: breaker for key, breaker in seen.items() if breaker.down}):
            return pick(slots, ())
        now = post_rows.now(conn)
        if WHOLE_CHANNEL in down:
            return self._admit_a_probe(conn, slots, pick, now)
        found = pick(slots, [room for room in down if not down[room].probe_is_due(now)])
        # Only a post can show that a room is up, and one that was given up never gets another.
        idle = [
            room
            for room, breaker in down.items()
            if breaker.probe_is_due(now - self.policy.max_probe)
            and not self._has_waiting(conn, **room._asdict())
        ]
        # The other rooms' sends must not queue for the breakers' lock.
        if not idle and not any(breakers.room_of(due.announcement) in down for due in found):
            return found
        with breaker_rows.changing(conn, self.channel.name) as known:
            for room in idle:
                known.pop(room, None)
            admitted = []
            for due in found:
                if breakers.is_down(known, room := breakers.room_of(due.announcement)):
                    if not known[room].probe_is_due(now):
                        continue
                    self._begin_probe(known, room, now)
                admitted.append(due)
            return admitted

    def _admit_a_probe(
        self, conn: sa.Connection, slots: int, pick: Picker, now: datetime
    ) -> list[Due] | Probe:
        with breaker_rows.changing(conn, self.channel.name) as known:
            if not breakers.is_down(known, WHOLE_CHANNEL):
                return []
            if (channel := known[WHOLE_CHANNEL]).probing(now):
                return []
            if channel.probe_is_due(now) and not channel.read_passed:
                self._begin_probe(known, WHOLE_CHANNEL, now)
                return Probe()
            for avoided in breakers.rooms_to_avoid(known):
                if found := pick(min(slots, 1), avoided):
                    self._begin_probe(known, WHOLE_CHANNEL, now)
                    return found
            return []

    def _begin_probe(self, known: Breakers, key: Room, now: datetime) -> None:
        known[key] = known[key]._replace(probing_until=now + self.policy.lease)

    def probe(self) -> None:
        """An answer does not promise that a send would get one, so a waiting post goes first."""
        answered = self.channel.adapter.probe()
        with self.db.transaction() as conn, breaker_rows.changing(conn, self.channel.name) as known:
            if not breakers.is_down(known, WHOLE_CHANNEL):
                return
            now, before = post_rows.now(conn), dict(known)
            if answered is False and not known[WHOLE_CHANNEL].distrusts_reads:
                fault = known[WHOLE_CHANNEL].last_fault
                breakers.count_fault(known, WHOLE_CHANNEL, fault, now, self.policy)
            elif answered and not self._has_waiting(conn):
                breakers.reopen(known, now)
            else:
                passed = known[WHOLE_CHANNEL]._replace(read_passed=True, probing_until=None)
                known[WHOLE_CHANNEL] = passed
            self._log_changes(before, known)

    def count(self, conn: sa.Connection, ended: Sequence[tuple[Announcement, Outcome]]) -> None:
        faulty = any(breakers.fault_in(outcome) for _, outcome in ended)
        concerned = {WHOLE_CHANNEL, *(breakers.room_of(announcement) for announcement, _ in ended)}
        if not faulty and concerned.isdisjoint(breaker_rows.read(conn, self.channel.name)):
            return
        with breaker_rows.changing(conn, self.channel.name) as known:
            now, before = post_rows.now(conn), dict(known)
            for announcement, outcome in ended:
                breakers.count(known, breakers.room_of(announcement), outcome, now, self.policy)
            self._log_changes(before, known)

    def count_unsent(self, conn: sa.Connection, admitted: Announcement) -> None:
        """If it was to be a probe, another may take its place at once."""
        if any(each.down for each in breaker_rows.read(conn, self.channel.name).values()):
            self.count(conn, [(admitted, Refused("not sent", retryable=True))])

    def _has_waiting(self, conn: sa.Connection, **room: str) -> bool:
        waiting = (
            sa.select(announcements.c.post_id)
            .filter_by(channel=self.channel.name, **room)
            .where(announcements.c.next_attempt_time.is_not(None))
        )
        return bool(conn.scalar(sa.select(waiting.exists())))

    def _log_changes(self, before: Breakers, after: Breakers) -> None:
        for key in before.keys() | after.keys():
            if (down := breakers.is_down(after, key)) != breakers.is_down(before, key):
                entry = log.bind(channel=self.channel.name)
                if key != WHOLE_CHANNEL:
                    entry = entry.bind(tenant_id=key.tenant_id, community_id=key.community_id)
                what = "channel" if key == WHOLE_CHANNEL else "room"
                if down:
                    entry.warning(f"{what} down", detail=after[key].last_fault)
                else:
                    entry.info(f"{what} up")
