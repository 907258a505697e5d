"""The faults, all from outside the processes, and the seeded order in which they are dealt."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tests.drills.chaos import interventions, markers
from tests.drills.chaos.communities import CHATS
from tests.drills.chaos.receiver import WINDOWS
from tests.drills.chaos.rig import (
    DEPENDENCY_TIMEOUT_SECONDS,
    LEASE_SECONDS,
    RESTART_PATIENCE_SECONDS,
)
from tests.drills.chaos.temper import HABITS, MANNERS

_PATIENCE_SECONDS = 5
_APIS = ("community_api", "community_api_2", "approval_api", "approval_api_2")
_SENDERS = ("community_worker", "community_worker_2")


class Fault(NamedTuple):
    kind: str
    # No other fault touches these until this one has healed.
    targets: tuple[str, ...]
    # Returns 0 if the fault found nothing to hit, and then it is not counted.
    inflict: Callable[[], object]
    # An intervention is dealt like a fault, and counted apart.
    is_intervention: bool = False


class Faults:
    def __init__(self, rig, clients, seed):
        self.inflicted, self.interventions = Counter(), Counter()
        self._rig, self._clients = rig, clients
        self._random = random.Random(f"{seed} faults")
        targets = (*rig.wires, *rig.stack.metrics, "receiver", "pause", "rollout")
        self._locks = {name: threading.Lock() for name in targets}

    def deal_to_the_release(self, count):
        """None of these needs anything that the release lacks."""
        dealt = []
        while len(dealt) < count:
            dealt += self._common_round()
        return self._random.sample(dealt, count)

    def upgrade(self):
        self._rig.upgrade()
        self._clients.take_up_the_new(self._rig.chat_rooms)
        self.inflicted["upgrade from the release"] += 1

    def deal(self, count):
        """Whole rounds, each with every kind once, until there are at least `count` faults."""
        dealt = []
        while sum(not fault.is_intervention for fault in dealt) < count:
            fail_over = partial(self._rig.fail_over, self._random.uniform(0, 1.5))
            one_of_each = [
                *self._common_round(),
                Fault("fail postgres over to a standby", ("postgres",), fail_over),
                self._against_chats(),
                *self._interventions(),
            ]
            rolling = Fault("rolling restart", ("rollout",), self._restart_in_turn)
            # It takes the longest, so it goes first.
            dealt += [rolling, *self._random.sample(one_of_each, len(one_of_each))]
        return dealt

    def deal_gently(self):
        """A round of only what breaks no process or connection."""
        return [fault for fault in self.deal(1) if not fault.targets]

    def inflict(self, fault):
        """Returns once whatever it hit is running again."""
        with ExitStack() as held:
            for target in sorted(fault.targets):
                held.enter_context(self._locks[target])
            if fault.inflict() != 0:
                (self.interventions if fault.is_intervention else self.inflicted)[fault.kind] += 1

    def _common_round(self):
        yield from self._against_processes()
        yield from self._against_servers()
        yield from self._against_connections()
        yield from self._against_deliveries()

    def _against_processes(self):
        pick = self._random.choice
        for role in ("community_api", "approval_api", "community_worker", "approval_worker"):
            for verb, action in (("kill", self._kill), ("pause", self._pause())):
                name = role + pick(["", "_2"])
                yield Fault(f"{verb} one {role.replace('_', ' ')}", (name,), partial(action, name))
        name = pick([*_APIS, *_SENDERS, "approval_worker", "approval_worker_2"])
        stop = partial(self._kill, name, signal_number=signal.SIGTERM)
        yield Fault("stop one process with SIGTERM", (name,), stop)
        for verb, action in (("kill", self._kill), ("pause", self._pause())):
            mid_send = partial(action, *_SENDERS, mid_send=True)
            yield Fault(f"{verb} both community workers in mid-send", _SENDERS, mid_send)

    def _against_servers(self):
        rig = self._rig
        for name, restart, gentle in (
            ("postgres", rig.postgres.restart, signal.SIGINT),
            ("minio", rig.restart_minio, signal.SIGTERM),
        ):
            number = self._random.choice([signal.SIGKILL, signal.SIGKILL, gentle])
            yield Fault(f"restart {name} with {number.name}", (name,), partial(restart, number))

    def _against_connections(self):
        wires, pick = self._rig.wires, self._random.choice
        for name in ("postgres", "minio"):
            yield Fault(f"cut connections to {name}", (name,), wires[name].cut)
            seconds = DEPENDENCY_TIMEOUT_SECONDS * self._random.uniform(0.3, 1.5)
            yield Fault(
                f"stall connections to {name}", (name,), partial(wires[name].stall, seconds)
            )
        api = pick(_APIS)
        yield Fault("cut connections to an API", (api,), wires[api].cut)
        for kind, name, text, times in (
            ("postgres's reply to a commit", "postgres", b"COMMIT", 10),
            ("postgres's reply to an insert", "postgres", b"INSERT 0 1", 10),
            ("minio's reply to a write", "minio", pick([b"ETag", b"UploadResult"]), 3),
            ("a community API's reply", pick(_APIS[:2]), markers.PREFIX.encode(), 5),
            ("an approval API's reply", pick(_APIS[2:]), markers.PREFIX.encode(), 3),
        ):
            lose = partial(wires[name].lose_replies, text, times, _PATIENCE_SECONDS)
            yield Fault(f"lose {kind}", (name,), lose)

    def _against_deliveries(self):
        for habit, manners in HABITS.items():
            spell = self._random.choices(list(manners), k=self._random.randint(6, 15))
            yield Fault(f"receiver {habit}", (), partial(self._rig.receiver.temper.spoil, spell))
        outage = partial(self._close_receiver, self._random.uniform(0.5, 3))
        yield Fault("receiver is down", ("receiver",), outage)

    def _against_chats(self):
        spells = {
            gateway.temper: ["accepts, then hangs up", *self._random.choices(list(MANNERS), k=2)]
            for gateway in self._rig.gateways.values()
        }

        def spoil():
            for temper, spell in spells.items():
                temper.spoil(spell)

        return Fault("every other chat system spoils its sends", (), spoil)

    def _interventions(self):
        pick = self._random.choice
        pause, erase = interventions.pause_channel, interventions.erase_a_guest
        for kind, targets, act in (
            ("pause a webhook", ("pause",), partial(pause, channel=pick(list(WINDOWS)))),
            ("pause another channel", ("pause",), partial(pause, channel=pick(CHATS))),
            ("erase a person", (), partial(erase, held=False)),
            ("erase a person under a hold", (), partial(erase, held=True)),
            ("hold against a purge", (), interventions.hold_against_a_purge),
            ("reopen an approval", (), interventions.reopen_an_approval),
        ):
            own = random.Random(self._random.getrandbits(64))
            action = partial(act, tenant=pick(self._clients.tenants), random=own)
            yield Fault(kind, targets, action, is_intervention=True)

    def _restart_in_turn(self):
        for name in self._rig.stack.metrics:
            with self._locks[name]:
                self._kill(name, signal_number=signal.SIGTERM)

    def _kill(self, *names, signal_number=signal.SIGKILL, mid_send=False):
        stack = self._rig.stack
        with self._moment(mid_send):
            old_pids = {name: stack.kill(name, signal_number) for name in names}
        for name, pid in old_pids.items():
            stack.wait_for_restart(name, pid, RESTART_PATIENCE_SECONDS)

    def _pause(self):
        seconds = LEASE_SECONDS * self._random.uniform(1.2, 2)

        def pause(*names, mid_send=False):
            with self._moment(mid_send):
                for name in names:
                    self._rig.stack.pause(name)
            time.sleep(seconds)
            # The first to wake finds the others' leases lapsed, and takes over.
            for name in names:
                self._rig.stack.resume(name)
                time.sleep(1)

        return pause

    def _moment(self, mid_send):
        return self._rig.receiver.holding_a_receipt(_PATIENCE_SECONDS) if mid_send else ExitStack()

    def _close_receiver(self, seconds):
        self._rig.receiver.close()
        time.sleep(seconds)
        self._rig.receiver.start()
