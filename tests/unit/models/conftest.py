"""Both APIs in this process, behind real gRPC servers. The tests do the workers' part.

MODEL_TEST_SCALE=20 makes each test try twenty times as many examples, and shrink what fails.
"""

import os
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from hypothesis import Phase, settings

from approval_svc import wiring as approval
from community_svc import wiring as community
from tests.support.approval import approval_settings, open_desk
from tests.support.community_world import community_settings, running_world
from tests.support.loopback_http import free_port
from tests.support.webhook_receiver import WebhookReceiver

SCALE = int(os.environ.get("MODEL_TEST_SCALE", "1"))


@pytest.fixture(scope="session")
def effort():
    """Hypothesis settings for so many examples in a quick run."""
    phases = [Phase.generate, Phase.shrink] if SCALE > 1 else [Phase.generate]
    return lambda examples, **more: settings(max_examples=examples * SCALE, phases=phases, **more)


@pytest.fixture(scope="module")
def approval_api(servers):
    own, address = servers.fresh(), f"127.0.0.1:{free_port()}"
    serving = approval_settings(own, listen=address)
    approval.migrate(serving)
    community.migrate(community_settings(own))
    with (
        approval.serve(serving),
        closing(approval.Parts(serving)) as parts,
        closing(parts.jobs()) as jobs,
        open_desk(own, jobs) as desk,
    ):
        yield SimpleNamespace(servers=own, address=address, desk=desk)


@pytest.fixture(scope="module")
def open_world(approval_api, tmp_path_factory):
    """Takes keys for the webhook channel, and settings. Returns a world and its receiver."""
    with ExitStack() as cleanup:

        def open_one(channel, **settings):
            deduplicate = "dedupe_window_seconds" in channel
            receiver = cleanup.enter_context(WebhookReceiver(deduplicate=deduplicate))
            config, name = tmp_path_factory.mktemp("channels") / "toml", f"hook-{receiver.port}"
            config.write_text(receiver.toml(name, **channel))
            settings["approval_address"] = approval_api.address
            world = running_world(approval_api.servers, name, config, **settings)
            return cleanup.enter_context(world), receiver

        yield open_one
