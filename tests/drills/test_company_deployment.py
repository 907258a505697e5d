"""As a company would run it: with its own identity provider, pooler and object store.

.ci/check-wheel does the rest: it runs the main job from the server's wheel and git URL.
"""

import secrets
from uuid import uuid4

import psycopg
import pytest

from tests.support import light_client, make_media
from tests.support.calls import refused
from tests.support.installation import EVERYTHING, Installation
from tests.support.servers import running_servers
from tests.support.stack import run_waybill

PROVIDERS_CLAIMS = {
    "WAYBILL_JWT_SECRET": "",
    "WAYBILL_OIDC_TENANT": "acme",
    "WAYBILL_OIDC_ROLES_CLAIM": "realm_access.roles",
    "WAYBILL_OIDC_GROUP_ROLES": '{"/staff": ["member"]}',
}


def provision_as_on_a_managed_database(servers):
    """A database whose owner is no superuser. Returns that owner's URL."""
    password = secrets.token_hex(8)
    with psycopg.connect(servers.database_url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE manager LOGIN CREATEROLE PASSWORD '{password}'")
        superuser.execute("CREATE DATABASE managed OWNER manager")
        # So that the owner has to make the services' roles too.
        for account in servers.accounts.values():
            superuser.execute(f"ALTER ROLE {account.role} RENAME TO unused_{account.service}")
    address = servers.database_url.partition("@")[2].partition("/")[0]
    url = f"postgresql://manager:{password}@{address}/managed"
    passwords = {
        f"WAYBILL_{service.upper()}_DATABASE_PASSWORD": account.database_password
        for service, account in servers.accounts.items()
    }
    result = run_waybill("provision", "--database-only", WAYBILL_DATABASE_URL=url, **passwords)
    assert result.returncode == 0, result.stderr
    return url


@pytest.mark.timeout(600)
def test_the_light_client_posts_with_a_providers_token_behind_pgbouncer_on_seaweedfs(
    identity_provider, tmp_path
):
    python = light_client.oldest_environment(tmp_path / "venv")
    (tmp_path / "rose.jpg").write_bytes(make_media.photo())
    # As many as Entra ID lists, which makes a token of 11 kB.
    groups = ["/staff", *(str(uuid4()) for _ in range(199))]
    identity_provider.add_user(
        "ada", groups=groups, tenant="other", realm_access={"roles": ["service"]}
    )
    identity_provider.add_user("olu", realm_access={"roles": ["operator"]})

    with running_servers(pooler="pgbouncer", store="seaweedfs") as servers:
        servers.database_url = provision_as_on_a_managed_database(servers)
        with Installation(servers, tmp_path) as site:
            for variables in site.environments.values():
                variables |= identity_provider.environment | PROVIDERS_CLAIMS
            # One service has a way past the pooler, and the other has none.
            site.environments["approval"] |= {
                "WAYBILL_DATABASE_DIRECT_URL": "",
                "WAYBILL_DATABASE_POOLER": "true",
            }
            site.migrate()
            site.start(*EVERYTHING)
            tenant = site.tenant()
            operator = tenant.bearing(identity_provider.token("olu"))
            operator.PutCommunity(
                community={"community_id": "garden", "channel": "team", "destination": "garden"}
            )

            report = light_client.upload_and_post(
                python,
                community=site.address("community"),
                approval=site.address("approval"),
                token=identity_provider.token("ada"),
                file=tmp_path / "rose.jpg",
            )

            assert (report["author_id"], report["delivery_state"]) == ("ada", "DELIVERY_STATE_SENT")
            assert [each.data["text"] for each in site.chat.announcements()] == ["First roses"]
            assert "waybill-grpc" not in report["installed"]
            assert report["installed"]["protobuf"].startswith("5.")
            ada = tenant.bearing(identity_provider.token("ada"))
            # Many times, since gRPC's default limit on headers refuses at random.
            assert {ada.GetCaller().tenant_id for _ in range(30)} == {"acme"}
            with refused("PERMISSION_DENIED"):
                ada.ListHeldBackMediaEvents()
            for variables in site.environments.values():
                doctor = run_waybill("doctor", **variables)
                assert doctor.returncode == 0, doctor.stdout + doctor.stderr
                assert "through a pooler" in doctor.stdout
