import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.upgrade.replies")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# No test, and no process that one starts, may use the role of the machine that runs it.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# Beside the drills and the upgrade's tests: browsers, random histories, corpora of real files.
SLOW = (
    "console",
    "drills",
    "upgrade",
    "understanding",
    "unit/test_fingerprints.py",
    "unit/models",
    "unit/approval/decoding/test_ordinary_files.py",
    "integration/test_media_samples.py",
    "integration/test_ordinary_media.py",
)
TESTS = Path(__file__).parent
# They need the extra `understand`: `make test-understanding`.
collect_ignore = ["understanding"]


@pytest.hookimpl(tryfirst=True)  # Before -m selects by the marks.
def pytest_collection_modifyitems(items):
    for item in items:
        if any(item.path.is_relative_to(TESTS / each) for each in SLOW) or _uses_synapse(item):
            item.add_marker(pytest.mark.slow)
    # Their stack runs until the session ends, and its polling would slow whatever came after.
    # The outage drills go late too, apart from the chaos drill: each of the two fills both cores.
    items.sort(
        key=lambda item: (
            _folder(item) in ("console", "integration"),
            item.path.stem == "test_channel_outages",
        )
    )


def _folder(item):
    return item.path.relative_to(TESTS).parts[0]


def _uses_synapse(item):
    """As a fixture, as a server of the test's own, or as the conformance suite's `system`."""
    return (
        "synapse" in item.fixturenames
        or "Synapse" in item.function.__code__.co_names
        or (hasattr(item, "callspec") and item.callspec.params.get("system") == "matrix")
    )


@pytest.fixture(scope="session")
def servers():
    """This worker's own Postgres and MinIO. `servers.fresh()` gives an empty database and buckets.

    Workers cannot share a cluster: one's open transaction would hold back another's event feeds.
    """
    from tests.support.servers import running_servers

    with running_servers() as running:
        yield running


@pytest.fixture
def cloud(monkeypatch):
    """Any test that sets WAYBILL_S3_CREDENTIALS=chain takes this, which keeps it on loopback."""
    from tests.support.cloud import Cloud

    with Cloud(monkeypatch) as running:
        yield running


@pytest.fixture
def identity_provider():
    from tests.support.oidc import IdentityProvider

    with IdentityProvider() as provider:
        yield provider
