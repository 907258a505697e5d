"""Real Postgres and MinIO, provisioned as in production, for tests that run code in-process.

with running_servers() as servers:
    servers.environment("approval")       # the WAYBILL_* variables of that service
    other = servers.fresh()               # an empty database and buckets of its own
    other.environment("community")
    other.database_url                    # as the administrator

Nothing is migrated: that is the service's own `migrate`.

WAYBILL_TEST_POOLER=pgbouncer and WAYBILL_TEST_STORE=seaweedfs change what the services are given.
"""

import itertools
import os
import secrets
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from minio import Minio

from tests.support.pgbouncer import PgBouncer
from tests.support.seaweedfs import SeaweedFs
from tests.support.stack import let_postgres_in
from waybill.devstack.accounts import SERVICES, Account, Key, ObjectStore
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.provision import provision_database, provision_storage
from waybill.devstack.servers import LocalPostgres, minio_program
from waybill.devstack.supervisor import Supervisor

POOLER, STORE = (os.environ.get(f"WAYBILL_TEST_{name}") or None for name in ("POOLER", "STORE"))


class Servers:
    """One provisioned database and pair of buckets on the running servers."""

    def __init__(self, postgres, store, secret, numbers, provision_store, pooler):
        self._shared = (store, secret, numbers, provision_store)
        self.pooler = pooler
        number = next(numbers)
        suffix = f"-{number}" if number else ""
        self.postgres = postgres
        self.store = store
        self.jwt_secret = secret("jwt")
        self.service_secret = secret("service")
        self.database_url = postgres.ensure_database(f"waybill{suffix}".replace("-", "_"))
        self.accounts = {
            service: Account.named(service, secret, f"waybill-{service}{suffix}")
            for service in SERVICES
        }
        provision_database(self.database_url, list(self.accounts.values()))
        provision_store(list(self.accounts.values()))

    def fresh(self, postgres=None):
        """Another database and other buckets, provisioned and empty, on the same servers."""
        return Servers(postgres or self.postgres, *self._shared, None if postgres else self.pooler)

    def environment(self, service):
        """The WAYBILL_* variables of "community" or "approval", without listening addresses."""
        variables = self.accounts[service].environment(self.database_url, self.store)
        if self.pooler:
            variables |= self.pooler.environment(variables["WAYBILL_DATABASE_URL"])
        return variables | {
            "WAYBILL_JWT_SECRET": self.jwt_secret,
            "WAYBILL_SERVICE_SECRET": self.service_secret,
        }

    def direct_url(self, service):
        """The service's own login, past any pooler."""
        variables = self.accounts[service].environment(self.database_url, self.store)
        return variables["WAYBILL_DATABASE_URL"]

    def minio(self, key=None):
        """A client with the given key, or else the administrator's."""
        key = key or self.store.administrator
        return Minio(
            self.store.endpoint, key.access_key, key.secret_key, secure=False, region="us-east-1"
        )


@contextmanager
def running_servers(pooler=POOLER, store=STORE):
    assert pooler in (None, "pgbouncer"), pooler
    assert store in (None, "seaweedfs"), store
    programs = install_programs()
    ports = Ports(any_free=True)
    seed = secrets.token_hex(16)

    def secret(name):
        return f"{seed}-{name}"

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="waybill-")))
        let_postgres_in(folder)
        supervisor = Supervisor(folder / "logs")
        cleanup.callback(supervisor.stop)
        s3 = ObjectStore(ports.address("s3"), Key("administrator", secret("s3")))
        if store:
            seaweedfs = SeaweedFs(supervisor, folder / store, s3)
            program, provision_store = seaweedfs.program, seaweedfs.provision
        else:
            program = minio_program(programs, folder / "minio", s3)
            provision_store = partial(provision_storage, s3)
        supervisor.start(program)
        postgres = LocalPostgres(programs, folder / "postgres", ports.port("postgres"), seed)
        postgres.start(supervisor)
        bouncer = pooler and cleanup.enter_context(PgBouncer(postgres.url("postgres")))
        supervisor.wait_for(program)
        yield Servers(postgres, s3, secret, itertools.count(), provision_store, bouncer)
