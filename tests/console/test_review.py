import pytest
from playwright.sync_api import expect

from tests.support.approval import at_version, state_of
from tests.support.browsing import (
    button,
    confirm,
    field,
    heading,
    position,
    press,
    problem,
    wait_for_notice,
    wait_for_video,
)
from tests.support.deployment import review

NOTE = "A note for the uploader"


def test_a_reviewer_works_through_the_queue_by_keyboard(visit, world):
    first, second, third = (world.photo(title) for title in ("One", "Two", "Three"))
    page = visit("/", "reviewer")

    def key(name, then):
        page.keyboard.press(name)
        expect(heading(page)).to_have_text(then)
        page.wait_for_load_state()

    key("n", "One")
    key("a", "Two")
    page.keyboard.press("m")
    page.keyboard.type("rather dark")
    page.keyboard.press("Escape")
    key("r", "Three")
    key("u", "Review")

    assert [state_of(world.read(m)) for m in (first, second, third)] == [
        "APPROVED",
        "REJECTED",
        "READY",
    ]
    assert world.read(second).review_note == "rather dark"


def test_the_claim_is_renewed_and_the_next_video_loads_ahead(visit, world):
    first, second = world.photo("One"), world.video("Two")
    page = visit("/review", "reviewer")
    page.clock.install()

    def is_its_playback(reply):
        return second.media_id in reply.url and reply.request.resource_type == "media"

    with page.expect_response(is_its_playback) as ahead:
        button(page, "Review next").click()
    claimed = world.read(first)

    with page.expect_response("**/renew"):
        page.clock.fast_forward(61_000)

    renewed = world.read(first)
    assert renewed.claim_expire_time.ToDatetime() > claimed.claim_expire_time.ToDatetime()
    assert renewed.version == claimed.version
    button(page, "Approve").click()
    expect(page.locator("waybill-player video")).to_have_attribute("src", ahead.value.url)
    page.wait_for_load_state()

    world.other.ReleaseReview(**at_version(world.read(second)))
    page.clock.fast_forward(61_000)
    expect(problem(page)).to_contain_text("colleague-2 released it.")


def test_the_player_steps_by_frames_and_comments_point_at_a_moment_and_an_area(visit, world):
    video = world.video()
    page = visit(f"/media/{video.media_id}", "reviewer")
    wait_for_video(page)

    def step(key, frame):
        """The clip has ten frames a second."""
        page.keyboard.press(key)
        expect(page.locator("waybill-player")).to_have_js_property("frameStart", frame / 10)

    for key, frame in ((".", 1), (".", 2), (".", 3), (",", 2)):
        step(key, frame)
    page.keyboard.press("l")
    page.keyboard.press(">")
    expect(page.locator("video")).to_have_js_property("playbackRate", 1.25)
    moment = position(page)
    assert 5.2 <= moment < 5.3

    button(page, "Mark an area").click()
    box = page.locator(".picture").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 40, box["y"] + box["height"] / 2)
    page.mouse.up()
    page.keyboard.type("Crop this")
    field(page, "Show the uploader").check()
    press(page, page, "Comment", "Comment added")

    [comment] = world.other.ListComments(media_id=video.media_id).comments
    area = [comment.region.x, comment.region.y, comment.region.width, comment.region.height]
    assert area == pytest.approx([0.5, 0.25, 0.5, 0.25], abs=0.01)
    assert comment.offset.ToMilliseconds() / 1000 == pytest.approx(moment, abs=0.002)
    assert position(page) == moment

    world.other.AddComment(media_id=video.media_id, text="Between us")
    uploader = visit(f"/media/{video.media_id}", "member")
    wait_for_video(uploader)
    uploader.get_by_role("button", name="Comment by reviewer-1 at 0:05").click()
    assert position(uploader) == pytest.approx(moment, abs=0.002)
    expect(uploader.locator("[data-shown]")).to_be_visible()
    expect(uploader.get_by_text("Between us")).to_have_count(0)
    button(uploader, "Answer").click()
    field(uploader, "Your answer").fill("Will do")
    press(uploader, uploader, "Send", "Comment added")
    press(page, page, "Resolve", "Comment resolved")
    expect(page.locator(".resolved")).to_contain_text("Will do")


def test_an_area_can_be_marked_with_the_keyboard_alone(visit, world):
    photo = world.photo()
    page = visit(f"/media/{photo.media_id}", "reviewer")
    button(page, "Mark an area").press("Enter")
    for key in ("ArrowLeft", "Shift+ArrowDown", "Enter", "x", "Control+Enter"):
        page.keyboard.press(key)
    wait_for_notice(page, "Comment added.")

    [comment] = world.other.ListComments(media_id=photo.media_id).comments
    assert (comment.region.x, comment.region.height) == pytest.approx((0.33, 0.32), abs=0.001)


def test_two_tabs_that_conflict_are_told_who_changed_what_and_keep_what_was_typed(visit, world):
    photo = world.photo()
    path = f"/media/{photo.media_id}"
    mine, theirs = visit(path, "reviewer"), visit(path, "reviewer", name="reviewer-2")
    field(mine, "Title").fill("My title")
    field(mine, NOTE).fill("My note")
    field(theirs, NOTE).fill("Their note")
    field(theirs, "Tags").fill("red")
    press(theirs, theirs, "Save", "Saved")
    # This brings the page up to date, and must not let the old form overwrite what it never showed.
    field(mine, "Add a comment").fill("Hm")
    press(mine, mine, "Comment", "Comment added")

    button(mine, "Save").click()
    expect(problem(mine)).to_contain_text("reviewer-2 changed its details.")
    expect(problem(mine)).to_contain_text("its tags: red")
    expect(field(mine, "Title")).to_have_value("My title")
    expect(field(mine, "Tags")).to_have_value("red")

    # Their own change of the tags is no conflict for them.
    press(theirs, theirs, "Reject", "Rejected")
    button(mine, "Approve").click()
    expect(problem(mine)).to_contain_text("reviewer-2 rejected it.")
    expect(problem(mine).get_by_label("What you typed")).to_have_value("My note")
    press(mine, mine, "Save", "Saved")
    saved = world.read(photo)
    assert (saved.title, saved.tags, saved.review_note) == ("My title", ["red"], "Their note")


def test_photos_are_decided_in_bulk_and_one_that_was_taken_is_named(visit, world):
    one, two, taken, left = (world.photo(title) for title in ("One", "Two", "Taken", "Left"))
    page = visit("/review", "reviewer")
    field(page, "Select One").check()
    button(page, "All").click()
    field(page, "Select Left").uncheck()
    field(page, "A note for all of them").press("Enter")
    review(world.other, taken, "REJECT")

    button(page, "Approve").click()

    expect(problem(page)).to_contain_text("Taken: Rejected by colleague-2.")
    expect(page.locator(".tile .title")).to_have_text(["Left"])
    states = [state_of(world.read(each)) for each in (one, two, taken, left)]
    assert states == ["APPROVED", "APPROVED", "REJECTED", "READY"]


def test_a_sign_off_leaves_the_file_for_another_reviewer(visit, world):
    world.other.PutCollection(collection={"collection_id": "ads", "required_approvals": 2})
    photo = world.photo(collection="ads")
    page = visit(f"/media/{photo.media_id}", "reviewer")

    press(page, page, "Approve", "Signed off: Rose")

    expect(page.get_by_role("region", name="Review")).to_contain_text("1 of 2 approvals")
    expect(button(page, "Approve")).to_have_count(0)
    press(page, page, "Review next", "Nothing is waiting for you")

    librarian = visit(f"/media/{photo.media_id}", "librarian")
    confirm(librarian, "Reopen", "Reopen review", "back in the review queue")
    assert not world.read(photo).sign_offs
