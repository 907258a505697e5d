"""`waybill provision`"""

import os
from functools import partial

from waybill.devstack.accounts import SERVICES, Account, ObjectStore
from waybill.devstack.settings import required_setting, setting


def provision() -> None:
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
    store = ObjectStore.from_environment(os.environ)
    accounts = [
        Account.named(
            service, required, setting(os.environ, f"WAYBILL_{service.upper()}_S3_BUCKET")
        )
        for service in SERVICES
    ]
    provision_database(database_url, accounts)
    provision_storage(store, accounts)
    for account in accounts:
        keys = (account.key, account.read_key, account.upload_key)
        print(
            f"{account.service}: role {account.role}, schema {account.schema}, "
            f"bucket {account.bucket}, keys {', '.join(key.access_key for key in keys if key)}"
        )
