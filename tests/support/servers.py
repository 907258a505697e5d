"""Real Postgres and MinIO, provisioned as in production, for tests that run code in-process.

with running_servers() as servers:
    servers.environment("approval")       # the WAYBILL_* variables of that service
    other = servers.fresh()               # an empty database and buckets of its own
    other.environment("community")
    other.database_url                    # as the administrator

Nothing is migrated: that is the service's own `migrate`.
"""

import itertools
import secrets
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from minio import Minio

from waybill.devstack.accounts import SERVICES, Account, Key, ObjectStore
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.provision import provision_database, provision_storage
from waybill.devstack.servers import LocalPostgres, minio_program
from waybill.devstack.supervisor import Supervisor


class Servers:
    """One provisioned database and pair of buckets on the running servers."""

    def __init__(self, postgres, store, secret, numbers):
        self._shared = (store, secret, numbers)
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
        provision_storage(store, list(self.accounts.values()))

    def fresh(self, postgres=None):
        """Another database and other buckets, provisioned and empty, on the same servers."""
        return Servers(postgres or self.postgres, *self._shared)

    def environment(self, service):
        """The WAYBILL_* variables of "community" or "approval", without listening addresses."""
        return self.accounts[service].environment(self.database_url, self.store) | {
            "WAYBILL_JWT_SECRET": self.jwt_secret,
            "WAYBILL_SERVICE_SECRET": self.service_secret,
        }

    def minio(self, key=None):
        """A client with the given key, or else the administrator's."""
        key = key or self.store.administrator
        return Minio(
            self.store.endpoint, key.access_key, key.secret_key, secure=False, region="us-east-1"
        )


@contextmanager
def running_servers():
    programs = install_programs()
    ports = Ports(any_free=True)
    seed = secrets.token_hex(16)

    def secret(name):
        return f"{seed}-{name}"

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="waybill-")))
        supervisor = Supervisor(folder / "logs")
        cleanup.callback(supervisor.stop)
        store = ObjectStore(ports.address("minio"), Key("administrator", secret("minio")))
        minio = minio_program(programs, folder / "minio", store)
        supervisor.start(minio)
        postgres = LocalPostgres(programs, folder / "postgres", ports.port("postgres"), seed)
        postgres.start(supervisor)
        supervisor.wait_for(minio)
        yield Servers(postgres, store, secret, itertools.count())
