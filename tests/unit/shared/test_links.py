import io
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
import urllib3
from minio import Minio
from minio.credentials.providers import StaticProvider

from community_svc.settings import Settings
from shared import storage
from tests.support.settings import settings_from

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
LIFE = timedelta(seconds=900)


@pytest.fixture
def signer_at(servers, monkeypatch):
    """A new signer each time, as another process would have, so many seconds after noon."""

    def make(seconds, **overrides):
        settings = settings_from(Settings, servers.environment("community"), **overrides)
        monkeypatch.setattr(storage, "_now", lambda: int(NOON.timestamp()) + seconds)
        storage._terms.cache_clear()
        return storage.Signer.for_reading(settings)

    return make


def parts_of(url):
    parts = urlsplit(url)
    return parts[:3], sorted(parse_qsl(parts.query))


@pytest.mark.parametrize("token", [None, "a+b/c=="])
@pytest.mark.parametrize(
    "endpoint", ["127.0.0.1:9000", "[::1]:9000", "files.example:443", "s3.amazonaws.com"]
)
def test_a_link_is_the_one_that_minio_would_sign(signer_at, endpoint, token):
    signer = signer_at(7, s3_endpoint=endpoint, s3_secure=True, s3_region="eu-west-1")
    signer._provider = StaticProvider("reader", "secret", token)
    key, query = "a b/é+~%?.jpg", {"uploadId": "x/y=", "response-content-type": "a; b*='c d~'"}
    theirs = Minio(endpoint, "reader", "secret", token, region="eu-west-1").get_presigned_url(
        "PUT",
        "waybill-community",
        key,
        LIFE,
        request_date=NOON + timedelta(seconds=7),
        extra_query_params=dict(query),
    )

    assert parts_of(signer.sign("PUT", key, LIFE, query).url) == parts_of(theirs)


def test_an_object_has_one_link_throughout_a_window(signer_at):
    first, last, following = (signer_at(at).cacheable("key", LIFE) for at in (0, 299, 300))

    assert first == last
    assert last.url != following.url


@pytest.mark.parametrize("link_seconds", [1, 2, 10, 900, 7 * 24 * 3600])
@pytest.mark.parametrize("clip_seconds", [0, 7200])
def test_a_link_has_two_thirds_of_its_life_left_and_no_more_than_all(
    signer_at, link_seconds, clip_seconds
):
    life = min(link_seconds + clip_seconds, 7 * 24 * 3600)
    for at in (0, 1, 2, 299, 300, 86_399):
        signer = signer_at(at, link_seconds=link_seconds)
        link = signer.cacheable("key", timedelta(seconds=link_seconds + clip_seconds))
        left = (link.expire_time - NOON).total_seconds() - at
        assert life - link_seconds / 3 <= left <= life


def test_the_store_lets_only_the_browser_keep_an_object_for_a_window(servers):
    settings = settings_from(Settings, servers.environment("community"))
    storage.Bucket(settings).put("links/a b", io.BytesIO(b"rose"), 4, "text/plain")

    reply = urllib3.request(
        "GET", storage.Signer.for_reading(settings).cacheable("links/a b", LIFE).url
    )

    assert (reply.data, reply.headers["Cache-Control"]) == (b"rose", "private, max-age=300")
