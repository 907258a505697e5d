"""What `bench_submit`, `bench_latency` and `bench_drain` time, beside release 0.1.

Each side has servers and processes of its own. `SubmitPost` goes to a channel that no worker has.
"""

import time

from tests.benchmarks import bench_drain, bench_latency, load
from tests.benchmarks.measure import RELEASE, Comparison, in_turns
from tests.benchmarks.rig import UNSERVED, beside_release
from tests.support.deployment import WAIT
from waybill.v1 import community_post_pb2 as pb


def run(options):
    callers, posts, calls, backlog = (4, 40, 3, 16) if options.smoke else (64, 2000, 20, 640)
    with beside_release(["hook"]) as rigs:
        sides = {side: (rig, rig.members(callers)) for side, rig in rigs.items()}
        times = in_turns(options.rounds, sides, lambda side: _to_receipt(*side, calls))
        yield Comparison("One post, submit to receipt", RELEASE, "ms", **times, at_most=1.1)
        rates = in_turns(options.rounds, sides, lambda side: _submits(*side, posts))
        yield Comparison(
            f"SubmitPost, {callers} callers", RELEASE, "calls/s", **rates, at_least=0.9
        )
    with beside_release(*bench_drain.CHANNELS_OF_WORKERS, receiver_seconds=0.2) as rigs:
        for channel, workers in (("one", "one worker"), ("four", "four workers")):
            rates = in_turns(options.rounds, rigs, bench_drain.rate, channel, backlog)
            work = f"Draining to a 200 ms receiver, {workers}"
            yield Comparison(work, RELEASE, "posts/s", **rates, at_least=0.9)


def _to_receipt(rig, members, calls):
    return bench_latency.median(rig, members[0], calls, pb.DELIVERY_STATE_SENT, wait=WAIT)


def _submits(rig, members, count):
    started = load.submit(rig.address("community_api"), members, rig.community(UNSERVED), count)
    return count / (time.monotonic() - started)
