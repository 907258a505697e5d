from playwright.sync_api import expect

from tests.support.approval import delete
from tests.support.browsing import button, confirm, field, link, press, problem
from tests.support.community_world import delivery
from tests.support.waiting import eventually


def unconfirmed(world, inbox, *texts):
    inbox.set_fault(world.room, "hang_up", times=len(texts))
    posts = [world.post(text) for text in texts]
    # Five doubts in a row, with other tests', would take the channel down.
    assert delivery(world.post("Arrives")) == "SENT"
    return posts


def test_an_unknown_delivery_shows_its_evidence_and_takes_each_decision(visit, world, inbox):
    world.community()
    found, missing, dropped = unconfirmed(world, inbox, "Found", "Missing", "Dropped")
    page = visit("/", "operator")
    stale = visit("/deliveries", "moderator")

    def card(of, text):
        return of.get_by_role("article").filter(has=of.get_by_text(text, exact=True))

    [message] = inbox.messages(post_id=found.post_id)
    expect(card(page, "Found")).to_contain_text(message["webhook_id"])
    card(page, "Found").get_by_role("textbox").fill(message["message_id"])
    press(page, card(page, "Found"), "It is there", "1 announcement settled")
    press(page, card(page, "Missing"), "Not there: send again", "settled")
    press(page, card(page, "Dropped"), "Give up", "settled")
    eventually(lambda: delivery(world.reread(missing)) == "SENT")
    assert world.reread(found).announcement.message_id == message["message_id"]
    assert delivery(world.reread(dropped)) == "ABANDONED"

    button(card(stale, "Missing"), "Not there: send again").click()
    expect(problem(stale)).to_contain_text("operator-1 accepted the risk of a duplicate.")
    assert len(inbox.messages(post_id=missing.post_id)) == 2


def test_deliveries_are_decided_in_bulk_but_none_that_the_page_did_not_count(visit, world, inbox):
    world.community()
    posts = unconfirmed(world, inbox, "One", "Two", "Three", "Four")
    page = visit("/deliveries", "operator")
    for number in (0, 1):
        field(page, "Select this delivery").nth(number).check()
    press(page, page.locator(".bulk"), "Give up", "2 announcements settled")
    posts += unconfirmed(world, inbox, "Later")

    confirm(page, "Decide all 2", "They are there", "2 announcements settled")

    states = [delivery(world.reread(post)) for post in posts]
    assert states == ["SENT", "SENT", "ABANDONED", "ABANDONED", "UNKNOWN"]


def test_failed_deliveries_are_sent_again(visit, world, inbox):
    world.community()
    inbox.set_fault(world.room, "refuse", times=3)
    for text in ("One", "Two", "Three"):
        world.post(text)
    page = visit("/deliveries?tab=failed", "operator")

    press(page, page.get_by_role("article").first, "Send again", "1 announcement settled")
    confirm(page, "Decide all 2", "Send again", "2 announcements settled")

    eventually(lambda: len(inbox.messages(world.room)) == 3)


def test_an_operator_sets_up_a_community_and_pauses_and_checks_its_channel(visit, world, inbox):
    page = visit("/posts/new", "member", "operator")
    link(page, "Create a community").click()
    field(page, "Name").fill("club")
    field(page, "Room").first.fill(world.room)
    page.get_by_label("Allow text alone").check()
    press(page, page, "Save", "The community is saved")
    link(page, "club").click()
    page.get_by_role("combobox").last.select_option("inbox")
    field(page, "Room").last.fill("mirror")
    press(page, page, "Save", "The community is saved")
    expect(page.get_by_role("table")).to_contain_text("inbox / mirror")

    page.goto("/channels")
    press(page, page, "Pause", "Paused")
    world.member.SubmitPost(operation_id="held", community_id="club", text="Held back")
    button(page, "Check").click()
    expect(page.get_by_role("region", name="inbox")).to_contain_text("Connection: passed.")
    expect(page.locator(".figures b").first).to_have_text("2")
    assert not inbox.messages(world.room)
    press(page, page, "Resume", "Resumed")
    eventually(lambda: inbox.messages(world.room))


def test_saving_a_community_keeps_more_mirrors_than_the_default_limit(visit, world):
    rooms = [f"room-{number}" for number in range(12)]
    world.community(mirrors=[{"channel": "inbox", "destination": room} for room in rooms])
    page = visit("/communities/edit?id=club", "operator")

    press(page, page, "Save", "The community is saved")

    saved = world.other.GetCommunity(community_id="club").community
    assert [mirror.destination for mirror in saved.mirrors] == rooms


def test_a_new_community_is_told_that_its_name_is_taken(visit, world):
    world.community()
    page = visit("/communities/edit", "operator")
    field(page, "Name").fill("club")
    field(page, "Room").first.fill("elsewhere")

    button(page, "Save").click()

    expect(problem(page)).to_contain_text("Another community has this name.")
    assert world.other.GetCommunity(community_id="club").community.destination == world.room


def test_a_librarian_sets_the_rules_of_a_collection(visit, world):
    page = visit("/collections", "librarian")
    confirm(page, "New collection", "Save", "is saved", Name="tv/ads", Approvals="2")
    button(page, "Edit").click()
    page.get_by_role("dialog").get_by_label("No self-review").check()
    rules = {"collection_id": "tv/ads", "required_approvals": 3}
    world.other.PutCollection(collection=rules, expected_version=1)

    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Someone else got there first")
    press(page, page, "Save", "is saved")

    saved = world.other.GetCollection(collection_id="tv/ads").collection
    assert (saved.required_approvals, saved.forbid_self_review) == (3, True)


def test_a_custodian_holds_a_file_downloads_it_after_its_deletion_and_lets_go(visit, world):
    photo = world.photo()
    page = visit("/holds", "custodian")
    button(page, "New hold").click()
    page.get_by_label("Keep").select_option("One file")
    page.get_by_label("The person's id").fill(f"https://console.example/media/{photo.media_id}?t=3")
    field(page, "Reason").fill("Disputed")
    press(page, page, "Place hold", "The hold is placed")
    delete(world.member, photo)

    page.get_by_role("table").get_by_role("link").click()
    expect(page.get_by_role("table")).to_contain_text("Deleted")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().stat().st_size == photo.size_bytes

    page.goto("/holds")
    confirm(page, "Release", "Release hold", "The hold is released")
    assert not world.other.ListHolds().holds


def test_a_custodian_erases_a_person_and_sees_what_a_hold_and_the_chat_keep(visit, world, inbox):
    world.community()
    world.post("Stays in the room")
    inbox.set_fault(world.room, "refuse")
    held, _ = world.photo("Held"), world.photo("Gone")
    world.other.PlaceHold(media_id=held.media_id, reason="Disputed")
    page = visit("/erasures", "custodian")
    button(page, "Erase a person").click()
    field(page, "The person's id").fill("member-1")
    field(page, "The same id again").fill("member-2")
    button(page, "Erase for good").click()
    expect(problem(page)).to_contain_text("Nobody was erased")
    assert len(world.other.ListMedia().media) == 2

    field(page, "The same id again").fill("member-1")
    press(page, page, "Erase for good", "The erasure has begun")

    media, posts = (page.get_by_label(f"Erasure of {part}") for part in ("media", "posts"))
    expect(page.locator("article .badge")).to_have_text(["Done", "Done"])
    expect(media.locator(".figures b")).to_have_text(["1", "0", "0", "1"])
    expect(posts.locator(".figures b")).to_have_text(["1", "0", "0", "0"])
    expect(posts).to_contain_text("1 message may still be in the chat")
    expect(posts).not_to_contain_text("member-1")
    media.get_by_role("link").click()
    expect(page.get_by_role("table")).to_contain_text("Held")
