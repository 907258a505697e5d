"""A real gRPC server that answers from a script, for what the services cannot be made to say."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from grpc_status import rpc_status

from shared.errors import ApiError
from waybill.client import Client


class ScriptedServer(grpc.GenericRpcHandler):
    """Each call takes the next of `script`: an ApiError, a Status, a StatusCode or a function of
    the context. Once that is empty, calls succeed with an empty response."""

    def __init__(self, credentials=None, address="127.0.0.1:0"):
        self.script, self.calls = [], []
        limit = [("grpc.max_receive_message_length", 256 * 1024)]
        self._server = grpc.server(ThreadPoolExecutor(4), [self], options=limit)
        if credentials:
            port = self._server.add_secure_port(address, credentials)
        else:
            port = self._server.add_insecure_port(address)
        self.address = f"127.0.0.1:{port}"
        self._server.start()

    def client(self, token="token", **options):
        return Client(community=self.address, approval=self.address, token=token, **options)

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(self._answer)

    def _answer(self, request, context):
        self.calls.append(
            SimpleNamespace(
                request=request,
                metadata=dict(context.invocation_metadata()),
                seconds=context.time_remaining(),
                peer=context.peer(),
            )
        )
        match step := self.script.pop(0) if self.script else None:
            case None:
                pass
            case ApiError():
                context.abort_with_status(rpc_status.to_status(step.to_status()))
            case grpc.StatusCode():
                context.abort(step, "scripted")
            case _ if callable(step):
                step(context)
            case _:
                context.abort_with_status(rpc_status.to_status(step))
        return b""

    def stop(self):
        self._server.stop(None).wait()


@pytest.fixture
def start_server():
    with ExitStack() as cleanup:

        def start(**options):
            server = ScriptedServer(**options)
            cleanup.callback(server.stop)
            return server

        yield start


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, which move the client's clock on without taking any time."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: time.monotonic() + sum(taken))
    monkeypatch.setattr("waybill.client.retries.time", clock)
    return taken
