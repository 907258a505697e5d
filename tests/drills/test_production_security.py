"""One installation with mutual TLS throughout, keys from a JWKS and every secret in a file."""

from datetime import timedelta
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.calls import Refusal, refused
from tests.support.installation import EVERYTHING, Installation, ready_to_post
from tests.support.keys import Authority, KeyServer, SigningKey
from tests.support.waiting import eventually
from waybill.client import Client, Tls
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ours, other = Authority(folder, "ours"), Authority(folder, "other")
    return SimpleNamespace(
        ca=ours.file,
        other_ca=other.file,
        server=ours.issue("server"),
        backend=ours.issue("backend"),
        stranger=other.issue("stranger"),
    )


@pytest.fixture(scope="module")
def key_server():
    with KeyServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory, pki, key_server):
    with Installation(servers.fresh(), tmp_path_factory.mktemp("site")) as site:
        for service, variables in site.environments.items():
            for name in [name for name in variables if "SECRET" in name or "DATABASE" in name]:
                file = variables[f"{name}_FILE"] = site.folder / f"{service}-{name}"
                file.write_text(f"{variables.pop(name)}\n")
        site.migrate()
        site.start(
            *EVERYTHING,
            WAYBILL_JWKS_URL=key_server.url,
            WAYBILL_TLS_CERT_FILE=pki.server[0],
            WAYBILL_TLS_KEY_FILE=pki.server[1],
            WAYBILL_TLS_CLIENT_CA_FILE=pki.ca,
            WAYBILL_APPROVAL_TLS_CA_FILE=pki.ca,
            WAYBILL_APPROVAL_TLS_CERT_FILE=pki.server[0],
            WAYBILL_APPROVAL_TLS_KEY_FILE=pki.server[1],
        )
        yield site


@pytest.fixture
def tenant(site, pki):
    return site.tenant(credentials(pki.ca, *pki.backend))


def credentials(ca, certificate=None, key=None):
    return grpc.ssl_channel_credentials(*(f and f.read_bytes() for f in (ca, key, certificate)))


def connects(channel):
    try:
        health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    except grpc.RpcError as error:
        if error.code() is not grpc.StatusCode.UNAVAILABLE:
            raise
        return False
    return True


def result_of(tenant, token):
    try:
        tenant.bearing(token).ListMedia(uploader_id="member-1")
    except Refusal as refusal:
        return refusal.reason
    return "OK"


def test_a_post_is_announced_and_its_poster_copied_over_mutual_tls(site, tenant):
    member, fields = ready_to_post(tenant)

    post = member.SubmitPost(**fields(), wait=timedelta(seconds=30)).post

    eventually(lambda: site.chat.announcements(post_id=post.post_id))
    eventually(lambda: member.GetPost(post_id=post.post_id).post.attachment.poster.url)
    for name in EVERYTHING:
        assert site.servers.jwt_secret not in site.log(name)
        assert site.servers.accounts[name.split()[0]].database_password not in site.log(name)


@pytest.mark.parametrize("service", ["community", "approval"])
def test_mutual_tls_admits_only_certificates_of_its_authority(site, pki, service):
    assert connects(site.channel(service, credentials(pki.ca, *pki.backend)))
    assert not connects(site.channel(service, credentials(pki.ca, *pki.stranger)))
    assert not connects(site.channel(service, credentials(pki.ca)))
    assert not connects(site.channel(service))


def test_the_python_client_connects_with_its_certificate(site, pki, tenant):
    tls = Tls(ca_file=pki.ca, cert_file=pki.backend[0], key_file=pki.backend[1])
    token = tenant.actor("operator").token

    with Client(community=site.address("community"), token=token, tls=tls) as client:
        assert not client.community.ListCommunities(pb.ListCommunitiesRequest()).communities


def test_plain_tls_asks_for_no_certificate_and_community_checks_whom_it_calls(site, pki, tmp_path):
    member, fields = ready_to_post(site.tenant(credentials(pki.ca, *pki.backend)))
    with Installation(site.servers.fresh(), tmp_path) as other:
        assert other.run("community migrate").returncode == 0
        other.start(
            "community serve",
            WAYBILL_TLS_CERT_FILE=pki.server[0],
            WAYBILL_TLS_KEY_FILE=pki.server[1],
            WAYBILL_APPROVAL_ADDRESS=site.address("approval"),
            WAYBILL_APPROVAL_TLS_CA_FILE=pki.other_ca,
            WAYBILL_APPROVAL_TLS_CERT_FILE=pki.server[0],
            WAYBILL_APPROVAL_TLS_KEY_FILE=pki.server[1],
        )
        tenant = other.tenant(credentials(pki.ca))
        tenant.actor("operator").PutCommunity(
            community={"community_id": "garden", "channel": "team", "destination": "garden"}
        )

        assert not connects(other.channel("community"))
        # Had it reached the approval service, this other tenant would hear MEDIA_NOT_FOUND.
        with refused("UNAVAILABLE") as error:
            tenant.actor("member", name=member.id).SubmitPost(**fields())
        assert error.value.metadata["dependency"] == "approval service"


def test_keys_rotate_without_a_restart_and_outlast_their_server(tenant, key_server):
    old, new, unseen = SigningKey("old", "RS256"), SigningKey("new"), SigningKey("unseen")
    key_server.publish(old)
    eventually(lambda: result_of(tenant, old.token("member")) == "OK")
    assert result_of(tenant, new.token("member")) == "UNAUTHENTICATED"

    key_server.publish(new)
    eventually(lambda: result_of(tenant, new.token("member")) == "OK")
    assert result_of(tenant, old.token("member")) == "UNAUTHENTICATED"

    key_server.close()
    try:
        eventually(lambda: result_of(tenant, unseen.token("member")) == "UNAVAILABLE")
        assert result_of(tenant, new.token("member")) == "OK"
    finally:
        key_server.start()


def test_no_key_of_a_backend_can_mint_the_service_role(tenant, key_server):
    key = SigningKey("backend")
    key_server.publish(key)
    eventually(lambda: result_of(tenant, key.token("member")) == "OK")

    for caller in (tenant.bearing(key.token("service")), tenant.actor("service")):
        with refused("PERMISSION_DENIED"):
            caller.ListMediaEvents()
    with refused("UNAUTHENTICATED"):
        tenant.bearing(key.token("service", kid="waybill-service")).ListMediaEvents()
