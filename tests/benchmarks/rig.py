"""Waybill's real processes, with default settings, on a Postgres and a MinIO of their own."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg
import urllib3

from tests.benchmarks import receiver
from tests.benchmarks.load import Member
from tests.support.calls import new_id
from tests.support.deployment import Deployment, upload
from tests.support.loopback_http import channel_toml
from tests.support.make_media import photo
from tests.support.servers import running_servers
from tests.support.stack import clean_environment
from tests.support.waiting import eventually
from tests.upgrade import release
from waybill.devstack import probes
from waybill.devstack.ports import Ports
from waybill.devstack.supervisor import Program, Supervisor

TENANT = "acme"
NEIGHBOUR = "neighbour"
# A channel to the receiver that no worker has, so that its announcements stay queued.
UNSERVED = "unserved"
RECEIPTS = """
    SELECT post_id::text, message_id
    FROM community.posts JOIN community.announcements USING (post_id)
    WHERE (posts.tenant_id, posts.community_id, posts.content_state) = ('acme', %s, 'VISIBLE')
      AND delivery_state = 'SENT'
"""
RELEASED_RECEIPTS = """
    SELECT post_id::text, message_id FROM community.posts
    WHERE (tenant_id, community_id, content_state) = ('acme', %s, 'VISIBLE')
      AND delivery_state = 'SENT'
"""
_PATIENCE_SECONDS = 1200


class Rig:
    def __init__(self, servers, folder, cleanup, python):
        self._python = python
        self._receipts = RECEIPTS if python[0] == sys.executable else RELEASED_RECEIPTS
        self.servers = servers
        self._folder = folder
        self._ports = Ports(any_free=True)
        self.address = self._ports.address
        self.receiver_url = f"http://{self.address('receiver')}/"
        self.database = cleanup.enter_context(
            psycopg.connect(servers.database_url, autocommit=True)
        )
        self.supervisor = Supervisor(folder / "logs")
        cleanup.callback(self.supervisor.stop)
        deployment = Deployment(
            self.address("community_api"), self.address("approval_api"), None, servers.jwt_secret
        )
        self.tenant = cleanup.enter_context(closing(deployment)).tenant(TENANT)

    def start(self, workers, receiver_seconds):
        for setting in ("fsync", "synchronous_commit"):
            assert self.database.execute(f"SHOW {setting}").fetchone() == ("on",)

        def channels(name, served):
            url = f"{self.receiver_url}?seconds={receiver_seconds}"
            tenants = [TENANT, NEIGHBOUR]
            keys = {"kind": "webhook", "url": url, "secret": receiver.SECRET, "tenants": tenants}
            path = self._folder / f"{name}.toml"
            path.write_text("".join(channel_toml(channel, **keys) for channel in served))
            return {"WAYBILL_CONFIG": path}

        def service(name, command, **variables):
            account = name.partition("_")[0]
            return self.program(name, f"{account}_svc", command, account=account, **variables)

        self.supervisor.run(
            service("approval_migrate", "migrate"),
            service("community_migrate", "migrate"),
            Program(
                "receiver",
                [sys.executable, "-m", receiver.__name__, str(self._ports.port("receiver"))],
                clean_environment(),
                partial(probes.http_answers, f"{self.receiver_url}count/none"),
            ),
        )
        self.supervisor.run(
            service("approval_api", "serve"),
            service("approval_worker", "work"),
            service("community_api", "serve", **channels("api", {UNSERVED}.union(*workers))),
            *(
                service(f"community_worker_{number}", "work", **channels(number, served))
                for number, served in enumerate(workers, 1)
            ),
        )

    def program(self, name, module, command, account="community", **variables):
        """A process with a service's settings and commands. It is ready once its metrics are."""
        metrics = self.address(f"{name} metrics")
        environment = clean_environment(
            **self.servers.environment(account),
            WAYBILL_LISTEN=self.address(name),
            WAYBILL_METRICS_LISTEN=metrics,
            WAYBILL_APPROVAL_ADDRESS=self.address("approval_api"),
            **variables,
        )
        is_ready = None if command == "migrate" else partial(probes.metrics_answer, metrics)
        return Program(name, [*self._python, "-m", module, command], environment, is_ready)

    def community(self, channel, **terms):
        """The id of a new community."""
        community = {"community_id": f"club-{new_id()[:8]}", "channel": channel, **terms}
        self.tenant.actor("operator").PutCommunity(community=community)
        return community["community_id"]

    def members(self, count):
        """Each has a token, and a photo that an earlier post has had copied."""
        community_id, content = self.community(UNSERVED), photo()

        def join(number):
            actor = self.tenant.actor("member", name=f"member-{number}")
            member = Member(actor.token, upload(actor, content).media_id)
            post_id = actor.SubmitPost(member.submission(community_id)).post.post_id

            def copied():
                attachment = actor.GetPost(post_id=post_id).post.attachment
                return attachment.poster.url and attachment.playback.url

            eventually(copied, _PATIENCE_SECONDS, interval=0.25)
            return member

        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(join, range(count)))

    def wait_for_receipts(self, community_id, count, query=None, database=None):
        """Until the receiver has `count` posts, and the database as many receipts."""
        query = query or self._receipts
        stored = partial((database or self.database).execute, f"SELECT count(*) FROM ({query})")
        eventually(lambda: self._ask("count", community_id) >= count, _PATIENCE_SECONDS, 0.02)
        eventually(lambda: stored([community_id]).fetchone()[0] >= count, interval=0.01)

    def check_receipts(self, community_id, count, query=None, database=None):
        """Each post arrived once, and has the receipt that it was given. Returns arrival times."""
        times, post_ids = zip(*self._ask("arrivals", community_id), strict=True)
        receipts = dict(
            (database or self.database).execute(query or self._receipts, [community_id]).fetchall()
        )
        assert len(post_ids) == len(receipts) == count, (len(post_ids), len(receipts), count)
        assert receipts == {post_id: f"message-{post_id}" for post_id in post_ids}
        return times

    def _ask(self, what, community_id):
        return urllib3.request("GET", f"{self.receiver_url}{what}/{community_id}").json()


@contextmanager
def running_rig(*workers, receiver_seconds=0, python=(sys.executable,)):
    """One community worker for each argument, which lists the channels that it serves."""
    with ExitStack() as cleanup:
        servers = cleanup.enter_context(running_servers())
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="waybill-")))
        rig = Rig(servers, folder, cleanup, python)
        rig.start(workers, receiver_seconds)
        yield rig


@contextmanager
def beside_release(*workers, **options):
    """This tree's rig and release 0.1's, by the names that `Comparison` has for their figures."""
    with (
        running_rig(*workers, **options) as ours,
        running_rig(*workers, **options, python=release.python()) as theirs,
    ):
        yield {"ours": ours, "theirs": theirs}
