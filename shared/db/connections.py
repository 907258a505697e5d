"""Connections to a service's schema. No wait for Postgres is unbounded, even when it hangs."""

import math
import select
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.rows import dict_row

from shared.db import events
from shared.db.fair_semaphore import FairSemaphore
from shared.db.sessions import Address, BoundedConnection
from shared.errors import Contention, Outage, Transient, actor_erased
from shared.process import deadline, tenancy
from shared.process.settings import ServiceSettings

# For a server that runs to report its own statement timeout, before we take it for hung.
_GRACE_SECONDS = 0.5
# SQLSTATEs and their classes: a lost connection, exhausted resources, a shutdown, an I/O error, a
# session ended for idling, and a write to what a failover has left read-only.
_OUTAGE_STATES = ("08", "53", "57P", "58", "25P03", "25006")
_CONTENTION_STATES = {"40P01": "deadlock", "55P03": "lock timeout", "57014": "statement timeout"}
# Raised by `refuse_erased`, in shared/frozen/erasures.sql.
_ERASED_STATE = "WB001"


def is_outage(error: BaseException) -> bool:
    """Whether a psycopg or SQLAlchemy error means that Postgres is unreachable or out of order."""
    if state := _sqlstate(error):
        return state.startswith(_OUTAGE_STATES)
    return isinstance(getattr(error, "orig", error), psycopg.OperationalError) or (
        isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated
    )


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Raise an ApiError for the driver's errors that mean one. The others are our bugs."""
    try:
        yield
    except (psycopg.Error, sa.exc.DBAPIError) as error:
        if is_outage(error):
            raise Outage("database") from error
        if kind := _CONTENTION_STATES.get(_sqlstate(error)):
            raise Contention(kind) from error
        if _sqlstate(error) == _ERASED_STATE:
            raise actor_erased() from error
        raise


def _sqlstate(error: BaseException) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


class Database:
    """`always_by_index` is for a service that reads no large table whole. Postgres keeps a prepared
    statement's plan until the next ANALYZE, and a scan that suited a tiny table slows a burst.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        schema: str,
        pool_size: int = 0,
        *,
        event_table: sa.Table | None = None,
        always_by_index: bool = False,
    ) -> None:
        epochs = None if event_table is None else events.Epochs(event_table)
        address = Address(settings, schema, always_by_index=always_by_index)
        self._direct = Address(settings, schema, direct=True)
        self.conninfo = self._direct.conninfo
        self.has_sessions = not self._direct.is_pooler
        self.timeout_seconds = settings.database_timeout_seconds
        pool_size = pool_size or settings.database_pool_size
        # The pool's own timeout is fixed; this one can follow each call's deadline.
        self._slots = FairSemaphore(pool_size)
        self._most_for_one_tenant = pool_size - pool_size // 4
        self._is_failing = False
        self._engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: address.connect(self.timeout_seconds + _GRACE_SECONDS, epochs),
            pool_size=pool_size,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        sa.event.listen(self._engine, "checkout", _discard_if_closed)
        sa.event.listen(self._engine, "handle_error", _leave_if_read_only)

    def open(self) -> BoundedConnection:
        """A connection outside the pool: a session of its own, if `has_sessions`."""
        return self._direct.connect(self.timeout_seconds + _GRACE_SECONDS)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """Each statement commits by itself, in one round trip."""
        with self._slot(), self._engine.connect() as conn:
            yield conn

    def fetch(
        self, statement: str, parameters: Mapping[str, object], *, prepare: bool | None = None
    ) -> list[dict[str, Any]]:
        """The rows of one statement that commits by itself, in the driver's own syntax.

        For the hottest paths: it spares the work that SQLAlchemy does around each statement.
        """
        with self._slot(), closing(self._engine.raw_connection()) as pooled:
            try:
                assert pooled.driver_connection
                cursor = pooled.driver_connection.cursor(row_factory=dict_row)
                cursor.execute(statement, parameters, prepare=prepare)
                return list(cursor.fetchall()) if cursor.description else []
            except psycopg.Error as error:
                if is_outage(error):
                    pooled.invalidate()
                raise

    @contextmanager
    def _slot(self) -> Iterator[None]:
        seconds = deadline.remaining(self.timeout_seconds)
        tenant_id, has_neighbours = tenancy.current()
        at_most = self._most_for_one_tenant if has_neighbours else math.inf
        if not seconds or not self._slots.acquire(seconds, tenant_id, at_most):
            raise self.out_of_time()
        try:
            with explaining_faults():
                yield
            self._is_failing = False
        except Exception as error:
            self._is_failing = isinstance(error, Outage) and error.dependency == "database"
            raise
        finally:
            self._slots.release(tenant_id)

    def out_of_time(self) -> Transient:
        """For a call that never got its turn at the database: how the last one fared says why."""
        return Outage("database") if self._is_failing else Contention("no free connection")

    @contextmanager
    def transaction(self, lock_seconds: int = 0) -> Iterator[sa.Connection]:
        """Commits at the end of the block. Make no network call inside it."""
        callbacks: list[Callable[[], None]] = []
        with self.connect() as conn, conn.begin():
            conn.info["after_commit"] = callbacks
            limit = f"; SET LOCAL lock_timeout = '{lock_seconds}s'" if lock_seconds else ""
            conn.exec_driver_sql(f"BEGIN{limit}")
            yield conn
        for callback in callbacks:
            callback()

    def close(self) -> None:
        self._engine.dispose()


def after_commit(conn: sa.Connection, callback: Callable[[], None]) -> None:
    """Run `callback` if, and after, the `Database.transaction` of `conn` commits."""
    conn.info["after_commit"].append(callback)


def _leave_if_read_only(context: sa.engine.ExceptionContext) -> None:
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


def _discard_if_closed(connection: BoundedConnection, *_: object) -> None:
    # An idle connection has something to read only when the server has closed it. Unlike a ping,
    # this costs no round trip.
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    if poller.poll(0):
        raise sa.exc.DisconnectionError
