"""One channel's sends in one worker. Each channel has its own threads, so none delays another."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from community_svc import ledger
from community_svc.outbox.attempt_log import Ended
from community_svc.outbox.sender import Sender
from shared.duties import Duties
from shared.signals import Signals

# How long an outcome waits for those of other sends, so that they share a commit and a new claim.
_GATHER_SECONDS = 0.02


class Lane:
    """A single thread claims and records in batches; a pool does the sending in between."""

    def __init__(self, sender: Sender, signals: Signals, poll_seconds: float) -> None:
        self._sender = sender
        self._signals = signals
        self._channel = sender.channel
        rate = self._channel.rate_per_second
        self._idle_seconds = min(poll_seconds, max(1 / rate, 0.05)) if rate else poll_seconds
        self._pool = ThreadPoolExecutor(self._channel.concurrency, f"send {self._channel.name}")
        self._wake = threading.Event()
        # A send keeps its slot until its outcome is saved, however long the database is away.
        self._unsaved: set[Future[Ended | None]] = set()

    def start(self, duties: Duties) -> None:
        duties.start(f"lane {self._channel.name}", lambda: self._run(duties), self._wake.set)

    def _run(self, duties: Duties) -> None:
        name = f"lane {self._channel.name}"
        with self._signals.subscribe(ledger.signal_of("send", self._channel.name), self._wake):
            # On a stop, sends under way finish and are recorded: a deploy makes no UNKNOWN.
            while not duties.stopping.is_set() or self._unsaved:
                self._wake.clear()
                duties.survive(name, self._record)
                stopping = duties.stopping.is_set()
                if not stopping and duties.survive(name, self._fill_slots):
                    continue
                if not stopping or self._unsaved:
                    self._wake.wait(self._idle_seconds)

    def _fill_slots(self) -> bool:
        """Whether to look again at once: communities that shared the slots may have left some."""
        if not (slots := self._channel.concurrency - len(self._unsaved)):
            return False
        claimed = self._sender.claim(slots)
        for entry in claimed:
            send = self._pool.submit(self._sender.perform, entry)
            self._unsaved.add(send)
            send.add_done_callback(lambda _: self._wake.set())
        return len(claimed) > 1

    def _record(self) -> None:
        if any(send.done() for send in self._unsaved):
            wait(self._unsaved, _GATHER_SECONDS)
        done = {send for send in self._unsaved if send.done()}
        failed = {send for send in done if send.exception()}
        if ended := [result for send in done - failed if (result := send.result())]:
            self._sender.record(ended)
        self._unsaved -= done
        # These ended before anything was sent. Raising has the fault logged.
        for send in failed:
            send.result()
