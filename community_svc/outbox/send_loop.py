"""One channel's sends in one worker. Each channel has its own threads, so none delays another."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import structlog

from community_svc.db.post_writer import wakeup_key
from community_svc.domain.breakers import WIDESPREAD, Room, fault_in, room_of
from community_svc.domain.routes import Route
from community_svc.outbox.attempt_log import Ended
from community_svc.outbox.outages import Probe
from community_svc.outbox.pacing import Pace
from community_svc.outbox.sender import Claimed, Sender
from shared.db.wakeups import Wakeups
from shared.errors import Outage, Transient
from shared.process.background import Background

log = structlog.get_logger()

# How long an outcome waits for those of other sends, so that they share a commit and a new claim.
_GATHER_SECONDS = 0.02
# A room that leaves a send unanswered for this long may be hanging.
_STALLED_SECONDS = 1


class SendLoop:
    """A single thread claims and records in batches; a pool does the sending in between."""

    def __init__(self, sender: Sender, wakeups: Wakeups, poll_seconds: float) -> None:
        self._sender = sender
        self._wakeups = wakeups
        self._channel = sender.channel
        self._pace = Pace(self._channel, poll_seconds)
        # For other rooms, while one or two that hang have taken the slots.
        self._spare_slots = self._channel.concurrency // 4
        threads = self._channel.concurrency + self._spare_slots
        self._pool = ThreadPoolExecutor(threads, f"send {self._channel.name}")
        self._wake = threading.Event()
        # A send keeps its slot until its outcome is saved, however long the database is away.
        self._unsaved: dict[Future[Ended | None], tuple[Room | None, float]] = {}

        # Outcomes of a batch that could not be saved. They are saved one by one.
        self._set_aside: deque[Ended] = deque()
        self._sends_ended = False
        self._wake_for_set_aside = threading.Event()
        # A claim may be what failed, and each whose commit goes unanswered leaves posts in doubt.
        self._retries_outcomes = False

    def start(self, background: Background) -> None:
        background.start(
            f"send {self._channel.name}", lambda: self._run(background), self._wake.set
        )
        background.start(f"outcomes {self._channel.name}", lambda: self._run_set_aside(background))

    def _run(self, background: Background) -> None:
        name = f"send {self._channel.name}"
        with self._wakeups.subscribe(wakeup_key(Route.SEND, self._channel.name), self._wake):
            # On a stop, sends under way finish and are recorded: a deploy makes no UNKNOWN.
            while not background.stopping.is_set() or self._unsaved:
                self._wake.clear()
                background.survive(name, lambda: self._record(background.stopping))
                stopping = background.stopping.is_set()
                if not stopping and background.survive(name, self._fill_slots):
                    continue
                if (not stopping or self._unsaved) and self._wake.wait(self._pace.rest_seconds()):
                    self._pace.expect_work()
        self._sends_ended = True
        self._wake_for_set_aside.set()
        self._pool.shutdown()

    def _run_set_aside(self, background: Background) -> None:
        while not self._sends_ended or self._set_aside:
            if self._set_aside:
                background.survive(f"outcomes {self._channel.name}", self._record_one_alone)
            else:
                self._wake_for_set_aside.wait()
                self._wake_for_set_aside.clear()

    def _record_one_alone(self) -> None:
        ended = self._set_aside[0]
        try:
            self._sender.record([ended])
        except Transient:
            self._set_aside.append(self._set_aside.popleft())
            raise
        except Exception as error:
            # Its lease will lapse, and this line is what settles the UNKNOWN.
            log.error(
                "an outcome cannot be saved",
                post_id=ended.post_id,
                attempt=ended.attempt,
                message_id=getattr(ended.outcome, "message_id", None),
                exc_info=error,
            )
        self._set_aside.popleft()

    def _fill_slots(self) -> bool:
        """Whether to look again at once: communities that shared the slots may have left some."""
        slots, stalled = self._free_slots(), self._stalled_rooms()
        if slots > 0 or len(stalled) >= WIDESPREAD:
            stalled.clear()
        slots += self._spare_slots if stalled else 0
        if slots <= 0:
            return False
        self._perform(claimed := self._sender.claim(slots, stalled))
        return len(claimed) > 1

    def _free_slots(self) -> int:
        # The breaker has not heard of these yet, and must not be outrun.
        faults = sum(bool(fault_in(ended.outcome)) for ended in self._set_aside.copy())
        return self._channel.concurrency - len(self._unsaved) - faults

    def _perform(self, claimed: Sequence[Claimed]) -> None:
        for entry in claimed:
            self._pace.expect_work()
            send = self._pool.submit(self._sender.perform, entry)
            room = None if isinstance(entry, Probe) else room_of(entry.announcement)
            self._unsaved[send] = room, time.monotonic()
            send.add_done_callback(lambda _: self._wake.set())

    def _stalled_rooms(self) -> set[Room]:
        long_ago = time.monotonic() - _STALLED_SECONDS
        return {
            room
            for send, (room, started) in self._unsaved.items()
            if room and started < long_ago and not send.done()
        }

    def _record(self, stopping: threading.Event) -> None:
        if any(send.done() for send in self._unsaved):
            wait(self._unsaved, _GATHER_SECONDS)
        done = {send for send in self._unsaved if send.done()}
        failed = {send for send in done if send.exception()}
        claimed: Sequence[Claimed] = ()
        if ended := [result for send in done - failed if (result := send.result())]:
            alone, self._retries_outcomes = stopping.is_set() or self._retries_outcomes, False
            slots = 0 if alone else self._free_slots() + len(done)
            try:
                if slots > 0 and self._sender.can_record_in_a_claim(ended):
                    claimed = self._sender.claim(slots, ended=ended)
                else:
                    self._sender.record(ended)
            except Outage:
                self._retries_outcomes = True
                raise
            except Exception as error:
                log.warning(
                    "saving outcomes one by one", channel=self._channel.name, exc_info=error
                )
                self._set_aside.extend(ended)
                self._wake_for_set_aside.set()
        for send in done:
            del self._unsaved[send]
        self._perform(claimed)
        # These ended before anything was sent. Raising has the fault logged.
        for send in failed:
            send.result()
