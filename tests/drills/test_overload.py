"""Ten times as many callers as a service admits, beside other tenants, and a long backlog.

OVERLOAD_CAPACITY=128 tries the default capacity. With -s, each crowd prints what it was told.
"""

import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager

import grpc
import psutil
import psycopg
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.calls import Refusal, new_id
from tests.support.community_world import delivery
from tests.support.deployment import WAIT, Deployment, upload
from tests.support.make_media import photo
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.v1 import community_post_pb2 as community_pb
from waybill.v1 import media_approval_pb2 as approval_pb

CAPACITY = int(os.environ.get("OVERLOAD_CAPACITY", "16"))
CALLERS = 10 * CAPACITY
MIB = 2**20
# Makes each request nearly as large as one may be: an unknown field, which the service must hold.
BALLAST = b"\xfa\x7f" + b"\x80\xa0\x0f" + bytes(0x3D000)
SERVICES = pytest.mark.parametrize("service", ["community", "approval"])


@pytest.fixture(scope="module")
def receiver():
    with WebhookReceiver() as running:
        yield running


@pytest.fixture(scope="module")
def stack(receiver):
    settings = {
        "WAYBILL_MAX_CONCURRENT_CALLS": CAPACITY,
        # Calls are held up here on purpose, which must not count as an outage.
        "WAYBILL_DATABASE_TIMEOUT_SECONDS": 120,
        "WAYBILL_SEND_TIMEOUT_SECONDS": 120,
        "WAYBILL_LEASE_SECONDS": 240,
    }
    with running_stack(settings, receiver.toml("narrow", concurrency=2)) as running:
        yield running


@pytest.fixture(scope="module")
def deployment(stack):
    with closing(Deployment(stack.community, stack.approval, None, stack.jwt_secret)) as reached:
        yield reached


@pytest.fixture
def actor(deployment):
    return deployment.tenant().actor("member", "operator")


class Crowd:
    """Callers who each call again as soon as they are answered, with no backing off."""

    def __init__(self, channel, path, token, request, size):
        self.answers = Counter()
        self._method = channel.unary_unary(path)
        self._metadata = [("authorization", f"Bearer {token}")]
        self._request, self._size = request, size
        self._lock, self._leaving, self._left = threading.Lock(), False, threading.Semaphore(0)

    def __enter__(self):
        for _ in range(self._size):
            self._call()
        return self

    def __exit__(self, *exception):
        self._leaving = True
        for _ in range(self._size):
            assert self._left.acquire(timeout=200)

    def _call(self):
        call = self._method.future(self._request(), metadata=self._metadata, timeout=180)
        call.add_done_callback(self._note)

    def _note(self, call):
        answer = "OK"
        if call.code() is not grpc.StatusCode.OK:
            refusal = Refusal(call.code(), call.details(), call.trailing_metadata())
            says_when = refusal.retry.retry_delay.ToMilliseconds()
            answer = refusal.reason if says_when else str(refusal)
        with self._lock:
            self.answers[answer] += 1
        if self._leaving:
            self._left.release()
        else:
            self._call()


def channel_of(deployment, service):
    return deployment.channels[service == "approval"]


def is_healthy(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=180)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


@contextmanager
def holding_up_writes(stack, service):
    with psycopg.connect(stack.database_url) as connection:
        connection.execute(f"LOCK {service}.operations")
        yield


def open_community(actor, name, channel="inbox"):
    actor.PutCommunity(community={"community_id": name, "channel": channel, "destination": name})
    return {"community_id": name, "alt_text": "A cairn", "has_posting_rights": True}


def ready_to_post(actor):
    return open_community(actor, "hikers") | {"media_id": upload(actor, photo()).media_id}


@SERVICES
def test_at_ten_times_its_capacity_a_service_sheds_load_and_stays_healthy(
    stack, deployment, actor, service
):
    if service == "community":
        # Without alt text, so that no announcements are left for the next test to wait behind.
        fields = open_community(actor, "hikers") | {"alt_text": ""}
        fields["media_id"] = upload(actor, photo()).media_id
        path, request_type = "CommunityPostService/SubmitPost", community_pb.SubmitPostRequest
    else:
        fields = {"size_bytes": 1}
        path, request_type = "MediaApprovalService/CreateUpload", approval_pb.CreateUploadRequest

    def request():
        return request_type(operation_id=new_id(), **fields).SerializeToString() + BALLAST

    channel, pids = channel_of(deployment, service), stack.pids
    process = psutil.Process(pids[f"{service}_api"])
    idle = peak = process.memory_info().rss

    def has_heard(answer, times):
        nonlocal peak
        peak = max(peak, process.memory_info().rss)
        assert is_healthy(channel), crowd.answers
        return crowd.answers[answer] >= times

    crowd = Crowd(channel, f"/waybill.v1.{path}", actor.token, request, CALLERS)
    with crowd:
        # However fast the machine is, no call that is admitted can end for now.
        with holding_up_writes(stack, service):
            eventually(lambda: has_heard("OVERLOADED", 2 * CALLERS), timeout=200)
        eventually(lambda: has_heard("OK", 2 * CAPACITY), timeout=200)
    print(f"\n{service}: {dict(crowd.answers)}; RSS from {idle // MIB} to {peak // MIB} MiB")

    assert set(crowd.answers) == {"OK", "OVERLOADED"}
    # What is in flight may be held twice, as received and as parsed. What was refused is let go.
    assert peak - idle < 2 * CALLERS * len(BALLAST) + 64 * MIB
    table, column = ("posts", "author_id") if service == "community" else ("media", "uploader_id")
    with psycopg.connect(stack.database_url) as connection:
        saved = connection.execute(f"SELECT FROM {service}.{table} WHERE {column} = %s", [actor.id])
        assert saved.rowcount == crowd.answers["OK"]
    assert stack.pids == pids


@SERVICES
def test_waiters_cannot_take_all_the_threads(deployment, actor, service):
    if service == "community":
        wait_for_events, ordinary_call = actor.ListPostEvents, actor.ListPosts
    else:
        wait_for_events, ordinary_call = actor.ListMediaEvents, actor.ListMedia
    answered = []

    def wait():
        try:
            answered.append(wait_for_events(wait=WAIT))
        except Refusal as refusal:
            answered.append(refusal.reason)

    waiters = [threading.Thread(target=wait) for _ in range(2 * CAPACITY)]
    for waiter in waiters:
        waiter.start()
    eventually(lambda: len(answered) >= len(waiters) - CAPACITY // 2)
    for _ in range(CAPACITY):
        ordinary_call()
    assert len(answered) < len(waiters), "these calls were served while others waited"

    media = upload(actor, photo())
    actor.SubmitPost(operation_id=new_id(), media_id=media.media_id, **open_community(actor, "a"))
    for waiter in waiters:
        waiter.join()
    assert answered[-1].events
    assert {answer for answer in answered if isinstance(answer, str)} <= {"OVERLOADED"}


def test_a_tenant_that_has_filled_the_server_and_its_pool_keeps_nobody_else_out(
    stack, deployment, actor
):
    neighbour = deployment.tenant().actor("member")
    neighbour.ListMedia()

    def request():
        return approval_pb.CreateUploadRequest(operation_id=new_id(), size_bytes=1)

    path = "/waybill.v1.MediaApprovalService/CreateUpload"
    channel = channel_of(deployment, "approval")
    crowd = Crowd(channel, path, actor.token, lambda: request().SerializeToString(), 2 * CAPACITY)
    with ExitStack() as calling, holding_up_writes(stack, "approval"):
        calling.enter_context(crowd)
        eventually(lambda: crowd.answers["OVERLOADED"] > CALLERS)
        for _ in range(20):
            neighbour.ListMedia()
        assert set(crowd.answers) == {"OVERLOADED"}


def test_a_tenant_that_has_every_place_to_wait_gives_one_up_to_another(deployment, actor):
    neighbour, places = deployment.tenant().actor("member", "operator"), CAPACITY // 2
    with ThreadPoolExecutor(places + 2) as pool:
        waits = [pool.submit(actor.ListPostEvents, wait=WAIT) for _ in range(places + 1)]
        ended = as_completed(waits)
        assert not next(ended).result().events, "the one too many"
        neighbours_wait = pool.submit(neighbour.ListPostEvents, wait=WAIT)
        assert not next(ended).result().events, "the one that made room"
        neighbour.SubmitPost(operation_id=new_id(), **ready_to_post(neighbour))
        assert neighbours_wait.result().events
        actor.SubmitPost(operation_id=new_id(), **ready_to_post(actor))
    assert sum(bool(wait.result().events) for wait in waits) == places - 1


def test_another_tenants_calls_overtake_a_flood_of_large_lists(deployment, actor):
    neighbour = deployment.tenant().actor("member", "operator")
    flood, own = ready_to_post(actor), ready_to_post(neighbour)
    for _ in range(200):
        actor.SubmitPost(operation_id=new_id(), **flood)
    assert len(actor.ListPosts(community_id="hikers", page_size=200).posts) == 200
    request = community_pb.ListPostsRequest(community_id="hikers", page_size=200).SerializeToString
    path = "/waybill.v1.CommunityPostService/ListPosts"
    with Crowd(channel_of(deployment, "community"), path, actor.token, request, CAPACITY) as crowd:
        before = eventually(lambda: crowd.answers["OK"] > CAPACITY and crowd.answers["OK"])
        for _ in range(20):
            neighbour.SubmitPost(operation_id=new_id(), **own)
        lists_for_each_submit = (crowd.answers["OK"] - before) / 20
    print(f"\n{lists_for_each_submit} lists were answered during each of the neighbour's submits")
    # With equal turns for all calls, that is about as many as there are callers.
    assert lists_for_each_submit < CAPACITY / 4
    assert set(crowd.answers) <= {"OK", "OVERLOADED"}


def test_one_communitys_backlog_does_not_starve_another_on_the_same_channel(actor, receiver):
    media_id = upload(actor, photo()).media_id
    busy, quiet = (open_community(actor, name, "narrow") for name in ("busy", "quiet"))
    # The receiver answers nothing while this is held.
    with receiver.lock:
        for _ in range(100):
            actor.SubmitPost(operation_id=new_id(), media_id=media_id, **busy)
        post = actor.SubmitPost(operation_id=new_id(), media_id=media_id, **quiet).post
    eventually(lambda: len(receiver.announcements()) == 101, timeout=120)
    order = [event.data["community_id"] for event in receiver.announcements()]
    print(f"\nthe quiet community's post arrived as number {order.index('quiet') + 1} of 101")
    # Each free slot goes to it with even odds, so this fails by chance once in 2^28 runs.
    assert order.index("quiet") < 32
    assert delivery(actor.GetPost(post_id=post.post_id, wait=WAIT).post) == "SENT"
