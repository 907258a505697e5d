"""`waybill console` as it is deployed: behind an identity provider, and when a service is down."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from playwright.sync_api import expect

from tests.support.approval import intercept, state_of
from tests.support.browsing import button, field, heading, link, press, problem
from tests.support.calls import new_id
from tests.support.loopback_http import free_port
from tests.support.stack import WAYBILL, clean_environment, run_waybill
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually
from waybill.console import access
from waybill.console.app import create_app
from waybill.console.oidc import OidcSignIn
from waybill.console.settings import OidcSettings, Settings
from waybill.devstack.probes import http_answers


@pytest.fixture(scope="module")
def console(stack, provider):
    address = f"127.0.0.1:{free_port()}"
    with TcpProxy(int(stack.approval.rpartition(":")[2])) as approval:
        variables = clean_environment(
            WAYBILL_OIDC_ISSUER=provider.issuer,
            WAYBILL_CONSOLE_CLIENT_ID="console",
            WAYBILL_CONSOLE_CLIENT_SECRET="any",
            WAYBILL_CONSOLE_LISTEN=address,
            WAYBILL_CONSOLE_URL=f"http://{address}",
            WAYBILL_CONSOLE_STORE_URLS=f"http://{stack.s3['endpoint']}",
            WAYBILL_COMMUNITY_ADDRESS=stack.community,
            WAYBILL_APPROVAL_ADDRESS=approval.in_place_of_upstream(stack.approval),
        )
        with subprocess.Popen([*WAYBILL, "console"], env=variables) as process:
            try:
                eventually(lambda: http_answers(f"http://{address}/health"))
                yield SimpleNamespace(url=f"http://{address}", approval=approval)
            finally:
                process.terminate()


@pytest.fixture
def account(provider, world):
    sub = f"user-{new_id()[:8]}"

    def give(*roles):
        provider.add_user(sub, name="Reviewer One", tenant=world.tenant.id, roles=roles)
        return sub

    return give


@pytest.fixture
def page(new_page, console, provider):
    """The provider's own form loads a style sheet from the internet, so it is answered unseen."""
    opened = new_page(base_url=console.url)

    def sign_in(sub, path="/"):
        url = path
        while not url.startswith(provider.issuer):
            url = opened.request.get(url, max_redirects=0).headers["location"]
        answered = opened.request.post(url, form={"sub": sub}, max_redirects=0)
        opened.goto(answered.headers["location"])
        return parse_qs(urlsplit(url).query)

    opened.sign_in = sign_in
    return opened


def test_sign_in_uses_pkce_returns_to_the_page_and_gives_the_browser_no_token(page, account, world):
    photo = world.photo()
    sub = account("reviewer")

    asked = page.sign_in(sub, f"/media/{photo.media_id}")

    assert (asked["response_type"], asked["code_challenge_method"]) == (["code"], ["S256"])
    expect(page.locator(".person")).to_contain_text("Reviewer One")
    press(page, page, "Approve", "Approved")
    assert world.read(photo).reviewer_id == sub
    [cookie] = [each for each in page.context.cookies() if each["name"].startswith("waybill")]
    assert (cookie["httpOnly"], cookie["sameSite"], len(cookie["value"])) == (True, "Lax", 43)
    assert "eyJ" not in page.content() + page.evaluate("JSON.stringify([localStorage])")

    button(page, "Sign out").click()
    expect(heading(page)).to_have_text("You are signed out")
    page.context.add_cookies([cookie])
    assert page.request.get("/review", max_redirects=0).status == 302


def test_a_refreshed_token_brings_the_persons_present_roles(page, account):
    page.sign_in(account("reviewer"))
    expect(heading(page)).to_have_text("Review")

    account("viewer")
    page.reload()

    expect(heading(page)).to_have_text("Not for your roles")
    expect(page.locator("#menu > a.entry")).to_have_text(["Library"])


def test_a_sign_in_that_cannot_succeed_says_why(page, account, provider):
    page.sign_in(account())
    expect(page.get_by_role("main")).to_contain_text("Your account has no role in Waybill")

    provider.add_user("no-tenant", roles=["member"])
    page.sign_in("no-tenant")
    expect(page.get_by_role("main")).to_contain_text("claim tenant is missing")

    page.goto("/sign-in/callback?code=1&state=another")
    expect(page.get_by_role("main")).to_contain_text("The sign-in was not completed")


@pytest.mark.parametrize(
    "elsewhere", ["//example.invalid", "/%5Cexample.invalid", "/%09/x.invalid"]
)
def test_a_sign_in_never_leads_to_another_site(console, provider, page, account, elsewhere):
    url = page.request.get(f"/sign-in?next={elsewhere}", max_redirects=0).headers["location"]
    back = page.request.post(url, form={"sub": account("viewer")}, max_redirects=0)

    reply = page.request.get(back.headers["location"], max_redirects=0)

    assert reply.headers["location"] == "/"


def test_only_the_local_stack_lets_people_pick_their_roles(page, stack):
    chosen = {"name": "anyone", "tenant": "acme", "role": "operator"}
    assert page.request.post("/sign-in", form=chosen).status == 405
    renamed = page.request.get(f"{stack.console}/sign-in", headers={"Host": "example.invalid"})
    assert renamed.status == 400

    refused = run_waybill("console", WAYBILL_JWT_SECRET=stack.jwt_secret)
    assert refused.stderr == "waybill console: WAYBILL_OIDC_ISSUER is not set\n"


def test_the_local_sign_in_refuses_to_listen_beyond_loopback():
    given = {"console_url": "http://127.0.0.1", "console_store_urls": []}
    settings = json.dumps(given | {"console_listen": "0.0.0.0:0"})
    command = [sys.executable, "-m", "waybill.devstack.console", settings, ""]

    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert (ended.returncode, "listens on 127.0.0.1 only" in ended.stderr) == (1, True)


def test_every_page_but_these_needs_a_sign_in():
    provider = OidcSettings(oidc_issuer="http://127.0.0.1", console_client_id="console")
    settings = Settings(console_url="http://127.0.0.1", console_store_urls=[])
    app = create_app(settings, OidcSignIn(provider, settings.console_url))

    assert {name for name, view in app.view_functions.items() if not hasattr(view, "roles")} == {
        *("static", "sign_in.start", "sign_in.finish"),
        *("home.health", "home.sign_out", "home.signed_out"),
    }


def https_app(stack, provider, **settings):
    settings = Settings(
        console_url="https://localhost",
        console_store_urls=[],
        community_address=stack.community,
        approval_address=stack.approval,
        **settings,
    )
    oidc = OidcSettings(
        oidc_issuer=provider.issuer, console_client_id="console", console_client_secret="any"
    )
    return create_app(settings, OidcSignIn(oidc, settings.console_url))


def test_on_https_a_session_has_a_host_only_cookie_outlasts_a_restart_and_ends_on_time(
    stack, provider, account, tmp_path, monkeypatch
):
    folder = tmp_path / "sessions"
    first, restarted = (
        https_app(stack, provider, console_session_dir=folder).test_client() for _ in "12"
    )
    asked = first.get("/sign-in").location
    before = first.get_cookie("__Host-waybill").value
    back = requests.post(asked, {"sub": account("viewer")}, allow_redirects=False)
    first.get(back.headers["location"])

    cookie = first.get_cookie("__Host-waybill")
    assert (cookie.secure, cookie.http_only, cookie.value != before) == (True, True, True)
    kept = [folder, *folder.iterdir()]
    assert [path for path in kept if path.stat().st_mode & 0o077] == []
    restarted.set_cookie(cookie.key, cookie.value)
    assert restarted.get("/library").status_code == 200
    monkeypatch.setattr(access, "time", SimpleNamespace(time=lambda: time.time() + 12 * 3600))
    assert restarted.get("/library").location == "/sign-in?next=/library"


def test_a_request_that_refreshes_its_token_does_not_undo_a_sign_out(
    stack, provider, account, monkeypatch
):
    app = https_app(stack, provider)
    app.config["WTF_CSRF_ENABLED"] = False
    tab, other_tab = app.test_client(), app.test_client()
    asked = tab.get("/sign-in").location
    back = requests.post(asked, {"sub": account("viewer")}, allow_redirects=False)
    tab.get(back.headers["location"])
    other_tab.set_cookie("__Host-waybill", tab.get_cookie("__Host-waybill").value)

    with ThreadPoolExecutor(1) as thread:

        def sign_out():
            thread.submit(other_tab.post, "/sign-out").result()

        intercept(monkeypatch, access, "remember_person", before=sign_out)
        under_way = tab.get("/library")

    assert (under_way.status_code, under_way.headers.get("set-cookie")) == (200, None)
    assert tab.get("/library").location == "/sign-in?next=/library"


def test_a_form_from_elsewhere_is_refused_and_pages_have_a_strict_policy(page, account, world):
    photo = world.photo()
    page.sign_in(account("reviewer"))
    fields = {"operation_id": "1", "version": photo.version, "decision": "approve"}

    reply = page.request.post(f"/media/{photo.media_id}/decide", form=fields)

    assert (reply.status, state_of(world.read(photo))) == (400, "READY")
    policy = reply.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    assert ("unsafe" in policy, "*" in policy) == (False, False)


def test_what_was_typed_outlasts_the_end_of_a_session(page, account, world):
    photo, sub = world.photo(), account("reviewer")
    page.sign_in(sub, f"/media/{photo.media_id}")
    field(page, "A note for the uploader").fill("Kept")
    page.context.clear_cookies()
    button(page, "Reject").click()
    expect(problem(page)).to_contain_text("You are signed out")

    url = page.request.get("/sign-in", max_redirects=0).headers["location"]
    page.request.post(url, form={"sub": sub})
    button(page, "Reject").click()
    expect(problem(page)).to_contain_text("This page was out of date")
    press(page, page, "Reject", "Rejected")

    assert world.read(photo).review_note == "Kept"


def test_a_service_that_is_down_is_told_in_plain_words_and_nothing_is_lost(
    page, account, console, world
):
    photo = world.photo()
    page.sign_in(account("reviewer", "member"), f"/media/{photo.media_id}")
    field(page, "A note for the uploader").fill("Kept")
    other_tab = page.context.new_page()

    with console.approval.down():
        button(page, "Approve").click()
        expect(button(page, "Approve")).to_have_attribute("aria-busy", "true")
        expect(problem(page)).to_contain_text("Waybill is not answering")
        assert other_tab.goto("/review").status == 503
        expect(link(other_tab, "Try again")).to_be_visible()
        assert other_tab.goto("/feed").ok

    eventually(lambda: page.request.get("/review").ok)
    press(page, page, "Approve", "Approved")
    assert world.read(photo).review_note == "Kept"
