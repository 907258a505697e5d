"""These tests know a deployment only by its endpoints, so they run against docker compose too."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.support.deployment import Deployment
from tests.support.stack import running_stack
from waybill.devstack.inbox import Inbox

ENDPOINTS = (
    "WAYBILL_COMMUNITY_ADDRESS",
    "WAYBILL_APPROVAL_ADDRESS",
    "WAYBILL_INBOX_URL",
    "WAYBILL_JWT_SECRET",
)


@pytest.fixture(scope="session")
def deployment():
    with ExitStack() as cleanup:
        if ENDPOINTS[0] in os.environ:
            endpoints = [os.environ[name] for name in ENDPOINTS]
        else:
            stack = cleanup.enter_context(running_stack())
            endpoints = [stack.community, stack.approval, stack.inbox, stack.jwt_secret]
        yield cleanup.enter_context(closing(Deployment(*endpoints)))


@pytest.fixture
def tenant(deployment):
    return deployment.tenant()


@pytest.fixture(scope="session")
def inbox(deployment):
    return Inbox(deployment.inbox_url)
