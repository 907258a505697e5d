"""The public keys that verify tokens, from a JWKS URL or by OpenID Connect discovery."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import jwt
import structlog

from shared.errors import Outage
from shared.process.logs import fault_name

log = structlog.get_logger()

_JWKS_TIMEOUT_SECONDS = 3
_JWKS_FRESH_SECONDS = 60
# How long known keys outlast an outage of the key server.
_JWKS_USABLE_SECONDS = 3600
# Anyone can name an unknown key, and must not be able to flood the key server that way.
_JWKS_PAUSE_SECONDS = 2


class UnreadableKeys(Exception):
    """Its text is our own, and safe to log."""


def keys_at(url: str) -> list[jwt.PyJWK]:
    try:
        keys = _client(url).get_signing_keys()
    except (jwt.PyJWTError, OSError, ValueError) as error:
        raise UnreadableKeys(f"no signing keys were read: {fault_name(error)}") from error
    # A published secret is none: whoever reads the set could sign with it.
    return [key for key in keys if key.key_type != "oct"]


def keys_of(issuer: str) -> list[jwt.PyJWK]:
    try:
        found: dict[str, Any] = _client(
            f"{issuer.removesuffix('/')}/.well-known/openid-configuration"
        ).fetch_data()
    except (jwt.PyJWTError, OSError, ValueError) as error:
        raise UnreadableKeys(f"no discovery document was read: {fault_name(error)}") from error
    if found.get("issuer") != issuer:
        raise UnreadableKeys(
            "the discovery document names another issuer: they must agree to the last slash"
        )
    url = found.get("jwks_uri")
    if not isinstance(url, str) or not url.startswith(("https:", f"{issuer.partition(':')[0]}:")):
        raise UnreadableKeys("the discovery document has no jwks_uri, or one without HTTPS")
    return keys_at(url)


def _client(url: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(url, cache_jwk_set=False, timeout=_JWKS_TIMEOUT_SECONDS)


class KeySet:
    """The keys that `read` gives, kept fresh.

    PyJWKClient's own cache fetches under a lock that every caller takes, and forgets its keys when
    they are due: a key server that hangs would stop all calls.
    """

    def __init__(
        self, read: Callable[[], list[jwt.PyJWK]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._read = read
        self._clock = clock
        self._fetching = threading.Lock()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._tried = -math.inf

    def get(self, key_id: str) -> jwt.PyJWK:
        known = self._usable(key_id)
        due = not known or self._clock() - self._fetched > _JWKS_FRESH_SECONDS
        # Whoever has a usable key does not wait for another's fetch.
        if due and self._fetching.acquire(blocking=not known):
            try:
                if self._clock() - self._tried > _JWKS_PAUSE_SECONDS:
                    self._fetch()
                known = self._usable(key_id)
                if not known and self._fetched < self._tried:
                    raise Outage("key server")
            finally:
                self._fetching.release()
        if not known:
            raise jwt.InvalidKeyError
        return known

    def _usable(self, key_id: str) -> jwt.PyJWK | None:
        expired = self._clock() - self._fetched > _JWKS_USABLE_SECONDS
        return None if expired else self._keys.get(key_id)

    def _fetch(self) -> None:
        try:
            keys = self._read()
        except UnreadableKeys as error:
            log.warning("cannot read the key set", error=str(error))
            self._tried = self._clock()
        else:
            self._keys = {key.key_id: key for key in keys}
            self._fetched = self._tried = self._clock()
