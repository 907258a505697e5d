"""What the drill runs against: two of each process, and a wire on every path.

clients ── wire ── API ─┬─ wire ── Postgres, or its standby
                workers ┼─ wire ── MinIO ── (the same wire) ── clients
                        ├─ gateways ── Synapse and the stand-ins
                        └─ receiver, trace collector
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import psycopg
from minio import Minio
from psycopg.types.string import TextLoader

from tests.drills.chaos import markers
from tests.drills.chaos.chats import Gateway, running_chats
from tests.drills.chaos.fleet import Fleet
from tests.drills.chaos.receiver import Receiver
from tests.drills.chaos.telemetry import TraceCollector
from tests.drills.chaos.temper import SEND_TIMEOUT_SECONDS
from tests.drills.chaos.wires import HOST, Wire, wire_to
from tests.support.stack import clean_environment, let_postgres_in
from tests.support.standby import FailingOver
from tests.support.waiting import eventually
from waybill.devstack.accounts import SERVICES, Key, ObjectStore
from waybill.devstack.data_dir import DataDir
from waybill.devstack.plan import Plan
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.servers import minio_answers, minio_program
from waybill.devstack.supervisor import Supervisor

LEASE_SECONDS = 4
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
    "MAX_LOOK_UPS": 4,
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
    stack: Fleet
    servers: Supervisor
    postgres: FailingOver
    store: ObjectStore
    # By the name of the process that each leads to.
    wires: dict[str, Wire]
    receiver: Receiver
    gateways: dict[str, Gateway]
    traces: TraceCollector

    @property
    def tempers(self):
        return [each.temper for each in (self.receiver, *self.gateways.values())]

    @property
    def chat_rooms(self):
        return {channel: gateway.destination for channel, gateway in self.gateways.items()}

    def upgrade(self):
        chats = "".join(gateway.toml for gateway in self.gateways.values())
        self.stack.upgrade(self.receiver.channels_toml() + chats)

    def restart_minio(self, signal_number):
        old_pid = self.servers.pids()["minio"]
        os.kill(old_pid, signal_number)
        eventually(
            lambda: (
                self.servers.pids().get("minio", old_pid) != old_pid
                and minio_answers(self.store.endpoint)
            ),
            RESTART_PATIENCE_SECONDS,
            interval=0.2,
        )

    def fail_over(self, read_only_seconds):
        self.postgres.add_standby()
        with self.postgres.failing_over() as port:
            self.wires["postgres"].lead_to(port)
            time.sleep(read_only_seconds)

    @contextmanager
    def database(self):
        """One snapshot of both schemas, past the wire. Ids are read as text."""
        with psycopg.connect(self.postgres.primary.url("waybill")) as conn:
            conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            conn.adapters.register_loader("uuid", TextLoader)
            yield conn

    def minio(self):
        key = self.store.administrator
        return Minio(
            self.store.endpoint, key.access_key, key.secret_key, secure=False, region="us-east-1"
        )


@contextmanager
def running_rig(folder, seed, share_traced):
    """It starts on the release."""
    programs, ports = install_programs(), Ports(any_free=True)
    let_postgres_in(folder)
    with ExitStack() as cleanup:
        receiver = cleanup.enter_context(Receiver(seed, ports.port("receiver")))
        # Synapse takes as long to start as all the rest.
        chats, meanwhile = (cleanup.enter_context(e) for e in (ExitStack(), ThreadPoolExecutor(1)))
        gateways = meanwhile.submit(chats.enter_context, running_chats(folder, receiver, seed))
        servers = Supervisor(folder / "logs")
        cleanup.callback(servers.stop)
        store = ObjectStore(ports.address("minio"), Key("administrator", markers.secret()))
        minio = minio_program(programs, folder / "minio", store)
        servers.start(minio)
        postgres = FailingOver(programs, folder, ports, markers.secret())
        cleanup.callback(postgres.close)
        postgres.start()
        database_url = postgres.primary.ensure_database("waybill")
        servers.wait_for(minio)

        def wired(ports_by_name):
            return {name: cleanup.enter_context(wire_to(port)) for name, port in ports_by_name}

        wires = wired([("postgres", postgres.port), ("minio", ports.port("minio"))])
        traces = cleanup.enter_context(closing(TraceCollector()))
        settings = {
            **_SETTINGS,
            **{name: markers.secret() for name in _SECRETS},
            "DATABASE_URL": database_url.replace(
                f"{HOST}:{postgres.port}", wires["postgres"].address()
            ),
            "S3_ENDPOINT": wires["minio"].address(),
            "S3_ACCESS_KEY": store.administrator.access_key,
            "S3_SECRET_KEY": store.administrator.secret_key,
        }
        environment = clean_environment(
            **{f"WAYBILL_{name}": value for name, value in settings.items()},
            OTEL_EXPORTER_OTLP_ENDPOINT=traces.url,
            OTEL_TRACES_SAMPLER="parentbased_traceidratio",
            OTEL_TRACES_SAMPLER_ARG=share_traced,
            # Spans that are still in a process when it is killed are never searched.
            OTEL_BSP_SCHEDULE_DELAY=500,
        )
        data_dir = DataDir(folder / "stack")
        cleanup.enter_context(data_dir.claimed())
        stack = Fleet(Plan(data_dir, programs, ports, environment, replicas=2), data_dir.path)
        cleanup.callback(stack.stop)
        stack.start_the_release(receiver.channels_toml())
        wires |= wired((name, ports.port(name)) for name in stack.apis)
        yield Rig(stack, servers, postgres, store, wires, receiver, gateways.result(), traces)
