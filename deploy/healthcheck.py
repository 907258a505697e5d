"""The containers' health check: `healthcheck.py api|worker|inbox|console HOST:PORT`.

It runs every few seconds, so it imports no more than the one check needs.
"""

import sys

_TIMEOUT_SECONDS = 15


def api(address: str) -> bool:
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check  # type: ignore[attr-defined]
        reply = check(health_pb2.HealthCheckRequest(), timeout=_TIMEOUT_SECONDS)
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


def worker(metrics_address: str) -> bool:
    return b"waybill_database_up 1.0" in _get(metrics_address, "/metrics").splitlines()


def web(address: str) -> bool:
    return bool(_get(address, "/health"))


def _get(address: str, path: str) -> bytes:
    from http.client import HTTPConnection

    connection = HTTPConnection(address, timeout=_TIMEOUT_SECONDS)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.read() if response.status == 200 else b""


if __name__ == "__main__":
    kind, address = sys.argv[1:]
    sys.exit(not {"api": api, "worker": worker, "inbox": web, "console": web}[kind](address))
