from contextlib import ExitStack, closing

import pytest

from approval_svc import wiring
from tests.support.approval import approval_settings, open_desk


@pytest.fixture(scope="session")
def approval_servers(servers):
    """A migrated database and a bucket on which no worker runs."""
    own = servers.fresh()
    wiring.migrate(approval_settings(own))
    return own


@pytest.fixture(scope="session")
def approval_jobs(approval_servers):
    parts = wiring.Parts(approval_settings(approval_servers))
    with closing(parts), closing(parts.jobs()) as jobs:
        yield jobs


@pytest.fixture
def desk_with(approval_servers, approval_jobs):
    """Opens a desk with other settings than the defaults."""
    with ExitStack() as cleanup:
        yield lambda **settings: cleanup.enter_context(
            open_desk(approval_servers, approval_jobs, **settings)
        )


@pytest.fixture
def desk(desk_with):
    return desk_with()
