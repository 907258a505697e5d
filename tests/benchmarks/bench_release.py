"""Plain posts from the first submit to the last stored receipt, beside release 0.1.

Each has a Postgres, an API process and a worker of its own, and the load of `bench_pipeline`. The
release is installed from git history.
"""

import time
from functools import partial

from tests.benchmarks import load
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import RECEIPTS, running_rig
from tests.upgrade import release

RELEASED_RECEIPTS = """
    SELECT post_id::text, message_id FROM community.posts
    WHERE (tenant_id, community_id, content_state) = ('acme', %s, 'VISIBLE')
      AND delivery_state = 'SENT'
"""


def rate(rig, members, receipts, count):
    community_id = rig.community("hook")
    started = load.submit(rig.address("community_api"), members, community_id, count)
    rig.wait_for_receipts(community_id, count, receipts)
    seconds = time.monotonic() - started
    rig.check_receipts(community_id, count, receipts)
    return count / seconds


def run(options):
    callers, posts = (4, 40) if options.smoke else (load.CALLERS, 2000)
    with running_rig(["hook"]) as ours, running_rig(["hook"], python=release.python()) as theirs:
        now = partial(rate, ours, ours.members(callers), RECEIPTS)
        before = partial(rate, theirs, theirs.members(callers), RELEASED_RECEIPTS)
        for warm_up in (now, before):
            warm_up(posts // 10)
        rates = interleave(options.rounds, now=partial(now, posts), before=partial(before, posts))
    work = f"Submit to stored receipt, {posts:,} posts"
    yield Comparison(work, "release 0.1", "posts/s", rates["now"], rates["before"], at_least=0.9)
