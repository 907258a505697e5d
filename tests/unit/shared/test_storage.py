import io

import pytest
from minio.error import S3Error

from community_svc.settings import Settings
from shared.errors import Outage
from shared.storage import Bucket
from tests.support.fault_proxy import FaultProxy, Refuse, any_request
from tests.support.settings import settings_from


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (408, "RequestTimeout", Outage),
        (429, "TooManyRequests", Outage),
        (499, "ClientDisconnected", Outage),
        (503, "XMinioServerNotInitialized", Outage),
        (403, "AccessDenied", S3Error),
    ],
)
def test_an_answer_that_will_pass_is_an_outage(servers, status, code, expected):
    with FaultProxy(f"http://{servers.store.endpoint}") as proxy:
        environment = servers.environment("community")
        bucket = Bucket(settings_from(Settings, environment, s3_endpoint=f"127.0.0.1:{proxy.port}"))
        body = f"<Error><Code>{code}</Code></Error>".encode()
        proxy.inject(Refuse(status, body, {"Content-Type": "application/xml"}), when=any_request)

        with pytest.raises(expected, match=f"not answering|{code}"):
            bucket.put("anything", io.BytesIO(b"x"), 1, "text/plain")
