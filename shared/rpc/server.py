"""The gRPC server: listening, TLS, health, reflection and draining."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.rpc import error_details_pb2  # noqa: F401  Lets reflection describe error details.
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.errors import StartupError, Transient
from shared.process import deadline
from shared.process.background import Background
from shared.process.settings import ServiceSettings
from shared.rpc.admission import most_calls

# Serving whenever the process is, for restarts. The default name "" follows the database.
LIVENESS = "liveness"
# Beyond the calls that are admitted: to refuse the rest with a reason, and to answer health checks.
_SPARE_THREADS = 16
# gRPC's own limit refuses with no reason, so it lies far above ours.
_QUEUE_FACTOR = 32
_READINESS_TIMEOUT_SECONDS = 3
_MAX_HEADER_BYTES = 32 * 1024


@contextmanager
def serving(
    settings: ServiceSettings,
    schema: str,
    services: Sequence[ServiceDescriptor],
    add_servicer: Callable[[grpc.Server], None],
    wakeups: Wakeups,
) -> Iterator[None]:
    """Serve during the block. At its end, calls under way get the grace period to finish."""
    threads = ThreadPoolExecutor(most_calls(settings.max_concurrent_calls) + _SPARE_THREADS, "rpc")
    queue = settings.max_concurrent_calls * _QUEUE_FACTOR
    server = grpc.server(
        threads,
        maximum_concurrent_rpcs=queue,
        options=[
            ("grpc.max_receive_message_length", settings.max_request_bytes),
            # By default gRPC refuses calls at random from 8 KiB on, and a token can take 11.
            ("grpc.max_metadata_size", _MAX_HEADER_BYTES),
            ("grpc.absolute_max_metadata_size", _MAX_HEADER_BYTES),
            # By default gRPC cancels calls at random once 1,000 wait for Python to take them.
            ("grpc.server.max_pending_requests", max(queue, 1000)),
            ("grpc.server.max_pending_requests_hard_limit", max(queue, 1000)),
            # Otherwise a second server would share the port without a word.
            ("grpc.so_reuseport", 0),
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        ],
    )
    add_servicer(server)
    health_servicer = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    names = [service.full_name for service in services]
    _add_reflection(server, [*names, health.SERVICE_NAME])
    _bind(server, settings)

    # Its own connection, so that a busy pool does not pass for a dead database.
    probe = Database(settings, schema, pool_size=1)

    def follow_database() -> None:
        try:
            with deadline.within(_READINESS_TIMEOUT_SECONDS), probe.connect() as conn:
                conn.exec_driver_sql("SELECT")
            status = "SERVING"
        except Transient:
            status = "NOT_SERVING"
        for name in ("", *names):
            health_servicer.set(name, health_pb2.HealthCheckResponse.ServingStatus.Value(status))

    background = Background()
    health_servicer.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
    follow_database()
    background.repeat("readiness", follow_database, settings.poll_seconds)
    wakeups.start(background)
    server.start()
    try:
        yield
    finally:
        health_servicer.enter_graceful_shutdown()
        wakeups.end_waits()
        server.stop(settings.shutdown_grace_seconds).wait()
        # `stop` can return while handlers still run.
        threads.shutdown(cancel_futures=True)
        background.stop(settings.poll_seconds)
        probe.close()


def read_pem(path: Path | None) -> bytes | None:
    try:
        return path.read_bytes() if path else None
    except OSError as error:
        raise StartupError(f"Cannot read the TLS file {path}: {error.strerror}") from error


def _bind(server: grpc.Server, settings: ServiceSettings) -> None:
    certificate, key = read_pem(settings.tls_cert_file), read_pem(settings.tls_key_file)
    client_ca = read_pem(settings.tls_client_ca_file)
    try:
        if certificate and key:
            credentials = grpc.ssl_server_credentials(
                [(key, certificate)], client_ca, require_client_auth=client_ca is not None
            )
            server.add_secure_port(settings.listen, credentials)
        elif settings.tls_cert_file or settings.tls_key_file or settings.tls_client_ca_file:
            raise StartupError("TLS needs both WAYBILL_TLS_CERT_FILE and WAYBILL_TLS_KEY_FILE")
        else:
            server.add_insecure_port(settings.listen)
    except RuntimeError as error:
        raise StartupError(
            f"WAYBILL_LISTEN: cannot listen on {settings.listen}. "
            "The port is taken, or the TLS certificate and key are not a valid pair."
        ) from error


def _add_reflection(server: grpc.Server, services: list[str]) -> None:
    """grpcio offers only v1alpha. v1 has the same messages, and some clients know no other."""
    names = [reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection"]
    servicer: Any = reflection.ReflectionServicer([*services, reflection.SERVICE_NAME])
    handler = grpc.stream_stream_rpc_method_handler(
        servicer.ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(n, {"ServerReflectionInfo": handler}) for n in names]
    )
