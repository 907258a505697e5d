from playwright.sync_api import expect

from tests.support.browsing import button, link, press, problem
from tests.support.community_world import content


def test_a_moderator_dismisses_hides_and_restores(visit, world):
    world.community()
    fine, rude = world.post("Fine"), world.post("Rude")
    for post in (fine, rude):
        world.other.ReportPost(post_id=post.post_id, reason="Not for me")
    page = visit("/moderation", "moderator")
    cards = page.get_by_role("article")
    expect(cards.first).to_contain_text("Not for me")

    press(page, cards.filter(has_text="Fine"), "Dismiss reports", "dismissed")
    press(page, cards, "Hide", "The post is hidden")

    expect(page.get_by_role("heading", name="No open reports")).to_be_visible()
    assert [content(world.reread(post)) for post in (fine, rude)] == ["VISIBLE", "BLOCKED"]
    link(page, "Hidden or blocked").click()
    page.wait_for_url("**=blocked")
    press(page, page, "Restore", "restored")
    assert content(world.reread(rude)) == "VISIBLE"


def test_a_moderator_approves_only_the_words_that_they_read(visit, world):
    world.community(review_posts=True)
    post = world.post("Harmless")
    page = visit("/moderation?tab=waiting", "moderator")

    def edit(text):
        version = world.reread(post).version
        world.member.EditPost(
            operation_id=text, post_id=post.post_id, expected_version=version, text=text
        )

    edit("Swapped")
    button(page, "Approve").click()
    expect(problem(page)).to_contain_text("member-1 edited it.")
    expect(page.get_by_role("article")).to_contain_text("Swapped")
    assert content(world.reread(post)) == "PENDING_APPROVAL"
    press(page, page, "Approve", "Approved")

    edit("Worse")
    page.reload()
    press(page, page, "Decline the edit", "declined")
    assert (world.reread(post).text, content(world.reread(post))) == ("Swapped", "VISIBLE")
