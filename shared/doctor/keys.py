"""Whether the service has keys to verify tokens with, and how it reads a token."""

import os
from collections.abc import Callable, Iterator, Sized
from functools import partial

from pydantic import SecretStr

from shared.doctor.report import Finding, expect
from shared.errors import ApiError, Transient
from shared.process.settings import ServiceSettings
from shared.rpc.identity import Authenticator, Role
from shared.rpc.issuers import configured_provider
from shared.rpc.key_sets import UnreadableKeys, keys_at


def examine(settings: ServiceSettings) -> Iterator[Finding]:
    authenticator = Authenticator(settings)
    if settings.jwt_secret:
        yield Finding(True, "WAYBILL_JWT_SECRET is set.")
    if not settings.service_secret:
        yield Finding(False, "Set WAYBILL_SERVICE_SECRET, to the same value for both services.")
    for name, value in settings:
        # As compose.yaml's defaults begin.
        if isinstance(value, SecretStr) and "development-" in value.get_secret_value():
            yield Finding(
                None, f"WAYBILL_{name.upper()} is a public default. Change it for real use."
            )
    if url := settings.jwks_url:
        yield from _key_set("WAYBILL_JWKS_URL", url, partial(keys_at, url))
    if provider := configured_provider(settings, set(Role)):
        variable = "WAYBILL_OIDC_JWKS_URL" if settings.oidc_jwks_url else "WAYBILL_OIDC_ISSUER"
        yield from _key_set(
            variable, str(settings.oidc_jwks_url or provider.name), provider.read_keys
        )
    if token := os.environ.get("WAYBILL_TOKEN"):
        yield _reading_of(token, authenticator)


def _key_set(variable: str, url: str, read: Callable[[], Sized]) -> Iterator[Finding]:
    try:
        count = len(read())
    except UnreadableKeys as error:
        yield Finding(False, f"{variable}: {error}. Check the URL, and that it is reachable.")
        return
    yield expect(
        count,
        f"{variable} gives public keys: {count}.",
        f"{variable} gives no public key. Have tokens signed with one, as by RS256.",
    )
    if not url.startswith("https:"):
        yield Finding(None, f"{variable} is plain HTTP, so its keys can be forged. Use HTTPS.")


def _reading_of(token: str, authenticator: Authenticator) -> Finding:
    try:
        caller = authenticator.authenticate(f"Bearer {token}")
    except Transient:
        raise
    except ApiError as error:
        return Finding(False, f"WAYBILL_TOKEN is refused. {error.to_status().message}")
    who = f"WAYBILL_TOKEN is {caller.actor_id!r} of tenant {caller.tenant_id!r}"
    return expect(
        caller.roles,
        f"{who}, as {', '.join(sorted(caller.roles))}.",
        f"{who}, with no role. Check WAYBILL_OIDC_ROLES_CLAIM and WAYBILL_OIDC_GROUP_ROLES.",
    )
