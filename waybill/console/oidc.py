"""Sign-in through an OpenID Connect provider: the code flow, with PKCE."""

import threading
import time
from functools import lru_cache
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Blueprint, Flask, abort, current_app, request, session
from flask.typing import ResponseReturnValue

from waybill.client import PermissionDeniedError, UnauthenticatedError
from waybill.console import access, problems
from waybill.console.settings import OidcSettings

_PROVIDER_SECONDS = 10
# A token must outlast the calls of the request that it is fetched for.
_MARGIN_SECONDS = 30


class OidcSignIn:
    def __init__(self, settings: OidcSettings, console_url: str) -> None:
        self._settings = settings
        self._callback = f"{console_url}/sign-in/callback"
        # A refresh token may be good for one use, and a page makes several requests at once.
        self._refreshing = threading.Lock()
        self._refresh_once = lru_cache(1024)(self._refresh)

    def install(self, app: Flask) -> None:
        settings, secret = self._settings, self._settings.console_client_secret
        discovery = f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration"
        self._provider: Any = OAuth(app).register(
            "provider",
            client_id=settings.console_client_id,
            client_secret=secret and secret.get_secret_value(),
            server_metadata_url=discovery,
            authorize_params={"audience": settings.console_audience},
            client_kwargs={
                "scope": settings.console_scopes,
                "code_challenge_method": "S256",
                "default_timeout": _PROVIDER_SECONDS,
            },
        )
        routes = Blueprint("sign_in", __name__)
        routes.add_url_rule("/sign-in", "start", self._start)
        routes.add_url_rule("/sign-in/callback", "finish", self._finish)
        app.register_blueprint(routes)
        app.register_error_handler(requests.RequestException, _provider_is_down)

    def token(self) -> str:
        tokens = session["tokens"]
        if tokens["expires_at"] and tokens["expires_at"] < time.time() + _MARGIN_SECONDS:
            if not tokens["refresh_token"]:
                abort(401)
            with self._refreshing:
                tokens = self._refresh_once(tokens["access_token"], tokens["refresh_token"])
            session["tokens"] = tokens
            # Their roles may have changed.
            access.remember_person(tokens["access_token"], access.me.name)
        return str(tokens["access_token"])

    def _start(self) -> ResponseReturnValue:
        session["next"] = request.args.get("next", "")
        response: ResponseReturnValue = self._provider.authorize_redirect(self._callback)
        return response

    def _finish(self) -> ResponseReturnValue:
        try:
            reply = self._provider.authorize_access_token()
        except AuthlibBaseError as error:
            return _refused(f"The sign-in was not completed ({error.error}).")
        claims = reply.get("userinfo") or {}
        name = claims.get("name") or claims.get("preferred_username") or ""
        try:
            return access.admit(
                reply["access_token"], name, session.get("next", ""), tokens=_kept(reply)
            )
        except UnauthenticatedError as error:
            return _refused(f"Waybill does not accept the provider's token. {error}")
        except PermissionDeniedError:
            return _refused("Your account has no role in Waybill. Ask your administrator for one.")

    def _refresh(self, expiring: str, refresh_token: str) -> dict[str, Any]:
        try:
            reply = self._provider.fetch_access_token(
                grant_type="refresh_token", refresh_token=refresh_token
            )
        except AuthlibBaseError:
            abort(401)
        return _kept({"refresh_token": refresh_token} | reply)


def _kept(reply: dict[str, Any]) -> dict[str, Any]:
    return {name: reply.get(name) for name in ("access_token", "refresh_token", "expires_at")}


def _refused(message: str) -> ResponseReturnValue:
    return problems.show(problems.Problem(403, "You are not signed in", message, sign_in=True))


def _provider_is_down(error: Exception) -> ResponseReturnValue:
    current_app.logger.warning("the identity provider cannot be used: %s", error)
    message = "The identity provider is not answering. Try again in a moment."
    return problems.show(problems.Problem(503, "Sign-in is unavailable", message))
