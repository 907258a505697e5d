"""Releases with one and with two migrations, on one database."""

import psycopg
import pytest
import sqlalchemy as sa

from community_svc.settings import Settings
from shared import migrations
from shared.errors import StartupError
from tests.support.settings import settings_from

SCHEMA = "community"
FIRST, SECOND = "CREATE TABLE notes (id int)", "ALTER TABLE notes ADD title text"


@pytest.fixture(scope="module")
def settings(servers):
    return settings_from(Settings, servers.fresh().environment(SCHEMA))


@pytest.fixture
def database(settings):
    with psycopg.connect(settings.database_url.get_secret_value(), autocommit=True) as connection:
        yield connection
        connection.execute("DROP TABLE IF EXISTS notes, alembic_version")


@pytest.fixture
def release(settings, database, tmp_path_factory):
    """Takes each migration's SQL, and gives the arguments of `upgrade` and `require_current`."""

    def make(*statements):
        scripts = tmp_path_factory.mktemp("release")
        (scripts / "versions").mkdir()
        (scripts / "env.py").write_text("import shared.migrations as m\nm.run_environment()")
        for number, sql in enumerate(statements):
            (scripts / "versions" / f"r{number}.py").write_text(
                f"from alembic import op\nrevision = 'r{number}'\n"
                f"down_revision = {f'r{number - 1}' if number else None!r}\n"
                f"def upgrade(): op.execute({sql!r})"
            )
        return settings, SCHEMA, scripts

    return make


def columns(database):
    return [column.name for column in database.execute("TABLE notes").description]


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


def test_a_migration_gives_way_to_a_long_transaction_and_changes_nothing(release, database):
    migrations.upgrade(*release(FIRST))

    with database.transaction():
        database.execute("TABLE notes")
        with pytest.raises(StartupError, match=r"locked\. Nothing has changed"):
            migrations.upgrade(*release(FIRST, "CREATE TABLE more ()", SECOND))

    assert database.execute("SELECT to_regclass('more')").fetchone() == (None,)
    assert database.execute("TABLE alembic_version").fetchall() == [("r0",)]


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
    with pytest.raises(StartupError, match=f"WAYBILL_DATABASE_URL: .*{cause}"):
        migrations.upgrade(*release(statement))


def test_a_faulty_migration_is_not_blamed_on_the_database(release):
    with pytest.raises(sa.exc.ProgrammingError):
        migrations.upgrade(*release("TABLE nowhere"))
