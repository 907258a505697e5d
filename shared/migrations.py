"""Runs a service's Alembic migrations, and checks at start-up that they have been run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
import sqlalchemy as sa
from alembic import command, context
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from shared.database import OUTAGES, conninfo
from shared.errors import StartupError
from shared.settings import ServiceSettings


def upgrade(settings: ServiceSettings, schema: str, scripts: Path) -> None:
    with _transaction(settings, schema) as conn:
        # Simultaneous runs take turns; the later ones find nothing to do.
        conn.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"{schema} DDL"))))
        # DDL that waits for a lock makes every query wait behind it.
        conn.exec_driver_sql("SET LOCAL lock_timeout = '5s'")
        if _is_behind(conn, schema, scripts):
            config = Config(attributes={"connection": conn, "schema": schema})
            config.set_main_option("script_location", str(scripts).replace("%", "%%"))
            command.upgrade(config, "head")


def require_current(settings: ServiceSettings, schema: str, scripts: Path) -> None:
    with _transaction(settings, schema) as conn:
        if _is_behind(conn, schema, scripts):
            raise StartupError(
                f"The schema '{schema}' is older than this release needs. "
                f"Run `python -m {scripts.parent.name} migrate`."
            )


def run_environment() -> None:
    """The body of each service's env.py."""
    attributes = context.config.attributes
    context.configure(attributes["connection"], version_table_schema=attributes["schema"])
    context.run_migrations()


def run_script(conn: sa.Connection, sql: str) -> None:
    """Run many statements as they are written, with no parameters to escape."""
    conn.exec_driver_sql(sql, execution_options={"no_parameters": True})


def _is_behind(conn: sa.Connection, schema: str, scripts: Path) -> bool:
    """A revision that this release does not know is a newer one, as during a rolling deploy."""
    directory = ScriptDirectory(scripts)
    options = {"version_table_schema": schema}
    current = MigrationContext.configure(conn, opts=options).get_current_revision()
    older = {None} | {script.down_revision for script in directory.walk_revisions()}
    return current in older


@contextmanager
def _transaction(settings: ServiceSettings, schema: str) -> Iterator[sa.Connection]:
    address = conninfo(settings, schema, timeouts=False)
    engine = sa.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(address), poolclass=sa.NullPool
    )
    try:
        with engine.begin() as conn:
            if conn.scalar(sa.select(sa.func.current_schema())) != schema:
                raise StartupError(
                    f"WAYBILL_DATABASE_URL: its role has no schema '{schema}'. "
                    "Run `waybill provision`."
                )
            yield conn
    except sa.exc.DBAPIError as error:
        if not isinstance(error.orig, OUTAGES):
            raise
        if isinstance(error.orig, psycopg.errors.LockNotAvailable):
            raise StartupError(
                f"Another session keeps a table of '{schema}' locked. Nothing has changed: "
                "run this again when that session has ended."
            ) from error
        raise StartupError(f"WAYBILL_DATABASE_URL: {error.orig}") from error
    finally:
        engine.dispose()
