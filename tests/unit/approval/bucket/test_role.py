"""The service with no keys: a role's temporary credentials, which the real MinIO checks."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import urllib3
from pydantic import ValidationError

from approval_svc import wiring
from approval_svc.decoding import SourceUnavailable
from approval_svc.jobs import originals
from shared.errors import Outage
from tests.support.approval import PHOTO, approval_settings, open_desk
from tests.support.calls import refused
from tests.support.cloud import NO_KEYS
from tests.support.loopback_http import Response
from tests.support.servers import STORE

pytestmark = pytest.mark.skipif(bool(STORE), reason="the credentials come from MinIO's own STS")

ROLE_ONLY = NO_KEYS | {"s3_upload_access_key": None, "s3_upload_secret_key": None}


@pytest.fixture
def role(cloud, approval_servers):
    cloud.issue_from(approval_servers, "approval")
    return cloud


@pytest.fixture
def desk(role, approval_servers):
    parts = wiring.Parts(approval_settings(approval_servers, **ROLE_ONLY))
    with (
        closing(parts),
        closing(parts.jobs()) as jobs,
        open_desk(approval_servers, jobs, **ROLE_ONLY) as opened,
    ):
        yield opened


def signed_until(link):
    query = parse_qs(urlsplit(link.url).query)
    start = datetime.fromisoformat(query["X-Amz-Date"][0])
    end = start + timedelta(seconds=int(query["X-Amz-Expires"][0]))
    assert link.expire_time.ToDatetime(UTC) == end
    return end


def test_media_is_uploaded_and_read_by_links_that_end_with_their_credentials(role, desk, tmp_path):
    role.use("web identity", tmp_path)
    start = datetime.now(UTC)
    role.now, role.seconds = lambda: start, 600

    media = desk.approved()
    [part] = desk.member.CreateUpload(operation_id="op", size_bytes=1).parts
    download = desk.librarian.DownloadMedia(media_id=media.media_id, rendition="RENDITION_ORIGINAL")

    assert urllib3.request("GET", download.link.url).data == PHOTO
    assert {signed_until(link) for link in (part.link, media.poster, download.link)} == {
        role.expiry
    }


def test_a_link_that_fits_in_its_credentials_keeps_its_life(role, desk):
    role.seconds = 6 * 3600

    left = signed_until(desk.inspected().poster) - datetime.now(UTC)

    assert timedelta(seconds=480) < left <= timedelta(seconds=900)


def test_keys_for_links_may_stand_beside_the_role(role, desk_with):
    role.seconds = 60
    desk = desk_with(s3_credentials="chain", s3_access_key=None, s3_secret_key=None)

    poster = desk.inspected().poster

    assert signed_until(poster) > role.expiry
    assert urllib3.request("GET", poster.url).status == 200


def test_without_credentials_a_call_is_unavailable(role, desk):
    role.fault = lambda: Response(404)

    with refused("UNAVAILABLE"):
        desk.member.CreateUpload(operation_id="op", size_bytes=1)


def test_decoding_that_outlasts_its_credentials_is_not_tried_for_ever(desk, monkeypatch):
    media = desk.uploaded()

    def refused_by_the_store(*_):
        raise SourceUnavailable

    monkeypatch.setattr(desk.jobs._inspector, "inspect", refused_by_the_store)
    with pytest.raises(Outage):
        desk.run(desk.jobs.inspect, media)
    monkeypatch.setattr(desk.jobs._links, "decoders_expiry", lambda: 0)
    with pytest.raises(originals.CredentialsExpiredWhileDecoding):
        desk.run(desk.jobs.inspect, media)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"s3_access_key": None, "s3_secret_key": None}, "required, unless"),
        ({"s3_upload_access_key": None}, "required, unless"),
        ({"s3_credentials": "chain"}, "unset it"),
        (ROLE_ONLY | {"s3_read_access_key": "half"}, "both halves"),
    ],
)
def test_a_missing_key_never_falls_back_on_a_role(cloud, approval_servers, settings, cause):
    with pytest.raises(ValidationError, match=cause):
        approval_settings(approval_servers, **settings)
