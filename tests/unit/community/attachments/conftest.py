from contextlib import closing

import pytest

from approval_svc import wiring
from tests.support.approval import approval_settings, open_desk
from tests.support.loopback_http import free_port


@pytest.fixture(scope="session")
def approval(migrated):
    settings = approval_settings(migrated, listen=f"127.0.0.1:{free_port()}")
    wiring.migrate(settings)
    parts = wiring.Parts(settings)
    with wiring.serve(settings), closing(parts), closing(parts.jobs()) as jobs:
        yield settings.listen, jobs


@pytest.fixture
def desk(migrated, approval):
    with open_desk(migrated, approval[1]) as opened:
        yield opened


@pytest.fixture
def following_world(make_world, desk, approval, monkeypatch):
    """Its follower talks gRPC to a real approval service."""
    monkeypatch.setattr("community_svc.attachments.follower._WAIT_SECONDS", 0.01)
    world = make_world(tenant_id=desk.tenant.id, approval_address=approval[0])
    world.author = world.tenant.bearing(desk.member.token, desk.member.id)
    return world
