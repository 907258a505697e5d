import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.upgrade.replies")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def servers():
    """Real Postgres and MinIO. `servers.fresh()` gives an empty database and buckets on them."""
    from tests.support.servers import running_servers

    with running_servers() as running:
        yield running
