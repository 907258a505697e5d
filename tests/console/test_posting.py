import hashlib
import os
import random
from pathlib import Path

import pytest
import urllib3
from playwright.sync_api import expect

from tests.support import make_media
from tests.support.browsing import (
    button,
    choose_files,
    confirm,
    field,
    link,
    photo_file,
    press,
    problem,
    wait_for_video,
)
from tests.support.calls import new_id
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb

DESCRIPTION = "Description, for people who cannot see it"


@pytest.fixture
def own_video(tmp_path):
    """An iPhone's, if the folder of real files is there."""
    if folder := os.environ.get("WAYBILL_SAMPLE_MEDIA"):
        content = Path(folder, "mov_iphone6_h264_rot90_gps.mov").read_bytes()
    else:
        content = make_media.clip(format="mov")
    (path := tmp_path / "My holiday.mov").write_bytes(content)
    return path


@pytest.mark.parametrize("has_sample", [True, False])
def test_a_newcomer_takes_a_video_from_upload_through_review_to_the_inbox(
    stack, new_page, own_video, has_sample
):
    [address] = [line.split()[1] for line in stack.output().splitlines() if "Console" in line]
    caption, page = f"My first post {new_id()}", new_page()
    page.goto(address)
    if not has_sample:
        field(page, "Tenant").fill(new_id())
    button(page, "Sign in").click()
    if not has_sample:
        link(page, "New post").click()
        link(page, "Create a community").click()
        field(page, "Name").fill("family")
        press(page, page, "Save", "The community is saved")

    link(page, "New post").click()
    field(page, "Caption").fill(caption)
    choose_files(page, own_video)
    field(page, DESCRIPTION).fill("Our holiday")
    page.get_by_label("I have the right").check()
    expect(page.locator(".file")).to_contain_text("Uploaded")
    button(page, "Post").click()
    receipt = page.get_by_role("region", name="Receipt")
    expect(receipt).to_contain_text("saved and waiting for its media to be approved")
    expect(receipt).to_contain_text("Not announced")

    link(page, "Review its file").click()
    wait_for_video(page)
    button(page, "Play").click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.2")
    press(page, page, "Approve", "Approved: My holiday.mov")
    page.go_back()
    expect(receipt).to_contain_text("Your post is saved and was announced.")
    with page.expect_popup() as opened:
        link(receipt, "Chat inbox").click()
    expect(opened.value.get_by_role("row").filter(has_text=caption)).to_have_count(1)


@pytest.fixture
def three_parts(tmp_path):
    """A photo with enough after its end to need three parts."""
    (path := tmp_path / "large.jpg").write_bytes(
        make_media.photo() + random.Random(1).randbytes(11 * 2**20)
    )
    return path


def stored_digest(world):
    [media] = world.other.ListMedia().media
    world.approve(media)
    url = world.other.DownloadMedia(
        media_id=media.media_id, rendition="RENDITION_ORIGINAL"
    ).link.url
    return hashlib.sha256(urllib3.request("GET", url).data).digest()


def stall_after_the_first_part(page, path):
    page.route(lambda url: "partNumber=2" in url or "partNumber=3" in url, lambda r: r.abort())
    choose_files(page, path)
    expect(page.locator(".file")).to_contain_text("The file store cannot be reached. Trying again")
    assert 0.4 < page.locator("progress").evaluate("bar => bar.value") < 0.5


@pytest.mark.parametrize("browser_keeps_the_file", [True, False])
def test_an_upload_and_its_draft_carry_on_after_a_reload(
    visit, world, three_parts, browser_keeps_the_file
):
    world.community()
    page = visit("/posts/new", "member")
    field(page, "Caption").fill("Kept")
    stall_after_the_first_part(page, three_parts)
    field(page, DESCRIPTION).fill("Also kept")
    if not browser_keeps_the_file:
        page.add_init_script("indexedDB.open = () => { throw new Error('refused') }")
    sent = []
    page.on("requestfinished", lambda request: request.method == "PUT" and sent.append(request.url))

    page.reload()
    page.unroute_all()
    if not browser_keeps_the_file:
        expect(page.locator(".file")).to_contain_text("Choose this file again")
        choose_files(page, three_parts)

    expect(page.locator(".file")).to_contain_text("Uploaded")
    expect(field(page, "Caption")).to_have_value("Kept")
    expect(field(page, DESCRIPTION)).to_have_value("Also kept")
    assert sent
    assert not [url for url in sent if "partNumber=1" in url]
    assert stored_digest(world) == hashlib.sha256(three_parts.read_bytes()).digest()


def test_an_upload_carries_on_when_the_network_returns(visit, world, three_parts):
    page = visit("/uploads", "member")
    field(page, "Tags").fill("roses, red")
    stall_after_the_first_part(page, three_parts)
    page.context.set_offline(True)
    page.unroute_all()
    expect(page.locator(".file")).to_contain_text("Offline")

    page.context.set_offline(False)

    expect(page.locator(".tile")).to_contain_text("Awaiting review")
    assert stored_digest(world) == hashlib.sha256(three_parts.read_bytes()).digest()
    assert world.other.ListMedia().media[0].tags == ["roses", "red"]


def test_a_lost_reply_a_reload_and_a_double_click_make_one_post(visit, world, inbox):
    world.community()
    page = visit("/posts/new", "member")
    field(page, "Caption").fill("Once\nonly")
    page.route("/posts", lambda route: route.fetch() and route.abort(), times=1)
    button(page, "Post").click()
    expect(problem(page)).to_contain_text("It will not be done twice")
    assert len(world.other.ListPosts().posts) == 1

    page.reload()
    button(page, "Post").dblclick()

    expect(page.get_by_role("region", name="Receipt")).to_contain_text("saved and was announced")
    assert [post.text for post in world.other.ListPosts().posts] == ["Once\nonly"]
    assert len(inbox.messages(world.room)) == 1
    page.goto("/posts/new")
    expect(field(page, "Caption")).to_have_value("")


def test_a_dropped_file_that_cannot_be_used_is_named_and_holds_up_the_post(visit, world, tmp_path):
    world.community(allow_text_only=False)
    page = visit("/posts/new", "member")
    button(page, "Post").click()
    expect(problem(page)).to_contain_text("needs a photo or a video")
    dropped = page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        transfer.items.add(new File(["no picture"], "notes.txt"));
        return transfer;
    }""")
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.locator(".file")).to_contain_text("not a photo or video in a supported format")

    button(page, "Remove this file").click()
    choose_files(page, photo_file(tmp_path))
    field(page, DESCRIPTION).fill("A rose")
    field(page, "Caption").fill("x" * 2001)
    expect(page.locator(".file")).to_contain_text("Uploaded")
    button(page, "Post").click()
    expect(problem(page)).to_contain_text("2000")

    field(page, "Caption").fill("Shorter")
    button(page, "Post").click()
    expect(page.get_by_role("region", name="Receipt")).to_contain_text("confirm that you have")
    eventually(lambda: [m.filename for m in world.other.ListMedia().media] == ["rose.jpg"])


def test_the_receipt_tells_saved_from_announced_and_offers_a_retry(visit, world, inbox):
    world.community()
    inbox.set_fault(world.room, "refuse", times=1)
    page = visit(f"/posts/{world.post('Hello').post_id}", "member")
    expect(page.locator(".steps b")).to_have_text(["Saved", "Visible", "Failed"])

    button(page, "Announce again").click()

    expect(page.locator(".steps b")).to_have_text(["Saved", "Visible", "Announced"])


def test_members_edit_report_and_delete_in_the_feed(visit, world):
    world.community()
    photo = world.photo()
    post = world.post("Frist", media_id=photo.media_id, alt_text="Rose", has_posting_rights=True)
    author, reader = visit("/feed", "member"), visit("/feed", "member", name="member-2")
    expect(link(reader, "Edit").or_(button(reader, "Delete"))).to_have_count(0)
    confirm(reader, "Report", "Send report", "A moderator will look", wrong="A typo")
    assert [report.reason for report in world.other.ListReports().reports] == ["A typo"]

    link(author, "Edit").click()
    field(author, "Caption").fill("First")
    world.member.EditPost(
        operation_id="other tab", post_id=post.post_id, expected_version=1, text="Fist"
    )
    button(author, "Save").click()
    expect(problem(author)).to_contain_text("It now reads: “Fist”")
    expect(field(author, "Caption")).to_have_value("First")
    button(author, "Save").click()
    expect(author.get_by_role("article")).to_contain_text("First")
    expect(author.get_by_role("img", name="Rose")).to_be_visible()

    confirm(author, "Delete", "Delete post", "The post is deleted")
    assert world.reread(post).content_state == pb.CONTENT_STATE_DELETED
    reader.reload()
    expect(reader.get_by_role("heading", name="No posts yet")).to_be_visible()
