"""A support library on `waybill dev`, with the default speech model, as its people reach it."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
import urllib3
from minio import Minio

from tests.support.approval import delete, ids
from tests.support.calls import APPROVAL
from tests.support.deployment import Deployment, review, upload
from tests.support.make_media import photo
from tests.support.stack import run_waybill, running_stack
from tests.support.traces import in_buckets, in_dump, is_done
from tests.support.transcripts import set_understand
from tests.support.waiting import eventually
from tests.understanding import TEXT_MODEL
from tests.understanding.recordings import narration, notice, page, screen_recording
from waybill.client import Client, aio, items
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1.media_review_pb2 import GetTranscriptRequest

pytestmark = pytest.mark.timeout(900)

SETTINGS = {
    "WAYBILL_TEXT_MODEL": TEXT_MODEL,
    "WAYBILL_RETENTION_SECONDS": 0,
    # At the default, a busy machine would give the models no time at all.
    "WAYBILL_UNDERSTAND_NICENESS": 0,
}
SAID = {
    1: "Welcome to the office network.",
    7: "To reset the Wi-Fi password, hold the small button.",
}
ERROR_SECOND = 12.3


@pytest.fixture(scope="module")
def library():
    """The recording is there before its collection asks for it. The photos come after."""
    steps = [
        (page("Network"), ERROR_SECOND),
        (page("Network", notice="Error E4012: gateway unreachable"), 3),
    ]
    recording = screen_recording(steps, narration(15, SAID))
    label = notice("Cartridge TN2420")
    with (
        running_stack(SETTINGS) as stack,
        closing(Deployment(stack.community, stack.approval, None, stack.jwt_secret)) as apis,
    ):
        tenant = apis.tenant()
        staff = tenant.actor("reviewer", "librarian", "operator", "custodian")
        author, snapper = (tenant.actor("member", name=name) for name in ("author", "snapper"))
        named = "Screen Recording 2026-03-01.mov"
        video = review(staff, upload(author, recording, named, collection="help"))
        set_understand(staff, "help")
        original = photo(format="PNG", picture=label)
        rejected = review(staff, upload(snapper, original, collection="help"), "REJECT")
        again = upload(snapper, original, collection="help")
        smaller = review(staff, upload(snapper, photo(picture=label.reduce(2)), collection="help"))

        def understood():
            jobs = staff.at(APPROVAL).ListJobs().jobs
            assert [job for job in jobs if job.last_error] == []
            return not jobs and staff.SearchMedia(query="tn2420").media

        eventually(understood, 600, interval=0.5)
        viewer = tenant.actor("viewer")
        yield SimpleNamespace(**locals())


def test_a_recording_is_found_by_a_phrase_and_by_an_error_code_at_their_moments(library):
    with Client(approval=library.stack.approval, token=library.viewer.token) as client:
        for query, source, second, shown in (
            ("reset the wifi password", pb.MATCH_SOURCE_SPEECH, 7, "hold the small button"),
            ("E4012", pb.MATCH_SOURCE_PICTURE, ERROR_SECOND, "Error E4012: gateway unreachable"),
        ):
            request = pb.SearchMediaRequest(query=query)
            assert ids(items(client.approval.SearchMedia, request)) == ids([library.video])
            [match] = client.approval.SearchMedia(request).matches
            assert (match.media_id, match.source) == (library.video.media_id, source)
            assert match.offset.ToTimedelta().total_seconds() == pytest.approx(second, abs=2)
            assert shown in match.snippet
    assert library.staff.GetMedia(media_id=match.media_id).media.version == library.video.version


def test_a_question_leads_to_a_transcript_and_its_captions(library):
    question = pb.SearchMediaRequest(query="how do I reset the wifi password", match_any=True)

    async def ask():
        address, token = library.stack.approval, library.viewer.token
        async with aio.Client(approval=address, token=token) as client:
            media_id = (await client.approval.SearchMedia(question)).media[0].media_id
            return await client.review.GetTranscript(GetTranscriptRequest(media_id=media_id))

    transcript = asyncio.run(ask()).transcript
    assert (transcript.language, transcript.corrected) == ("en", False)
    assert [cue.offset.ToMilliseconds() / 1000 for cue in transcript.cues] == pytest.approx(
        list(SAID), abs=1
    )
    link = library.viewer.RetrieveMedia(media_id=library.video.media_id).captions
    captions = urllib3.request("GET", link.url).data.decode()
    assert captions.startswith("WEBVTT\n\n00:00:0")
    assert all(f"\n{cue.text}\n" in captions for cue in transcript.cues)


def test_a_photo_is_found_by_its_text_and_a_reviewer_sees_that_it_was_rejected(library):
    assert ids(library.viewer.SearchMedia(query="cartridge tn2420").media) == ids([library.smaller])
    where = ["--approval", library.stack.approval, "--token", library.staff.token]
    printed = run_waybill("review", "similar", library.again.media_id, *where).stdout
    decided = library.rejected, library.smaller
    days = [f"decided={media.review_time.ToDatetime().date()}" for media in decided]
    rows = [line.split("  ") for line in printed.splitlines()]
    assert [(row[0].partition("@")[0], row[1]) for row in rows] == [
        (library.rejected.media_id, "REJECTED"),
        (library.smaller.media_id, "APPROVED"),
    ]
    assert [row[-3:-1] for row in rows] == [["identical", days[0]], ["alike", days[1]]]
    assert not library.staff.ListSimilarMedia(media_id=library.video.media_id).similar


def test_a_purge_and_an_erasure_leave_no_word(library):
    """Last, since it leaves nothing."""
    stack, staff = library.stack, library.staff
    s3 = stack.s3
    store = Minio(s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False)

    def left(*words):
        return in_dump(stack.database_url, *words) + in_buckets(store, *words)

    in_video, in_photos = ("small button", "welcome", "E4012", "gateway"), ("TN2420", "cartr")
    staff.RetrieveMedia(media_id=library.video.media_id)
    assert all(in_dump(stack.database_url, word) for word in in_video + in_photos)
    assert in_buckets(store, "small button")

    delete(staff, library.video)
    trail = {"media_id": library.video.media_id}
    eventually(lambda: staff.ListMediaEvents(**trail).events[-1].type == pb.MEDIA_EVENT_TYPE_PURGED)
    assert left(*in_video) == []
    assert left(*in_photos)

    erasure = staff.at(APPROVAL).EraseActor(actor_id="snapper").erasure
    asked = {"erasure_id": erasure.erasure_id}
    eventually(lambda: is_done(staff.at(APPROVAL).GetErasure(**asked).erasure), 120)
    assert left(*in_photos) == []
    for name, log in stack.logs().items():
        assert not any(word in log for word in ("small button", "E4012", "TN2420")), name
    with psycopg.connect(stack.database_url) as conn:
        for table in "transcripts", "passages", "sketches", "sketch_keys", "lookalikes":
            assert conn.execute(f"SELECT FROM approval.{table}").rowcount == 0
