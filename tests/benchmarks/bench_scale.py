"""Search, lists, claims and feeds at 1,000,000 rows, beside the same at 100,000.

Each size is a database with that many media, media events, posts and post events (see seeding.py),
vacuumed and analysed, and has its own two API processes. No worker runs. The two share a Postgres
that has the local stack's settings, but for `shared_buffers`: that is a quarter of the machine's
memory, as is usual for a database server, and not 128 MB.

A figure is the 95th percentile of a round's calls, made one at a time and timed at the caller, for
pages of 20. The sizes take turns call by call, with arguments drawn from one seed (see queries.py).
A first round warms the processes up and is not counted.
"""

import random
import signal
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import psycopg

from tests.benchmarks import seeding
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.queries import Queries
from tests.benchmarks.studio import timed
from tests.support.deployment import Deployment
from tests.support.servers import running_servers
from tests.support.stack import clean_environment, is_alive
from tests.support.waiting import eventually
from waybill.devstack import probes
from waybill.devstack.accounts import SERVICES
from waybill.devstack.ports import Ports
from waybill.devstack.supervisor import Program, Supervisor


def run(options):
    large, small, calls = (10_000, 5000, 10) if options.smoke else (1_000_000, 100_000, 60)
    with running_servers() as servers, ExitStack() as cleanup:
        _size_buffers(servers.database_url)
        ours = cleanup.enter_context(seeded(servers, large))
        theirs = cleanup.enter_context(seeded(servers.fresh(), small))
        for name in ours:
            one_round = partial(p95s, calls, ours=ours[name], theirs=theirs[name])
            one_round()
            figures = zip(*(one_round() for _ in range(options.rounds)), strict=True)
            work = f"{name}, p95 at 1,000,000 rows"
            yield Comparison(work, "100,000 rows", "ms", *map(list, figures), at_most=2)


def p95s(calls, **queries):
    found = interleave(calls, **{side: partial(timed, query) for side, query in queries.items()})
    figures = []
    for results in found.values():
        seconds, counts = zip(*results, strict=True)
        assert any(counts), "every reply was empty"
        figures.append(1000 * statistics.quantiles(seconds, n=20, method="inclusive")[-1])
    return figures


def _size_buffers(url):
    megabytes = psutil.virtual_memory().total // 4 // 2**20
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute(f"ALTER SYSTEM SET shared_buffers = '{megabytes}MB'")
        postmaster = psutil.Process(conn.info.backend_pid).parent()
    # The setting takes a restart, and its supervisor starts the server again.
    postmaster.send_signal(signal.SIGINT)
    eventually(lambda: not is_alive(postmaster.pid) and probes.postgres_answers(url))


@contextmanager
def seeded(servers, rows, **options):
    """The queries, by name, of API processes whose database has been given `rows` of each kind."""
    url = servers.database_url
    with _apis(servers) as addresses:
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda service: seeding.seed(url, service, rows, **options), SERVICES))
        with seeding.connected(url, "public") as conn:
            conn.exec_driver_sql("VACUUM ANALYZE")
            conn.exec_driver_sql("CHECKPOINT")
        positions = {service: seeding.feed_positions(url, service) for service in SERVICES}
        with closing(Deployment(**addresses, inbox=None, jwt_secret=servers.jwt_secret)) as apis:
            yield Queries(apis.tenant(seeding.TENANT), rows, random.Random(1)).by_name(positions)


@contextmanager
def _apis(servers):
    ports = Ports(any_free=True)
    addresses = {service: ports.address(service) for service in SERVICES}

    def program(service, command):
        listen, metrics = addresses[service], ports.address(f"{service} metrics")
        environment = clean_environment(
            **servers.environment(service),
            WAYBILL_LISTEN=listen,
            WAYBILL_METRICS_LISTEN=metrics,
            WAYBILL_APPROVAL_ADDRESS=addresses["approval"],
        )
        return Program(
            f"{service}_{command}",
            [sys.executable, "-P", "-m", f"{service}_svc", command],
            environment,
            is_ready=partial(probes.api_is_ready, listen, metrics) if command == "serve" else None,
        )

    with tempfile.TemporaryDirectory(prefix="waybill-") as scratch:
        supervisor = Supervisor(Path(scratch, "logs"))
        try:
            for command in ("migrate", "serve"):
                supervisor.run(*(program(service, command) for service in SERVICES))
            yield addresses
        finally:
            supervisor.stop()
