"""What each provisioned credential can and cannot do, on the real servers."""

import io
import json
from dataclasses import replace

import psycopg
import pytest
import urllib3
from minio import MinioAdmin
from minio.commonconfig import ENABLED, Filter
from minio.credentials import StaticProvider
from minio.error import MinioAdminException, S3Error
from minio.lifecycleconfig import Expiration, LifecycleConfig, Rule

from tests.support.servers import running_servers
from tests.support.stack import run_waybill
from waybill.devstack.accounts import SERVICES, Account
from waybill.devstack.errors import StackError
from waybill.devstack.provision import provision_database

OTHER = {"community": "approval", "approval": "community"}


@pytest.fixture(scope="module")
def servers():
    """Not shared with other modules: these tests change the roles' passwords."""
    with running_servers() as running:
        yield running


def connect(servers, service):
    return psycopg.connect(servers.environment(service)["WAYBILL_DATABASE_URL"], autocommit=True)


def put(client, bucket, name):
    client.put_object(bucket, name, io.BytesIO(b"bytes"), 5)


def allowed(servers, key, bucket):
    """The names of the operations that `key` may do in `bucket`."""
    client = servers.minio(key)
    put(servers.minio(), bucket, "originals/present")
    expiry = Rule(status=ENABLED, rule_filter=Filter(prefix="x/"), expiration=Expiration(days=1))
    public = {
        "Effect": "Allow",
        "Principal": {"AWS": ["*"]},
        "Action": ["s3:GetObject"],
        "Resource": [f"arn:aws:s3:::{bucket}/*"],
    }
    operations = {
        "get": lambda: client.get_object(bucket, "originals/present").read(),
        "put original": lambda: put(client, bucket, "originals/new"),
        "put elsewhere": lambda: put(client, bucket, "posters/new"),
        "list": lambda: list(client.list_objects(bucket)),
        "list uploads": lambda: client._list_multipart_uploads(bucket),
        "set lifecycle": lambda: client.set_bucket_lifecycle(bucket, LifecycleConfig([expiry])),
        "delete": lambda: client.remove_object(bucket, "originals/present"),
        "publish": lambda: client.set_bucket_policy(
            bucket, json.dumps({"Version": "2012-10-17", "Statement": [public]})
        ),
        "remove bucket": lambda: client.remove_bucket(bucket),
        "make bucket": lambda: client.make_bucket("another-bucket"),
    }

    def refusal(operation):
        try:
            operation()
        except S3Error as error:
            return error.code
        return None

    refusals = {name: refusal(operation) for name, operation in operations.items()}
    assert set(refusals.values()) <= {None, "AccessDenied"}, refusals
    return {name for name, code in refusals.items() if code is None}


OWNER = {"get", "put original", "put elsewhere", "list", "list uploads", "set lifecycle", "delete"}


@pytest.mark.parametrize(
    ("service", "purpose", "expected"),
    [
        ("community", "key", OWNER),
        ("community", "read_key", {"get"}),
        ("approval", "key", OWNER),
        ("approval", "read_key", {"get"}),
        ("approval", "upload_key", {"put original"}),
    ],
)
def test_each_key_does_its_job_in_its_own_bucket_and_nothing_else(
    servers, service, purpose, expected
):
    key = getattr(servers.accounts[service], purpose)
    admin = MinioAdmin(
        endpoint=servers.store.endpoint,
        credentials=StaticProvider(key.access_key, key.secret_key),
        secure=False,
    )

    assert allowed(servers, key, f"waybill-{service}") == expected
    assert allowed(servers, key, f"waybill-{OTHER[service]}") == set()
    with pytest.raises(MinioAdminException, match="AccessDenied"):
        admin.policy_list()


def test_the_upload_key_signs_the_parts_of_an_upload_that_the_service_began(servers):
    account = servers.accounts["approval"]
    upload_id = servers.minio(account.key)._create_multipart_upload(
        account.bucket, "originals/large", {}
    )
    link = servers.minio(account.upload_key).get_presigned_url(
        "PUT",
        account.bucket,
        "originals/large",
        extra_query_params={"uploadId": upload_id, "partNumber": "1"},
    )

    assert urllib3.request("PUT", link, body=b"part").status == 200
    assert urllib3.request("GET", link.partition("?")[0]).status == 403


@pytest.mark.parametrize("service", SERVICES)
def test_a_role_uses_its_schema_and_the_extension_and_nothing_else(servers, service):
    with connect(servers, service) as own, connect(servers, OTHER[service]) as other:
        own.execute("CREATE TABLE notes (tenant text, title text)")
        own.execute("CREATE INDEX ON notes USING gin (tenant, title)")
        assert own.execute(f"SELECT count(*) FROM {service}.notes").fetchone() == (0,)
        for statement in (
            f"SELECT * FROM {service}.notes",
            f"CREATE TABLE {service}.intruder ()",
            f"DROP SCHEMA {service} CASCADE",
            f"SET ROLE waybill_{service}",
            "CREATE TABLE public.intruder ()",
            "CREATE SCHEMA intruder",
            "CREATE ROLE intruder",
            "CREATE DATABASE intruder",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                other.execute(statement)


def test_the_local_postgres_is_durable_wants_a_password_and_knows_unicode_letters(servers):
    with connect(servers, "approval") as connection:
        facts = connection.execute(
            "SELECT current_setting('fsync'), current_setting('synchronous_commit'),"
            " lower('ÉЖ'), to_tsvector('simple', 'Привет') @@ 'привет'::tsquery"
        )
        assert facts.fetchone() == ("on", "on", "éж", True)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(servers.database_url, password="wrong")


def test_the_command_can_be_repeated_with_new_passwords_and_keeps_the_data(servers, tmp_path):
    fresh = servers.fresh()
    bucket = fresh.accounts["approval"].bucket
    with connect(fresh, "approval") as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
    put(fresh.minio(), bucket, "kept")
    password = "it's 100% a/new: {pass}@wörd"

    files = {}

    def write_secret(name):
        files[f"{name}_FILE"] = tmp_path / name
        (tmp_path / name).write_text(f"{password}\r\n", encoding="utf-8-sig")
        return password

    Account.named("community", write_secret)
    account = Account.named("approval", write_secret, bucket)
    try:
        result = run_waybill(
            "provision",
            **files,
            WAYBILL_DATABASE_URL=fresh.database_url,
            WAYBILL_S3_ENDPOINT=fresh.store.endpoint,
            WAYBILL_S3_ACCESS_KEY=fresh.store.administrator.access_key,
            WAYBILL_S3_SECRET_KEY=fresh.store.administrator.secret_key,
            WAYBILL_APPROVAL_S3_BUCKET=bucket,
            WAYBILL_COMMUNITY_S3_BUCKET=fresh.accounts["community"].bucket,
        )

        assert (result.returncode, result.stderr) == (0, "")
        assert password not in result.stdout
        url = account.environment(fresh.database_url, fresh.store)["WAYBILL_DATABASE_URL"]
        with psycopg.connect(url) as connection:
            assert connection.execute("TABLE kept").fetchall() == [(7,)]
        assert fresh.minio(account.read_key).get_object(bucket, "kept").read() == b"bytes"
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            connect(fresh, "approval")
    finally:
        provision_database(servers.database_url, list(servers.accounts.values()))


def test_an_administrator_who_is_no_superuser_can_provision(servers):
    with psycopg.connect(servers.database_url, autocommit=True) as connection:
        connection.execute("CREATE ROLE manager LOGIN CREATEROLE PASSWORD 'manager'")
        connection.execute("CREATE DATABASE manager OWNER manager")
    url = f"postgresql://manager:manager@{servers.database_url.split('@')[1].split('/')[0]}"
    account = replace(servers.accounts["approval"], service="managed")

    for _ in range(2):
        provision_database(url, [account])

    with psycopg.connect(account.environment(url, servers.store)["WAYBILL_DATABASE_URL"]) as own:
        where = own.execute("SELECT current_database(), current_schema")
        assert where.fetchone() == ("manager", "managed")


def test_a_schema_that_belongs_to_someone_else_is_not_taken_over(servers):
    url = servers.postgres.ensure_database("occupied")
    with psycopg.connect(url) as connection:
        connection.execute("CREATE SCHEMA community")

    with pytest.raises(StackError, match="community already exists and belongs to postgres"):
        provision_database(url, list(servers.accounts.values()))


@pytest.mark.parametrize("url", ["mysql://a:hunter2@127.0.0.1/a", "postgresql://a:hunter2%z@/a"])
def test_a_bad_database_url_is_refused_without_quoting_it(url):
    with pytest.raises(StackError, match="WAYBILL_DATABASE_URL") as raised:
        provision_database(url, [])

    assert "hunter2" not in str(raised.value)
