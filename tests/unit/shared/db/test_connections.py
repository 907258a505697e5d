"""A database that is silent, stuck or demoted costs a call its deadline and no more.

The database's own timeout is an hour here, so a wait that ignored the deadline would not end.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlalchemy as sa

from community_svc import wiring
from shared.db.connections import Database
from shared.errors import Contention, Outage
from shared.process import deadline, tenancy
from tests.support.community_world import community_settings
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually

WRITE = "UPDATE media_feed SET cursor = cursor"


@pytest.fixture(scope="module")
def migrated(servers):
    own = servers.fresh()
    wiring.migrate(community_settings(own))
    return own


@pytest.fixture
def proxy(migrated):
    with TcpProxy(urlsplit(migrated.database_url).port) as running:
        yield running


@pytest.fixture
def db(migrated, proxy):
    url = proxy.in_place_of_upstream(migrated.direct_url("community"))
    settings = community_settings(
        migrated, database_url=url, database_direct_url=None, database_timeout_seconds=3600
    )
    with closing(Database(settings, "community")) as database:
        write(database)
        yield database


def write(db, seconds=60):
    with deadline.within(seconds), db.transaction() as conn:
        return conn.exec_driver_sql(WRITE).rowcount


def test_a_silent_server_is_given_up_on_old_and_new_connections(db, proxy):
    with proxy.silent():
        for _ in range(2):
            with pytest.raises(Outage):
                write(db, seconds=0.3)
    assert write(db) == 1


def test_a_statement_that_was_given_up_does_not_keep_its_server_process(migrated, db):
    waiting = (
        "SELECT FROM pg_locks WHERE relation = 'community.media_feed'::regclass AND NOT granted"
    )
    with psycopg.connect(migrated.database_url) as blocker:
        blocker.execute("LOCK community.media_feed")
        with pytest.raises(Outage):
            write(db, seconds=0.3)
        eventually(lambda: not blocker.execute(waiting).rowcount)


def test_a_primary_that_has_become_read_only_is_an_outage_and_is_left(db):
    with db.connect() as conn:
        conn.exec_driver_sql("SET default_transaction_read_only = on")
    with pytest.raises(Outage):
        write(db)
    assert write(db) == 1


def test_a_single_statement_meets_the_same_outages_and_leaves_their_connections(db, proxy):
    def fetch(seconds=60):
        with deadline.within(seconds):
            return db.fetch(f"{WRITE} RETURNING true AS done", {})

    db.fetch("SELECT set_config('default_transaction_read_only', 'on', false)", {})
    with pytest.raises(Outage):
        fetch()
    assert fetch() == [{"done": True}]
    with proxy.silent(), pytest.raises(Outage):
        fetch(seconds=0.3)
    assert fetch() == [{"done": True}]


def test_a_statement_timeout_is_contention_and_no_outage(migrated):
    settings = community_settings(migrated, database_timeout_seconds=0.5)
    with closing(Database(settings, "community")) as db:
        with pytest.raises(Contention) as error:
            db.fetch("SELECT pg_sleep(60)", {})
        assert (error.value.reason, error.value.metadata) == (
            "OVERLOADED",
            {"contention": "statement timeout"},
        )
        with pytest.raises(Contention), db.transaction() as conn:
            conn.exec_driver_sql("SELECT pg_sleep(60)")


@pytest.mark.parametrize(("has_neighbours", "connections"), [(False, 10), (True, 8)])
def test_running_out_of_connections_is_contention_and_no_outage(db, has_neighbours, connections):
    with tenancy.acting_for("loud", has_neighbours=has_neighbours), ExitStack() as held:
        for _ in range(connections):
            held.enter_context(db.connect())
        with pytest.raises(Contention, match="no free connection"):
            write(db, seconds=0.05)
        if has_neighbours:
            with tenancy.acting_for("quiet", has_neighbours=True):
                assert write(db) == 1


def test_running_out_of_time_behind_a_silent_server_is_an_outage(db, proxy):
    with proxy.silent():
        for seconds in (0.3, 0):
            with pytest.raises(Outage):
                write(db, seconds)
    assert write(db) == 1
    with pytest.raises(Contention):
        write(db, seconds=0)


def test_a_deadlock_is_contention_and_no_outage(db):
    both_hold_one = Barrier(2)

    def lock(first, second):
        with db.transaction() as conn:
            conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({first})")
            both_hold_one.wait()
            conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({second})")

    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(lock, 1, 2), pool.submit(lock, 2, 1)]
    (victim,) = filter(None, (call.exception() for call in calls))
    assert (type(victim), victim.metadata) == (Contention, {"contention": "deadlock"})


def test_a_value_past_a_limit_of_postgres_is_our_fault_and_no_outage(db):
    too_long_for_an_index = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 999) n)"
    with pytest.raises(sa.exc.OperationalError), db.connect() as conn:
        conn.exec_driver_sql(f"INSERT INTO channel_rates VALUES ({too_long_for_an_index}, now())")
