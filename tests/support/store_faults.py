"""Ways to make the real MinIO refuse or fail."""

import json
from contextlib import contextmanager

import pytest
from minio import MinioAdmin
from minio.credentials import StaticProvider

from tests.support.fault_proxy import FaultProxy, Refuse
from tests.support.loopback_http import Response, _Handler
from tests.support.servers import STORE

REMOVAL = ("s3:DeleteObject", "s3:AbortMultipartUpload")


@contextmanager
def denying(servers, service, actions, *patterns):
    """While it lasts, the policy of the service's key denies the actions on matching objects."""
    if STORE:
        pytest.skip("it changes a policy through MinIO's own administration API")
    account, root = servers.accounts[service], servers.store.administrator
    admin = MinioAdmin(
        endpoint=servers.store.endpoint,
        credentials=StaticProvider(root.access_key, root.secret_key),
        secure=False,
    )
    name = account.key.access_key
    policy = json.loads(admin.policy_info(name))
    resources = [f"arn:aws:s3:::{account.bucket}/{pattern}" for pattern in patterns]
    denial = {"Effect": "Deny", "Action": list(actions), "Resource": resources}
    admin.policy_add(name, policy=policy | {"Statement": [*policy["Statement"], denial]})
    try:
        yield
    finally:
        admin.policy_add(name, policy=policy)


class _StoreHandler(_Handler):
    do_HEAD = do_DELETE = do_OPTIONS = _Handler._exchange


class _StoreProxy(FaultProxy):
    """Keeps the request's Host, which is signed, and the reply's length, which a HEAD asks for."""

    def start(self):
        super().start()
        self._server.RequestHandlerClass = _StoreHandler

    def _forward(self, request):
        reply = self._upstream.urlopen(
            request.method, request.target, request.body or None, request.headers
        )
        headers = {name.title(): value for name, value in reply.headers.items()}
        headers.pop("Transfer-Encoding", None)
        return Response(reply.status, reply.data, headers)


@contextmanager
def store_proxy(servers):
    """A proxy in front of MinIO, and the settings that lead through it."""
    with _StoreProxy(f"http://{servers.store.endpoint}") as proxy:
        yield proxy, {"s3_endpoint": f"127.0.0.1:{proxy.port}"}


def error_body(code):
    """With the spaces by which S3 keeps a slow completion's connection open."""
    return f'<?xml version="1.0" encoding="UTF-8"?>\n   <Error><Code>{code}</Code></Error>'.encode()


def s3_error(status, code):
    return Refuse(status, error_body(code), {"Content-Type": "application/xml"})


def is_completion(request):
    return request.method == "POST" and "uploadId=" in request.target
