"""Service processes started one by one, as an operator would, on provisioned servers.

with Installation(servers.fresh(), tmp_path) as site:
    site.migrate()
    site.start("approval serve", "approval work", WAYBILL_LEASE_SECONDS=20)
    site.tenant().actor("member").ListMedia()
    site.run("community serve", WAYBILL_JWT_SECRET="").stderr
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc

from tests.support import make_media
from tests.support.calls import APPROVAL, COMMUNITY, REVIEW, OverChannel, Tenant, new_id
from tests.support.deployment import upload
from tests.support.stack import clean_environment
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.devstack.ports import Ports
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub
from waybill.v1.media_review_pb2_grpc import MediaReviewServiceStub

EVERYTHING = ("approval serve", "approval work", "community serve", "community work")
_CHANNEL_OPTIONS = [("grpc.max_reconnect_backoff_ms", 500), ("grpc.use_local_subchannel_pool", 1)]


class Installation(ExitStack):
    """Has one chat channel, `team`, whose other end is `chat`."""

    def __init__(self, servers, folder):
        super().__init__()
        self.servers, self.folder = servers, folder
        self.ports = Ports(any_free=True)
        self.chat = self.enter_context(WebhookReceiver())
        self.environments = {name: servers.environment(name) for name in servers.accounts}
        self.environments["community"] |= {
            "WAYBILL_APPROVAL_ADDRESS": self.address("approval"),
            "WAYBILL_CONFIG": folder / "channels.toml",
        }
        self.write_channels()
        self._processes = {}
        self.callback(lambda: self.stop(*self._processes))

    def write_channels(self, **keys):
        (self.folder / "channels.toml").write_text(self.chat.toml("team", **keys))

    def address(self, service):
        return self.ports.address(service)

    def metrics_address(self, name):
        return self.ports.address(f"{name} metrics")

    def migrate(self):
        with ThreadPoolExecutor() as pool:
            for result in pool.map(self.run, ("approval migrate", "community migrate")):
                assert result.returncode == 0, result.stderr

    def run(self, name, **variables):
        """Run a command that is expected to end by itself."""
        options = self._options(name, variables)
        return subprocess.run(**options, capture_output=True, text=True, timeout=200)

    def start(self, *names, **variables):
        for name in names:
            with (self.folder / f"{name}.log").open("w") as log:
                options = self._options(name, variables)
                self._processes[name] = subprocess.Popen(**options, stdout=log, stderr=log)
        for name in names:
            self._wait_for(name)

    def stop(self, *names):
        processes = [self._processes.pop(name) for name in names]
        for process in processes:
            process.terminate()
        with ExitStack() as cleanup:
            for process in processes:
                cleanup.callback(process.kill)
            return [process.wait(120) for process in processes]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def channel(self, service, credentials=None):
        address = self.address(service)
        return self.enter_context(
            grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
            if credentials
            else grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        )

    def tenant(self, credentials=None):
        community = CommunityPostServiceStub(self.channel("community", credentials))
        approval = self.channel("approval", credentials)
        return Tenant(
            self.servers.jwt_secret,
            OverChannel(COMMUNITY, community),
            OverChannel(APPROVAL, MediaApprovalServiceStub(approval)),
            OverChannel(REVIEW, MediaReviewServiceStub(approval)),
        )

    def _wait_for(self, name):
        process = self._processes[name]
        eventually(lambda: process.poll() is not None or '"started"' in self.log(name), 200)
        assert process.poll() is None, self.log(name)

    def _options(self, name, variables):
        # A third word tells replicas apart.
        service, command, *_ = name.split()
        listening = {
            "WAYBILL_LISTEN": self.address(service),
            "WAYBILL_METRICS_LISTEN": self.metrics_address(name),
        }
        return {
            "args": [sys.executable, "-m", f"{service}_svc", command],
            "env": clean_environment(**listening | self.environments[service] | variables),
        }


def ready_to_post(tenant):
    """Set up a community. Returns a member, and the fields of a SubmitPost that they can make."""
    community = {"community_id": "garden", "channel": "team", "destination": "garden"}
    tenant.actor("operator").PutCommunity(community=community)
    member = tenant.actor("member")
    media = upload(member, make_media.photo())
    return member, lambda: {
        "operation_id": new_id(),
        "community_id": "garden",
        "text": "First rose of the year",
        "media_id": media.media_id,
        "alt_text": "A red rose",
        "has_posting_rights": True,
    }
