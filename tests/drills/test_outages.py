"""Postgres or MinIO goes away or goes silent, and comes back. No service is restarted.

The services reach both through proxies. A connection that a silent proxy has swallowed stays open
and dead, so a service has to notice that by itself.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import grpc
import pytest
import urllib3
from grpc_health.v1 import health_pb2, health_pb2_grpc

from shared.rpc.server import LIVENESS
from tests.support.calls import APPROVAL, COMMUNITY, Refusal, new_id
from tests.support.community_world import content, delivery
from tests.support.deployment import Deployment, review, send_file, upload
from tests.support.make_media import photo
from tests.support.servers import running_servers
from tests.support.stack import running_stack
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually
from waybill.devstack.inbox import Inbox

FAULTS = pytest.mark.parametrize("fault", [TcpProxy.down, TcpProxy.silent])
PHOTO = photo()
# Shorter than the services' own timeouts, and than the least that libpq allows for connecting.
SHORT_DEADLINE_SECONDS = 1.6
SETTINGS = {
    "WAYBILL_DATABASE_TIMEOUT_SECONDS": 4,
    "WAYBILL_S3_TIMEOUT_SECONDS": 4,
    "WAYBILL_SEND_TIMEOUT_SECONDS": 60,
    "WAYBILL_LEASE_SECONDS": 120,
}
# Each API and the community worker listen for wake-ups, and the workers on five queues.
LISTENERS = 8


@pytest.fixture(scope="module")
def site():
    with ExitStack() as cleanup:
        servers = cleanup.enter_context(running_servers())
        postgres = cleanup.enter_context(TcpProxy(urlsplit(servers.database_url).port))
        minio = cleanup.enter_context(TcpProxy(int(servers.store.endpoint.partition(":")[2])))
        external = {
            "WAYBILL_DATABASE_URL": postgres.in_place_of_upstream(servers.database_url),
            "WAYBILL_S3_ENDPOINT": minio.in_place_of_upstream(servers.store.endpoint),
            "WAYBILL_S3_PUBLIC_ENDPOINT": servers.store.endpoint,
            "WAYBILL_S3_ACCESS_KEY": servers.store.administrator.access_key,
            "WAYBILL_S3_SECRET_KEY": servers.store.administrator.secret_key,
        }
        stack = cleanup.enter_context(running_stack(SETTINGS | external))
        deployment = Deployment(stack.community, stack.approval, stack.inbox, stack.jwt_secret)
        cleanup.enter_context(closing(deployment))
        yield SimpleNamespace(stack=stack, deployment=deployment, postgres=postgres, minio=minio)


def until_answered(call):
    def attempt():
        try:
            return call()
        except Refusal as refusal:
            if refusal.reason != "UNAVAILABLE":
                raise

    return eventually(attempt, timeout=120)


class Persistent:
    """Repeats each call that is UNAVAILABLE, as the error asks."""

    def __init__(self, actor):
        self._actor = actor

    def __getattr__(self, rpc):
        def call(**fields):
            if "expected_version" in fields:
                fields.setdefault("operation_id", new_id())
            return until_answered(partial(getattr(self._actor, rpc), **fields))

        return call


class Team:
    def __init__(self, site):
        self.site, self.inbox, self.pids = site, Inbox(site.stack.inbox), site.stack.pids
        tenant = site.deployment.tenant()
        self.room = tenant.id
        self.hasty = tenant.actor("member", "reviewer", "librarian", "operator")
        self.patient = Persistent(self.hasty)
        for name in ("open", "vetted"):
            terms = {
                "channel": "inbox",
                "destination": self.room,
                "require_approval": name != "open",
            }
            self.patient.PutCommunity(community={"community_id": name} | terms)
        self.media = upload(self.patient, PHOTO)

    def submission(self, media, community_id="open"):
        return {
            "operation_id": new_id(),
            "community_id": community_id,
            "media_id": media.media_id,
            "alt_text": "A cairn",
            "has_posting_rights": True,
        }

    def once(self, post, condition):
        def read():
            current = self.patient.GetPost(post_id=post.post_id).post
            return condition(current) and current

        return eventually(read, timeout=120, interval=0.2)

    def assert_announced_once(self, post):
        sent = self.once(post, lambda post: delivery(post) == "SENT")
        assert sent.announcement.attempts == len(self.inbox.messages(post_id=post.post_id)) == 1

    def assert_has_copies(self, post):
        copied = self.once(post, lambda p: p.attachment.poster.url and p.attachment.playback.url)
        assert urllib3.request("GET", copied.attachment.playback.url).status == 200

    def assert_everything_works_in_the_same_processes(self):
        """This takes both APIs, four job queues, the feed's follower and the outbox."""
        media = upload(self.patient, PHOTO)
        post = self.patient.SubmitPost(**self.submission(media, "vetted")).post
        assert content(post) == "PENDING_APPROVAL"
        review(self.patient, media)
        self.assert_announced_once(post)
        self.assert_has_copies(post)
        eventually(lambda: self.listeners() == LISTENERS)
        eventually(lambda: self.health() == ["SERVING"] * 2)
        assert self.site.stack.pids == self.pids
        for name, log in self.site.stack.logs().items():
            assert "call crashed" not in log, name
            assert "duty failed" not in log, name

    def listeners(self):
        """An API listens only once a call has waited. In the other, the follower's do."""
        cursor = self.patient.ListPostEvents(page_size=200).cursor
        self.patient.ListPostEvents(after=cursor, page_size=200, wait={"nanos": 10**8})
        return self.site.postgres.listeners()

    def health(self, service=""):
        request = health_pb2.HealthCheckRequest(service=service)
        replies = [
            health_pb2_grpc.HealthStub(channel).Check(request, timeout=30)
            for channel in self.site.deployment.channels
        ]
        return [health_pb2.HealthCheckResponse.ServingStatus.Name(r.status) for r in replies]


def assert_unavailable(dependency, *calls):
    def is_refused_within(seconds, call):
        with pytest.raises(Refusal) as error:
            call(timeout=seconds)
        if error.value.code is grpc.StatusCode.DEADLINE_EXCEEDED:
            return False
        assert error.value.reason == "UNAVAILABLE"
        assert error.value.metadata == {"dependency": dependency}
        assert error.value.retry.retry_delay.ToMilliseconds()
        return True

    def check(call):
        assert is_refused_within(60, call)
        # A busy machine can make a right answer late, but cannot make a late one punctual.
        eventually(lambda: is_refused_within(SHORT_DEADLINE_SECONDS, call))

    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(check, calls))


@FAULTS
def test_without_postgres_calls_are_unavailable_and_nothing_is_lost(site, fault):
    team = Team(site)
    actor, refused_post = team.hasty, team.submission(team.media)
    team.inbox.set_fault(team.room, "stall")
    in_flight = team.patient.SubmitPost(**team.submission(team.media)).post
    eventually(lambda: team.inbox.messages(post_id=in_flight.post_id))
    calls = [
        partial(actor.SubmitPost, **refused_post),
        partial(actor.GetPost, post_id=in_flight.post_id, wait={"seconds": 30}),
        actor.ListPosts,
        actor.at(COMMUNITY).GetQueueStats,
        partial(actor.CreateUpload, operation_id=new_id(), size_bytes=1),
        partial(actor.RetrieveMedia, media_id=team.media.media_id),
        partial(actor.ClaimNextReview, operation_id=new_id()),
        actor.at(APPROVAL).ListJobs,
    ]
    with fault(site.postgres):
        # The receipt now arrives while it cannot be saved.
        team.inbox.clear_fault(team.room)
        assert_unavailable("database", *calls)
        eventually(lambda: team.health() == ["NOT_SERVING"] * 2)
        assert team.health(LIVENESS) == ["SERVING"] * 2
    team.assert_announced_once(in_flight)
    team.assert_announced_once(team.patient.SubmitPost(**refused_post).post)
    team.assert_everything_works_in_the_same_processes()


@FAULTS
def test_without_minio_only_calls_that_need_it_are_unavailable(site, fault):
    team = Team(site)
    actor, sent = team.hasty, send_file(team.patient, PHOTO)
    new_upload = {"operation_id": new_id(), "size_bytes": len(PHOTO)}
    with fault(site.minio):
        assert_unavailable(
            "object store",
            partial(actor.CreateUpload, **new_upload),
            partial(actor.CompleteUpload, media_id=sent.media_id),
            actor.Reconcile,
        )
        review(actor, team.media)
        post = actor.SubmitPost(**team.submission(team.media)).post
        team.assert_announced_once(post)

        def copy_was_interrupted():
            jobs = actor.at(COMMUNITY).ListJobs(kind="copy_poster").jobs
            return any("object store" in job.last_error for job in jobs)

        eventually(copy_was_interrupted, interval=0.2)
        assert team.health() == ["SERVING"] * 2
    assert len(team.patient.CreateUpload(**new_upload).parts) == 1
    assert team.patient.CompleteUpload(media_id=sent.media_id).media.version > sent.version
    team.assert_has_copies(post)
    team.assert_everything_works_in_the_same_processes()
