"""Applies a channel's breakers to its sends. `domain/breakers.py` has the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
import structlog

from community_svc.channels import ConfiguredChannel
from community_svc.db import breaker_rows, post_rows
from community_svc.db.tables import announcements
from community_svc.domain import breakers
from community_svc.domain.breakers import WHOLE_CHANNEL, Breakers, Room
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Outcome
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
        if not any(each.down for each in breaker_rows.read(conn, self.channel.name).values()):
            return pick(slots, ())
        now = post_rows.now(conn)
        with breaker_rows.changing(conn, self.channel.name) as known:

            def begin_probe(key: Room) -> None:
                known[key] = known[key]._replace(probing_until=now + self.policy.lease)

            if not breakers.is_down(known, WHOLE_CHANNEL):
                held = [room for room, b in known.items() if b.down and not b.probe_is_due(now)]
                admitted = []
                for due in pick(slots, held):
                    if breakers.is_down(known, room := breakers.room_of(due.announcement)):
                        if not known[room].probe_is_due(now):
                            continue
                        begin_probe(room)
                    admitted.append(due)
                return admitted
            if (channel := known[WHOLE_CHANNEL]).probing(now):
                return []
            if channel.probe_is_due(now) and not channel.read_passed:
                begin_probe(WHOLE_CHANNEL)
                return Probe()
            for avoided in breakers.rooms_to_avoid(known):
                if found := pick(min(slots, 1), avoided):
                    begin_probe(WHOLE_CHANNEL)
                    return found
            return []

    def probe(self) -> None:
        """An answer does not promise that a send would get one, so a waiting post goes first."""
        answered = self.channel.adapter.probe()
        waiting = sa.exists().where(
            announcements.c.channel == self.channel.name,
            announcements.c.next_attempt_time.is_not(None),
        )
        with self.db.transaction() as conn, breaker_rows.changing(conn, self.channel.name) as known:
            if not breakers.is_down(known, WHOLE_CHANNEL):
                return
            now, before = post_rows.now(conn), dict(known)
            if answered is False:
                fault = known[WHOLE_CHANNEL].last_fault
                breakers.count_fault(known, WHOLE_CHANNEL, fault, now, self.policy)
            elif answered and not conn.scalar(sa.select(waiting)):
                breakers.reopen(known, now)
            else:
                passed = known[WHOLE_CHANNEL]._replace(read_passed=True, probing_until=None)
                known[WHOLE_CHANNEL] = passed
            self._log_changes(before, known)

    def count(self, conn: sa.Connection, ended: Sequence[tuple[Announcement, Outcome]]) -> None:
        faulty = any(breakers.fault_in(outcome) for _, outcome in ended)
        if not (faulty or breaker_rows.read(conn, self.channel.name)):
            return
        with breaker_rows.changing(conn, self.channel.name) as known:
            now, before = post_rows.now(conn), dict(known)
            for announcement, outcome in ended:
                breakers.count(known, breakers.room_of(announcement), outcome, now, self.policy)
            self._log_changes(before, known)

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
