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

from tests.drills.chaos import markers
from tests.drills.chaos.receiver import HABITS
from tests.drills.chaos.rig import (
    DEPENDENCY_TIMEOUT_SECONDS,
    LEASE_SECONDS,
    RESTART_PATIENCE_SECONDS,
)

_PATIENCE_SECONDS = 5
_APIS = ("community_api", "community_api_2", "approval_api", "approval_api_2")
_SENDERS = ("community_worker", "community_worker_2")


class Fault(NamedTuple):
    kind: str
    # No other fault touches these until this one has healed.
    targets: tuple[str, ...]
    # Returns 0 if the fault found nothing to hit, and then it is not counted.
    inflict: Callable[[], object]


class Faults:
    def __init__(self, rig, seed):
        self.inflicted = Counter()
        self._rig = rig
        self._random = random.Random(f"{seed} faults")
        self._locks = {
            name: threading.Lock() for name in (*rig.wires, *rig.stack.metrics, "receiver")
        }

    def deal(self, count):
        """Whole rounds, each with every kind once, until there are at least `count` faults."""
        dealt = []
        while len(dealt) < count:
            one_of_each = list(self._round())
            dealt += self._random.sample(one_of_each, len(one_of_each))
        return dealt

    def inflict(self, fault):
        """Returns once whatever it hit is running again."""
        with ExitStack() as held:
            for target in sorted(fault.targets):
                held.enter_context(self._locks[target])
            if fault.inflict() != 0:
                self.inflicted[fault.kind] += 1

    def _round(self):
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
        for name, gentle in (("postgres", signal.SIGINT), ("minio", signal.SIGTERM)):
            number = self._random.choice([signal.SIGKILL, signal.SIGKILL, gentle])
            restart = partial(self._rig.restart_server, name, number)
            yield Fault(f"restart {name} with {number.name}", (name,), restart)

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
            yield Fault(f"receiver {habit}", (), partial(self._rig.receiver.spoil, spell))
        outage = partial(self._close_receiver, self._random.uniform(0.5, 3))
        yield Fault("receiver is down", ("receiver",), outage)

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
