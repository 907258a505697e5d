"""`waybill provision`"""

import os
from functools import partial
from typing import Annotated

import typer

from waybill.devstack.accounts import SERVICES, Account, ObjectStore
from waybill.devstack.settings import required_setting, setting


def provision(
    database_only: Annotated[
        bool, typer.Option("--database-only", help="For another object store than MinIO.")
    ] = False,
) -> None:
    """Create each service's database role, schema, bucket and keys.

    Safe to repeat; passwords are set to those given. It reads the administrator's credentials

    \b
      WAYBILL_DATABASE_URL
      WAYBILL_S3_ENDPOINT, WAYBILL_S3_ACCESS_KEY, WAYBILL_S3_SECRET_KEY

    and the services' passwords, where * is COMMUNITY and APPROVAL:

    \b
      WAYBILL_*_DATABASE_PASSWORD
      WAYBILL_*_S3_SECRET_KEY, WAYBILL_*_S3_READ_SECRET_KEY
      WAYBILL_APPROVAL_S3_UPLOAD_SECRET_KEY

    Instead of any WAYBILL_X, WAYBILL_X_FILE can name a file that holds its value.
    """
    from waybill.devstack.provision import provision_database, provision_storage

    required = partial(required_setting, os.environ)
    database_url = required("WAYBILL_DATABASE_URL")
    store = None if database_only else ObjectStore.from_environment(os.environ)

    def secret(name: str) -> str:
        return "" if database_only and "_S3_" in name else required(name)

    accounts = [
        Account.named(service, secret, setting(os.environ, f"WAYBILL_{service.upper()}_S3_BUCKET"))
        for service in SERVICES
    ]
    provision_database(database_url, accounts)
    if store:
        provision_storage(store, accounts)
    for account in accounts:
        keys = (account.key, account.read_key, account.upload_key)
        names = ", ".join(key.access_key for key in keys if key)
        storage = f", bucket {account.bucket}, keys {names}" if store else ""
        print(f"{account.service}: role {account.role}, schema {account.schema}{storage}")
