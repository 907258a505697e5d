"""Each fault is made for real, and must give its own advice and no other."""

import json
import re
from functools import partial

import psycopg
import pytest

from approval_svc import doctor as approval_doctor
from approval_svc import wiring as approval
from community_svc import doctor as community_doctor
from community_svc import wiring as community
from shared.doctor import bucket, database, keys, report
from tests.support.approval import approval_settings
from tests.support.cloud import NO_KEYS
from tests.support.community_world import community_settings
from tests.support.fault_proxy import Refuse
from tests.support.keys import Authority, KeyServer
from tests.support.loopback_http import Response, free_port
from tests.support.pgbouncer import PgBouncer
from tests.support.servers import STORE
from tests.support.slack_server import SlackServer
from tests.support.stack import run_waybill
from tests.support.store_faults import store_proxy

DATABASE = partial(database.examine, schema="approval", scripts=approval.MIGRATIONS)
UPLOADS = approval_doctor.examine_uploads
CONSOLE = "https://console.example.com"


@pytest.fixture(scope="module")
def site(servers):
    own = servers.fresh()
    approval.migrate(approval_settings(own))
    community.migrate(community_settings(own))
    return own


@pytest.fixture(autouse=True)
def nothing_is_left(site, monkeypatch):
    for name in ("WAYBILL_TOKEN", "WAYBILL_CONSOLE_URL"):
        monkeypatch.delenv(name, raising=False)
    yield
    for account in site.accounts.values():
        assert not list(site.minio().list_objects(account.bucket, recursive=True))


def said(examine, settings, ok=False):
    """The findings with that verdict, as one text."""
    return "\n".join(each.text for each in report.findings(examine, settings) if each.ok is ok)


def assert_one_failure(examine, settings, advice):
    failures = [each.text for each in report.findings(examine, settings) if each.ok is False]
    assert len(failures) == 1, failures
    assert re.search(advice, failures[0], re.DOTALL), failures


def key_settings(prefix, key):
    return {f"{prefix}_access_key": key.access_key, f"{prefix}_secret_key": key.secret_key}


def test_the_command_passes_a_sound_service_and_prints_no_secret(site):
    variables = site.environment("approval")

    result = run_waybill("doctor", "--origin", CONSOLE, **variables)

    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    for line in ("sealed upload cannot be overwritten", f"pages of {CONSOLE} PUT", "up to date"):
        assert re.search(rf"ok .*{line}", result.stdout)
    assert site.jwt_secret.partition("-")[0] not in result.stdout


def test_the_command_goes_on_past_a_failure_and_then_fails(site):
    nowhere = f"postgresql://other:hunter2@127.0.0.1:{free_port()}/waybill"
    variables = site.environment("approval") | {"WAYBILL_DATABASE_URL": nowhere}

    assert "community or approval" in run_waybill("doctor", **variables).stderr
    result = run_waybill("doctor", "approval", **variables)

    assert result.returncode == 1
    assert re.findall(r"FAIL +(\w+) +(\w+)", result.stdout) == [
        ("database", "WAYBILL_DATABASE_URL")
    ]
    assert "ok    keys" in result.stdout
    assert "hunter2" not in result.stdout + result.stderr


def test_the_database_must_be_migrated_and_writable(site):
    fresh = site.fresh()
    assert_one_failure(DATABASE, approval_settings(fresh), "approval_svc migrate")
    assert_one_failure(approval_doctor.examine_lifecycle, approval_settings(fresh), "migrate")

    url = site.direct_url("approval") + "?options=-cdefault_transaction_read_only%3Don"
    replica = approval_settings(site, database_url=url, database_direct_url=None)
    assert_one_failure(DATABASE, replica, "at the primary")
    swapped = approval_settings(
        site, database_url=site.environment("community")["WAYBILL_DATABASE_URL"]
    )
    assert_one_failure(DATABASE, swapped, "approval service's own role")


def test_a_pooler_and_its_direct_address_are_told_apart(site):
    direct = site.direct_url("approval")
    with PgBouncer(site.database_url) as pooler:
        url = pooler.in_front_of(direct)
        behind = partial(approval_settings, site, database_url=url, database_direct_url=None)

        assert_one_failure(DATABASE, behind(), "WAYBILL_DATABASE_POOLER=true")
        assert "only by polling" in said(DATABASE, behind(database_pooler=True), None)
        assert "Notifications arrive" in said(DATABASE, behind(database_direct_url=direct), True)
        assert_one_failure(DATABASE, behind(database_direct_url=url), "^WAYBILL_DATABASE_DIRECT")
        elsewhere = behind(database_direct_url=site.fresh().direct_url("approval"))
        assert_one_failure(DATABASE, elsewhere, "service's own database")


def test_each_mistake_in_the_stores_settings_is_named(site):
    account, wrong = site.accounts["approval"], partial(approval_settings, site)
    administrator = key_settings("s3", site.store.administrator)
    mistakes = [
        (bucket.examine, {"s3_endpoint": f"127.0.0.1:{free_port()}"}, "WAYBILL_S3_ENDPOINT"),
        (bucket.examine, {"s3_secure": True}, "WAYBILL_S3_SECURE"),
        (bucket.examine, {"s3_access_key": "nobody"}, "does not know WAYBILL_S3_ACCESS_KEY"),
        (bucket.examine, {"s3_secret_key": "wrong"}, "secret of WAYBILL_S3_ACCESS_KEY"),
        (bucket.examine, key_settings("s3", account.read_key), "cannot write.*policy"),
        (bucket.examine, {"s3_read_secret_key": "wrong"}, "secret of WAYBILL_S3_READ_ACCESS_KEY"),
        (bucket.examine, key_settings("s3_read", account.key), "READ_ACCESS_KEY can write"),
        (
            UPLOADS,
            key_settings("s3_upload", account.read_key),
            "Allow WAYBILL_S3_UPLOAD.*PutObject",
        ),
        (UPLOADS, key_settings("s3_upload", account.key), "UPLOAD_ACCESS_KEY can read"),
    ]
    # SeaweedFS makes a bucket that its administrator writes to.
    if not STORE:
        mistakes.append(
            (bucket.examine, administrator | {"s3_bucket": "none"}, "Create the bucket")
        )

    for examine, settings, advice in mistakes:
        assert_one_failure(examine, wrong(**settings), advice)
    hidden = wrong(s3_public_endpoint=f"127.0.0.1:{free_port()}")
    assert "does not answer from here" in said(bucket.examine, hidden, None)
    with KeyServer() as no_store:
        elsewhere = wrong(s3_public_endpoint=no_store.url.removeprefix("http://"))
        assert_one_failure(bucket.examine, elsewhere, "must lead to the same store")


def test_an_origin_needs_its_scheme_and_an_unforeseen_fault_is_a_finding(site, monkeypatch):
    assert_one_failure(bucket.examine, approval_settings(site, s3_bucket="-a-"), "ValueError")
    monkeypatch.setenv("WAYBILL_CONSOLE_URL", "console.example.com")
    assert_one_failure(bucket.examine, approval_settings(site), "as https://HOST")


def test_the_certificate_must_fit_its_key_and_be_current(site, tmp_path):
    authority = Authority(tmp_path, "authority")
    (certificate, key), (expired, its_key) = authority.issue("new"), authority.issue("old", days=0)

    def using(certificate, key):
        return approval_settings(site, tls_cert_file=certificate, tls_key_file=key)

    assert "fits its key" in said(keys.examine, using(certificate, key), True)
    assert_one_failure(keys.examine, using(certificate, its_key), "a pair in PEM")
    assert_one_failure(keys.examine, using(certificate, None), "a pair in PEM")
    assert_one_failure(keys.examine, using(tmp_path / "none", key), "Cannot read")
    assert_one_failure(keys.examine, using(expired, its_key), "expired on")


@pytest.mark.skipif(bool(STORE), reason="it relies on MinIO's reading of a bucket's policy")
@pytest.mark.parametrize(
    ("action", "examine", "advice"),
    [
        ("s3:GetObject", bucket.examine, "Anyone can read"),
        ("s3:PutObject", UPLOADS, "A sealed upload was overwritten"),
    ],
)
def test_a_public_bucket_is_found_out(site, action, examine, advice):
    name = site.accounts["approval"].bucket
    rule = {"Effect": "Allow", "Principal": "*", "Action": action}
    rule["Resource"] = f"arn:aws:s3:::{name}/*"
    site.minio().set_bucket_policy(name, json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    try:
        assert_one_failure(examine, approval_settings(site), advice)
    finally:
        site.minio().delete_bucket_policy(name)


@pytest.mark.parametrize(
    ("status", "origin", "methods", "refused"),
    [
        (200, CONSOLE, "GET, PUT", []),
        (204, "*", "GET", ["PUT"]),
        (200, "https://other.example.com", "GET, PUT", ["GET", "PUT"]),
        (403, None, "", ["GET", "PUT"]),
    ],
)
def test_cors_must_allow_the_consoles_origin(site, monkeypatch, status, origin, methods, refused):
    monkeypatch.setenv("WAYBILL_CONSOLE_URL", f"{CONSOLE}/review")
    headers = {"Access-Control-Allow-Origin": origin, "Access-Control-Allow-Methods": methods}
    with store_proxy(site) as (proxy, through):
        settings = approval_settings(site, s3_public_endpoint=through["s3_endpoint"])
        for _ in range(2):
            answer = Refuse(status, b"", headers if origin else {})
            proxy.inject(answer, when=lambda request: request.method == "OPTIONS")

        failures = said(bucket.examine, settings) + said(UPLOADS, settings)

    assert re.findall(r"cannot (\w+)\. Allow that in the bucket's CORS", failures) == refused


@pytest.mark.skipif(bool(STORE), reason="the credentials come from MinIO's own STS")
def test_a_role_is_named_and_so_is_its_absence(site, cloud):
    cloud.issue_from(site, "community")
    settings = community_settings(site, **NO_KEYS)
    assert not said(bucket.examine, settings)
    assert "come from the instance's role, until" in said(bucket.examine, settings, True)

    cloud.fault = lambda: Response(404)
    assert_one_failure(bucket.examine, settings, "no credentials came from the instance's role")


def test_a_providers_keys_are_read_and_a_token_is_explained(site, identity_provider, monkeypatch):
    identity_provider.add_user("ada", tenant="acme", groups=["editors"])
    monkeypatch.setenv("WAYBILL_TOKEN", identity_provider.token("ada"))
    trusting = partial(approval_settings, site, oidc_issuer=identity_provider.issuer)

    mapped = trusting(oidc_group_roles='{"editors": ["viewer", "member"]}')
    assert "'ada' of tenant 'acme', as member, viewer." in said(keys.examine, mapped, True)
    assert_one_failure(keys.examine, trusting(), "with no role")
    assert_one_failure(keys.examine, trusting(oidc_tenant_claim="tid"), "claim tid is missing")
    monkeypatch.delenv("WAYBILL_TOKEN")
    with_slash = trusting(oidc_issuer=f"{identity_provider.issuer}/")
    assert_one_failure(keys.examine, with_slash, "to the last slash")
    assert_one_failure(keys.examine, trusting(service_secret=None), "Set WAYBILL_SERVICE_SECRET")


def test_the_approval_service_must_answer_and_share_the_secret(site):
    address = f"127.0.0.1:{free_port()}"
    calling = partial(community_settings, site, approval_address=address)
    examine = community_doctor.examine_approval

    assert_one_failure(examine, calling(), "does not serve")
    with approval.serve(approval_settings(site, listen=address)):
        assert "accepts" in said(examine, calling(), True)
        assert_one_failure(examine, calling(service_secret="x" * 32), "the same WAYBILL_SERVICE")


def test_each_channel_is_tried_in_the_rooms_that_communities_use(site, tmp_path):
    config, examine = tmp_path / "channels.toml", community_doctor.examine_channels
    settings = community_settings(site, config=config)
    with SlackServer() as slack, psycopg.connect(site.database_url, autocommit=True) as admin:
        config.write_text(slack.toml("team") + slack.toml("stale", access_token="xoxb-wrong"))
        assert_one_failure(examine, settings, "^stale: credentials.*Check its token")

        config.write_text(slack.toml("team"))
        room = slack.create_room()
        admin.execute(
            "INSERT INTO community.communities (tenant_id, community_id, channel, destination,"
            " require_approval, post_url_template, mirrors)"
            " VALUES ('acme', 'garden', 'team', %s, false, '', %s)",
            [room, json.dumps([["team", "C0000000404"]])],
        )
        assert f"team, room '{room}': membership" in said(examine, settings, True)
        assert_one_failure(examine, settings, "room 'C0000000404'.*Invite the bot")
        assert not slack.messages(room)

        config.write_text(slack.toml("renamed"))
        assert_one_failure(examine, settings, "A community uses 'team'")
        config.write_text("[channels")
        assert_one_failure(examine, settings, "channels.toml")
