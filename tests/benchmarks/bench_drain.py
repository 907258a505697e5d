"""A backlog of 640 posts to a receiver that takes 200 ms, with one, two and four workers.

Four workers run throughout, with the default 16 sends each. Three channels lead to the receiver,
and are configured in one, two and all four of them. The posts wait for their photo's approval,
which queues them all in one commit. The time runs from the first webhook's arrival until the
last receipt is stored. Each added worker should bring at least 0.8 of the first one's rate.
"""

import time
from functools import partial

from tests.benchmarks import load
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import running_rig
from tests.support.deployment import review, upload
from tests.support.make_media import photo

CHANNELS_OF_WORKERS = (["one", "two", "four"], ["two", "four"], ["four"], ["four"])


def rate(rig, channel, count):
    author, reviewer = rig.tenant.actor("member"), rig.tenant.actor("reviewer")
    community_id = rig.community(channel, require_approval=True)
    media = upload(author, photo())
    callers = [load.Member(author.token, media.media_id)] * 4
    load.submit(rig.address("community_api"), callers, community_id, count)
    review(reviewer, reviewer.GetMedia(media_id=media.media_id).media)
    rig.wait_for_receipts(community_id, count)
    ended = time.monotonic()
    return count / (ended - min(rig.check_receipts(community_id, count)))


def run(options):
    posts = 64 if options.smoke else 640
    with running_rig(*CHANNELS_OF_WORKERS, receiver_seconds=0.2) as rig:
        rate(rig, "four", posts // 4)  # Warms every worker up.
        rates = interleave(
            options.rounds,
            **{channel: partial(rate, rig, channel, posts) for channel in CHANNELS_OF_WORKERS[0]},
        )
    for workers, target in (("two", 1.6), ("four", 3.2)):
        work = f"Draining to a 200 ms receiver, {workers} workers"
        yield Comparison(
            work, "one worker", "posts/s", rates[workers], rates["one"], at_least=target
        )
