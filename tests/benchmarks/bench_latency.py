"""One post on an idle system, from submit to receipt, beside the `SubmitPost` call alone.

Both are timed at the caller. With `wait`, the call returns once the worker has claimed the post,
the receiver has answered, the receipt is committed and the API has read it back. Without, it
returns once the post is committed. The post's photo is already copied. Before each call the last
post has been sent and the system has rested for 100 ms. A round's figure is the median of 20.
"""

import statistics
import time
from functools import partial

import grpc

from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import running_rig
from tests.support.deployment import WAIT
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub

_REST_SECONDS = 0.1


def median(rig, member, calls, expected_state, **fields):
    community_id, times = rig.community("hook"), []
    with grpc.insecure_channel(rig.address("community_api")) as channel:
        stub = CommunityPostServiceStub(channel)
        grpc.channel_ready_future(channel).result()
        for _ in range(calls):
            request = member.submission(community_id, **fields)
            time.sleep(_REST_SECONDS)
            started = time.perf_counter()
            post = stub.SubmitPost(request, metadata=member.metadata).post
            times.append(1000 * (time.perf_counter() - started))
            assert post.announcement.state == expected_state
            stub.GetPost(
                pb.GetPostRequest(post_id=post.post_id, wait=WAIT), metadata=member.metadata
            )
    rig.check_receipts(community_id, calls)
    return statistics.median(times)


def run(options):
    calls = 3 if options.smoke else 20
    with running_rig(["hook"]) as rig:
        timed = partial(median, rig, *rig.members(1), calls)
        to_receipt = partial(timed, pb.DELIVERY_STATE_SENT, wait=WAIT)
        to_receipt()  # Opens the connections and prepares the statements.
        times = interleave(
            options.rounds, to_receipt=to_receipt, call=partial(timed, pb.DELIVERY_STATE_QUEUED)
        )
    yield Comparison(
        "One post, submit to receipt",
        "one SubmitPost call",
        "ms",
        times["to_receipt"],
        times["call"],
        at_most=6,
    )
