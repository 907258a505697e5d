"""What is said in a video, and copies of a file. A person writes the words here, not a model."""

import re
from datetime import timedelta
from types import SimpleNamespace
from uuid import UUID

import psycopg
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from approval_svc.db.content import write_passages
from approval_svc.domain.passages import Passage
from approval_svc.domain.states import MatchSource
from tests.support import make_media
from tests.support.browsing import button, field, link, position, press, problem, wait_for_video
from tests.support.deployment import review, upload
from tests.support.transcripts import CLIP, cue
from tests.support.waiting import eventually

MARKUP = "<b>Hold</b> &amp; wait"


@pytest.fixture
def narrated(world):
    video = upload(world.member, CLIP, "Screen Recording 2026-03-01.mov")
    cues = [cue(1, "Welcome back"), cue(20, MARKUP), cue(41.5, "Now reset the wifi password")]
    world.other.UpdateTranscript(media_id=video.media_id, cues=cues, language="en")
    return video


def caption_becomes(page, text):
    page.wait_for_function(
        """text => {
            const [track] = document.querySelector("video").textTracks;
            const cues = track.mode === "showing" ? [...track.activeCues] : [];
            return cues.map(cue => cue.getCueAsHTML().textContent).join() === text;
        }""",
        arg=text,
    )


def connect(stack):
    return psycopg.connect(stack.database_url, options="-c search_path=approval")


def sql(stack, statement, *values):
    with connect(stack) as conn:
        return conn.execute(statement, values).rowcount


def saved_lines(world, video):
    cues = world.other.GetTranscript(media_id=video.media_id).transcript.cues
    return [(each.offset.ToMilliseconds() / 1000, each.text) for each in cues]


@pytest.mark.parametrize("query", ["wifi password", "how do I reset my WiFi?"])
def test_a_result_quotes_what_is_said_and_opens_within_two_seconds_of_it(
    visit, world, narrated, query
):
    world.approve(narrated)
    world.approve(world.photo("Unrelated"))
    page = visit("/library", "viewer")
    field(page, "Search the library").fill(query)
    button(page, "Search").click()

    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator(".match")).to_contain_text(re.compile("Said at 0:4[12]"))
    expect(page.locator(".match mark")).to_contain_text(["wifi"])
    expect(page.locator(".scope")).to_contain_text("have some" if "?" in query else "have every")
    page.locator(".tile .title").click()

    wait_for_video(page)
    assert position(page) == pytest.approx(41.5, abs=2)
    caption_becomes(page, "Now reset the wifi password")
    expect(page.locator("[data-line][aria-current]")).to_contain_text("Now reset")
    expect(page.locator("[data-correct]")).to_have_count(0)


def test_a_result_quotes_what_is_shown_and_opens_at_that_moment(visit, world, narrated, stack):
    world.approve(narrated)
    # What a worker with the models would have read.
    engine = sa.create_engine(
        "postgresql+psycopg://", creator=lambda: connect(stack), poolclass=sa.NullPool
    )
    row = SimpleNamespace(tenant_id=world.tenant.id, media_id=UUID(narrated.media_id))
    with engine.begin() as conn:
        line = Passage(timedelta(seconds=30), None, "Error E4012: gateway unreachable")
        write_passages(conn, row, MatchSource.PICTURE, [line])

    page = visit("/library?q=E4012", "viewer")

    expect(page.locator(".match")).to_contain_text("Shown at 0:30")
    page.locator(".tile .title").click()
    wait_for_video(page)
    assert position(page) == pytest.approx(30, abs=2)


def test_a_line_seeks_and_is_corrected_added_and_removed_and_the_captions_follow(
    visit, world, narrated
):
    page = visit(f"/media/{narrated.media_id}", "reviewer")
    wait_for_video(page)
    button(page, f"0:20 {MARKUP}").click()
    caption_becomes(page, MARKUP)
    button(page, "Captions").click()
    caption_becomes(page, "")
    button(page, "Captions").click()

    button(page, "Correct the line at 0:01").click()
    expect(field(page, "What is said")).to_have_value("Welcome back")
    field(page, "What is said").fill("Welcome, Bach")
    press(page, page, "Save line", "The transcript is saved")
    caption_becomes(page, "Welcome, Bach")

    button(page, "Add a line").click()
    field(page, "What is said").fill("Open the lid")
    field(page, "From second").fill("10.5")
    button(page, "Save line").click()
    expect(problem(page)).to_contain_text("A line must end after it starts")
    field(page, "To second").fill("12")
    press(page, page, "Save line", "The transcript is saved")

    button(page, "Correct the line at 0:20").click()
    page.route("**/transcript", lambda route: route.fetch() and route.abort(), times=1)
    button(page, "Remove line").click()
    expect(problem(page)).to_contain_text("It will not be done twice")
    press(page, page, "Remove line", "The transcript is saved")

    assert saved_lines(world, narrated) == [
        (1, "Welcome, Bach"),
        (10.5, "Open the lid"),
        (41.5, "Now reset the wifi password"),
    ]
    press(page, page, "Approve", "Approved")


def test_a_correction_never_overwrites_one_that_it_has_not_seen(visit, world, narrated):
    page = visit(f"/media/{narrated.media_id}", "librarian")
    button(page, "Correct the line at 0:01").click()
    field(page, "What is said").fill("Mine")
    theirs = [cue(0, "Added", seconds=1), cue(1, "Theirs")]
    world.other.UpdateTranscript(media_id=narrated.media_id, cues=theirs, expected_version=1)

    button(page, "Save line").click()

    expect(problem(page)).to_contain_text("colleague-2 corrected its transcript.")
    expect(problem(page)).to_contain_text("This line now reads: “Theirs”")
    expect(field(page, "What is said")).to_have_value("Mine")
    press(page, page, "Save line", "The transcript is saved")
    assert saved_lines(world, narrated) == [(0, "Added"), (1, "Mine")]


def test_a_reviewer_is_told_that_the_same_file_was_rejected_and_its_uploader_is_not(
    visit, world, stack
):
    page = visit("/collections", "librarian", "reviewer")
    button(page, "New collection").click()
    field(page, "Name").fill("help")
    page.get_by_label("Read speech and screen text").check()
    press(page, page, "Save", "is saved")
    titles = ("First try", "Resized", "Again")
    first, resized, again = (world.photo(title, collection="help") for title in titles)
    review(world.other, first, "REJECT")
    # What a worker with the models would have found.
    for media, digest in ((first, "a"), (resized, "b"), (again, "a")):
        sketch = "sketches (tenant_id, media_id, digest, sketch) VALUES (%s, %s, %s, '')"
        sql(stack, f"INSERT INTO {sketch}", world.tenant.id, media.media_id, digest * 64)
    pair = (world.tenant.id, again.media_id, resized.media_id)
    sql(stack, "INSERT INTO lookalikes VALUES (%s, %s, %s)", *pair)

    page.goto(f"/media/{again.media_id}")

    hint, weaker = page.locator(".copy").all()
    expect(weaker).to_contain_text("A near copy awaits review too: Resized")
    expect(hint).to_contain_text("The same file was rejected on")
    expect(hint).to_contain_text("by colleague-2")
    expect(link(hint, "First try")).to_have_attribute("href", f"/media/{first.media_id}")
    expect(visit(f"/media/{again.media_id}", "member").locator(".copy")).to_have_count(0)


def test_an_operator_reads_why_a_job_waits_and_retries_one_that_gave_up(visit, world, stack):
    world.other.PutCollection(collection={"collection_id": "help", "understand": True})
    video = upload(world.member, make_media.clip(), "talk.mp4", collection="help")
    its_job = "task_name = 'transcribe' AND args->>'media_id' = %s"
    has_waited = f"SELECT 1 FROM procrastinate_jobs WHERE {its_job} AND attempts > 0"
    eventually(lambda: sql(stack, has_waited, video.media_id))

    page = visit("/jobs", "operator", "reviewer")

    row = page.get_by_role("row").filter(has_text="Transcribe")
    expect(row).to_contain_text("lacks the extra waybill-grpc[understand]")
    expect(row).to_contain_text("Next try")
    page.goto(f"/media/{video.media_id}")
    expect(page.get_by_role("region", name="Transcript")).to_contain_text("waits to be transcribed")

    sql(stack, f"UPDATE procrastinate_jobs SET status = 'failed' WHERE {its_job}", video.media_id)
    page.goto("/jobs")
    press(page, row, "Retry", "The job is queued again")
    expect(row.locator(".badge")).to_have_text(re.compile("Queued|Running"))
