"""What holds for all pages: roles, accessibility, small screens, and text that stays text."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import make_media
from tests.support.browsing import ROLES, button, choose_files, field, heading, link, press, problem
from tests.support.deployment import upload
from tests.support.transcripts import cue

MENUS = {
    "member": ["My uploads", "Feed"],
    "viewer": ["Library"],
    "reviewer": ["Review"],
    "librarian": ["Library", "All files", "Collections"],
    "tagger": ["All files"],
    "moderator": ["Feed", "Moderation", "Deliveries"],
    "operator": ["Deliveries", "Channels", "Communities", "Jobs"],
    "custodian": ["Holds", "Erasures"],
}
LISTS = """
    /review /library /files /uploads /feed /feed?tab=mine /posts/new /moderation
    /moderation?tab=waiting /moderation?tab=blocked /deliveries /deliveries?tab=failed
    /channels?check=inbox /communities /communities/edit /collections /jobs /holds /erasures
    /library?q=ridge+hut
""".split()  # noqa: SIM905
MARKUP = "\"'></textarea><img src=x id=planted>{{7*7}}"


def entries(page):
    return page.locator("#menu > a.entry")


@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_offered_only_its_pages_and_each_explains_its_emptiness(visit, role):
    page = visit("/", role)
    expect(entries(page)).to_have_text(MENUS[role])

    for entry in entries(page).all():
        reply = page.request.get(entry.get_attribute("href"))
        assert reply.ok
        assert 'class="empty"' in reply.text() or "Channels" in entry.inner_text()
    refused = page.request.get("/holds" if role != "custodian" else "/review")
    assert (refused.status, "Not for your roles" in refused.text()) == (403, True)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_no_page_of_the_sample_has_a_serious_finding_or_scrolls_sideways(
    new_page, visit, deployment, width, scheme
):
    acme = deployment.tenant("acme").actor(*ROLES)
    media = {each.title or each.filename: each.media_id for each in acme.ListMedia().media}
    post = acme.ListPosts(delivery_states=["DELIVERY_STATE_UNKNOWN"]).posts[0]
    [hold] = acme.ListHolds().holds
    recut = next(each for each in acme.ListMedia().media if each.cut == 2)
    details = [f"/media/{each}" for each in (recut.media_id, media["packing.txt"])]
    details += [f"/posts/{post.post_id}", f"/holds/{hold.hold_id}", "/nowhere"]
    options = {"viewport": {"width": width, "height": 800}, "color_scheme": scheme}
    findings = []

    def examine(page):
        for each in Axe().run(page).response["violations"]:
            if each["impact"] in ("serious", "critical"):
                findings.append((page.url, each["id"], [node["html"] for node in each["nodes"]]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            findings.append((page.url, "scrolls sideways"))

    door = new_page(**options)
    door.goto("/")
    examine(door)
    page = visit("/", *ROLES, name="member-1", tenant="acme", **options)
    for path in (*LISTS, *details):
        assert page.goto(path).status == (404 if path == "/nowhere" else 200)
        examine(page)
    page.goto(f"/watch/{media['The ridge walk']}")
    examine(page)
    button(page, "Reopen").click()
    page.get_by_label("Reason, for the next reviewer").fill("x" * 2001)
    button(page, "Reopen review").click()
    expect(problem(page)).to_be_visible()
    examine(page)
    assert not findings


def test_the_menu_opens_on_a_phone(visit):
    page = visit("/", "member", viewport={"width": 360, "height": 700})
    expect(link(page, "My uploads")).to_be_hidden()
    button(page, "Menu").click()
    link(page, "My uploads").click()
    expect(heading(page)).to_have_text("My uploads")


def test_markup_in_any_text_stays_text(visit, world, inbox, tmp_path):
    author = world.tenant.actor(*ROLES, name=MARKUP)
    labels = {"title": MARKUP, "tags": [MARKUP], "collection": MARKUP, "references": [MARKUP]}
    author.PutCollection(collection={"collection_id": MARKUP})
    approved, waiting = (upload(author, make_media.photo(), MARKUP, **labels) for _ in range(2))
    item = {"media_id": approved.media_id, "expected_version": approved.version}
    author.BatchReviewMedia(items=[item], decision="REVIEW_DECISION_APPROVE", note=MARKUP)
    author.AddComment(media_id=approved.media_id, text=MARKUP)
    hold = author.PlaceHold(uploader_id=MARKUP, reason=MARKUP).hold
    world.community(MARKUP, destination=MARKUP)
    inbox.set_fault(MARKUP, "hang_up", times=1)
    post = world.post(MARKUP, MARKUP)
    author.ReportPost(post_id=post.post_id, reason=MARKUP)
    file = {"media_id": approved.media_id, "alt_text": MARKUP, "has_posting_rights": True}
    own = author.SubmitPost(operation_id="1", community_id=MARKUP, text=MARKUP, **file).post
    spoken = world.approve(world.video())
    author.UpdateTranscript(media_id=spoken.media_id, cues=[cue(1, MARKUP)])
    page = visit("/", *ROLES, name=MARKUP)

    def is_text():
        expect(page.locator("#planted")).to_have_count(0)
        assert MARKUP in page.get_by_role("main").inner_text(), page.url

    for path in (
        *("/review", "/library", "/files", "/uploads", "/feed", "/moderation", "/deliveries"),
        *("/communities", "/collections", "/holds", f"/holds/{hold.hold_id}", "/posts/new"),
        *(f"/media/{spoken.media_id}", "/library?q=planted"),
        *(f"/media/{approved.media_id}", f"/posts/{own.post_id}", f"/posts/{own.post_id}/edit"),
    ):
        page.goto(path)
        is_text()
    expect(field(page, "Caption")).to_have_value(MARKUP)
    (named := tmp_path / "<img src=x id=planted>.txt").write_text("x")
    choose_files(page, named)
    expect(page.locator(".file.bad")).to_contain_text(named.name)
    is_text()

    page.goto("/library")
    for label in ("Search the library", "Tag", "Collection"):
        field(page, label).fill(MARKUP)
    button(page, "Search").click()
    expect(page.locator(".chip.on")).to_have_count(2)
    is_text()

    page.goto(f"/media/{waiting.media_id}")
    author.UpdateMedia(media_id=waiting.media_id, expected_version=waiting.version, tags=["new"])
    button(page, "Save").click()
    expect(problem(page)).to_contain_text(MARKUP)
    press(page, page, "Approve", MARKUP)
    is_text()
