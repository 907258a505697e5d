import io
from email.message import EmailMessage
from urllib.parse import unquote

import av
import pytest
import urllib3
from PIL import Image

from tests.support.approval import delete, failure_of, ids, state_of
from tests.support.calls import new_id, refused
from tests.support.deployment import WAIT, put_parts, review, upload
from tests.support.make_media import clip, photo


@pytest.fixture
def staff(tenant):
    return tenant.actor("member", "reviewer", "librarian")


def download(actor, media, rendition="ORIGINAL"):
    request = {"media_id": media.media_id, "rendition": f"RENDITION_{rendition}", "wait": WAIT}
    return actor.DownloadMedia(**request).link.url


def get(url, **headers):
    return urllib3.request("GET", url, headers=headers)


def test_a_clip_goes_from_upload_to_download_and_deletion(tenant):
    member, reviewer, viewer, librarian = map(
        tenant.actor, ("member", "reviewer", "viewer", "librarian")
    )
    content = clip(
        format="matroska", rotation=90, audio=None, metadata={"title": "Broken hinge"}, seconds=2
    )

    media = upload(member, content, "front_door.mkv", collection="support")
    assert (state_of(media), media.width, media.height) == ("READY", 240, 320)
    assert media.duration.ToMilliseconds() == pytest.approx(2000, abs=300)
    assert set(media.suggested_tags) == {"portrait", "silent", "front", "door", "broken", "hinge"}
    assert Image.open(io.BytesIO(get(media.poster.url).data)).size == (240, 320)

    playback = get(reviewer.RetrieveMedia(media_id=media.media_id, wait=WAIT).playback.url)
    assert playback.headers["Content-Type"] == "video/mp4"
    with av.open(io.BytesIO(playback.data)) as container:
        assert container.streams.video[0].codec.name == "h264"

    review(reviewer, media)
    assert ids(viewer.SearchMedia(query="HING door").media) == [media.media_id]
    original = get(download(librarian, media))
    assert (original.data, original.headers["Content-Type"]) == (content, media.content_type)
    saved = get(download(viewer, media, "PLAYBACK"))
    assert saved.data == playback.data
    assert 'filename="front_door.mp4"' in saved.headers["Content-Disposition"]

    delete(member, media)
    assert not viewer.SearchMedia(query="hinge").media
    with refused("MEDIA_NOT_FOUND"):
        reviewer.RetrieveMedia(media_id=media.media_id)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "EMPTY_FILE"),
        (b"Dear support, my clip is attached.", "UNSUPPORTED_FORMAT"),
        (b"#EXTM3U\n#EXTINF:1,\nsegment.ts\n", "UNSUPPORTED_FORMAT"),
        (clip(codec=None), "NO_VIDEO_STREAM"),
        (clip()[:3000], "CORRUPT_FILE"),
    ],
    ids=["empty", "text", "playlist", "sound only", "cut off"],
)
def test_a_file_that_cannot_be_used_fails_with_its_reason(staff, content, reason):
    media = upload(staff, content, "clip.mp4")
    assert (state_of(media), failure_of(media)) == ("FAILED", reason)


@pytest.mark.parametrize(
    "name",
    [
        "plain name (1).jpg",
        "🎉 東京 café.jpg",
        'say "cheese"; 100% a+b&c=d\\.jpg',
        "../../holiday/photo.jpg",
        "two\r\nX-Lines: yes.html",
        "😀" * 255,
        "",
    ],
    ids=range(7),
)
def test_a_file_downloads_under_its_name_and_with_its_inspected_type(staff, name):
    media = review(staff, upload(staff, photo(), name))
    reply = get(download(staff, media))

    header = reply.headers["Content-Disposition"]
    plain, _, exact = header.partition("; filename*=UTF-8''")
    assert unquote(exact) == (name or media.media_id)
    parsed = EmailMessage()
    parsed["Content-Disposition"] = plain
    assert parsed.get_content_disposition() == "attachment"
    assert header.isascii()
    assert set(parsed.get_filename()).isdisjoint('/\\"\r\n')
    assert reply.headers["Content-Type"] == "image/jpeg"


def test_a_link_serves_ranges_and_fails_once_it_is_changed(staff):
    content = photo()
    media, other = review(staff, upload(staff, content, "a.jpg")), upload(staff, content)
    url = download(staff, media)

    middle = get(url, Range="bytes=10-19")
    assert (middle.status, middle.data) == (206, content[10:20])
    for changed in (
        url.replace(media.media_id, other.media_id),
        url.replace("attachment", "inline"),
        url.replace("image%2Fjpeg", "text%2Fhtml"),
        url.replace("X-Amz-Expires=", "X-Amz-Expires=1"),
        media.poster.url.replace("/posters/", "/originals/").replace(".jpg?", "?"),
    ):
        assert get(changed).status == 403
    for method in ("PUT", "DELETE"):
        assert urllib3.request(method, url, body=b"").status == 403
    assert get(url).data == content


def test_no_part_link_can_change_a_sealed_original(staff):
    content = photo()
    created = staff.CreateUpload(operation_id=new_id(), size_bytes=len(content))
    put_parts(created.parts, content)
    media = review(staff, staff.CompleteUpload(media_id=created.media.media_id, wait=WAIT).media)

    url = created.parts[0].link.url
    address, _, query = url.partition("?")
    signature_alone = "&".join(pair for pair in query.split("&") if pair.startswith("X-Amz-"))
    assert urllib3.request("PUT", url, body=b"other").status == 404
    assert urllib3.request("PUT", f"{address}?{signature_alone}", body=b"other").status == 403
    assert get(url).status == 403
    assert get(download(staff, media)).data == content
