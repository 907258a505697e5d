"""One connection to Postgres, direct or through a pooler, with the settings that our SQL needs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import psycopg
from psycopg import sql
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus

from shared.db.events import Epochs
from shared.errors import StartupError
from shared.process import deadline
from shared.process.settings import ServiceSettings

T = TypeVar("T")

# Giving up on a statement costs the connection, so each gets at least this long.
_MIN_STATEMENT_SECONDS = 0.25


class Address:
    """Where a service connects. `direct` passes by the pooler, if there is a way past it."""

    def __init__(
        self,
        settings: ServiceSettings,
        schema: str,
        *,
        direct: bool = False,
        timeouts: bool = True,
        always_by_index: bool = False,
    ) -> None:
        if direct and settings.database_direct_url:
            self.variable, url = "WAYBILL_DATABASE_DIRECT_URL", settings.database_direct_url
            self.is_pooler = False
        else:
            self.variable, url = "WAYBILL_DATABASE_URL", settings.database_url
            self.is_pooler = settings.database_pooler or bool(settings.database_direct_url)
        try:
            given = conninfo_to_dict(url.get_secret_value())
        except psycopg.ProgrammingError:
            raise StartupError(f"{self.variable}: must be a postgresql:// URL") from None
        milliseconds = round(settings.database_timeout_seconds * 1000)
        self._options = {
            "search_path": f"{schema},public",
            "timezone": "UTC",
            "jit": "off",
            # The storage format that this code knows. A migration can shut out older ones by it.
            "waybill.format": "2",
            "statement_timeout": str(milliseconds if timeouts else 0),
            # An open transaction holds back the event feeds of the whole cluster.
            "idle_in_transaction_session_timeout": str(milliseconds),
            # Or statements that calls have given up on would go on, and use up max_connections.
            "client_connection_check_interval": "500",
        }
        if always_by_index:
            self._options["enable_seqscan"] = "off"
        defaults: dict[str, Any] = {
            "application_name": f"waybill-{schema}",
            "connect_timeout": math.ceil(settings.database_timeout_seconds),
            "keepalives_idle": 10,
            "tcp_user_timeout": milliseconds,
        }
        if not self.is_pooler:
            flags = " ".join(f"-c {name}={value}" for name, value in self._options.items())
            given["options"] = f"{flags} {given.get('options', '')}"
        self.conninfo = make_conninfo("", **defaults | given)

    def connect(
        self, timeout_seconds: float = math.inf, epochs: Epochs | None = None
    ) -> "BoundedConnection":
        connection: BoundedConnection
        if self.is_pooler:
            # A prepared statement stays with the server's connection, which we do not keep.
            connection = PoolerConnection.connect(
                self.conninfo, autocommit=True, prepare_threshold=None, cursor_factory=_PoolerCursor
            )
            connection.options, connection.epochs = dict(self._options), epochs
        else:
            connection = BoundedConnection.connect(self.conninfo, autocommit=True)
        connection.timeout_seconds = timeout_seconds
        try:
            if epochs and not self.is_pooler:
                epochs.enter(connection)
        except BaseException:
            connection.close()
            raise
        return connection


class BoundedConnection(psycopg.Connection[Any]):
    """statement_timeout needs a server that runs. This also gives up on one that does not."""

    timeout_seconds = math.inf

    @classmethod
    def _connect_attempt(cls, conninfo: str, *, timeout: float) -> Self:
        # connect_timeout cannot be below two seconds, and starts again for each address.
        seconds = max(deadline.remaining(timeout), _MIN_STATEMENT_SECONDS)
        return super()._connect_attempt(conninfo, timeout=seconds)

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        seconds = max(deadline.remaining(self.timeout_seconds), _MIN_STATEMENT_SECONDS)
        try:
            return super().wait(gen, interval, timeout or seconds)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self.pgconn.finish()
            raise


class PoolerConnection(BoundedConnection):
    """Each transaction may run in another session, perhaps on another cluster.

    So each begins by setting what a session would remember, and leaves nothing behind.
    """

    options: dict[str, str]
    epochs: Epochs | None
    _checked_history: object = None

    def begin(self, opening: str = "BEGIN") -> None:
        """In one round trip, unless the database may have been restored since the last time."""
        calls = ", ".join(
            f"set_config('{name}', {sql.quote(value)}, true)"
            for name, value in self.options.items()
        )
        # Outside autocommit, psycopg sends a BEGIN of its own.
        script = f"{opening if self.autocommit else ''}; SELECT {calls}"
        cursor = psycopg.Cursor(self)
        if not self.epochs:
            cursor.execute(script)
            return
        script += f"; {self.epochs.ENTER_FOR_TRANSACTION}"
        while (
            history := cursor.execute(script).set_result(-1).fetchone()
        ) != self._checked_history:
            self.epochs.start_if_restored(self)
            self.commit()
            self._checked_history = history


class _PoolerCursor(psycopg.Cursor[Any]):
    """Gives a statement that would commit by itself a transaction, to hold its settings."""

    connection: PoolerConnection

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if isinstance(query, str) and query.startswith("BEGIN"):
            self.connection.begin(query)
            return self
        if isinstance(query, str) and " CONCURRENTLY " in query:
            # Postgres allows it in no transaction, so it has only the role's own settings.
            return super().execute(query, params, **options)
        with self._in_transaction():
            return super().execute(query, params, **options)

    def executemany(self, *arguments: Any, **options: Any) -> None:
        with self._in_transaction():
            super().executemany(*arguments, **options)

    @contextmanager
    def _in_transaction(self) -> Iterator[None]:
        connection = self.connection
        was_idle = connection.info.transaction_status == TransactionStatus.IDLE
        is_ours = was_idle and connection.autocommit
        try:
            if was_idle:
                connection.begin()
            yield
        except BaseException:
            if is_ours and not connection.closed:
                connection.rollback()
            raise
        if is_ours:
            connection.commit()
