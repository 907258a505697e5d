"""Asks each kind of process whether it is ready for work."""

import urllib.request
from http.client import HTTPException

import grpc
import psycopg
from grpc_health.v1 import health_pb2

_TIMEOUT_SECONDS = 2


def http_answers(url: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(url, timeout=_TIMEOUT_SECONDS) as response:
            response.read()
    except (OSError, HTTPException):
        return False
    return True


def postgres_answers(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=_TIMEOUT_SECONDS).close()
    except psycopg.OperationalError:
        return False
    return True


def metrics_answer(address: str) -> bool:
    """A service's process opens its metrics port last, once it has started."""
    return http_answers(f"http://{address}/metrics")


def api_is_ready(address: str, metrics_address: str) -> bool:
    return metrics_answer(metrics_address) and _is_serving(address)


def _is_serving(address: str) -> bool:
    # With a pool of its own, a probe does not inherit the reconnect backoff of the one before.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(address, options) as channel:
        check = channel.unary_unary(
            "/grpc.health.v1.Health/Check",
            health_pb2.HealthCheckRequest.SerializeToString,
            health_pb2.HealthCheckResponse.FromString,
        )
        try:
            reply = check(health_pb2.HealthCheckRequest(), timeout=_TIMEOUT_SECONDS)
        except grpc.RpcError:
            return False
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)
