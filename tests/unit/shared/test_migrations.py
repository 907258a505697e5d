"""Releases made of throw-away migrations, on one database."""

import hashlib
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from community_svc.settings import Settings
from shared import migrations
from shared.errors import StartupError
from tests.support.settings import settings_from
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]
SCHEMA = "community"
FIRST, SECOND = "CREATE TABLE notes (id int)", "ALTER TABLE notes ADD title text"
COLUMNS = "(tenant text, id int, title text, fills int DEFAULT 0, PRIMARY KEY (tenant, id))"
ROWS = "INSERT INTO notes SELECT 't' || n % 5, n FROM generate_series(1, 1000) n"
PLAIN = f"CREATE TABLE notes {COLUMNS}; {ROWS}"
PARTITIONED = f"""
    CREATE TABLE notes {COLUMNS} PARTITION BY HASH (tenant);
    CREATE TABLE notes_0 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE notes_1 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    {ROWS}"""
INDEX = ["""build_index("by_title", "notes", "(title) WHERE title NOT LIKE ':a%'")"""]
FILL = [
    """backfill("notes", {"title": "':a%' || id", "fills": "fills + 1"},"""
    """ where="title IS NULL OR title = ''", batch=100)"""
]
either_table = pytest.mark.parametrize("table", [PLAIN, PARTITIONED], ids=["plain", "partitioned"])


@pytest.fixture(scope="module")
def settings(servers):
    return settings_from(Settings, servers.fresh().environment(SCHEMA))


def connect(settings):
    url = settings.database_direct_url or settings.database_url
    return psycopg.connect(url.get_secret_value(), autocommit=True)


@pytest.fixture
def database(settings):
    with connect(settings) as connection:
        connection.execute("SET lock_timeout = '10s'")
        yield connection
        connection.execute("DROP TABLE IF EXISTS notes, more, alembic_version")


@pytest.fixture
def other(settings, database):
    with connect(settings) as connection:
        yield connection


@pytest.fixture
def start(database):
    """Runs `upgrade` in a process that can be killed."""
    processes = []

    def run(arguments):
        process = multiprocessing.get_context("spawn").Process(
            target=migrations.upgrade, args=arguments
        )
        process.start()
        processes.append(process)
        return process

    yield run
    for process in processes:
        process.kill()
        process.join()


@pytest.fixture
def release(settings, database, tmp_path_factory):
    """Takes each migration's SQL or lines of Python, and gives the arguments of `upgrade`."""

    def make(*statements):
        scripts = tmp_path_factory.mktemp("release")
        (scripts / "versions").mkdir()
        (scripts / "env.py").write_text("import shared.migrations as m\nm.run_environment()")
        for number, step in enumerate(statements):
            lines = step if isinstance(step, list) else [f"op.execute({step!r})"]
            (scripts / "versions" / f"r{number}.py").write_text(
                "from alembic import op\nfrom shared.migrations import backfill, build_index\n"
                f"revision = 'r{number}'\n"
                f"down_revision = {f'r{number - 1}' if number else None!r}\n"
                f"def upgrade(): {'; '.join(lines)}"
            )
        return settings, SCHEMA, scripts

    return make


def columns(database):
    return [column.name for column in database.execute("TABLE notes").description]


def value(database, query):
    return database.execute(query).fetchone()[0]


def wait_until_blocked(database, statement):
    """Gives the id of the session that runs a statement with this beginning."""
    query = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ^@ %s"
    return eventually(lambda: database.execute(query, [statement]).fetchone(), 60)[0]


def index_validity(database):
    query = "SELECT indisvalid FROM pg_index WHERE indexrelid::regclass::text ^@ 'by_title'"
    return [valid for (valid,) in database.execute(query)]


def exit_code(process):
    process.join(60)
    return process.exitcode


def test_a_release_refuses_the_schema_of_the_one_before_until_it_has_migrated(release, database):
    migrations.upgrade(*release(FIRST))

    with pytest.raises(StartupError, match="older than this release needs"):
        migrations.require_current(*release(FIRST, SECOND))

    migrations.upgrade(*release(FIRST, SECOND))
    migrations.require_current(*release(FIRST, SECOND))
    assert columns(database) == ["id", "title"]


def test_a_release_accepts_the_next_ones_schema_and_leaves_it_alone(release, database):
    migrations.upgrade(*release(FIRST, SECOND))

    migrations.require_current(*release(FIRST))
    migrations.upgrade(*release(FIRST))

    assert database.execute("TABLE alembic_version").fetchall() == [("r1",)]


def test_a_migration_that_gives_way_to_a_long_transaction_is_undone_and_earlier_ones_stay(
    release, database, monkeypatch
):
    monkeypatch.setattr(migrations, "LOCK_TIMEOUT", "50ms")
    migrations.upgrade(*release(FIRST))

    with database.transaction():
        database.execute("TABLE notes")
        with pytest.raises(StartupError, match=r"locked\. Run this again"):
            migrations.upgrade(*release(FIRST, "SELECT 1", f"CREATE TABLE more (); {SECOND}"))

    assert value(database, "SELECT to_regclass('more')") is None
    assert value(database, "TABLE alembic_version") == "r1"


def test_a_migration_lets_waiting_queries_pass_and_tries_again(release, database, other):
    migrations.upgrade(*release(FIRST))

    with ThreadPoolExecutor() as pool, other.transaction():
        other.execute("TABLE notes")
        run = pool.submit(migrations.upgrade, *release(FIRST, SECOND))
        wait_until_blocked(database, "ALTER TABLE")
        assert columns(database) == ["id"]

    run.result()
    assert columns(database) == ["id", "title"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        # What Postgres says to a process that was frozen while it started.
        ("DO $$ BEGIN RAISE idle_in_transaction_session_timeout; END $$", "idle_in_transaction"),
        ("SET TRANSACTION READ ONLY; CREATE TABLE notes ()", "read-only transaction"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "terminating connection"),
    ],
)
def test_losing_the_database_ends_a_start_with_a_message(release, statement, cause):
    with pytest.raises(StartupError, match=f"WAYBILL_DATABASE_(DIRECT_)?URL: .*{cause}"):
        migrations.upgrade(*release(statement))


def test_a_faulty_migration_is_not_blamed_on_the_database(release):
    with pytest.raises(sa.exc.ProgrammingError):
        migrations.upgrade(*release("TABLE nowhere"))


def test_an_index_build_outwaits_an_old_transaction_while_others_write(
    release, database, other, monkeypatch
):
    monkeypatch.setattr(migrations, "LOCK_TIMEOUT", "50ms")
    migrations.upgrade(*release(PLAIN))

    with ThreadPoolExecutor() as pool, other.transaction():
        other.execute("UPDATE notes SET title = 'old' WHERE id = 1")
        run = pool.submit(migrations.upgrade, *release(PLAIN, INDEX))
        pid = wait_until_blocked(database, "CREATE INDEX CONCURRENTLY")
        waited = f"SELECT now() - query_start > '0.3 s' FROM pg_stat_activity WHERE pid = {pid}"
        eventually(lambda: value(database, waited))
        database.execute("UPDATE notes SET title = 'new' WHERE id = 2")

    run.result()
    assert index_validity(database) == [True]


@either_table
def test_a_killed_index_build_is_finished_by_the_next_run(release, database, other, start, table):
    migrations.upgrade(*release(table))

    with other.transaction():
        other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        killed = start(release(table, INDEX))
        pid = wait_until_blocked(database, "CREATE INDEX CONCURRENTLY")
        database.execute("UPDATE notes SET title = 'written meanwhile'")
        killed.kill()
        eventually(lambda: value(database, f"SELECT {pid} NOT IN (SELECT pid FROM pg_locks)"))
    assert set(index_validity(database)) == {False}

    migrations.upgrade(*release(table, INDEX))

    assert index_validity(database) == [True] * (1 if table is PLAIN else 3)
    assert value(database, "TABLE alembic_version") == "r1"


@either_table
def test_finished_steps_of_a_migration_that_failed_later_are_not_repeated(release, database, table):
    with pytest.raises(sa.exc.ProgrammingError):
        migrations.upgrade(
            *release(table, [*FILL, *INDEX, "op.execute('CREATE TABLE more (); ?')"])
        )
    built = value(database, "SELECT 'by_title'::regclass::oid")

    migrations.upgrade(*release(table, [*FILL, *INDEX, "op.execute('CREATE TABLE more ()')"]))

    assert value(database, "SELECT 'by_title'::regclass::oid") == built
    assert database.execute("SELECT DISTINCT fills FROM notes").fetchall() == [(1,)]


def test_a_unique_index_that_met_duplicates_is_built_once_they_are_gone(release, database):
    unique = release(PLAIN, ['build_index("by_title", "notes", "(tenant)", unique=True)'])
    with pytest.raises(sa.exc.IntegrityError):
        migrations.upgrade(*unique)
    database.execute("DELETE FROM notes WHERE id > 5")

    migrations.upgrade(*unique)

    with pytest.raises(psycopg.errors.UniqueViolation):
        database.execute("INSERT INTO notes VALUES ('t1', 6)")


def test_runs_of_this_release_and_of_the_first_do_not_deadlock_with_an_index_build(
    release, database, other, start
):
    migrations.upgrade(*release(PLAIN))
    steps = release(PLAIN, INDEX, "CREATE TABLE more ()")

    with other.transaction():
        other.execute("UPDATE notes SET title = 'old' WHERE id = 1")
        runs = [start(steps), start(steps)]
        wait_until_blocked(database, "CREATE INDEX CONCURRENTLY")
        both = "SELECT count(*) = 2 FROM pg_stat_activity WHERE application_name ^@ 'waybill'"
        eventually(lambda: value(database, f"{both} AND datname = current_database()"), 60)
        # How the first release takes its turn. If it had to wait, the build would wait for it.
        database.execute(f"SELECT pg_advisory_xact_lock(hashtext('{SCHEMA} DDL'))")

    assert [exit_code(run) for run in runs] == [0, 0]
    assert index_validity(database) == [True]


@either_table
def test_a_killed_backfill_keeps_its_batches_and_holds_no_row_while_it_waits(
    release, database, other, start, table
):
    migrations.upgrade(*release(table))

    with other.transaction():
        other.execute("UPDATE notes SET title = 'theirs' WHERE id = 502")
        killed = start(release(table, FILL))
        wait_until_blocked(database, "UPDATE notes")
        killed.kill()
        database.execute("SELECT FROM notes WHERE id <> 502 FOR UPDATE NOWAIT")
        assert value(database, "SELECT count(title) FROM notes") == 599

    migrations.upgrade(*release(table, FILL))

    odd = "SELECT id, title, fills FROM notes WHERE fills <> 1 OR title <> ':a%' || id"
    assert database.execute(odd).fetchall() == [(502, "theirs", 0)]


def test_a_backfill_misses_no_row_that_writers_keep_locking(release, database, other):
    migrations.upgrade(*release(PLAIN))
    finished = threading.Event()

    def write():
        while not finished.is_set():
            with other.transaction():
                other.execute("SELECT FROM notes WHERE id % 50 = 0 ORDER BY id DESC FOR UPDATE")
                other.execute("SELECT pg_sleep(0.01)")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            migrations.upgrade(*release(PLAIN, FILL))
        finally:
            finished.set()

    writer.result()
    assert database.execute("SELECT DISTINCT fills FROM notes").fetchall() == [(1,)]


@pytest.mark.parametrize("step", [INDEX, FILL], ids=["index", "backfill"])
def test_a_migration_that_a_kill_would_leave_half_done_is_refused(release, database, step):
    with pytest.raises(RuntimeError, match="to an earlier migration"):
        migrations.upgrade(*release(FIRST, [f"op.execute({SECOND!r})", *step]))

    assert columns(database) == ["id"]


@pytest.mark.parametrize("service", ["community", "approval"])
def test_the_job_queues_tables_do_not_follow_the_installed_library(servers, monkeypatch, service):
    monkeypatch.setattr(SchemaManager, "get_schema", lambda: "CREATE TABLE of_a_later_version ()")
    settings = settings_from(Settings, servers.fresh().environment(service))

    migrations.upgrade(settings, service, ROOT / f"{service}_svc/migrations")

    with connect(settings) as database:
        assert value(database, "SELECT to_regclass('of_a_later_version')") is None
        assert value(database, "SELECT count(*) FROM procrastinate_jobs") == 0


def test_the_frozen_sql_is_the_file_that_the_library_shipped():
    frozen = (ROOT / "shared/frozen/procrastinate-3.10.0.sql").read_bytes()
    assert hashlib.sha256(frozen).hexdigest() == (
        "c70ec4b400a60ad9592787653aae5ae77ae41bf801d56b5bd2712751a07f2009"
    )
