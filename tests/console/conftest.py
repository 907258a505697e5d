"""The system's Chromium, on one `waybill dev --sample`. Each test has a tenant of its own."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import make_media
from tests.support.browsing import RECORD_NOTICES, ROLES, button, field
from tests.support.calls import new_id
from tests.support.deployment import WAIT, Deployment, review, upload
from tests.support.oidc import IdentityProvider
from tests.support.stack import running_stack
from waybill.devstack.inbox import Inbox

PATIENCE_MILLISECONDS = 45_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture(scope="session")
def provider():
    """Its tokens are so short-lived that the console refreshes them for every request."""
    with IdentityProvider(token_seconds=29) as running:
        yield running


@pytest.fixture(scope="session")
def stack(provider):
    settings = {
        "WAYBILL_MIN_PART_BYTES": 5 * 2**20,
        "WAYBILL_MAX_MIRRORS": 12,
        "WAYBILL_SHUTDOWN_GRACE_SECONDS": 1,
    }
    with running_stack(provider.environment | settings, options=["--sample"]) as running:
        yield running


@pytest.fixture(scope="session")
def inbox(stack):
    return Inbox(stack.inbox)


@pytest.fixture(scope="session")
def deployment(stack):
    endpoints = (stack.community, stack.approval, stack.inbox, stack.jwt_secret)
    with closing(Deployment(*endpoints)) as running:
        yield running


# Not for the session: while Playwright runs, no other test can start an asyncio loop.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium, as with `apt-get install chromium`."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser, stack):
    """A page of a new profile. A script's error or a breach of the policy fails the test."""
    contexts, faults = [], []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def new(**options):
        context = browser.new_context(**{"base_url": stack.console, "locale": "en-GB"} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.add_init_script(RECORD_NOTICES)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", note_breach)
        return context.new_page()

    yield new
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(new_page, world):
    """Signs in to the test's tenant, and opens `path`."""

    def sign_in(path, *roles, name=None, tenant=None, **options):
        page = new_page(**options)
        page.goto(path)
        field(page, "Name").fill(name or f"{roles[0]}-1")
        field(page, "Tenant").fill(tenant or world.tenant.id)
        page.locator("[name=role]").evaluate_all(
            "(boxes, roles) => boxes.forEach(box => box.checked = roles.includes(box.value))", roles
        )
        button(page, "Sign in").click()
        expect(page.locator("#menu")).to_be_attached()
        page.wait_for_load_state()
        return page

    return sign_in


class World:
    """What the other people of a tenant do, through the API."""

    def __init__(self, tenant):
        self.tenant, self.room = tenant, new_id()
        self.member = tenant.actor("member", name="member-1")
        self.other = tenant.actor(*ROLES, name="colleague-2")

    def photo(self, title="Rose", **fields):
        return upload(self.member, make_media.photo(), "rose.jpg", title=title, **fields)

    def video(self, title="Tour", **fields):
        content = make_media.clip(seconds=8, audio=None)
        return upload(self.member, content, "tour.mp4", title=title, **fields)

    def approve(self, media):
        return review(self.other, media)

    def read(self, media):
        return self.other.GetMedia(media_id=media.media_id).media

    def community(self, community_id="club", **terms):
        community = {"community_id": community_id, "channel": "inbox", "destination": self.room}
        self.other.PutCommunity(community=community | {"allow_text_only": True} | terms)

    def post(self, text, community_id="club", **fields):
        return self.member.SubmitPost(
            operation_id=new_id(), community_id=community_id, text=text, wait=WAIT, **fields
        ).post

    def reread(self, post):
        return self.other.GetPost(post_id=post.post_id).post


@pytest.fixture
def world(deployment):
    return World(deployment.tenant())
