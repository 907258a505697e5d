import hashlib
import random

import pytest
import urllib3

from tests.support.approval import (
    PHOTO,
    delete,
    failure_of,
    intercept,
    state_of,
    store_goes_away,
    together,
)
from tests.support.calls import new_id, refused
from tests.support.deployment import put_parts, send_file
from tests.support.servers import STORE

MIB = 2**20
THREE_PARTS = random.Random(0).randbytes(17 * MIB)


def create(desk, size_bytes=1, operation_id=None, **fields):
    return desk.member.CreateUpload(
        operation_id=operation_id or new_id(), size_bytes=size_bytes, **fields
    )


def complete(desk, media, **fields):
    return desk.member.CompleteUpload(media_id=media.media_id, **fields)


def stored(desk, media):
    return desk.servers.minio().get_object(desk.store.name, desk.key("originals", media)).read()


def test_resuming_asks_only_for_parts_that_are_missing_or_the_wrong_size(desk):
    first = create(desk, len(THREE_PARTS), "op")
    put_parts(first.parts[1:2], THREE_PARTS)
    urllib3.request("PUT", first.parts[2].link.url, body=b"short")

    with refused("UPLOAD_INCOMPLETE") as error:
        complete(desk, first.media)
    assert error.value.metadata == {
        "missing_parts": "1",
        "wrong_size_parts": "3",
        "expected_bytes": str(17 * MIB),
        "received_bytes": str(8 * MIB + 5),
    }

    again = create(desk, len(THREE_PARTS), "op")
    assert (again.replayed, again.media.media_id) == (True, first.media.media_id)
    assert [part.part_number for part in again.parts] == [1, 3]
    put_parts(again.parts, THREE_PARTS)
    assert state_of(complete(desk, first.media).media) == "UPLOADED"
    assert stored(desk, first.media) == THREE_PARTS
    assert not create(desk, len(THREE_PARTS), "op").parts


def test_the_largest_upload_fits_one_reply_and_one_byte_more_is_refused(desk):
    largest = create(desk, 20 * 2**30)
    assert largest.ByteSize() < MIB
    assert sum(part.size_bytes for part in largest.parts) == 20 * 2**30
    with refused("INVALID_ARGUMENT") as error:
        create(desk, 20 * 2**30 + 1)
    assert str(20 * 2**30) in error.value.violations["size_bytes"]


def test_every_bad_field_is_named_at_once(desk):
    bad = {
        "size_bytes": -1,
        "filename": "x" * 256,
        "title": "x" * 256,
        "tags": ["x"] * 51,
        "references": ["x" * 65],
        "sha256": "abc",
    }
    with refused("INVALID_ARGUMENT") as error:
        desk.member.CreateUpload(**bad)
    assert set(error.value.violations) == {*bad, "operation_id"}


def test_texts_at_their_limits_are_stored_as_sent_and_can_be_approved(desk):
    rng = random.Random(0)

    def text(length):
        return "".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(length))

    fields = {
        "filename": "\ufdfa" * 255,
        "title": text(255),
        "collection": text(255),
        "tags": [text(64) for _ in range(50)],
        "references": [text(64) for _ in range(50)],
    }
    media = desk.approved(**fields)
    assert {name: getattr(media, name) for name in fields} == fields


def test_simultaneous_twins_create_one_media_with_one_upload(desk):
    replies = together(8, lambda: create(desk, len(PHOTO), "op"))
    assert len({reply.media.media_id for reply in replies}) == 1
    assert [reply.replayed for reply in replies].count(False) == 1
    assert desk.remains(replies[0].media) == ["upload"]
    for reply in replies:
        put_parts(reply.parts, PHOTO)
    with refused("OPERATION_ID_REUSED") as error:
        create(desk, len(PHOTO), "op", title="another")
    assert error.value.metadata == {"media_id": replies[0].media.media_id}


def test_a_create_that_the_store_failed_is_mended_by_repeating_it(desk, monkeypatch):
    intercept(monkeypatch, desk.store, "start_upload", before=store_goes_away)
    with refused("UNAVAILABLE"):
        create(desk, len(PHOTO), "op")
    again = create(desk, len(PHOTO), "op")
    put_parts(again.parts, PHOTO)
    assert state_of(complete(desk, again.media).media) == "UPLOADED"


def test_the_limit_on_unfinished_uploads_holds_under_a_rush(desk_with):
    desk = desk_with(max_unfinished_uploads=3)
    replies = together(8, lambda: create(desk))
    created = [reply for reply in replies if reply != "UPLOAD_LIMIT_REACHED"]
    assert len(created) == 3
    assert create(desk, 1, created[0].media.operation_id).replayed
    assert create(desk.neighbour()).parts
    delete(desk.member, created[0].media)
    assert create(desk).parts


def test_an_empty_file_fails_as_one(desk):
    media = desk.uploaded(b"")
    assert (state_of(media), failure_of(media)) == ("FAILED", "EMPTY_FILE")
    assert complete(desk, media).media == media


@pytest.mark.parametrize(
    ("hashed", "state", "failure"),
    [(PHOTO, "READY", "UNSPECIFIED"), (b"other", "FAILED", "CHECKSUM_MISMATCH")],
    ids=["right", "wrong"],
)
def test_a_checksum_is_verified(desk, hashed, state, failure):
    media = desk.inspected(sha256=hashlib.sha256(hashed).hexdigest().upper())
    assert (state_of(media), failure_of(media)) == (state, failure)


def test_simultaneous_completions_all_succeed_and_queue_one_inspection(desk):
    for _ in range(5):
        media = send_file(desk.member, THREE_PARTS[: 9 * MIB])
        replies = together(6, lambda media=media: state_of(complete(desk, media).media))
        assert replies == ["UPLOADED"] * 6
        assert desk.trail(media) == ["UPLOAD_CREATED", "UPLOAD_COMPLETED"]
        assert desk.remains(media) == ["job", "originals"]


def test_a_completion_that_sealed_but_did_not_commit_is_mended_by_repeating_it(desk, monkeypatch):
    media = send_file(desk.member, PHOTO, title="t")
    intercept(monkeypatch, desk.store, "seal", after=store_goes_away)
    with refused("UNAVAILABLE"):
        complete(desk, media, operation_id="done")
    assert (state_of(desk.get(media)), desk.remains(media)) == ("UPLOADING", ["originals"])
    assert not create(desk, len(PHOTO), media.operation_id, filename="file", title="t").parts

    mended = complete(desk, media, operation_id="done")
    assert (state_of(mended.media), mended.replayed) == ("UPLOADED", False)
    assert complete(desk, media, operation_id="done").replayed


@pytest.mark.parametrize("replacement", [b"wxyz", b"too long"])
def test_a_part_replaced_during_completion_is_checked_again(desk, monkeypatch, replacement):
    created = create(desk, 4)
    put_parts(created.parts, b"abcd")
    url = created.parts[0].link.url
    intercept(
        monkeypatch,
        desk.store,
        "seal",
        before=lambda: urllib3.request("PUT", url, body=replacement),
    )
    if STORE == "seaweedfs":
        # It keeps every attempt, and seals the one that was checked.
        complete(desk, created.media)
        assert stored(desk, created.media) == b"abcd"
    elif len(replacement) == 4:
        complete(desk, created.media)
        assert stored(desk, created.media) == replacement
    else:
        with refused("UPLOAD_INCOMPLETE"):
            complete(desk, created.media)
        assert desk.remains(created.media) == ["upload"]


def test_a_sealed_object_of_another_size_fails_the_media(desk):
    created = create(desk, 4)
    urllib3.request("PUT", created.parts[0].link.url, body=b"too long")
    key, upload_id = desk.key("originals", created.media), desk.row(created.media).upload_id
    desk.store.seal(key, upload_id, desk.store.parts(key, upload_id))

    assert failure_of(complete(desk, created.media).media) == "SIZE_MISMATCH"
    desk.sweep()
    assert desk.remains(created.media) == []


def test_only_the_uploader_completes_an_upload(desk):
    media = send_file(desk.member, PHOTO)
    with refused("MEDIA_NOT_FOUND"):
        desk.tenant.actor("member", "librarian").CompleteUpload(media_id=media.media_id)
    assert desk.remains(media) == ["upload"]


def test_an_abandoned_upload_fails_and_is_cleaned_up(desk):
    abandoned, current = send_file(desk.member, PHOTO), send_file(desk.member, PHOTO)
    desk.let_pass("upload_expire_time", abandoned)
    desk.sweep()

    assert failure_of(desk.get(abandoned)) == "UPLOAD_EXPIRED"
    assert (desk.remains(abandoned), desk.remains(current)) == ([], ["upload"])
    assert not create(desk, len(PHOTO), abandoned.operation_id, filename="file").parts
    with refused("INVALID_TRANSITION") as error:
        complete(desk, abandoned)
    assert error.value.metadata == {"state": "FAILED", "allowed_states": "UPLOADING"}


@pytest.mark.parametrize("cause", ["its time is up", "the store dropped it"])
def test_an_upload_that_is_over_cannot_be_completed_even_before_the_sweep(desk, cause):
    media = send_file(desk.member, PHOTO)
    if cause == "its time is up":
        desk.let_pass("upload_expire_time", media)
    else:
        desk.store.erase(desk.key("originals", media))
    with refused("INVALID_TRANSITION"):
        complete(desk, media)
    assert failure_of(desk.get(media)) == "UPLOAD_EXPIRED"


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("reason", ["MEDIA_NOT_FOUND", "INVALID_TRANSITION"])
def test_a_deletion_or_expiry_during_completion_wins_and_leaves_nothing(
    desk_with, monkeypatch, moment, reason
):
    desk = desk_with(retention_seconds=0)
    media = send_file(desk.member, PHOTO)

    def end_it():
        if reason == "MEDIA_NOT_FOUND":
            delete(desk.member, media)
        else:
            desk.let_pass("upload_expire_time", media)
        desk.sweep()

    intercept(monkeypatch, desk.store, "seal", **{moment: end_it})
    with refused(reason):
        complete(desk, media)
    assert desk.remains(media) == []


def test_a_seal_that_outlasts_its_timeout_is_an_outage_and_no_verdict(desk_with, monkeypatch):
    desk = desk_with(s3_timeout_seconds=1)
    media = send_file(desk.member, PHOTO)
    with monkeypatch.context() as stalled:
        stalled.setattr(desk.store, "size", lambda key: None)
        for _ in range(2):
            with refused("UNAVAILABLE"):
                complete(desk, media)
    assert state_of(complete(desk, media).media) == "UPLOADED"


def test_expiry_keeps_an_original_that_was_completed_after_the_databases_backup(desk):
    media = send_file(desk.member, PHOTO)
    key, upload_id = desk.key("originals", media), desk.row(media).upload_id
    desk.store.seal(key, upload_id, desk.store.parts(key, upload_id))
    desk.let_pass("upload_expire_time", media)
    desk.sweep()
    assert (failure_of(desk.get(media)), stored(desk, media)) == ("UPLOAD_EXPIRED", PHOTO)
