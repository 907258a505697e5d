import re
from datetime import UTC
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    choose_files,
    confirm,
    field,
    heading,
    link,
    photo_file,
    press,
    wait_for_video,
)


def test_a_viewer_searches_filters_and_downloads_and_sees_nothing_of_the_review(visit, world):
    rose = world.approve(world.photo("Red rose", tags=["flower"], collection="garden"))
    world.approve(world.photo("Red barn", tags=["building"], collection="farm"))
    world.photo("Red and unreviewed")
    world.other.AddComment(media_id=rose.media_id, text="Between us")
    page = visit("/", "viewer", timezone_id="Asia/Kolkata")
    titles = page.locator(".tile .title")

    page.keyboard.press("/")
    page.keyboard.type("red\n")
    page.wait_for_url("**/library?q=red*")
    expect(titles).to_have_count(2)
    link(page, "building").click()
    expect(titles).to_have_text(["Red barn"])
    link(page, "Remove the filter building").click()
    expect(titles).to_have_count(2)
    field(page, "Collection").fill("garden")
    button(page, "Search").click()
    expect(titles).to_have_text(["Red rose"])
    page.wait_for_function("() => document.querySelector('.poster img').naturalWidth")
    expect(page.locator(".poster img")).to_have_attribute("src", re.compile("thumbnail"))
    there = rose.create_time.ToDatetime(UTC).astimezone(ZoneInfo("Asia/Kolkata"))
    expect(page.locator("time")).to_contain_text(f"{there.hour}:{there.minute:02}")

    titles.click()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.suggested_filename == "rose.jpg"
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Copy link", "Download"])
    expect(page.get_by_role("main")).not_to_contain_text("colleague-2")


def test_a_librarian_recuts_reopens_and_deletes_and_the_link_follows(visit, world, tmp_path):
    first = world.approve(world.photo())
    clipboard = {"permissions": ["clipboard-read", "clipboard-write"]}
    page = visit(f"/media/{first.media_id}", "librarian", "member", **clipboard)
    press(page, page, "Copy link", "Link copied")
    viewer = visit(page.evaluate("navigator.clipboard.readText()"), "viewer")
    with page.expect_download() as download:
        button(page, "Original").click()
    assert download.value.path().read_bytes() == photo_file(tmp_path).read_bytes()

    def watched():
        viewer.reload()
        return viewer.get_by_role("region", name="Details")

    button(page, "New cut").click()
    choose_files(page, photo_file(tmp_path, "brighter.jpg"))
    expect(page.locator(".cuts b")).to_have_text(["Cut 2", "Cut 1, current"])
    expect(watched()).to_contain_text("rose.jpg")
    world.approve(world.other.ListMedia().media[0])
    expect(watched()).to_contain_text("brighter.jpg")

    page.reload()
    confirm(page, "Reopen", "Reopen review", "back in the review queue", Reason="Too bright")
    expect(page.get_by_role("region", name="Review")).to_contain_text("You reopened it: Too bright")
    expect(watched()).to_contain_text("rose.jpg")

    page.get_by_role("link", name="Cut 1").click()
    page.wait_for_url(f"**/{first.media_id}")
    confirm(page, "Delete", "Delete file", "The file is deleted", Reason="Withdrawn")
    watched()
    expect(heading(viewer)).to_have_text("Nothing to watch yet")
    page.goto("/files?tab=deleted")
    page.locator(".tile .title").click()
    expect(page.get_by_role("region", name="Details")).to_contain_text("Withdrawn")
    page.get_by_text("Trail").click()
    expect(page.locator(".trail li span").first).to_have_text("You deleted it")
    expect(page.locator(".trail")).to_contain_text("You downloaded it")


def test_a_tagger_takes_a_suggestion_and_a_comma_in_a_tag_outlasts_a_new_title(visit, world):
    photo = world.photo(tags=["Paris, Texas"])
    page = visit("/", "tagger")
    link(page, "Rose").click()
    field(page, "Title").fill("Yellow rose")
    press(page, page, "Save", "Saved")
    expect(heading(page)).to_have_text("Yellow rose")
    assert world.read(photo).tags == ["Paris, Texas"]

    field(page, "Tags").fill("flower")
    button(page, "landscape").click()
    press(page, page, "Save", "Saved")
    assert world.read(photo).tags == ["flower", "landscape"]


def test_a_player_whose_link_has_expired_gets_a_new_one(visit, world):
    video = world.video()
    page = visit("/uploads", "member")
    refused = []

    def expire(route):
        if route.request.resource_type != "media" or refused:
            return route.continue_()
        refused.append(route.request.url)
        return route.fulfill(status=403)

    page.route(lambda url: "Signature" in url, expire)
    page.goto(f"/media/{video.media_id}")

    wait_for_video(page)
    assert refused
