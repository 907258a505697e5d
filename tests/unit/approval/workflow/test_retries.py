from collections import Counter
from contextlib import closing

import pytest

from tests.support.approval import PHOTO, delete, failure_of, state_of, together
from tests.support.calls import refused
from tests.support.deployment import send_file

NO_PHOTO = b"Neither a photo nor a video."


def retry(desk, media, **fields):
    return desk.operator.RetryInspection(media_id=media.media_id, **fields)


def test_a_file_over_a_limit_that_was_raised_since_becomes_ready(desk_with):
    desk = desk_with(max_photo_pixels=1)
    media = desk.uploaded(title="Secret")
    with closing(desk.parts.jobs()) as strict:
        desk.run(strict.inspect, media)
    assert failure_of(desk.get(media)) == "PICTURE_TOO_LARGE"

    queued = retry(desk, media, operation_id="op").media
    assert (state_of(queued), failure_of(queued)) == ("UPLOADED", "UNSPECIFIED")
    desk.run(desk.jobs.inspect, media)

    again = retry(desk, media, operation_id="op")
    assert (again.replayed, state_of(again.media)) == (True, "READY")
    assert (again.media.title, again.media.HasField("poster")) == ("", False)
    assert desk.trail(media)[2:] == ["FAILED", "UPLOAD_COMPLETED", "INSPECTED"]


def test_a_bad_file_is_queued_once_however_many_ask_and_fails_again(desk):
    media = desk.inspected(NO_PHOTO)
    answers = together(5, lambda: state_of(retry(desk, media).media))
    assert Counter(answers) == {"UPLOADED": 1, "INVALID_TRANSITION": 4}
    assert desk.remains(media) == ["job", "originals"]
    desk.run(desk.jobs.inspect, media)
    assert failure_of(desk.get(media)) == "UNSUPPORTED_FORMAT"


@pytest.mark.parametrize("failure", ["UPLOAD_EXPIRED", "EMPTY_FILE", "UNSUPPORTED_FORMAT"])
def test_media_with_no_stored_file_is_refused(desk, failure):
    if failure == "UPLOAD_EXPIRED":
        media = send_file(desk.member, PHOTO)
        desk.let_pass("upload_expire_time", media)
        desk.sweep()
    elif failure == "EMPTY_FILE":
        media = desk.uploaded(b"")
    else:
        media = desk.inspected(NO_PHOTO)
        desk.store.remove(desk.key("originals", media))
    with refused("ORIGINAL_MISSING") as error:
        retry(desk, media)
    assert error.value.metadata == {"failure_reason": failure}
    assert failure_of(desk.get(media)) == failure


def test_deleted_media_and_another_tenants_are_not_found(desk):
    media = desk.inspected(NO_PHOTO)
    with refused("MEDIA_NOT_FOUND"):
        retry(desk.neighbour(), media)
    delete(desk.member, media)
    with refused("MEDIA_NOT_FOUND"):
        retry(desk, media)
