"""A real gRPC server that answers from a script, for what the services cannot be made to say."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from google.rpc import status_pb2
from grpc_status import rpc_status

from shared.errors import ApiError
from waybill.client import Client, aio


class ScriptedServer(grpc.GenericRpcHandler):
    """Each call takes the next of `script`: an ApiError, a Status, a StatusCode or a function of
    the context, or a reply. Once that is empty, calls succeed with an empty response."""

    def __init__(self, client_class, credentials=None, address="127.0.0.1:0"):
        self._client_class = client_class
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
        addresses = {"community": self.address, "approval": self.address}
        return self._client_class(token=token, **addresses | options)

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
            case status_pb2.Status():
                context.abort_with_status(rpc_status.to_status(step))
            case _:
                return step.SerializeToString()
        return b""

    def stop(self):
        self._server.stop(None).wait()


class Awaited:
    """An asyncio client that looks like a blocking one, so that the same tests hold both."""

    def __init__(self, runner, client):
        self._runner, self._client = runner, client

    def __getattr__(self, service):
        def blocking(rpc):
            return lambda request, **options: self._runner.run(rpc(request, **options))

        rpcs = vars(getattr(self._client, service))
        return SimpleNamespace(**{name: blocking(rpc) for name, rpc in rpcs.items()})

    def acting_as(self, token):
        return Awaited(self._runner, self._client.acting_as(token))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._runner.run(self._client.close())


@pytest.fixture
def flavour():
    """A module overrides this to test the asyncio client too."""
    return "blocking"


@pytest.fixture
def client_class(flavour):
    if flavour == "blocking":
        yield Client
        return
    with asyncio.Runner() as runner:
        yield lambda **options: Awaited(runner, aio.Client(**options))


@pytest.fixture
def start_server(client_class):
    with ExitStack() as cleanup:

        def start(**options):
            server = ScriptedServer(client_class, **options)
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

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return taken
