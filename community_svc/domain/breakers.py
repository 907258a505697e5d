"""When to stop sending into an outage, and what to try meanwhile.

A channel has a breaker, and so has each of its rooms. One with no fault on record is not stored.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Outcome, Uncertain
from community_svc.domain.post import Announcement

# Faults that have spread to so many rooms, or tenants, are taken to be the channel's own.
WIDESPREAD = 3


class Room(NamedTuple):
    tenant_id: str
    # None stands for all of the tenant's rooms.
    community_id: str | None = None
    destination: str = ""


WHOLE_CHANNEL = Room("", "")


class Breaker(NamedTuple):
    # Of the first fault in a row.
    since: datetime
    faults: int = 0
    last_fault: str = ""
    # Set while it is down.
    next_probe_time: datetime | None = None
    failed_probes: int = 0
    # Set while a probe is under way.
    probing_until: datetime | None = None
    # No harmless read stands in the way of the next probe being a real post.
    read_passed: bool = False

    @property
    def down(self) -> bool:
        return self.next_probe_time is not None

    @property
    def distrusts_reads(self) -> bool:
        """A receiver may fail every read and still take posts. So after 16 probes, and 32, 64 and
        so on, a post is tried regardless."""
        return self.failed_probes >= 16 and self.failed_probes.bit_count() == 1

    def probing(self, now: datetime) -> bool:
        return bool(self.probing_until and self.probing_until > now)

    def probe_is_due(self, now: datetime) -> bool:
        return bool(self.next_probe_time and self.next_probe_time <= now) and not self.probing(now)


Breakers = dict[Room, Breaker]


def room_of(announcement: Announcement) -> Room:
    return Room(announcement.tenant_id, announcement.community_id, announcement.destination)


def fault_in(outcome: Outcome) -> str | None:
    """A refusal is an answer, and so no fault, unless nothing could be reached."""
    if isinstance(outcome, Delivered):
        return None
    return outcome.detail if isinstance(outcome, Uncertain) or outcome.unreachable else None


def count(breakers: Breakers, room: Room, outcome: Outcome, now: datetime, policy: Policy) -> None:
    if isinstance(outcome, Delivered):
        breakers.pop(room, None)
        reopen(breakers, now)
    elif fault := fault_in(outcome):
        # A room that is known to be broken says nothing about a channel that is up.
        if is_down(breakers, WHOLE_CHANNEL) or not is_down(breakers, room):
            count_fault(breakers, WHOLE_CHANNEL, fault, now, policy)
        count_fault(breakers, room, fault, now, policy)
    else:
        # A refused probe has proved nothing and cost nothing, so the next may follow at once.
        for key in breakers.keys() & {WHOLE_CHANNEL, room}:
            breakers[key] = breakers[key]._replace(probing_until=None)


def count_fault(breakers: Breakers, key: Room, fault: str, now: datetime, policy: Policy) -> None:
    old = breakers.get(key, Breaker(since=now))
    new = old._replace(faults=old.faults + 1, last_fault=fault)
    if old.probing_until or (not old.down and new.faults >= policy.breaker_faults):
        failed = old.failed_probes + old.down
        pause = min(policy.first_probe * 2 ** min(failed, 20), policy.max_probe)
        new = new._replace(
            next_probe_time=now + pause, failed_probes=failed, probing_until=None, read_passed=False
        )
    breakers[key] = new


def reopen(breakers: Breakers, now: datetime) -> None:
    """The channel answers. If it was down, its rooms may only have shared its outage."""
    if (channel := breakers.pop(WHOLE_CHANNEL, None)) and channel.down:
        for room, breaker in breakers.items():
            if breaker.down and breaker.since >= channel.since:
                breakers[room] = breaker._replace(next_probe_time=now)


def is_down(breakers: Breakers, key: Room) -> bool:
    return key in breakers and breakers[key].down


def rooms_to_avoid(breakers: Breakers) -> Iterator[list[Room]]:
    """Where a channel that is down should not look for its one post to try, best choice first.

    While the faults are those of a few tenants or rooms, the others need not wait for a probe.
    """
    channel = breakers[WHOLE_CHANNEL]
    faulty = [room for room in breakers if room != WHOLE_CHANNEL]
    lately = [room for room in faulty if breakers[room].since >= channel.since]
    tenants = list({Room(room.tenant_id) for room in lately})
    due = channel.read_passed
    if due or len(tenants) < WIDESPREAD:
        yield tenants + faulty
    if due or len(lately) < WIDESPREAD:
        yield faulty
    if due:
        yield [room for room in faulty if breakers[room].down]
        yield []
