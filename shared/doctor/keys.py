"""Whether the service has keys for tokens and TLS, and how it reads a token."""

import os
import ssl
from collections.abc import Callable, Iterator, Sized
from datetime import UTC, datetime
from functools import partial

from cryptography import x509
from pydantic import SecretStr

from shared.doctor.report import Finding, expect
from shared.errors import ApiError, Transient
from shared.process.settings import ServiceSettings
from shared.rpc.identity import Authenticator, Role
from shared.rpc.issuers import configured_provider
from shared.rpc.key_sets import UnreadableKeys, keys_at
from shared.rpc.server import read_pem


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
    if settings.tls_cert_file or settings.tls_key_file or settings.tls_client_ca_file:
        yield _certificate(settings)


def _certificate(settings: ServiceSettings) -> Finding:
    certificate, key = read_pem(settings.tls_cert_file), read_pem(settings.tls_key_file)
    read_pem(settings.tls_client_ca_file)
    mend = "Give WAYBILL_TLS_CERT_FILE and WAYBILL_TLS_KEY_FILE a pair in PEM, with no passphrase."
    if not (certificate and key):
        return Finding(False, mend)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(str(settings.tls_cert_file), settings.tls_key_file, password="")
    except ssl.SSLError:
        return Finding(False, mend)
    end = x509.load_pem_x509_certificate(certificate).not_valid_after_utc
    return expect(
        end > datetime.now(UTC),
        f"The TLS certificate fits its key, and lasts until {end:%F}.",
        f"The TLS certificate expired on {end:%F}. Renew it, and restart the service.",
    )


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
