"""A connection that listens to just those Postgres channels that this process is waiting on."""

import select
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from psycopg import sql

from shared.db.connections import Database, explaining_faults
from shared.db.sessions import BoundedConnection
from shared.process.background import Background

_PING_SECONDS = 5


class Listener:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._subscribers: defaultdict[str, set[threading.Event]] = defaultdict(set)
        self._heard: set[str] = set()
        # While there is a connection, a byte written here ends its thread's wait.
        self._bell: socket.socket | None = None

    def start(self, name: str, background: Background) -> None:
        # A pooler would pass notifications to whoever has the session next. Polling has to do.
        if not self._db.has_sessions:
            return

        def run() -> None:
            while not background.stopping.is_set():
                background.survive(name, lambda: self._listen(background.stopping))

        background.start(name, run, on_stop=self._ring)

    @contextmanager
    def subscribe(self, channel: str, event: threading.Event) -> Iterator[None]:
        """Sets `event` at each notification, and first for any that came too early to be heard."""
        with self._lock:
            self._subscribers[channel].add(event)
            must_listen = self._bell and channel not in self._heard
        if must_listen:
            self._ring()
        else:
            event.set()
        try:
            yield
        finally:
            with self._lock:
                self._subscribers[channel].discard(event)
                if not self._subscribers[channel]:
                    del self._subscribers[channel]

    def is_awaited(self, channel: str) -> bool:
        return channel in self._subscribers

    def wake_all(self) -> None:
        self._wake(list(self._subscribers))

    def _wake(self, channels: Iterable[str]) -> None:
        with self._lock:
            for channel in channels:
                for event in self._subscribers.get(channel, ()):
                    event.set()

    def _ring(self) -> None:
        # A bell that is closed has no thread, and one that is full has been rung.
        with suppress(OSError):
            if bell := self._bell:
                bell.send(b"!")

    def _listen(self, stopping: threading.Event) -> None:
        with explaining_faults(), self._db.open() as connection, self._hang_bell() as bell:
            connection.add_notify_handler(lambda notify: self._wake([notify.channel]))
            poller = select.poll()
            poller.register(connection.fileno(), select.POLLIN)
            poller.register(bell, select.POLLIN)
            last_heard = time.monotonic()
            while not stopping.is_set():
                self._follow_subscribers(connection)
                ready = dict(poller.poll(_PING_SECONDS * 1000))
                if bell.fileno() in ready:
                    bell.recv(4096)
                if connection.fileno() in ready:
                    connection.pgconn.consume_input()
                    while notify := connection.pgconn.notifies():
                        self._wake([notify.relname.decode()])
                    last_heard = time.monotonic()
                elif time.monotonic() - last_heard >= _PING_SECONDS:
                    # Silence is also what a half-open connection sounds like.
                    connection.execute("SELECT")
                    last_heard = time.monotonic()

    @contextmanager
    def _hang_bell(self) -> Iterator[socket.socket]:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setblocking(False)
            self._bell = theirs
            try:
                yield ours
            finally:
                with self._lock:
                    self._bell, self._heard = None, set()
                self.wake_all()

    def _follow_subscribers(self, connection: BoundedConnection) -> None:
        """A channel that was left is dropped only now, so a caller who is soon back is free."""
        with self._lock:
            new, left = self._subscribers.keys() - self._heard, self._heard - set(self._subscribers)
            self._heard -= left
        if not new and not left:
            return
        statements = [
            sql.SQL(verb).format(sql.Identifier(channel))
            for verb, channels in (("UNLISTEN {}", left), ("LISTEN {}", new))
            for channel in channels
        ]
        connection.execute(sql.SQL("; ").join(statements), prepare=False)
        with self._lock:
            self._heard |= new
        self._wake(new)
