"""Behind a real PgBouncer in transaction mode, which wipes each session after each transaction."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
import sqlalchemy as sa

from approval_svc import wiring as approval
from community_svc import wiring
from community_svc.db.tables import post_events
from shared import migrations
from shared.db.connections import Database
from shared.db.listener import Listener
from shared.errors import Contention, Outage, StartupError
from shared.process import deadline
from shared.process.background import Background
from tests.support.approval import approval_settings
from tests.support.community_world import community_settings
from tests.support.pgbouncer import PgBouncer

EPOCH = "SELECT current_setting('waybill.feed_epoch')::int AS epoch"


@pytest.fixture(scope="module")
def own(servers):
    return servers.fresh()


@pytest.fixture(scope="module")
def pooler(own):
    with PgBouncer(own.database_url) as running:
        wiring.migrate(through(running, own))
        yield running


def through(pooler, servers, service="community", **overrides):
    """Settings with no way past the pooler."""
    url = pooler.in_front_of(servers.direct_url(service))
    pooled = {"database_url": url, "database_pooler": True, "database_direct_url": None}
    settings = community_settings if service == "community" else approval_settings
    return settings(servers, **pooled | overrides)


@pytest.fixture
def open_db(own, pooler):
    with ExitStack() as cleanup:

        def make(via=pooler, **overrides):
            db = Database(through(via, own, **overrides), "community", event_table=post_events)
            return cleanup.enter_context(closing(db))

        yield make


@pytest.fixture
def admin(own):
    with psycopg.connect(own.database_url, autocommit=True) as connection:
        yield connection


def test_every_way_to_run_a_statement_has_the_settings_of_a_direct_connection(own, open_db):
    names = [
        "search_path",
        "TimeZone",
        "jit",
        "statement_timeout",
        "idle_in_transaction_session_timeout",
        "client_connection_check_interval",
        "waybill.format",
        "waybill.feed_epoch",
    ]
    query = "SELECT " + ", ".join(f"current_setting('{name}') AS \"{name}\"" for name in names)
    direct = open_db(database_url=own.direct_url("community"), database_pooler=False)
    [expected], db = direct.fetch(query, {}), open_db()

    # Often enough for psycopg to prepare it.
    for _ in range(8):
        assert db.fetch(query, {}, prepare=True) == [expected]
        for block in (db.connect, db.transaction):
            with block() as conn:
                assert conn.exec_driver_sql(query).one()._asdict() == expected
    with db.transaction(lock_seconds=3) as conn:
        assert conn.exec_driver_sql("SHOW lock_timeout").scalar() == "3s"


def test_nothing_is_left_in_a_session_for_its_next_user(own, open_db):
    with PgBouncer(own.database_url, default_pool_size=2, server_reset_query_always=0) as keeping:
        wiring.migrate(through(keeping, own))
        for _ in range(8):
            open_db(keeping).fetch(EPOCH, {})

        url = keeping.in_front_of(own.direct_url("community"))
        with psycopg.connect(url) as one, psycopg.connect(url) as other:
            for session in (one, other):
                left = session.execute("""
                    SELECT current_setting('statement_timeout'), current_setting('lock_timeout'),
                           current_setting('waybill.format', true),
                           current_setting('waybill.feed_epoch', true),
                           (SELECT count(*) FROM pg_prepared_statements),
                           (SELECT count(*) FROM pg_locks
                            WHERE locktype = 'advisory' AND pid = pg_backend_pid())
                """).fetchone()
                assert [each or "0" for each in left] == ["0"] * 6
                # So release 0.1 is shut out of a session that this one has used.
                with pytest.raises(psycopg.errors.CannotConnectNow):
                    session.execute("TABLE alembic_version")


def test_statements_commit_by_themselves_and_transactions_as_a_whole(open_db, admin):
    db, insert = open_db(), sa.text("INSERT INTO channel_rates VALUES (:name, now())")

    with db.connect() as conn:
        conn.execute(insert, [{"name": "a"}, {"name": "b"}])
        with pytest.raises(sa.exc.IntegrityError):
            conn.execute(insert, {"name": "a"})
        conn.execute(insert, {"name": "c"})
        assert admin.execute("TABLE community.channel_rates").rowcount == 3

    def undone():
        with db.transaction() as conn:
            conn.execute(insert, {"name": "d"})
            raise KeyError

    with pytest.raises(KeyError):
        undone()
    assert admin.execute("TABLE community.channel_rates").rowcount == 3


def test_many_callers_share_one_session(own, open_db):
    with PgBouncer(own.database_url, default_pool_size=1) as narrow, ExitStack() as held:
        db = open_db(narrow)
        connections = [held.enter_context(db.connect()) for _ in range(5)]

        assert len({each.scalar(sa.func.pg_backend_pid()) for each in connections}) == 1


def test_a_restore_under_a_connection_that_stays_open_starts_an_epoch(open_db, admin):
    db = open_db(database_pool_size=1)
    [before] = db.fetch(EPOCH, {})
    # As pg_restore leaves it: a new table, with another cluster's rows.
    admin.execute("""
        SET ROLE waybill_community; SET search_path = community;
        ALTER TABLE feed_epochs RENAME TO earlier;
        CREATE TABLE feed_epochs (LIKE earlier INCLUDING ALL);
        INSERT INTO feed_epochs SELECT epoch, 1 FROM earlier; DROP TABLE earlier
    """)

    with pytest.raises(sa.exc.DataError), db.transaction() as conn:
        conn.exec_driver_sql("SELECT 1 / 0")

    assert admin.execute("SELECT max(epoch) FROM feed_epochs").fetchone() == (before["epoch"] + 1,)
    assert db.fetch(EPOCH, {}) == [{"epoch": before["epoch"] + 1}]


def test_a_slow_statement_is_contention_and_a_stuck_pooler_an_outage(open_db, pooler):
    with pytest.raises(Contention):
        open_db(database_timeout_seconds=0.5).fetch("SELECT pg_sleep(60)", {})

    db = open_db()
    db.fetch("SELECT", {})
    pooler.command("PAUSE")
    try:
        with pytest.raises(Outage), deadline.within(0.3):
            db.fetch("SELECT", {})
    finally:
        pooler.command("RESUME")
    assert db.fetch("SELECT 1 AS one", {}) == [{"one": 1}]


def test_listening_goes_past_the_pooler_or_not_at_all(own, open_db):
    db, background = open_db(database_direct_url=own.direct_url("community")), Background()
    Listener(open_db()).start("deaf", background)
    assert not background._threads

    listener, heard = Listener(db), threading.Event()
    with listener.subscribe("news", heard):
        heard.clear()
        listener.start("listen", background)
        try:
            assert heard.wait(60)
            heard.clear()
            db.fetch("SELECT pg_notify('news', '')", {})
            assert heard.wait(60)
        finally:
            background.stop(5)


def test_runs_of_migrate_take_turns_through_the_pooler_alone(servers, pooler):
    fresh = servers.fresh()
    settings = through(pooler, fresh, "approval")

    with ThreadPoolExecutor() as pool:
        list(pool.map(approval.migrate, [settings] * 3))

    migrations.require_current(settings, "approval", approval.MIGRATIONS)
    with psycopg.connect(fresh.database_url) as admin:
        assert not admin.execute("SELECT FROM pg_index WHERE NOT indisvalid").rowcount


def test_session_mode_works_too(servers):
    fresh = servers.fresh()
    with PgBouncer(fresh.database_url, pool_mode="session") as by_session:
        settings = through(by_session, fresh)
        wiring.migrate(settings)

        with closing(Database(settings, "community", event_table=post_events)) as db:
            assert db.fetch("SELECT count(*) FROM posts", {}) == [{"count": 0}]


@pytest.mark.parametrize("ignored", ["", "options"], ids=["refuses options", "drops options"])
def test_a_pooler_that_the_settings_do_not_mention_is_explained(own, ignored):
    with PgBouncer(own.database_url, ignore_startup_parameters=ignored) as unannounced:
        settings = through(unannounced, own, database_pooler=False)

        with pytest.raises(StartupError, match="set WAYBILL_DATABASE_POOLER=true"):
            migrations.require_current(settings, "community", wiring.MIGRATIONS)
