from datetime import UTC, datetime, timedelta

import pytest
import urllib3
from minio.error import S3Error

from tests.support.approval import PHOTO, delete, together
from tests.support.calls import refused
from tests.support.deployment import review
from tests.support.make_media import clip
from tests.support.servers import STORE
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb


def retrieve(desk, media):
    return desk.reviewer.RetrieveMedia(media_id=media.media_id)


def download(actor, media, rendition="ORIGINAL"):
    return actor.DownloadMedia(media_id=media.media_id, rendition=f"RENDITION_{rendition}")


def test_a_preview_is_queued_once_however_many_ask_and_never_bumps_the_version(desk):
    media = desk.inspected()
    assert desk.remains(media) == ["originals", "posters", "thumbnail"]

    states = together(10, lambda: retrieve(desk, media).playback_state)
    assert states == [pb.PLAYBACK_STATE_PENDING] * 10
    assert desk.remains(media) == ["job", "originals", "posters", "thumbnail"]

    desk.run(desk.jobs.make_preview, media)
    ready = retrieve(desk, media)
    assert (ready.playback_state, ready.media.version) == (pb.PLAYBACK_STATE_READY, media.version)
    assert desk.remains(media) == ["originals", "posters", "previews", "thumbnail"]
    stats = desk.operator.GetQueueStats()
    assert (stats.preview_hits, stats.preview_misses) == (1, 10)


def test_media_that_has_not_passed_inspection_has_no_playback(desk):
    for media in (desk.uploaded(), desk.inspected(b"plain text")):
        reply = retrieve(desk, media)
        assert [field.name for field, _ in reply.ListFields()] == ["media"]
        assert not reply.media.HasField("poster")


@pytest.mark.parametrize("cause", ["the store expired it", "it would expire before its link"])
def test_a_preview_comes_back_on_demand(desk, cause):
    media = desk.inspected()
    desk.run(desk.jobs.make_preview, media)
    if cause == "the store expired it":
        desk.store.remove(desk.key("previews", media))
    else:
        soon = "UPDATE media SET preview_expire_time = now() + '1 minute' WHERE media_id = %s"
        desk.sql(soon, media.media_id)

    assert retrieve(desk, media).playback_state == pb.PLAYBACK_STATE_PENDING
    desk.run(desk.jobs.make_preview, media)
    assert urllib3.request("GET", retrieve(desk, media).playback.url).status == 200


@pytest.mark.skipif(STORE == "seaweedfs", reason="it sends no x-amz-expiration")
def test_the_store_expires_previews_and_nothing_else(desk):
    media = desk.inspected()
    desk.run(desk.jobs.make_preview, media)
    expiring = {
        area: "x-amz-expiration"
        in desk.store.client.stat_object(desk.store.name, desk.key(area, media)).metadata
        for area in ("originals", "posters", "previews")
    }
    assert expiring == {"originals": False, "posters": False, "previews": True}


def test_a_playback_link_outlasts_the_clip(desk_with):
    desk = desk_with(link_seconds=1)
    media = desk.inspected(clip((64, 48), seconds=120, rate=1, audio=None))
    desk.run(desk.jobs.make_preview, media)
    asked = datetime.now(UTC)
    expiry = retrieve(desk, media).playback.expire_time.ToDatetime(UTC)
    assert expiry >= asked + timedelta(seconds=120)


def test_the_store_refuses_an_expired_link(desk_with):
    desk = desk_with(link_seconds=1)
    url = download(desk.librarian, desk.approved()).link.url
    eventually(lambda: b"Request has expired" in urllib3.request("GET", url).data, interval=0.2)


def test_tenant_role_state_and_rendition_are_checked_before_a_download(desk):
    approved, deleted = desk.approved(), desk.approved()
    delete(desk.librarian, deleted)
    with refused("PERMISSION_DENIED"):
        download(desk.viewer, approved)
    with refused("INVALID_ARGUMENT"):
        download(desk.librarian, approved, "UNSPECIFIED")
    with refused("MEDIA_NOT_FOUND"):
        download(desk.neighbour().librarian, approved)
    with refused("MEDIA_NOT_FOUND"):
        download(desk.librarian, deleted)
    for media in (desk.uploaded(), review(desk.reviewer, desk.inspected(), "REJECT")):
        for actor, rendition in ((desk.librarian, "ORIGINAL"), (desk.viewer, "PLAYBACK")):
            with refused("NOT_DOWNLOADABLE"):
                download(actor, media, rendition)
    with refused("MEDIA_NOT_READY") as error:
        download(desk.viewer, approved, "PLAYBACK")
    assert error.value.metadata == {"state": "APPROVED", "playback_state": "PENDING"}
    assert "DOWNLOADED" not in desk.trail(approved)


def test_links_are_signed_with_keys_that_can_do_nothing_else(desk):
    account = desk.servers.accounts["approval"]
    part = desk.member.CreateUpload(operation_id="op", size_bytes=1).parts[0].link
    media = desk.approved()
    assert f"Credential={account.upload_key.access_key}%2F" in part.url
    for link in (media.poster, download(desk.librarian, media).link):
        assert f"Credential={account.read_key.access_key}%2F" in link.url

    reader, writer = desk.servers.minio(account.read_key), desk.servers.minio(account.upload_key)
    bucket, key = desk.store.name, desk.key("originals", media)
    for forbidden in (
        lambda: writer.get_object(bucket, key),
        # SeaweedFS has one right for writing and removing.
        *([] if STORE == "seaweedfs" else [lambda: writer.remove_object(bucket, key)]),
        lambda: writer._put_object(bucket, desk.key("posters", media), PHOTO, {}),
        lambda: reader._put_object(bucket, key, PHOTO, {}),
        lambda: reader.remove_object(bucket, key),
        lambda: list(reader.list_objects(bucket)),
    ):
        with pytest.raises(S3Error, match="AccessDenied"):
            forbidden()
