"""Plain posts from the first submit to the last stored receipt, beside release 0.1.

Each has a Postgres, an API process and a worker of its own, and the load of `bench_pipeline`. The
release is installed from git history.
"""

import time
from functools import partial

from tests.benchmarks import load
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import beside_release


def rate(rig, members, count):
    community_id = rig.community("hook")
    started = load.submit(rig.address("community_api"), members, community_id, count)
    rig.wait_for_receipts(community_id, count)
    seconds = time.monotonic() - started
    rig.check_receipts(community_id, count)
    return count / seconds


def run(options):
    callers, posts = (4, 40) if options.smoke else (load.CALLERS, 2000)
    with beside_release(["hook"]) as rigs:
        now, before = (partial(rate, rig, rig.members(callers)) for rig in rigs.values())
        for warm_up in (now, before):
            warm_up(posts // 10)
        rates = interleave(options.rounds, now=partial(now, posts), before=partial(before, posts))
    work = f"Submit to stored receipt, {posts:,} posts"
    yield Comparison(work, "release 0.1", "posts/s", rates["now"], rates["before"], at_least=0.9)
