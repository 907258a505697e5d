"""`SubmitPost` at 64 callers, beside an RPC that does nothing.

Each caller is a member with a token and a photo of their own, and has one call in flight. The
photo has been posted before: a media's first post also orders its copies, which is not measured.
Every call commits a new post with its operation, queued announcement and event. No worker sends
those announcements; `bench_pipeline` measures that.

The baseline gets the same requests from the same callers, on a server from `shared.server`. It
decodes them and answers with an empty message: it checks no token, and neither logs nor counts.
"""

import time

from tests.benchmarks import load
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import UNSERVED, running_rig

_SAVED = """
    SELECT count(*) FROM community.posts JOIN community.post_events USING (post_id, community_id)
    WHERE community_id = %s AND delivery_state = 'QUEUED' AND type = 'SUBMITTED'
"""


def run(options):
    callers, posts = (4, 40) if options.smoke else (load.CALLERS, 4000)
    with running_rig([]) as rig:
        rig.supervisor.run(rig.program("empty_api", "tests.benchmarks.baselines.empty", "serve"))
        members = rig.members(callers)

        def rate(api, community_id, count):
            started = load.submit(rig.address(api), members, community_id, count)
            return count / (time.monotonic() - started)

        def waybill(count=posts):
            community_id = rig.community(UNSERVED)
            result = rate("community_api", community_id, count)
            assert rig.database.execute(_SAVED, [community_id]).fetchone() == (count,)
            return result

        def empty(count=2 * posts):
            return rate("empty_api", "club", count)

        for warm_up in (waybill, empty):
            warm_up(posts // 10)
        rates = interleave(options.rounds, waybill=waybill, empty=empty)
    yield Comparison(
        f"SubmitPost, {callers} callers",
        "an empty RPC, with no token check",
        "calls/s",
        rates["waybill"],
        rates["empty"],
        at_least=0.25,
    )
