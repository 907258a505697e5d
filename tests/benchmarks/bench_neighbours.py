"""One tenant's `SubmitPost` while another tenant floods the same server, beside the same when idle.

A flood is 64 callers in a process of their own, who each call again as soon as they are answered.
They read pages of 200 posts, submit posts, or wait for events that never come. The quiet tenant
starts a call every 25 ms or so, from half a second into the flood. A round's figure is the median
of 20. All posts stay queued.
"""

import asyncio
import multiprocessing
import random
import statistics
import time
from collections import Counter
from contextlib import closing, contextmanager
from functools import partial

import grpc
import uvloop

from tests.benchmarks.load import CALLERS, Member, submit
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.rig import NEIGHBOUR, UNSERVED, running_rig
from tests.support.calls import COMMUNITY, new_id
from tests.support.deployment import Deployment, upload
from tests.support.make_media import photo
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub

_PAGE_SIZE = 200
_PROCESSES = multiprocessing.get_context("spawn")


def run(options):
    calls = 3 if options.smoke else 20
    with (
        running_rig(["hook"]) as rig,
        closing(grpc.insecure_channel(address := rig.address("community_api"))) as channel,
        closing(
            Deployment(address, rig.address("approval_api"), None, rig.servers.jwt_secret)
        ) as deployment,
        _flooder(address) as flooding,
    ):
        (loud,), crowded = rig.members(1), rig.community(UNSERVED)
        submit(address, [loud] * 8, crowded, _PAGE_SIZE)
        actor = deployment.tenant(NEIGHBOUR).actor("member", "operator")
        actor.PutCommunity(community={"community_id": "quiet", "channel": UNSERVED})
        quiet = Member(actor.token, upload(actor, photo()).media_id)
        stub = CommunityPostServiceStub(channel)
        # A third tenant, whose feed stays empty.
        idler = Member(deployment.tenant().actor("operator").token, "")

        def milliseconds():
            request = quiet.submission("quiet")
            # At random, so as not to fall into step with the flood.
            time.sleep(random.uniform(0, 0.05))
            started = time.perf_counter()
            stub.SubmitPost(request, metadata=quiet.metadata)
            return (time.perf_counter() - started) * 1000

        def median():
            return statistics.median(milliseconds() for _ in range(calls))

        def beside(*flood):
            with flooding(*flood):
                time.sleep(0.5)
                return median()

        page = pb.ListPostsRequest(community_id=crowded, page_size=_PAGE_SIZE)
        floods = {
            "large lists": ("ListPosts", loud, page),
            "submits": ("SubmitPost", loud, loud.submission(crowded)),
            "waiting calls": (
                "ListPostEvents",
                idler,
                pb.ListPostEventsRequest(wait={"seconds": 1}),
            ),
        }
        median()  # Opens the connections and prepares the statements.
        contenders = {name: partial(beside, *flood) for name, flood in floods.items()}
        times = interleave(options.rounds, idle=median, **contenders)
    for name in floods:
        work = f"SubmitPost beside another tenant's flood of {name}"
        yield Comparison(work, "an idle server", "ms", times[name], times["idle"], at_most=5)


@contextmanager
def _flooder(address):
    orders, far_end = _PROCESSES.Pipe()
    process = _PROCESSES.Process(target=_flood_on_order, args=(address, far_end), daemon=True)
    process.start()

    @contextmanager
    def flooding(rpc, member, request):
        orders.send((rpc, member, request))
        orders.recv()
        yield
        orders.send("stop")
        answers = orders.recv()
        assert set(answers) <= {"OK", "RESOURCE_EXHAUSTED"}, answers
        assert answers["OK"] or rpc == "ListPostEvents", answers

    try:
        yield flooding
    finally:
        process.kill()


def _flood_on_order(address, orders):
    while True:
        orders.send(uvloop.run(_flood(address, orders, *orders.recv())))


async def _flood(address, orders, rpc, member, request):
    answers, stopping = Counter(), asyncio.Event()

    async def call_again_and_again(method):
        while not stopping.is_set():
            if rpc == "SubmitPost":
                request.operation_id = new_id()
            call = method(request.SerializeToString(), metadata=member.metadata, timeout=4)
            answers[(await call.code()).name] += 1

    async with grpc.aio.insecure_channel(address) as channel:
        method = channel.unary_unary(f"/{COMMUNITY.full_name}/{rpc}")
        callers = asyncio.gather(*(call_again_and_again(method) for _ in range(CALLERS)))
        orders.send("started")
        await asyncio.to_thread(orders.recv)
        stopping.set()
        # The server ends every call, even one that is cancelled, and the next round needs it idle.
        await callers
    return answers
