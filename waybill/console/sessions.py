"""Sessions are kept on the server, since they hold tokens. The cookie is only a random id."""

import secrets
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from cachelib import FileSystemCache, SimpleCache
from flask import Flask, request
from flask_session.cachelib.cachelib import CacheLibSessionInterface

from waybill.console.settings import Settings

_MOST_SESSIONS = 100_000


class _Sessions(CacheLibSessionInterface):
    """A request that was under way while its session ended must not bring that session back."""

    def should_set_cookie(self, app: Flask, session: Any) -> bool:
        return bool(session.sid != request.cookies.get(self.get_cookie_name(app)))

    def should_set_storage(self, app: Flask, session: Any) -> bool:
        is_new = self.should_set_cookie(app, session)
        return bool(session.modified and (is_new or self.cache.has(self.key_prefix + session.sid)))


def install(app: Flask, settings: Settings) -> None:
    url, folder = urlsplit(settings.console_url), settings.console_session_dir
    secure = url.scheme == "https"
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache: Any = (
        FileSystemCache(str(folder), threshold=_MOST_SESSIONS)
        if folder
        else SimpleCache(threshold=_MOST_SESSIONS)
    )
    app.config.update(
        # Cookies ignore ports, and two local stacks would otherwise sign each other out.
        SESSION_COOKIE_NAME="__Host-waybill" if secure else f"waybill-{url.port or 80}",
        SESSION_COOKIE_SECURE=secure,
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=settings.console_session_hours),
    )
    app.session_interface = _Sessions(app, cache)
    # It only signs the forms' CSRF tokens, which are random and checked against the session. It is
    # kept with the sessions, so that a form outlasts a restart whenever its session does.
    cache.add("signing-key", secrets.token_hex(32), timeout=0)
    app.secret_key = cache.get("signing-key")
