"""Builds the web app, and serves it."""

import signal
from collections.abc import Mapping
from urllib.parse import urlsplit

import waitress
from flask import Flask, Response, request
from flask_wtf import CSRFProtect

from waybill.client import Client, Tls
from waybill.console import access, navigation, pages, problems, sessions, wording
from waybill.console.settings import Settings

# A person is waiting, so a service that is down is reported soon.
_CALL_SECONDS = 10
_RETRY_SECONDS = 1.5


def create_app(
    settings: Settings, sign_in: access.SignIn, links: Mapping[str, str] | None = None
) -> Flask:
    """`links` are further entries of the menu: a URL for each label."""
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=2**20, WTF_CSRF_TIME_LIMIT=None)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    sessions.install(app, settings)
    _restrict_browsers(app, settings)
    access.install(app, _connect(settings), sign_in)
    CSRFProtect(app)
    navigation.install(app, links or {})
    problems.install(app)
    wording.install(app)
    pages.install(app)
    return app


def serve(app: Flask, settings: Settings) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    waitress.serve(
        app,
        listen=settings.console_listen,
        threads=settings.console_threads,
        # An idle tab keeps several connections open.
        connection_limit=1000,
        asyncore_use_poll=True,
        max_request_body_size=app.config["MAX_CONTENT_LENGTH"],
        url_scheme=urlsplit(settings.console_url).scheme,
    )


def _connect(settings: Settings) -> Client:
    tls = Tls(
        ca_file=settings.console_tls_ca_file,
        cert_file=settings.console_tls_cert_file,
        key_file=settings.console_tls_key_file,
    )
    return Client(
        community=settings.community_address,
        approval=settings.approval_address,
        token="",
        tls=None if tls == Tls() else tls,
        timeout=_CALL_SECONDS,
        retry_for=_RETRY_SECONDS,
    )


def _restrict_browsers(app: Flask, settings: Settings) -> None:
    stores = " ".join(settings.console_store_urls)
    headers = {
        "Content-Security-Policy": (
            "default-src 'none'; script-src 'self'; style-src 'self'; "
            f"img-src 'self' {stores}; media-src {stores}; connect-src 'self' {stores}; "
            # A download's form is redirected to the store.
            f"form-action 'self' {stores}; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(headers)
        if request.endpoint != "static":
            response.cache_control.no_store = True
        return response
