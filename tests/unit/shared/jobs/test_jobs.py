"""The job runner on real Postgres, which it reaches through a proxy that can fail."""

import threading
from collections import Counter
from contextlib import ExitStack, closing
from importlib import import_module
from urllib.parse import urlsplit

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from community_svc import wiring
from shared.db.connections import Database
from shared.errors import Contention, Outage
from shared.jobs.claims import Claims, Failure
from shared.jobs.queue import Job, JobKind, defer
from shared.jobs.runner import GiveUp, JobRunner, TryLater
from shared.process.background import Background
from tests.support.calls import new_id
from tests.support.community_world import community_settings
from tests.support.settings import settings_from
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually

QUICK = {"lease_seconds": 3, "send_timeout_seconds": 1, "database_timeout_seconds": 2}
FAULTS = pytest.mark.parametrize("fault", [TcpProxy.down, TcpProxy.silent])


class Bench:
    """A queue of its own. A job's variant names it, and `work[name]` is what it does."""

    def __init__(self, servers, cleanup):
        self._servers, self._cleanup = servers, cleanup
        self.kind = JobKind("test", queue=new_id())
        self.work, self.runs = {}, Counter()
        self.direct = self.database()[1]
        url = servers.environment("community")["WAYBILL_DATABASE_URL"]
        self.proxy = cleanup.enter_context(TcpProxy(urlsplit(url).port))
        self.proxied_url = self.proxy.in_place_of_upstream(url)

    def database(self, **overrides):
        settings = community_settings(self._servers, **overrides)
        return settings, self._cleanup.enter_context(closing(Database(settings, "community")))

    def start_worker(self, concurrency=2, **overrides):
        overrides = QUICK | {"database_url": self.proxied_url, "poll_seconds": 0.1} | overrides
        (settings, db), background = self.database(**overrides), Background()
        JobRunner(db, settings, {self.kind: self._handle}, concurrency).start(background)
        self._cleanup.callback(background.stop, 30)
        return background

    def _handle(self, job):
        self.runs[job.variant] += 1
        self.work[job.variant]()

    def defer(self, name, work=lambda: None, tenant="acme"):
        self.work[name] = work
        with self.direct.transaction() as conn:
            defer(conn, self.kind, Job(tenant, variant=name))

    def defer_held(self, name):
        """A job that runs until the event that this returns is set."""
        release = threading.Event()
        self._cleanup.callback(release.set)
        self.defer(name, release.wait)
        eventually(lambda: self.runs[name])
        return release

    def sql(self, statement, *parameters):
        with psycopg.connect(self.direct.conninfo, row_factory=namedtuple_row) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def jobs(self, condition="true"):
        query = f"SELECT * FROM procrastinate_jobs WHERE queue_name = %s AND {condition}"
        return self.sql(query, self.kind.queue)

    def hurry(self):
        hurry = "UPDATE procrastinate_jobs SET scheduled_at = now() WHERE queue_name = %s"
        self.sql(hurry, self.kind.queue)


@pytest.fixture(scope="module")
def migrated(servers):
    own = servers.fresh()
    wiring.migrate(community_settings(own))
    return own


@pytest.fixture
def bench(migrated):
    with ExitStack() as cleanup:
        yield Bench(migrated, cleanup)


def raising(error):
    def work():
        raise error

    return work


def test_a_job_exists_only_if_its_transaction_commits(bench):
    def defer_and_fail():
        with bench.direct.transaction() as conn:
            defer(conn, bench.kind, Job("acme"))
            raise KeyError

    with pytest.raises(KeyError):
        defer_and_fail()
    assert bench.jobs() == []
    bench.defer("kept")
    assert len(bench.jobs()) == 1


def test_a_database_that_is_too_slow_to_take_a_job_is_contention(bench):
    def defer_with_little_time():
        with bench.direct.transaction() as conn:
            conn.exec_driver_sql("SET LOCAL statement_timeout = 100")
            defer(conn, bench.kind, Job("acme"))

    with bench.direct.transaction() as blocker:
        blocker.exec_driver_sql("LOCK procrastinate_jobs")
        with pytest.raises(Contention):
            defer_with_little_time()


@pytest.mark.parametrize(
    ("error", "runs", "stored"),
    [(GiveUp("it cannot be done"), 1, "it cannot be done"), (KeyError("a caption"), 3, "KeyError")],
)
def test_a_failing_job_gives_up_and_keeps_no_text_of_the_fault(bench, error, runs, stored):
    bench.start_worker(job_max_failures=3)
    bench.defer("doomed", raising(error))
    [job] = eventually(lambda: bench.hurry() or bench.jobs("status = 'failed'"))
    assert (bench.runs["doomed"], job.args["last_error"]) == (runs, stored)


@pytest.mark.parametrize("error", [Outage("object store"), TryLater("not yet")])
def test_waiting_for_something_uses_up_no_tries(bench, error):
    bench.start_worker(job_max_failures=2)
    bench.defer("patient", raising(error))
    eventually(lambda: bench.hurry() or bench.runs["patient"] > 4)
    bench.work["patient"] = lambda: None
    eventually(lambda: bench.hurry() or not bench.jobs())


def test_as_many_jobs_run_at_once_as_the_concurrency_says(bench):
    together = threading.Barrier(40, timeout=30)
    for number in range(together.parties):
        bench.defer(str(number), together.wait)
    bench.start_worker(concurrency=together.parties, lease_seconds=60)
    eventually(lambda: together.broken or not bench.jobs())
    assert not together.broken


def test_tenants_take_turns_and_each_ones_jobs_start_in_order(bench):
    bench.start_worker(concurrency=1)
    release = bench.defer_held("first")
    for number in range(200):
        bench.defer(f"acme {number}")
    for name in ("zenith 0", "zenith 1", "abbey 0"):
        bench.defer(name, tenant=name.split()[0])
    release.set()
    eventually(lambda: not bench.jobs(), timeout=60)
    turns = ["first", "zenith 0", "abbey 0", "acme 0", "zenith 1"]
    assert list(bench.runs) == turns + [f"acme {number}" for number in range(1, 200)]


@pytest.mark.parametrize("service", ["community", "approval"])
def test_a_claim_reads_a_few_rows_however_long_the_backlog(servers, service):
    own = servers.fresh()
    module = import_module(f"{service}_svc.wiring")
    environment = own.environment(service) | {"WAYBILL_APPROVAL_ADDRESS": "127.0.0.1:1"}
    settings = settings_from(module.Settings, environment, database_pool_size=1)
    module.migrate(settings)
    backlog = """
        INSERT INTO procrastinate_jobs (queue_name, task_name, args)
        SELECT 'queue', 'kind', jsonb_build_object('tenant_id', %(tenant)s::text)
        FROM generate_series(1, %(count)s) RETURNING id"""
    rows_read = """
        SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_user_tables
        WHERE relid = 'procrastinate_jobs'::regclass"""

    def rows_read_so_far():
        db.fetch("SELECT pg_stat_force_next_flush()", {})
        return db.fetch(rows_read, {})[0]["rows"]

    with closing(Database(settings, service)) as db:
        claims = Claims(db, "queue", ["kind"])
        claims.heartbeat()
        with db.connect() as conn:
            conn.exec_driver_sql("ALTER TABLE procrastinate_jobs SET (autovacuum_enabled = off)")
            conn.exec_driver_sql("VACUUM ANALYZE procrastinate_jobs")
        # An idle worker polls, and Postgres may keep the plan that suited the empty table.
        assert not any(claims.take_next() for _ in range(20))
        db.fetch(backlog, {"tenant": "loud", "count": 5000})
        db.fetch(backlog, {"tenant": "quiet", "count": 1})
        before = rows_read_so_far()
        turns = [claims.take_next().args["tenant_id"] for _ in range(4)]
        assert turns == ["loud", "quiet", "loud", "loud"]
        assert 0 < rows_read_so_far() - before < 40


def test_a_job_that_is_not_due_or_of_an_unknown_kind_is_left_alone(bench):
    with bench.direct.transaction() as conn:
        defer(conn, JobKind("of a later release", bench.kind.queue), Job("acme"))
    bench.defer("later", raising(TryLater("not yet", seconds=3600)))
    bench.start_worker()
    eventually(lambda: bench.jobs("scheduled_at > now() + interval '59 minutes'"))
    bench.defer("now")
    eventually(lambda: len(bench.jobs()) == 2)
    assert bench.runs == {"later": 1, "now": 1}
    assert sorted(job.attempts for job in bench.jobs("status = 'todo'")) == [0, 1]


def test_a_job_whose_claim_was_never_answered_is_run_all_the_same(bench):
    bench.start_worker()
    bench.defer_held("long")
    bench.work["lost"] = lambda: None
    bench.sql(
        """INSERT INTO procrastinate_jobs (queue_name, task_name, status, worker_id, args)
           SELECT queue_name, task_name, status, worker_id, args || '{"variant": "lost"}'
           FROM procrastinate_jobs WHERE queue_name = %s""",
        bench.kind.queue,
    )
    eventually(lambda: bench.runs["lost"])
    assert bench.runs["long"] == 1


def test_a_failure_reported_after_a_rescue_does_not_undo_the_next_run(bench):
    late, prompt = (Claims(bench.direct, bench.kind.queue, [bench.kind.name]) for _ in range(2))
    bench.defer("contested")
    late.heartbeat()
    claim = late.take_next()
    prompt.heartbeat()
    prompt.rescue([], lease_seconds=0)
    assert prompt.take_next().id == claim.id
    late.finish(claim, Failure("too late", 1, retry_seconds=None))
    assert [(job.status, job.args.get("last_error")) for job in bench.jobs()] == [("doing", None)]


def test_a_worker_that_is_stopping_keeps_its_lease_and_starts_nothing(bench):
    background = bench.start_worker()
    release = bench.defer_held("long")
    background.stop(0)
    [(stopped,)] = bench.sql("SELECT now() + interval '0.5 seconds'")
    heard = f"SELECT id FROM procrastinate_workers WHERE last_heartbeat > '{stopped}'"
    eventually(lambda: bench.jobs(f"worker_id IN ({heard})"))
    bench.defer("next")
    release.set()
    background.stop(30)
    assert [(job.args["variant"], job.status) for job in bench.jobs()] == [("next", "todo")]


def test_the_job_of_a_worker_that_is_gone_is_run_by_another(bench):
    bench.defer("orphan")
    bench.sql(
        """WITH gone AS (
               INSERT INTO procrastinate_workers (last_heartbeat)
               VALUES (now() - interval '4 seconds') RETURNING id)
           UPDATE procrastinate_jobs SET status = 'doing', worker_id = (SELECT id FROM gone)
           WHERE queue_name = %s""",
        bench.kind.queue,
    )
    bench.start_worker()
    eventually(lambda: not bench.jobs())
    assert bench.runs["orphan"] == 1


@FAULTS
def test_a_long_job_that_spans_an_outage_holds_up_no_other_and_keeps_its_lease(bench, fault):
    bench.start_worker()
    release = bench.defer_held("long")
    with fault(bench.proxy):
        eventually(lambda: bench.jobs(f"worker_id IN ({_workers_last_heard('<')})"))
    bench.defer("next")
    eventually(lambda: bench.runs["next"], timeout=30)
    eventually(lambda: bench.jobs(f"worker_id IN ({_workers_last_heard('>')})"))
    release.set()
    eventually(lambda: not bench.jobs())
    assert bench.runs["long"] == 1


def _workers_last_heard(than, seconds=3):
    ago = f"now() - interval '{seconds} seconds'"
    return f"SELECT id FROM procrastinate_workers WHERE last_heartbeat {than} {ago}"


def test_after_an_outage_workers_do_not_take_each_others_running_jobs(bench):
    bench.start_worker(concurrency=1, lease_seconds=6)
    release = bench.defer_held("long")
    bench.start_worker(lease_seconds=6)
    eventually(lambda: bench.proxy.listeners() == 2)
    with bench.proxy.down():
        eventually(lambda: bench.jobs(f"worker_id IN ({_workers_last_heard('<', 6)})"))
    eventually(lambda: bench.jobs(f"worker_id IN ({_workers_last_heard('>')})"))
    release.set()
    eventually(lambda: not bench.jobs())
    assert bench.runs["long"] == 1


@FAULTS
def test_a_result_that_could_not_be_saved_is_saved_later_without_a_second_run(bench, fault):
    bench.start_worker()
    release = bench.defer_held("finished in the dark")
    with fault(bench.proxy):
        release.set()
        eventually(lambda: bench.jobs(f"worker_id IN ({_workers_last_heard('<')})"))
    eventually(lambda: not bench.jobs(), timeout=30)
    assert bench.runs["finished in the dark"] == 1


@FAULTS
def test_a_worker_hears_of_new_jobs_again_after_an_outage(bench, fault):
    bench.start_worker(poll_seconds=3600)
    eventually(bench.proxy.listeners)
    with fault(bench.proxy):
        bench.defer("while nobody listened")
    eventually(lambda: not bench.jobs(), timeout=30)
    bench.defer("afterwards")
    eventually(lambda: not bench.jobs(), timeout=30)


@FAULTS
def test_a_worker_stops_during_an_outage(bench, fault):
    background = bench.start_worker()
    eventually(bench.proxy.listeners)
    with fault(bench.proxy):
        background.stop(30)
        assert not [t for t in threading.enumerate() if bench.kind.queue in t.name]
