"""5,000 posts from the first submit to the last stored receipt, beside three job queues.

Each contender is one API process and one worker, on the same Postgres, called by the same 64
members as in `bench_submit` and sending to the same receiver, which answers at once. All stay up
throughout, idle while it is not their turn, and keep the rows of earlier rounds.

The baselines share Waybill's gRPC server, token check, validation, metrics and call log. They
save a post once per operation id, in one commit with its job; the job sends a signed webhook and
saves the receipt. They look up no community or media, write no events, and would send a message
again after a crash.
"""

import time
from contextlib import ExitStack
from functools import partial

import psycopg

from tests.benchmarks import load
from tests.benchmarks.baselines import job
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import running_rig

TARGETS = {"PgQueuer": 1.3, "Procrastinate": 2, "DBOS": 2}


def start_baseline(rig, name):
    """Returns the URL of its database."""
    url = rig.servers.postgres.ensure_database(name.lower())
    variables = {"BASELINE_DATABASE_URL": url, "BASELINE_RECEIVER_URL": rig.receiver_url}
    module = f"tests.benchmarks.baselines.on_{name.lower()}"

    def program(role, command):
        return rig.program(f"{name}_{role}", module, command, **variables)

    rig.supervisor.run(program("migrate", "migrate"))
    rig.supervisor.run(program("api", "serve"), program("worker", "work"))
    return url


def run(options):
    callers, posts = (4, 40) if options.smoke else (load.CALLERS, 5000)
    with running_rig(["hook"]) as rig, ExitStack() as cleanup:
        members = rig.members(callers)

        def rate(api, *receipts, count=posts):
            community_id = rig.community("hook")
            started = load.submit(rig.address(api), members, community_id, count)
            rig.wait_for_receipts(community_id, count, *receipts)
            seconds = time.monotonic() - started
            rig.check_receipts(community_id, count, *receipts)
            return count / seconds

        contenders = {"Waybill": partial(rate, "community_api")}
        for name in TARGETS:
            database = psycopg.connect(start_baseline(rig, name), autocommit=True)
            cleanup.enter_context(database)
            contenders[name] = partial(rate, f"{name}_api", job.RECEIPTS, database)
        for warm_up in contenders.values():
            warm_up(count=posts // 20)
        rates = interleave(options.rounds, **contenders)
    for name, target in TARGETS.items():
        work = f"Submit to stored receipt, {posts:,} posts"
        yield Comparison(work, name, "posts/s", rates["Waybill"], rates[name], at_least=target)
