"""The processor time of an API process that gets no calls beside a busy one, beside release 0.1.

Two community API processes and a worker share a database. One API takes the load of
`bench_pipeline`. The figure is the other's processor time, by the kernel's clock for that process
(Linux only), for each second from the first submit to the last receipt. It includes what the
process does anyway, such as its health checks.
"""

import time

from tests.benchmarks import load
from tests.benchmarks.measure import RELEASE, Comparison, in_turns
from tests.benchmarks.rig import beside_release


def run(options):
    callers, posts = (4, 200) if options.smoke else (load.CALLERS, 2000)
    with beside_release(["hook"]) as rigs:
        for rig in rigs.values():
            rig.supervisor.run(rig.program("idle_api", "community_svc", "serve"))
        sides = {side: (rig, rig.members(callers)) for side, rig in rigs.items()}
        found = in_turns(options.rounds, sides, lambda side: _idle_cost(*side, posts))
    work = "Processor time of an idle API process beside a busy one"
    yield Comparison(work, RELEASE, "ms/s", **found, at_most=0.1)


def _idle_cost(rig, members, count):
    community_id, pid = rig.community("hook"), rig.supervisor.pids()["idle_api"]
    before, started = processor_seconds(pid), time.monotonic()
    load.submit(rig.address("community_api"), members, community_id, count)
    rig.wait_for_receipts(community_id, count)
    return 1000 * (processor_seconds(pid) - before) / (time.monotonic() - started)


def processor_seconds(pid):
    """The clock is that of C's clock_getcpuclockid. /proc counts only in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)
