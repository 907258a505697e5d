"""Runs a service's Alembic migrations beside live traffic, and checks that they have been run.

Each migration is one transaction, unless it calls `build_index` or `backfill`. Those two commit as
they go, and carry on where a killed run stopped. Released migrations import from this module.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import psycopg
import sqlalchemy as sa
from alembic import command, context, op
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from procrastinate.schema import SchemaManager

from shared.db.connections import is_outage
from shared.db.sessions import Address, PoolerConnection
from shared.errors import StartupError
from shared.process.settings import ServiceSettings

# DDL that waits for a lock makes every query wait behind it. Autovacuum yields only after 1 s.
LOCK_TIMEOUT = "1500ms"
_TRIES = 3
_PAUSE_SECONDS = 0.5
_CONTENTION = (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected)
_POOLER_HINT = (
    "If WAYBILL_DATABASE_URL leads to a pooler, set WAYBILL_DATABASE_POOLER=true. "
    "WAYBILL_DATABASE_DIRECT_URL must not lead to one."
)
_FROZEN = Path(__file__).with_name("frozen")
_JOB_QUEUE_SQL = _FROZEN / "procrastinate-3.10.0.sql"


def upgrade(settings: ServiceSettings, schema: str, scripts: Path) -> None:
    for _ in range(_TRIES):
        try:
            return _try_upgrade(settings, schema, scripts)
        except sa.exc.DBAPIError as error:
            if not isinstance(error.orig, _CONTENTION):
                raise
        time.sleep(_PAUSE_SECONDS)
    raise StartupError(
        f"Another session keeps a table of '{schema}' locked. "
        "Run this again when that session has ended: it goes on where it stopped."
    )


def require_current(settings: ServiceSettings, schema: str, scripts: Path) -> None:
    with connect(Address(settings, schema, timeouts=False), schema) as conn:
        if _is_behind(conn, schema, scripts):
            raise StartupError(
                f"The schema '{schema}' is older than this release needs. "
                f"Run `python -m {scripts.parent.name} migrate`."
            )


def run_environment() -> None:
    """The body of each service's env.py."""
    attributes = context.config.attributes
    conn = attributes["connection"]
    context.configure(
        conn, version_table_schema=attributes["schema"], on_version_apply=lambda **_: conn.commit()
    )
    # The first migrations ask the installed library for this, and must always get the same.
    with patch.object(SchemaManager, "get_schema", lambda: _JOB_QUEUE_SQL.read_text("utf-8")):
        context.run_migrations()


def run_script(conn: sa.Connection, sql: str) -> None:
    """Run many statements as they are written, with no parameters to escape."""
    conn.exec_driver_sql(sql, execution_options={"no_parameters": True})


def run_frozen(name: str) -> None:
    """Run a script that both services' migrations share."""
    run_script(op.get_bind(), (_FROZEN / name).read_text("utf-8"))


def build_index(name: str, table: str, definition: str, *, unique: bool = False) -> None:
    """Index a table while it is written to. `definition` is the SQL after the table's name."""
    create = "CREATE UNIQUE INDEX" if unique else "CREATE INDEX"
    with step_by_step() as conn:
        listing = "SELECT relid::text FROM pg_partition_tree(:table) WHERE level = 1 ORDER BY 1"
        partitions = conn.scalars(sa.text(listing), {"table": table}).all()
        if not partitions:
            _build_concurrently(conn, create, name, f"{table} {definition}")
            return
        # Postgres builds none concurrently on a parent. This one is valid once it has every part.
        run_script(conn, f"{create} IF NOT EXISTS {name} ON ONLY {table} {definition}")
        for number, partition in enumerate(partitions):
            _build_concurrently(conn, create, f"{name}_{number}", f"{partition} {definition}")
            run_script(conn, f"ALTER INDEX {name} ATTACH PARTITION {name}_{number}")


def backfill(table: str, values: Mapping[str, str], *, where: str, batch: int = 1000) -> None:
    """Set columns to SQL expressions, in one pass along the primary key.

    `where` picks the rows that still need it. What is written behind the pass is not seen.
    """
    with step_by_step() as conn:
        names = sa.inspect(conn).get_pk_constraint(table)["constrained_columns"]
        rows = sa.table(table, *map(sa.column, {*names, *values}))
        columns = [rows.c[name] for name in names]
        key = sa.tuple_(*columns)
        pending = sa.literal_column(f"({where})", sa.Boolean)
        keys = sa.select(*columns).where(pending).order_by(*columns)
        update = rows.update().values({name: sa.literal_column(values[name]) for name in values})
        rest = keys
        while found := [tuple(row) for row in conn.execute(rest.limit(batch))]:
            # Waiting for one row while holding others would stall writers, or deadlock with them.
            free = keys.where(key >= found[0], key <= found[-1]).limit(batch)
            free = free.with_for_update(key_share=True, skip_locked=True).correlate(None)
            done = conn.execute(update.where(key.in_(free)).returning(*columns))
            for skipped in set(found) - {tuple(row) for row in done}:
                conn.execute(update.where(key == skipped, pending))
            rest = keys.where(key > found[-1])


def _try_upgrade(settings: ServiceSettings, schema: str, scripts: Path) -> None:
    address = Address(settings, schema, direct=True, timeouts=False)
    with connect(address, schema) as conn, ExitStack() as stack:
        # A pooler keeps no session's lock for us, so there an open transaction holds it.
        holder = stack.enter_context(connect(address, schema)) if address.is_pooler else conn
        for each in {conn, holder}:
            # A migration that disconnects an old release spares this name.
            _set(each, "application_name", "waybill-migrate")
            each.commit()
        _take_turn(conn, holder, schema)
        _set(conn, "lock_timeout", LOCK_TIMEOUT)
        if _is_behind(conn, schema, scripts):
            config = Config(attributes={"connection": conn, "schema": schema})
            config.set_main_option("script_location", str(scripts).replace("%", "%%"))
            command.upgrade(config, "head")


def _take_turn(conn: sa.Connection, holder: sa.Connection, schema: str) -> None:
    """A statement that waits for a lock holds a snapshot, which an index build waits for in turn.

    So the lock that lasts the whole run is polled. Release 0.1 knows only the other one, and waits
    for it. It needs it only on an empty schema, and we keep it only until the first commit.
    """
    try_lock = sa.func.pg_try_advisory_lock if holder is conn else sa.func.pg_try_advisory_xact_lock
    while True:
        conn.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"{schema} DDL"))))
        if holder.scalar(sa.select(try_lock(sa.func.hashtext(f"{schema} run")))):
            break
        conn.rollback()
        holder.rollback()
        time.sleep(_PAUSE_SECONDS)
    if holder is not conn:
        # Having no parameters, this also lets go of the snapshot of the statement before.
        run_script(holder, "SET LOCAL idle_in_transaction_session_timeout = 0")


def _set(conn: sa.Connection, name: str, value: str) -> None:
    """For the rest of the run."""
    driver = conn.connection.driver_connection
    if isinstance(driver, PoolerConnection):
        driver.options[name] = value
    is_local = isinstance(driver, PoolerConnection)
    conn.execute(sa.select(sa.func.set_config(name, value, is_local)))


@contextmanager
def step_by_step() -> Iterator[sa.Connection]:
    """The migration's connection, with each statement committing by itself."""
    conn = op.get_bind()
    if conn.scalar(sa.select(sa.func.pg_current_xact_id_if_assigned())):
        raise RuntimeError(
            "Move what precedes build_index or backfill to an earlier migration: "
            "it would be committed here, and run a second time after a kill."
        )
    conn.commit()
    yield conn.execution_options(isolation_level="AUTOCOMMIT")
    conn.commit()
    conn.execution_options(isolation_level="READ COMMITTED")


def _build_concurrently(conn: sa.Connection, create: str, name: str, target: str) -> None:
    # These wait for older transactions to end, but no query waits behind them.
    _set(conn, "lock_timeout", "0")
    leftover = "SELECT NOT indisvalid FROM pg_index WHERE indexrelid = to_regclass(:name)"
    if conn.scalar(sa.text(leftover), {"name": name}):
        run_script(conn, f"DROP INDEX CONCURRENTLY {name}")
    run_script(conn, f"{create} CONCURRENTLY IF NOT EXISTS {name} ON {target}")
    _set(conn, "lock_timeout", LOCK_TIMEOUT)


def _is_behind(conn: sa.Connection, schema: str, scripts: Path) -> bool:
    """A revision that this release does not know is a newer one, as during a rolling deploy."""
    directory = ScriptDirectory(scripts)
    options = {"version_table_schema": schema}
    current = MigrationContext.configure(conn, opts=options).get_current_revision()
    older = {None} | {script.down_revision for script in directory.walk_revisions()}
    return current in older


@contextmanager
def connect(address: Address, schema: str) -> Iterator[sa.Connection]:
    """For a command that runs once: a database that it cannot use is a StartupError."""
    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=address.connect,
        poolclass=sa.NullPool,
        isolation_level="READ COMMITTED",
    )
    try:
        with engine.connect() as conn:
            if not conn.scalar(sa.select(sa.func.current_setting("waybill.format", True))):
                raise StartupError(f"{address.variable}: its options were dropped. {_POOLER_HINT}")
            if conn.scalar(sa.select(sa.func.current_schema())) != schema:
                raise StartupError(
                    f"{address.variable}: its role has no schema '{schema}'. "
                    f"Use the {schema} service's own role, or run `waybill provision`."
                )
            conn.commit()
            yield conn
    except sa.exc.DBAPIError as error:
        if not is_outage(error):
            raise
        hint = f" {_POOLER_HINT}" if "unsupported startup parameter" in str(error.orig) else ""
        raise StartupError(f"{address.variable}: {error.orig}{hint}") from error
    finally:
        engine.dispose()
