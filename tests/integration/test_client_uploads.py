import hashlib
import io
import os
import random
import subprocess
import sys
import threading
import tracemalloc

import pytest
import urllib3

from tests.support import make_media
from tests.support.calls import new_id
from tests.support.deployment import review
from tests.support.loopback_http import Response
from tests.support.relay import Relay
from waybill.client import (
    Client,
    InvalidArgumentError,
    MediaFailedError,
    OperationIdReusedError,
    TransferError,
    upload,
)
from waybill.v1 import media_approval_pb2 as pb

PHOTO = make_media.photo()


@pytest.fixture(scope="module")
def large_photo():
    """Three parts or more. Decoders ignore what follows a JPEG's end."""
    return PHOTO + random.Random(0).randbytes(40 * 2**20)


@pytest.fixture
def member(tenant):
    return tenant.actor("member")


@pytest.fixture
def relay(deployment):
    with Relay(deployment) as relay:
        yield relay


@pytest.fixture
def client(relay, member):
    with relay.client(member.token) as client:
        yield client


def stored_bytes(tenant, media):
    review(tenant.actor("reviewer"), media)
    librarian = tenant.actor("librarian")
    link = librarian.DownloadMedia(media_id=media.media_id, rendition="RENDITION_ORIGINAL").link
    return urllib3.request("GET", link.url).data


def assert_each_part_was_stored_once(relay):
    assert len(relay.store.stored) >= 3
    assert sorted(relay.store.stored) == list(range(1, len(relay.store.stored) + 1))


def only_the_first_part(part_number, forward):
    return forward() if part_number == 1 else Response(503)


def test_a_file_arrives_whole_with_its_fields_and_steady_progress(
    client, tenant, large_photo, tmp_path
):
    path = tmp_path / "roses.jpg"
    path.write_bytes(large_photo)
    reports = []

    media = upload(
        client,
        path,
        title="Roses",
        tags=["garden"],
        collection="support",
        references=["ticket-7"],
        sha256=True,
        progress=lambda *report: reports.append((*report, threading.current_thread())),
    )

    assert (media.state, media.filename, media.title) == (pb.MEDIA_STATE_READY, path.name, "Roses")
    assert (media.tags, media.collection, media.references) == (["garden"], "support", ["ticket-7"])
    assert stored_bytes(tenant, media) == large_photo
    sent, totals, threads = zip(*reports, strict=True)
    assert (sent[0], sent[-1], list(sent)) == (0, len(large_photo), sorted(set(sent)))
    assert (set(totals), set(threads)) == ({len(large_photo)}, {threading.current_thread()})


def test_parts_travel_at_the_same_time(client, relay, large_photo):
    meeting = threading.Barrier(2, timeout=60)

    def first_two_meet(part_number, forward):
        if part_number <= 2:
            meeting.wait()
        return forward()

    relay.store.spoil = first_two_meet

    assert upload(client, io.BytesIO(large_photo)).state == pb.MEDIA_STATE_READY
    assert not meeting.broken


def test_a_pipe_is_uploaded_without_being_held_in_memory(
    deployment, tenant, member, large_photo, tmp_path
):
    (tmp_path / "photo").write_bytes(large_photo)

    with (
        Client(approval=deployment.approval, token=member.token) as client,
        subprocess.Popen(["cat", tmp_path / "photo"], stdout=subprocess.PIPE) as cat,
    ):
        tracemalloc.start()
        try:
            media = upload(client, cat.stdout, filename="piped.jpg", parallel=2)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    assert peak < len(large_photo) / 4
    assert stored_bytes(tenant, media) == large_photo


def test_a_stream_is_sent_from_its_start_and_left_open(client, tenant):
    stream = io.BytesIO()
    stream.write(PHOTO)

    assert stored_bytes(tenant, upload(client, stream)) == PHOTO
    assert not stream.closed


def test_a_file_name_that_is_not_utf_8_is_no_obstacle(client, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.jpg")
    path.write_bytes(PHOTO)

    assert upload(client, path).filename == "caf\ufffd.jpg"


def test_resuming_sends_only_the_missing_parts(relay, tenant, member, large_photo):
    relay.store.spoil = only_the_first_part
    with relay.client(member.token, retry_for=0) as client, pytest.raises(TransferError) as stopped:
        upload(client, io.BytesIO(large_photo), parallel=1)
    assert "HTTP 503" in str(stopped.value)
    assert "Signature" not in str(stopped.value)

    relay.store.spoil = lambda part_number, forward: forward()
    reports = []
    with relay.client(member.token) as client:
        media = upload(
            client,
            io.BytesIO(large_photo),
            operation_id=stopped.value.metadata["operation_id"],
            progress=lambda sent, total: reports.append(sent),
        )

    assert media.media_id == stopped.value.metadata["media_id"]
    assert reports[0] > 0
    assert_each_part_was_stored_once(relay)
    assert stored_bytes(tenant, media) == large_photo


def hang_up_after_storing(forward):
    forward()


def link_that_the_store_refuses(forward):
    reply = forward(lambda target: target.replace("X-Amz-Date=20", "X-Amz-Date=19"))
    assert reply.status == 403
    return reply


@pytest.mark.parametrize(
    "fault",
    [
        link_that_the_store_refuses,
        hang_up_after_storing,
        pytest.param(lambda forward: None, id="hang_up"),
        pytest.param(lambda forward: Response(200), id="acknowledged_but_not_stored"),
    ],
)
def test_a_spoilt_part_is_mended_with_fresh_links(client, relay, tenant, large_photo, fault):
    faults = {2: fault}
    relay.store.spoil = lambda number, forward: faults.pop(number, lambda send: send())(forward)

    media = upload(client, io.BytesIO(large_photo))

    assert relay.calls.count("CreateUpload") == 2
    assert_each_part_was_stored_once(relay)
    assert stored_bytes(tenant, media) == large_photo


def test_lost_replies_and_a_second_run_make_one_media(client, relay, member):
    relay.lose_replies("CreateUpload")
    relay.lose_replies("CompleteUpload")
    operation_id = new_id()

    first, again = (upload(client, io.BytesIO(PHOTO), operation_id=operation_id) for _ in range(2))

    assert [first.media_id] == [again.media_id] == [m.media_id for m in member.ListMedia().media]
    assert relay.store.stored == [1]


def test_what_the_progress_callback_raises_stops_the_upload(client, relay, large_photo):
    def interrupt(sent, total):
        if sent:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        upload(client, io.BytesIO(large_photo), progress=interrupt)

    assert "CompleteUpload" not in relay.calls


@pytest.mark.parametrize("new_content", [PHOTO[:100], PHOTO[::-1], PHOTO + b"more"], ids=len)
def test_a_file_that_changes_on_the_way_is_not_completed(client, relay, tmp_path, new_content):
    path = tmp_path / "photo.jpg"
    path.write_bytes(PHOTO)
    os.utime(path, (0, 0))

    with pytest.raises(TransferError, match="changed"):
        upload(client, path, progress=lambda sent, total: sent or path.write_bytes(new_content))

    assert "CompleteUpload" not in relay.calls


def test_with_a_checksum_other_bytes_cannot_resume_an_upload(client):
    upload(client, io.BytesIO(PHOTO), operation_id="one", sha256=True)

    with pytest.raises(OperationIdReusedError):
        upload(client, io.BytesIO(PHOTO[::-1]), operation_id="one", sha256=True)


@pytest.mark.parametrize(
    ("content", "sha256", "reason"),
    [
        (b"Not a photo. " * 100, False, "UNSUPPORTED_FORMAT"),
        (PHOTO, hashlib.sha256(b"other").hexdigest(), "CHECKSUM_MISMATCH"),
    ],
    ids=["text", "checksum"],
)
def test_a_file_that_fails_inspection_raises_with_the_reason(client, content, sha256, reason):
    with pytest.raises(MediaFailedError, match=reason) as failed:
        upload(client, io.BytesIO(content), sha256=sha256)

    assert pb.FailureReason.Name(failed.value.media.failure_reason) == f"FAILURE_REASON_{reason}"


def test_an_upload_that_is_deleted_on_the_way_ends_there(client, member):
    def delete(sent, total):
        for media in member.ListMedia().media:
            member.DeleteMedia(media_id=media.media_id, expected_version=media.version)

    with pytest.raises(MediaFailedError, match="deleted"):
        upload(client, io.BytesIO(PHOTO), progress=delete)


def test_an_invalid_field_is_named_before_any_byte_is_sent(client, relay):
    with pytest.raises(InvalidArgumentError) as refused:
        upload(client, io.BytesIO(PHOTO), title="x" * 256)

    assert (list(refused.value.violations), relay.store.stored) == (["title"], [])


def run_command(relay, member, *arguments):
    variables = {"WAYBILL_APPROVAL_ADDRESS": relay.address, "WAYBILL_TOKEN": member.token}
    return subprocess.Popen(
        [sys.executable, "-m", "waybill.cli", "upload", *arguments],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def printed_rows(command):
    return [line.split("  ") for line in command.communicate()[0].splitlines()]


def test_the_command_reports_every_file_and_fails_if_one_did(relay, member, tmp_path):
    notes, missing, photo = (tmp_path / name for name in ("notes.jpg", "missing", "[red]a.jpg"))
    notes.write_text("Not a photo. " * 100)
    photo.write_bytes(PHOTO)

    command = run_command(relay, member, notes, missing, photo, "--tag", "garden")
    output, errors = command.communicate()

    ready, failed = member.ListMedia().media
    assert output.splitlines() == [
        f"{failed.media_id}  FAILED (UNSUPPORTED_FORMAT)  {notes}",
        f"{ready.media_id}  READY  {photo}",
    ]
    assert errors == f"waybill upload: {missing}: No such file or directory\n"
    assert (command.returncode, ready.tags) == (1, ["garden"])


def test_the_command_resumes_after_it_was_killed(relay, tenant, member, large_photo, tmp_path):
    path = tmp_path / "large.jpg"
    path.write_bytes(large_photo)

    def kill_at_second_part(part_number, forward):
        return forward() if part_number == 1 else killed.kill()

    relay.store.spoil = kill_at_second_part
    killed = run_command(relay, member, path, "--parallel", "1")
    assert printed_rows(killed) == []
    relay.store.spoil = lambda part_number, forward: forward()

    resumed = run_command(relay, member, path)
    rows = printed_rows(resumed)

    (media,) = member.ListMedia().media
    assert (rows, resumed.returncode) == ([[media.media_id, "READY", str(path)]], 0)
    assert_each_part_was_stored_once(relay)
    assert stored_bytes(tenant, media) == large_photo


def test_the_command_uploads_anew_only_after_a_change_or_a_deletion(relay, member, tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(PHOTO + b"1")

    def uploaded():
        ((media_id, state, _),) = printed_rows(run_command(relay, member, path))
        assert state == "READY"
        return media_id

    first, unchanged = uploaded(), uploaded()
    path.write_bytes(PHOTO + b"2")
    changed = uploaded()
    version = member.GetMedia(media_id=changed).media.version
    member.DeleteMedia(media_id=changed, expected_version=version)

    assert first == unchanged
    assert len({first, changed, uploaded()}) == 3
