"""Each stated limit at its default value and one past it, with every process's memory capped."""

import resource
from contextlib import closing
from datetime import timedelta
from functools import partial

import grpc
import psutil
import psycopg
import pytest
from PIL import Image

from tests.support.approval import failure_of, pages, state_of
from tests.support.calls import new_id, refused
from tests.support.deployment import Deployment, send_file, upload
from tests.support.make_media import clip, photo
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb

pytestmark = pytest.mark.timeout(180, func_only=True)

KIB, MIB, GIB = 2**10, 2**20, 2**30
# It counts each thread's stack in full. A decoder's child process sets its own cap, of 4 GiB.
MEMORY_CAP = 1 * GIB
# One code point, but two UTF-16 units and four bytes.
WIDE = "\N{MOUNT FUJI}"
PHOTO = photo()


@pytest.fixture(scope="module")
def stack():
    with running_stack() as running:
        for name, pid in running.pids.items():
            if name.endswith(("_api", "_worker")):
                process = psutil.Process(pid)
                process.rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, resource.RLIM_INFINITY))
        yield running


@pytest.fixture(scope="module")
def deployment(stack):
    with closing(Deployment(stack.community, stack.approval, None, stack.jwt_secret)) as reached:
        yield reached


@pytest.fixture
def actor(stack, deployment):
    pids = stack.pids
    yield deployment.tenant().actor("member", "reviewer", "librarian", "moderator", "operator")
    assert stack.pids == pids


def sql(stack, statement, *parameters):
    with psycopg.connect(stack.database_url) as connection:
        connection.execute(statement, parameters)


def copy_row(stack, media, times):
    sql(
        stack,
        """INSERT INTO approval.media
           SELECT copy.* FROM approval.media, generate_series(1, %s) AS number,
               jsonb_build_object('media_id', md5(media.media_id::text || number)) AS new_id,
               jsonb_populate_record(media, new_id) AS copy
           WHERE media.media_id = %s""",
        times,
        media.media_id,
    )


def assert_invalid(field, limit, call, **fields):
    with refused("INVALID_ARGUMENT") as error:
        call(**fields)
    assert list(error.value.violations) == [field]
    assert str(limit) in error.value.violations[field]


def create_upload(actor):
    return lambda **fields: actor.CreateUpload(**{"operation_id": new_id()} | fields).media


def update_media(actor):
    target = {"media_id": create_upload(actor)().media_id, "expected_version": 1}
    return lambda **fields: actor.UpdateMedia(**target, **fields).media


def submit_post(actor):
    actor.PutCommunity(community={"community_id": "hikers", "channel": "inbox"})
    usual = {"community_id": "hikers", "media_id": upload(actor, PHOTO).media_id}
    usual |= {"alt_text": "A cairn", "has_posting_rights": True}
    return lambda **fields: actor.SubmitPost(**{"operation_id": new_id()} | usual | fields).post


def edit_post(actor):
    target = {"post_id": submit_post(actor)().post_id, "expected_version": 1}
    return lambda **fields: actor.EditPost(operation_id=new_id(), **target, **fields).post


def report_post(actor):
    post_id = submit_post(actor)().post_id
    return lambda **fields: actor.ReportPost(post_id=post_id, **fields).report


def review_media(actor):
    upload(actor, PHOTO)
    media = actor.ClaimNextReview(operation_id=new_id()).media
    target = {"media_id": media.media_id, "expected_version": media.version}
    return lambda **fields: (
        actor.ReviewMedia(decision="REVIEW_DECISION_APPROVE", **target, **fields).media
    )


@pytest.mark.parametrize(
    ("prepare", "field", "limit"),
    [
        (submit_post, "text", 2000),
        (submit_post, "alt_text", 1500),
        (submit_post, "operation_id", 255),
        (edit_post, "text", 2000),
        (edit_post, "alt_text", 1500),
        (report_post, "reason", 2000),
        (create_upload, "title", 255),
        (create_upload, "filename", 255),
        (create_upload, "operation_id", 255),
        (update_media, "title", 255),
        (review_media, "note", 2000),
    ],
)
def test_a_text_is_kept_whole_at_its_limit_and_refused_past_it(actor, prepare, field, limit):
    call = prepare(actor)
    assert_invalid(field, limit, call, **{field: "a" * (limit + 1)})
    saved = call(**{field: WIDE * limit})
    assert getattr(saved, "review_note" if field == "note" else field) == WIDE * limit


def test_a_post_may_have_10_files(actor):
    actor.PutCommunity(community={"community_id": "hikers", "channel": "inbox"})
    files = [
        {"media_id": upload(actor, PHOTO).media_id, "alt_text": WIDE * 1500} for _ in range(11)
    ]
    usual = {"community_id": "hikers", "text": WIDE * 2000, "has_posting_rights": True}
    submit = partial(actor.SubmitPost, operation_id=new_id(), wait={"seconds": 30}, **usual)

    assert_invalid("attachments", 10, submit, attachments=files)
    post = submit(attachments=files[:10]).post
    assert post.announcement.message_id

    edit = partial(
        actor.EditPost, operation_id=new_id(), post_id=post.post_id, expected_version=post.version
    )
    assert_invalid("attachments", 10, edit, attachments=files)
    for saved, sent in ((post, files[:10]), (edit(attachments=files[1:]).post, files[1:])):
        assert [{"media_id": f.media_id, "alt_text": f.alt_text} for f in saved.attachments] == sent


def test_a_community_may_have_9_mirrors(actor):
    rooms = [{"channel": "inbox", "destination": f"room-{number}"} for number in range(11)]

    def put(mirrors):
        terms = {"community_id": "hikers", "allow_text_only": True, "mirrors": mirrors}
        actor.PutCommunity(community=rooms[0] | terms)

    assert_invalid("community.mirrors", 9, put, mirrors=rooms[1:])
    put(rooms[1:10])
    post = actor.SubmitPost(
        operation_id=new_id(), community_id="hikers", text="Hello", wait={"seconds": 30}
    ).post
    reached = [each.destination for each in post.announcements if each.message_id]
    assert reached == [room["destination"] for room in rooms[:10]]


def labels(count=50, length=64):
    return [chr(ord(WIDE) + number) * length for number in range(count)]


@pytest.mark.parametrize("prepare", [create_upload, update_media])
@pytest.mark.parametrize("field", ["tags", "references"])
def test_there_may_be_50_labels_of_64_characters(actor, prepare, field):
    call = prepare(actor)
    assert_invalid(field, 50, call, **{field: labels(count=51)})
    assert_invalid(field, 64, call, **{field: ["a" * 65]})
    assert getattr(call(**{field: labels()}), field) == labels()


@pytest.mark.parametrize("service", ["community", "approval"])
def test_a_request_may_have_256_kib(deployment, actor, service):
    rpc = {"community": "CommunityPostService/ListPosts"}.get(
        service, "MediaApprovalService/ListMedia"
    )
    call = deployment.channels[service == "approval"].unary_unary(f"/waybill.v1.{rpc}")

    def send(size):
        # An unknown field, behind a tag and a length of three bytes each.
        length = size - 6
        prefix = [0xFA, 0xFF, 1, length & 0x7F | 0x80, length >> 7 & 0x7F | 0x80, length >> 14]
        metadata = [("authorization", f"Bearer {actor.token}")]
        return call(bytes(prefix) + bytes(length), metadata=metadata, timeout=60)

    with pytest.raises(grpc.RpcError) as error:
        send(256 * KIB + 1)
    assert error.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    assert str(256 * KIB) in error.value.details()
    assert send(256 * KIB) == b""


def test_a_page_may_have_200_entries(stack, actor):
    copy_row(stack, create_upload(actor)(), times=200)
    assert [len(page.media) for page in pages(actor.ListMedia, page_size=200)] == [200, 1]
    assert actor.ListPosts(page_size=200).posts == []
    for call in (actor.ListMedia, actor.ListPosts):
        assert_invalid("page_size", 200, call, page_size=201)


def test_a_full_page_of_the_longest_texts_reaches_a_client_with_default_settings(stack, actor):
    longest = {"tags": labels(), "references": labels(), "title": WIDE * 255}
    copy_row(stack, create_upload(actor)(**longest), times=199)
    listed = [media for page in pages(actor.ListMedia, page_size=200) for media in page.media]
    assert len({media.media_id for media in listed}) == len(listed) == 200


def test_a_wait_may_be_30_seconds(actor):
    post = submit_post(actor)()
    too_long = {"seconds": 30, "nanos": 1}
    assert_invalid("wait", 30, actor.ListMediaEvents, wait=too_long)
    assert_invalid("wait", 30, actor.GetPost, post_id=post.post_id, wait=too_long)
    assert actor.ListMediaEvents(wait={"seconds": 30}).events
    assert actor.GetPost(post_id=post.post_id, wait={"seconds": 30}).post.announcement.message_id


def test_a_tenant_may_have_10000_unfinished_uploads(stack, deployment, actor):
    create = create_upload(actor)
    copy_row(stack, create(), times=9998)
    last = create()
    with refused("UPLOAD_LIMIT_REACHED") as error:
        create()
    assert error.value.metadata == {"limit": "10000"}
    assert create(operation_id=last.operation_id) == last
    assert create_upload(deployment.tenant().actor("member"))()
    actor.DeleteMedia(media_id=last.media_id, expected_version=last.version)
    assert state_of(create()) == "UPLOADING"


def test_an_upload_lives_for_24_hours(stack, actor):
    young, old = send_file(actor, PHOTO), send_file(actor, PHOTO)
    life = young.upload_expire_time.ToDatetime() - young.create_time.ToDatetime()
    assert life == timedelta(hours=24)
    grow_older = """UPDATE approval.media SET upload_expire_time = upload_expire_time - %s
                    WHERE media_id = %s"""
    sql(stack, grow_older, life - timedelta(minutes=2), young.media_id)
    sql(stack, grow_older, life, old.media_id)
    with refused("INVALID_TRANSITION"):
        actor.CompleteUpload(media_id=old.media_id)
    assert failure_of(actor.GetMedia(media_id=old.media_id).media) == "UPLOAD_EXPIRED"
    assert state_of(actor.CompleteUpload(media_id=young.media_id).media) == "UPLOADED"


def test_an_upload_may_declare_20_gib(actor):
    limit = 20 * GIB
    assert_invalid("size_bytes", limit, create_upload(actor), size_bytes=limit + 1)
    created = actor.CreateUpload(operation_id=new_id(), size_bytes=limit)
    assert sum(part.size_bytes for part in created.parts) == limit
    with refused("UPLOAD_INCOMPLETE") as error:
        actor.CompleteUpload(media_id=created.media.media_id)
    assert error.value.metadata["expected_bytes"] == str(limit)


def assert_is_playable(actor, media):
    def playback_state():
        state = actor.RetrieveMedia(media_id=media.media_id, wait={"seconds": 30}).playback_state
        return state != pb.PLAYBACK_STATE_PENDING and state

    assert (state_of(media), failure_of(media)) == ("READY", "UNSPECIFIED")
    assert eventually(playback_state, timeout=170) == pb.PLAYBACK_STATE_READY


def test_a_photo_may_have_100_mib(actor):
    assert failure_of(upload(actor, PHOTO.ljust(100 * MIB + 1, b"\0"))) == "FILE_TOO_LARGE"
    assert_is_playable(actor, upload(actor, PHOTO.ljust(100 * MIB, b"\0")))


def test_a_photo_may_have_250_megapixels(actor):
    def blank(width, height):
        return photo(format="PNG", picture=Image.new("1", (width, height)))

    assert 1681 * 148_721 == 20_000 * 12_500 + 1
    assert failure_of(upload(actor, blank(1681, 148_721))) == "PICTURE_TOO_LARGE"
    media = upload(actor, blank(20_000, 12_500))
    assert_is_playable(actor, media)
    assert (media.width, media.height) == (20_000, 12_500)


def test_a_video_may_be_8k(actor):
    frame = {"seconds": 0.1, "audio": None, "codec_options": {"preset": "ultrafast"}}
    too_wide = clip((8193, 64), pix_fmt="yuv444p", **frame)
    assert failure_of(upload(actor, too_wide)) == "PICTURE_TOO_LARGE"
    media = upload(actor, clip((8192, 4320), **frame))
    assert_is_playable(actor, media)
    assert (media.width, media.height) == (8192, 4320)
