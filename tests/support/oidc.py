"""An OpenID Connect provider on loopback: `oidc-provider-mock`, made to issue JWT access tokens.

with IdentityProvider() as provider:             # or the fixture `identity_provider`
    provider.environment                         # the variables that make services trust it
    provider.add_user("ada", tenant="acme", roles=["member"])
    provider.token("ada")                        # signs in by the code flow: the access token
    provider.rotate_key()

Any client id, secret and redirect URI are accepted. Its sign-in form has one field, `sub`.
"""

import secrets
import threading
import time
from datetime import timedelta
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import flask
import jwt
import oidc_provider_mock
import urllib3
from werkzeug.serving import make_server


class IdentityProvider:
    def __init__(self, audience="waybill", token_seconds=3600):
        self.audience, self.token_seconds = audience, token_seconds
        self._users = {}
        self._server = make_server("127.0.0.1", 0, self._new_app(), threaded=True)
        self.issuer = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"WAYBILL_OIDC_ISSUER": self.issuer, "WAYBILL_OIDC_AUDIENCE": audience}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.shutdown()

    def add_user(self, sub, **claims):
        """The claims go into the user's access tokens and ID tokens."""
        self._users[sub] = claims
        reply = urllib3.request("PUT", f"{self.issuer}/users/{quote(sub)}", json=claims)
        assert reply.status == 204, reply.data

    def sign_in(self, sub, client_id="tests"):
        """The token endpoint's reply, with `access_token`, `id_token` and `refresh_token`."""
        client = {"client_id": client_id, "redirect_uri": "http://127.0.0.1/callback"}
        query = urlencode(client | {"response_type": "code", "scope": "openid"})
        back = self._post(f"/oauth2/authorize?{query}", sub=sub).headers["Location"]
        [code] = parse_qs(urlsplit(back).query)["code"]
        grant = {"grant_type": "authorization_code", "code": code, "client_secret": "any"}
        return self._post("/oauth2/token", **client, **grant).json()

    def token(self, sub):
        return self.sign_in(sub)["access_token"]

    def rotate_key(self):
        """Withdraw the key for a new one. Refresh tokens are forgotten too."""
        self._server.app = self._new_app()
        for sub, claims in self._users.items():
            self.add_user(sub, **claims)

    def _post(self, path, **form):
        url, headers = self.issuer + path, {"Content-Type": "application/x-www-form-urlencoded"}
        return urllib3.request("POST", url, body=urlencode(form), headers=headers, redirect=False)

    def _new_app(self):
        app = flask.Flask("oidc_provider_mock")
        app.secret_key = secrets.token_bytes(16)
        app.config["OAUTH2_ACCESS_TOKEN_GENERATOR"] = self._access_token
        lifetime = timedelta(seconds=self.token_seconds)
        app.after_request(self._tell_lifetime)
        return oidc_provider_mock.init_app(app, access_token_max_age=lifetime)

    def _tell_lifetime(self, reply):
        """The mock says that a refreshed token lasts an hour, whatever its `exp`."""
        if reply.is_json and "expires_in" in reply.json:
            reply.data = flask.json.dumps(reply.json | {"expires_in": self.token_seconds})
        return reply

    def _access_token(self, *, user, **_):
        """The mock's own are opaque. This is RFC 9068's kind, under the key that it publishes."""
        key = flask.g.oidc_provider_mock_storage.jwk
        claims = {
            "iss": self.issuer,
            "aud": self.audience,
            "sub": user.sub,
            "exp": int(time.time()) + self.token_seconds,
            "jti": secrets.token_hex(8),
        }
        header = {"kid": key.as_dict()["kid"], "typ": "at+jwt"}
        return jwt.encode(claims | user.claims, key.private_key, "RS256", header)
