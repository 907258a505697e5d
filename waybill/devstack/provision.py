"""Gives each service its own part of Postgres and of MinIO. Safe to repeat."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import psycopg
import urllib3
from minio import Minio, MinioAdmin
from minio.credentials.providers import StaticProvider
from minio.error import MinioException, S3Error
from psycopg import sql

from waybill.devstack.accounts import Account, Key, ObjectStore
from waybill.devstack.errors import StackError


def provision_database(administrator_url: str, accounts: Sequence[Account]) -> None:
    if not administrator_url.startswith(("postgresql://", "postgres://")):
        raise StackError("WAYBILL_DATABASE_URL must begin with postgresql://")
    try:
        psycopg.conninfo.conninfo_to_dict(administrator_url)
    except psycopg.Error:
        # libpq's message would quote the password.
        raise StackError("WAYBILL_DATABASE_URL is not a valid Postgres URL") from None
    try:
        with psycopg.connect(administrator_url, connect_timeout=10) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('waybill provision'))")
            _create_extension(connection, "btree_gin")
            for account in accounts:
                _create_role_and_schema(connection, account)
    except psycopg.Error as error:
        raise StackError(f"cannot set up Postgres: {str(error).splitlines()[0]}") from error


def _create_extension(connection: psycopg.Connection[Any], name: str) -> None:
    create = sql.SQL("CREATE EXTENSION IF NOT EXISTS {} SCHEMA public")
    connection.execute(create.format(sql.Identifier(name)))
    [(schema,)] = connection.execute(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = %s", [name]
    )
    if schema != "public":
        raise StackError(f"the extension {name} is in schema {schema}; Waybill needs it in public")


def _create_role_and_schema(connection: psycopg.Connection[Any], account: Account) -> None:
    statements = []
    known = connection.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [account.role])
    if not known.fetchone():
        statements.append("CREATE ROLE {role}")
    if connection.info.parameter_status("is_superuser") != "on":
        # The administrator of a managed Postgres can give a schema only to a role that it is in.
        statements.append("GRANT {role} TO CURRENT_USER")
    statements += [
        "ALTER ROLE {role} LOGIN PASSWORD {verifier}",
        "GRANT CONNECT ON DATABASE {database} TO {role}",
        "GRANT USAGE ON SCHEMA public TO {role}",
        "CREATE SCHEMA IF NOT EXISTS {schema} AUTHORIZATION {role}",
        "ALTER ROLE {role} IN DATABASE {database} SET search_path = {schema}, public",
    ]
    # Hashed here, so that no server log can hold the password.
    verifier = connection.pgconn.encrypt_password(
        account.database_password.encode(), account.role.encode(), b"scram-sha-256"
    )
    connection.execute(
        sql.SQL("; ".join(statements)).format(
            role=sql.Identifier(account.role),
            schema=sql.Identifier(account.schema),
            database=sql.Identifier(connection.info.dbname),
            verifier=verifier.decode(),
        )
    )
    [(owner,)] = connection.execute(
        "SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = %s", [account.schema]
    )
    if owner != account.role:
        raise StackError(
            f"the schema {account.schema} already exists and belongs to {owner}, "
            f"not {account.role}: give Waybill a database of its own"
        )


def provision_storage(store: ObjectStore, accounts: Sequence[Account]) -> None:
    users = [user for account in accounts for user in _users(account)]
    # A MinIO that has just started answers 503, and now and then 500, until it has its users.
    retries = urllib3.Retry(total=6, backoff_factor=0.1, status_forcelist=[500, 503])
    with urllib3.PoolManager(
        timeout=30, retries=retries, maxsize=len(users), ca_certs=os.environ.get("SSL_CERT_FILE")
    ) as http:
        connection: dict[str, Any] = {
            "endpoint": store.endpoint,
            "credentials": StaticProvider(
                store.administrator.access_key, store.administrator.secret_key
            ),
            "secure": store.secure,
            "region": store.region,
            "http_client": http,
        }
        try:
            for account in accounts:
                _create_bucket(Minio(**connection), account.bucket)
            # Each request is encrypted under a key that is slow to derive, by design.
            with ThreadPoolExecutor() as pool:
                list(pool.map(partial(_create_user, MinioAdmin(**connection)), users))
        except (MinioException, urllib3.exceptions.HTTPError, ValueError) as error:
            cause = error.message if isinstance(error, S3Error) else error
            raise StackError(f"cannot set up MinIO at {store.endpoint}: {cause}") from error


def _create_bucket(client: Minio, bucket: str) -> None:
    try:
        client.make_bucket(bucket)
    except S3Error as error:
        if error.code != "BucketAlreadyOwnedByYou":
            raise


_User = tuple[Key, list[dict[str, Any]]]


def _users(account: Account) -> list[_User]:
    """Links are signed with keys that can do no more than a link's holder should."""

    def rule(effect: str, actions: list[str], *paths: str) -> dict[str, Any]:
        resources = [f"arn:aws:s3:::{account.bucket}{path}" for path in paths]
        return {"Effect": effect, "Action": actions, "Resource": resources}

    publish_or_destroy = ["s3:PutBucketPolicy", "s3:DeleteBucket", "s3:ForceDeleteBucket"]
    users = [
        (account.key, [rule("Allow", ["s3:*"], "", "/*"), rule("Deny", publish_or_destroy, "")]),
        (account.read_key, [rule("Allow", ["s3:GetObject"], "/*")]),
    ]
    if account.upload_key:
        users.append((account.upload_key, [rule("Allow", ["s3:PutObject"], "/originals/*")]))
    return users


def _create_user(admin: MinioAdmin, user: _User) -> None:
    key, rules = user
    admin.policy_add(key.access_key, policy={"Version": "2012-10-17", "Statement": rules})
    admin.user_add(key.access_key, key.secret_key)
    admin.policy_set(key.access_key, user=key.access_key)
