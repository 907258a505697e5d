"""A part that is on its way when its upload ends. MinIO keeps it, beyond the reach of any call."""

import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from minio import MinioAdmin
from minio.credentials import StaticProvider

from approval_svc import wiring
from tests.support.approval import PHOTO, approval_settings, delete, open_desk, pages
from tests.support.calls import new_id
from tests.support.servers import running_servers
from tests.support.waiting import eventually


@pytest.fixture
def desk():
    """On servers of its own, since the test changes MinIO's settings."""
    with running_servers() as servers:
        settings = approval_settings(servers)
        wiring.migrate(settings)
        with (
            closing(wiring.Parts(settings)) as parts,
            closing(parts.jobs()) as jobs,
            open_desk(servers, jobs, retention_seconds=0) as opened,
        ):
            yield opened


def hasten_sweep(store):
    credentials = StaticProvider(store.administrator.access_key, store.administrator.secret_key)
    MinioAdmin(endpoint=store.endpoint, credentials=credentials, secure=False).config_set(
        "api", {"stale_uploads_expiry": "1s", "stale_uploads_cleanup_interval": "1s"}
    )


def test_a_part_that_lands_after_the_purge_is_unreadable_reported_and_swept_by_minio(desk):
    created = desk.member.CreateUpload(operation_id=new_id(), filename="a", size_bytes=len(PHOTO))
    media, link = created.media, urlsplit(created.parts[0].link.url)
    upload_id = desk.row(media).upload_id
    with closing(HTTPConnection(link.netloc, timeout=60)) as connection:
        headers = {"Content-Length": len(PHOTO), "Expect": "100-continue"}
        connection.request("PUT", f"{link.path}?{link.query}", headers=headers)
        # MinIO asks for the body once it has seen that the upload is open.
        assert connection.sock.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 100")
        delete(desk.librarian, media)
        desk.sweep()
        assert desk.remains(media) == []
        connection.send(PHOTO)
        assert connection.getresponse().status == 200

    assert desk.store.parts(desk.key("originals", media), upload_id) is None
    (finding,) = (f for page in pages(desk.operator.Reconcile, repair=True) for f in page.findings)
    assert (finding.media_id, finding.repaired) == (media.media_id, False)
    assert desk.remains(media) == ["upload"]

    hasten_sweep(desk.servers.store)
    eventually(lambda: desk.remains(media) == [])
