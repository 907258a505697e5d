import io

import pytest
from minio.error import S3Error

from community_svc.settings import Settings
from shared.errors import Outage
from shared.storage import Bucket
from tests.support.calls import new_id
from tests.support.fault_proxy import Fault, Refuse, any_request
from tests.support.loopback_http import Response
from tests.support.settings import settings_from
from tests.support.store_faults import error_body, is_completion, s3_error, store_proxy

TWO_PARTS = bytes(16 * 2**20 + 1)


class CutShort(Fault):
    """Forwards, and passes on only the start of the reply's body."""

    def apply(self, request, forward):
        return Response(200, super().apply(request, forward).body[:60])


@pytest.fixture
def proxied(servers):
    with store_proxy(servers) as (proxy, through):
        yield proxy, Bucket(settings_from(Settings, servers.environment("community"), **through))


def put(bucket, key, content):
    bucket.put(key, io.BytesIO(content), len(content), "text/plain")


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
def test_an_answer_that_will_pass_is_an_outage(proxied, status, code, expected):
    proxy, bucket = proxied
    proxy.inject(s3_error(status, code), when=any_request)

    with pytest.raises(expected, match=f"not answering|{code}"):
        put(bucket, "anything", b"x")


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Refuse(200, error_body("InternalError")), Outage),
        (Refuse(200, error_body("AccessDenied")), S3Error),
        (Refuse(200, b"   "), Outage),
        (CutShort(), Outage),
    ],
    ids=["a passing error", "a refusal", "only spaces", "half a success"],
)
def test_a_large_object_counts_as_written_only_if_the_completions_body_says_so(
    servers, proxied, fault, expected
):
    (proxy, bucket), key = proxied, new_id()
    proxy.inject(fault, when=is_completion)

    with pytest.raises(expected, match=r"not answering|AccessDenied"):
        put(bucket, key, TWO_PARTS)

    assert not servers.minio()._list_multipart_uploads(bucket.name, prefix=key).uploads
    put(bucket, key, TWO_PARTS)
    assert servers.minio().stat_object(bucket.name, key).size == len(TWO_PARTS)
    bucket.remove(key)
