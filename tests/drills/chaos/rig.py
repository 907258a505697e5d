"""What the drill runs against: `waybill dev` with two of each process, and a wire on every path.

clients ── wire ── API ─┬─ wire ── Postgres
                workers ┼─ wire ── MinIO ── (the same wire) ── clients
                        └─ receiver, trace collector
"""

import os
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import psycopg
from minio import Minio
from psycopg.rows import namedtuple_row
from psycopg.types.string import TextLoader

from tests.drills.chaos import markers
from tests.drills.chaos.receiver import Receiver
from tests.drills.chaos.telemetry import TraceCollector
from tests.drills.chaos.wires import Wire
from tests.support.stack import Stack, running_stack
from tests.support.waiting import eventually
from waybill.devstack.accounts import SERVICES, Key, ObjectStore
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.servers import LocalPostgres, minio_program
from waybill.devstack.supervisor import Supervisor

LEASE_SECONDS = 4
SEND_TIMEOUT_SECONDS = 2
DEPENDENCY_TIMEOUT_SECONDS = 3
RESTART_PATIENCE_SECONDS = 300

# Short clocks, so that leases, claims, tries and retention all run out many times in one run.
_SETTINGS = {
    "LEASE_SECONDS": LEASE_SECONDS,
    "SEND_TIMEOUT_SECONDS": SEND_TIMEOUT_SECONDS,
    "DATABASE_TIMEOUT_SECONDS": DEPENDENCY_TIMEOUT_SECONDS,
    "S3_TIMEOUT_SECONDS": DEPENDENCY_TIMEOUT_SECONDS,
    "BACKOFF_SECONDS": 0.3,
    "MAX_BACKOFF_SECONDS": 3,
    "MAX_SEND_TRIES": 4,
    "PROBE_SECONDS": 0.3,
    "MAX_PROBE_SECONDS": 2,
    "CLAIM_SECONDS": 3,
    "RETENTION_SECONDS": 1,
    "MIN_PART_BYTES": 5 * 2**20,
    "LOG_LEVEL": "DEBUG",
}
_SECRETS = [
    "JWT_SECRET",
    "SERVICE_SECRET",
    "APPROVAL_S3_UPLOAD_SECRET_KEY",
    *(
        f"{service.upper()}_{name}"
        for service in SERVICES
        for name in ("DATABASE_PASSWORD", "S3_SECRET_KEY", "S3_READ_SECRET_KEY")
    ),
]


@dataclass
class Rig:
    stack: Stack
    servers: Supervisor
    postgres: LocalPostgres
    store: ObjectStore
    # By the name of the process that each leads to.
    wires: dict[str, Wire]
    receiver: Receiver
    traces: TraceCollector

    def restart_server(self, name, signal_number):
        old_pid = self.servers.pids()[name]
        os.kill(old_pid, signal_number)
        eventually(
            lambda: self.servers.pids().get(name, old_pid) != old_pid and self.stack.is_ready(name),
            RESTART_PATIENCE_SECONDS,
            interval=0.2,
        )

    @contextmanager
    def database(self):
        """One snapshot of both schemas, past the wire. Ids are read as text."""
        with psycopg.connect(self.postgres.url("waybill"), row_factory=namedtuple_row) as conn:
            conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            conn.adapters.register_loader("uuid", TextLoader)
            yield conn

    def minio(self):
        key = self.store.administrator
        return Minio(
            self.store.endpoint, key.access_key, key.secret_key, secure=False, region="us-east-1"
        )


@contextmanager
def running_rig(folder, seed):
    programs, ports = install_programs(), Ports(any_free=True)
    with ExitStack() as cleanup:
        servers = Supervisor(folder / "logs")
        cleanup.callback(servers.stop)
        store = ObjectStore(ports.address("minio"), Key("administrator", markers.secret()))
        minio = minio_program(programs, folder / "minio", store)
        servers.start(minio)
        postgres = LocalPostgres(
            programs, folder / "postgres", ports.port("postgres"), markers.secret()
        )
        postgres.start(servers)
        database_url = postgres.ensure_database("waybill")
        servers.wait_for(minio)

        def wire_to(address):
            return cleanup.enter_context(closing(Wire(int(address.rpartition(":")[2]))))

        wires = {name: wire_to(ports.address(name)) for name in ("postgres", "minio")}
        receiver = cleanup.enter_context(
            Receiver(seed, ports.port("receiver"), SEND_TIMEOUT_SECONDS)
        )
        traces = cleanup.enter_context(closing(TraceCollector()))
        settings = {
            **_SETTINGS,
            **{name: markers.secret() for name in _SECRETS},
            "DATABASE_URL": database_url.replace(
                ports.address("postgres"), wires["postgres"].address
            ),
            "S3_ENDPOINT": wires["minio"].address,
            "S3_ACCESS_KEY": store.administrator.access_key,
            "S3_SECRET_KEY": store.administrator.secret_key,
        }
        environment = {f"WAYBILL_{name}": value for name, value in settings.items()} | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": traces.url,
            # Spans that are still in a process when it is killed are never searched.
            "OTEL_BSP_SCHEDULE_DELAY": 500,
        }
        stack = cleanup.enter_context(
            running_stack(
                environment, receiver.channels_toml(), replicas=2, data_dir=folder / "stack"
            )
        )
        wires |= {name: wire_to(address) for name, address in stack.apis.items()}
        yield Rig(stack, servers, postgres, store, wires, receiver, traces)
