"""`SubmitPost` at 64 callers, beside an RPC that does nothing.

Each caller is a member with a token and a photo of their own, and has one call in flight. The
photo has been posted before. Every call commits a new post with its operation, queued announcement
and event. The worker is paused; `bench_pipeline` measures its part.

In the second row each call has a media of its own, which the community service knows as if from
the feed, and so also orders its two copies.

The baseline gets the same requests from the same callers, on a server from `shared.server`. It
decodes them and answers with an empty message: it checks no token, and neither logs nor counts.
"""

import time
from contextlib import ExitStack

import psutil

from tests.benchmarks import load
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import UNSERVED, running_rig

_SAVED = """
    SELECT count(*) FROM community.announcements
    JOIN community.post_events USING (post_id, community_id)
    WHERE community_id = %s AND delivery_state = 'QUEUED' AND type = 'SUBMITTED'
"""
_NEW_MEDIA = """
    INSERT INTO community.media_states (media_id, tenant_id, version, state, uploader_id, kind)
    SELECT gen_random_uuid(), tenant_id, version, state, uploader_id, kind
    FROM community.media_states, generate_series(1, %s) WHERE media_id = %s RETURNING media_id::text
"""


def run(options):
    callers, posts = (4, 40) if options.smoke else (load.CALLERS, 4000)
    with running_rig([]) as rig, ExitStack() as cleanup:
        rig.supervisor.run(rig.program("empty_api", "tests.benchmarks.baselines.empty", "serve"))
        members = rig.members(callers)
        worker = psutil.Process(rig.supervisor.pids()["community_worker_1"])
        worker.suspend()
        cleanup.callback(worker.resume)
        # As the worker would keep it. With a stale table, each submit asks the approval service.
        rig.database.execute("UPDATE community.media_feed SET level_time = now() + '1 day'")

        def rate(api, community_id, count, media_ids=None):
            started = load.submit(rig.address(api), members, community_id, count, media_ids)
            return count / (time.monotonic() - started)

        def waybill(count=posts, media_ids=None):
            community_id = rig.community(UNSERVED)
            result = rate("community_api", community_id, count, media_ids)
            assert rig.database.execute(_SAVED, [community_id]).fetchone() == (count,)
            return result

        def first_posts():
            each = -(-posts // callers)
            new = [rig.database.execute(_NEW_MEDIA, [each, m.media_id]).fetchall() for m in members]
            return waybill(media_ids=[[media_id for (media_id,) in rows] for rows in new])

        def empty(count=2 * posts):
            return rate("empty_api", "club", count)

        for warm_up in (waybill, empty):
            warm_up(posts // 10)
        rates = interleave(options.rounds, again=waybill, first=first_posts, empty=empty)
    for name, note in (("again", ""), ("first", ", each a media's first post")):
        work = f"SubmitPost, {callers} callers{note}"
        yield Comparison(
            work, "an empty RPC", "calls/s", rates[name], rates["empty"], at_least=0.25
        )
