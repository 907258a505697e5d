"""Wakes workers and waiting calls, in any process, when something they care about has committed.

A wake-up is only a hint: whoever waits for one also polls. NOTIFY inside a transaction would
serialise all commits, so wake-ups go out afterwards, several in one statement. Each key is a
Postgres channel of its own, so a process hears nothing of what only others wait for.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

import sqlalchemy as sa

from shared.db.connections import Database, after_commit
from shared.db.fair_semaphore import FairSemaphore
from shared.db.listener import Listener
from shared.db.rows import as_json
from shared.errors import Transient
from shared.process import deadline, tenancy
from shared.process.background import Background
from shared.process.settings import ServiceSettings

T = TypeVar("T")

_NOTIFY = "SELECT count(pg_notify(name, '')) FROM json_array_elements_text(%(channels)s) AS name"
# A few wake-ups leave at once; a steady stream of them, this far apart.
_NOTIFY_INTERVAL_SECONDS = 0.02
_NOTIFY_BURST = 5


class _Waiters:
    """The places for waiting calls. One tenant may have them all, until another needs one."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._lock = threading.Lock()
        self._tenants: dict[threading.Event, str] = {}

    def __contains__(self, waiter: threading.Event) -> bool:
        return waiter in self._tenants

    def enter(self, waiter: threading.Event, tenant_id: str) -> bool:
        """If need be, this ends the oldest wait of the tenant that has the most."""
        with self._lock:
            if len(self._tenants) == self._count:
                held = Counter(self._tenants.values())
                [(largest, most)] = held.most_common(1)
                if most <= held[tenant_id] + 1:
                    return False
                oldest = next(each for each, owner in self._tenants.items() if owner == largest)
                del self._tenants[oldest]
                oldest.set()
            self._tenants[waiter] = tenant_id
            return True

    def leave(self, waiter: threading.Event) -> None:
        with self._lock:
            self._tenants.pop(waiter, None)


class Wakeups:
    def __init__(self, db: Database, prefix: str, settings: ServiceSettings) -> None:
        self._db = db
        self._prefix = prefix
        self._poll_seconds = settings.poll_seconds
        self._lock = threading.Lock()
        self._listener = Listener(db)
        self._unsent: set[str] = set()
        self._has_unsent = threading.Event()
        self._next_notify = 0.0
        # Waiting calls can never take all of the server's threads.
        self._waiters = _Waiters(settings.max_concurrent_calls // 2)
        self._rereads = FairSemaphore(settings.max_concurrent_calls)
        self._waits_ended = False

    def start(self, background: Background, *, listen: bool = True) -> None:
        background.repeat("notify", self._flush, self._poll_seconds, wake=self._has_unsent)
        if listen:
            self._listener.start("listen", background)

    def send(self, *keys: object) -> None:
        with self._lock:
            self._unsent.update(map(str, keys))
        self._has_unsent.set()

    def send_after_commit(self, conn: sa.Connection, *keys: object) -> None:
        after_commit(conn, lambda: self.send(*keys))

    def subscribe(self, key: object, event: threading.Event) -> AbstractContextManager[None]:
        return self._listener.subscribe(self._channel(key), event)

    def is_awaited(self, key: object) -> bool:
        return self._listener.is_awaited(self._channel(key))

    def wait_for(
        self,
        key: object,
        current: T,
        read: Callable[[], T],
        settled: Callable[[T], object],
        seconds: float,
    ) -> T:
        """Read again until `settled` or the time is up, holding no connection in between."""
        if not seconds or settled(current):
            return current
        changed = threading.Event()
        if not self._waiters.enter(changed, tenancy.current().tenant_id):
            return current
        end = time.monotonic() + min(seconds, deadline.with_margin(deadline.remaining()))
        try:
            # The caller's change is already saved, and an outage now must not say otherwise.
            with self.subscribe(key, changed), suppress(Transient):
                while True:
                    changed.wait(min(end - time.monotonic(), self._poll_seconds))
                    changed.clear()
                    if settled(current := self._reread(read, end)) or self._waits_ended:
                        break
                    if time.monotonic() >= end or changed not in self._waiters:
                        break
        finally:
            self._waiters.leave(changed)
        return current

    def _reread(self, read: Callable[[], T], end: float) -> T:
        """One event can wake every waiting call. Beside neighbours, a tenant's read one by one."""
        tenant_id, has_neighbours = tenancy.current()
        left = max(0, end - time.monotonic())
        if not has_neighbours or not self._rereads.acquire(left, tenant_id, at_most=1):
            return read()
        try:
            return read()
        finally:
            self._rereads.release(tenant_id)

    def end_waits(self) -> None:
        """Have waiting calls answer now, so that they do not hold up a shutdown."""
        self._waits_ended = True
        self._listener.wake_all()

    def _channel(self, key: object) -> str:
        """At most 63 bytes, which a word or a UUID leaves room for."""
        return f"{self._prefix}:{key}"

    def _flush(self) -> None:
        if not self._unsent:
            return
        now = time.monotonic()
        burst_start = now - _NOTIFY_BURST * _NOTIFY_INTERVAL_SECONDS
        self._next_notify = max(self._next_notify, burst_start) + _NOTIFY_INTERVAL_SECONDS
        time.sleep(max(0, self._next_notify - now))
        with self._lock:
            keys, self._unsent = list(self._unsent), set()
        self._db.fetch(_NOTIFY, {"channels": as_json([self._channel(key) for key in keys])})
