from contextlib import ExitStack

import pytest

from community_svc import wiring
from tests.support.calls import new_id
from tests.support.community_world import community_settings, running_world
from tests.support.webhook_receiver import WebhookReceiver


@pytest.fixture(scope="session")
def migrated(servers):
    fresh = servers.fresh()
    wiring.migrate(community_settings(fresh))
    return fresh


@pytest.fixture
def receiver():
    with WebhookReceiver() as running:
        yield running


@pytest.fixture
def make_world(migrated, receiver, tmp_path):
    """Takes keys for the webhook channel, and settings."""
    with ExitStack() as cleanup:

        def make(channel=None, **settings):
            name = f"hook-{new_id()[:8]}"
            config = tmp_path / f"{name}.toml"
            config.write_text(receiver.toml(name, **channel or {}) + receiver.toml(f"{name}-other"))
            return cleanup.enter_context(running_world(migrated, name, config, **settings))

        yield make


@pytest.fixture
def world(make_world):
    return make_world()
