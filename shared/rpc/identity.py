"""Who is calling: an actor, a tenant and roles, all taken from the bearer token."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache, partial
from typing import Any

import jwt

from shared.errors import ApiError, ErrorReason, StartupError
from shared.process.settings import ServiceSettings
from shared.rpc.issuers import AUDIENCE, Claims, Issuer, Refusal, configured_provider
from shared.rpc.key_sets import KeySet, keys_at

_SERVICE_KEY_ID = "waybill-service"
_REMEMBERED_TOKENS = 1024
# How far the clock that minted a token may run ahead of ours.
_CLOCK_SKEW_SECONDS = 60
# No public key verifies these, whichever key the token names.
_NEVER_IN_A_KEY_SET = ("none", "HS256", "HS384", "HS512")

# Any of them may have signed the token.
_Keys = tuple[str | jwt.PyJWK, ...]


class Role(StrEnum):
    MEMBER = auto()
    VIEWER = auto()
    REVIEWER = auto()
    LIBRARIAN = auto()
    TAGGER = auto()
    MODERATOR = auto()
    OPERATOR = auto()
    CUSTODIAN = auto()
    SERVICE = auto()


_ROLES_OF_PEOPLE = frozenset(Role) - {Role.SERVICE}


@dataclass(frozen=True)
class Caller:
    tenant_id: str
    actor_id: str
    roles: frozenset[Role]

    def has(self, *roles: Role) -> bool:
        """Whether the caller has any of these roles."""
        return not self.roles.isdisjoint(roles)

    def require(self, *roles: Role) -> None:
        if not self.has(*roles):
            raise permission_denied(roles)


def permission_denied(roles: Iterable[Role]) -> ApiError:
    names = sorted(roles)
    return ApiError(
        ErrorReason.PERMISSION_DENIED,
        f"Use a token with one of these roles: {', '.join(names)}.",
        required_roles=",".join(names),
    )


class Authenticator:
    def __init__(self, settings: ServiceSettings) -> None:
        if not settings.jwt_secret and not settings.jwks_url and not settings.oidc_issuer:
            raise StartupError(
                "Set WAYBILL_JWT_SECRET or WAYBILL_JWKS_URL to verify tokens with, "
                "or WAYBILL_OIDC_ISSUER for an identity provider"
            )
        jwt_secrets, service_secrets = _secrets(settings, "jwt"), _secrets(settings, "service")
        for name, secret in service_secrets.items():
            for other, others_secret in jwt_secrets.items():
                if secret == others_secret:
                    raise StartupError(f"{name}: must differ from {other}")
        self._jwt_secrets = tuple(jwt_secrets.values())
        self._service_secrets = tuple(service_secrets.values())
        self._service, self._backend = Issuer(None), Issuer(settings.jwt_issuer)
        self._jwks = KeySet(partial(keys_at, settings.jwks_url)) if settings.jwks_url else None
        self._provider = configured_provider(settings, _ROLES_OF_PEOPLE)
        # A provider may sign for other issuers with the same keys. Were those in the backends' set,
        # such a token could name any tenant.
        if self._provider and self._jwks and settings.jwt_issuer in (None, self._provider.name):
            raise StartupError(
                "WAYBILL_JWT_ISSUER: set it to your backends' own iss, to tell their tokens from "
                "the provider's. If they have no keys of their own, unset WAYBILL_JWKS_URL."
            )
        # A token serves many calls. It is verified once for each key, and its times on each call.
        self._decode = lru_cache(_REMEMBERED_TOKENS)(_decode)
        self._read_issuer = lru_cache(_REMEMBERED_TOKENS)(_read_issuer)
        self._read_header = lru_cache(_read_header)

    def authenticate(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthenticated("Send the header 'authorization: Bearer <JWT>'.")
        try:
            return self._verify(token.strip())
        except jwt.PyJWTError as error:
            raise _unauthenticated(_failed_check(error)) from None

    def _verify(self, token: str) -> Caller:
        header = self._read_header(token.partition(".")[0])
        # The key decides the role: whoever holds a backend's key cannot become the service.
        if header.get("kid") == _SERVICE_KEY_ID and self._service_secrets:
            claims = self._live_claims(token, self._service_secrets, "HS256", self._service)
            return Caller(claims.tenant, claims.sub, frozenset({Role.SERVICE}))
        claims = self._live_claims(token, *self._signer(token, header))
        roles = frozenset(role for role in _ROLES_OF_PEOPLE if role in claims.roles)
        return Caller(claims.tenant, claims.sub, roles)

    def _live_claims(self, token: str, keys: _Keys, algorithm: str, issuer: Issuer) -> Claims:
        claims = self._decode(token, keys, algorithm, issuer)
        now = time.time()
        if claims.exp <= now:
            raise jwt.ExpiredSignatureError
        if claims.nbf > now + _CLOCK_SKEW_SECONDS:
            raise jwt.ImmatureSignatureError
        return claims

    def _signer(self, token: str, header: dict[str, Any]) -> tuple[_Keys, str, Issuer]:
        """The keys to try, and whose they are. A token is read by the rules of its key's owner."""
        if header.get("alg") == "HS256" and self._jwt_secrets:
            return self._jwt_secrets, "HS256", self._backend
        if header.get("alg") in _NEVER_IN_A_KEY_SET:
            raise jwt.InvalidAlgorithmError
        issuer: Issuer
        if self._provider and self._read_issuer(token) == self._provider.name:
            key_set, issuer = self._provider.keys, self._provider
        elif self._jwks:
            key_set, issuer = self._jwks, self._backend
        else:
            raise jwt.InvalidIssuerError if self._provider else jwt.InvalidAlgorithmError
        key = key_set.get(header.get("kid", ""))
        return (key,), key.algorithm_name, issuer


def mint_service_token(secret: str, actor_id: str, tenant_id: str) -> str:
    claims = {
        "sub": actor_id,
        "tenant": tenant_id,
        "roles": [Role.SERVICE],
        "aud": AUDIENCE,
        "exp": int(time.time()) + 300,
    }
    return jwt.encode(claims, secret, "HS256", headers={"kid": _SERVICE_KEY_ID})


def _secrets(settings: ServiceSettings, kind: str) -> dict[str, str]:
    """The secrets of a kind that are set, by their variable. There are two during a rotation."""
    given = {name: getattr(settings, name) for name in (f"{kind}_secret", f"{kind}_second_secret")}
    return {f"WAYBILL_{n.upper()}": key.get_secret_value() for n, key in given.items() if key}


def _read_header(segment: str) -> dict[str, Any]:
    return jwt.get_unverified_header(f"{segment}..")


def _read_issuer(token: str) -> object:
    return jwt.decode(token, options={"verify_signature": False}).get("iss")


def _decode(token: str, keys: _Keys, algorithm: str, issuer: Issuer) -> Claims:
    # PyJWT has one leeway for all times, and expiry gets none. `iat` limits nothing (RFC 7519).
    options: jwt.types.Options = {"verify_exp": False, "verify_nbf": False, "verify_iat": False}
    for key in keys:
        try:
            payload = jwt.decode(
                token, key, [algorithm], options, audience=issuer.audiences, issuer=issuer.name
            )
        except jwt.InvalidSignatureError:
            continue
        except jwt.InvalidAudienceError:
            wanted = " or ".join(f'"{audience}"' for audience in issuer.audiences)
            raise Refusal(f"The token is for another audience. Its aud must be {wanted}.") from None
        return issuer.read(payload)
    raise jwt.InvalidSignatureError


def _failed_check(error: jwt.PyJWTError) -> str:
    """In our own words, since the libraries' can quote the token."""
    match error:
        case Refusal():
            return str(error)
        case jwt.ExpiredSignatureError():
            return "The token has expired. Mint a new one."
        case jwt.ImmatureSignatureError():
            return "The token is not valid yet: its nbf is over a minute ahead. Check the clocks."
        case jwt.InvalidSignatureError():
            return "The token's signature does not match. Sign it with the configured key."
        case jwt.InvalidKeyError():
            return "The token names an unknown key. Its kid must be in the key set."
        case jwt.InvalidAlgorithmError():
            return "The token's algorithm is not that of a configured key."
        case jwt.InvalidIssuerError():
            return (
                "The token is from another issuer. Its iss must be exactly WAYBILL_JWT_ISSUER, "
                "or for an identity provider's token WAYBILL_OIDC_ISSUER."
            )
        case jwt.MissingRequiredClaimError(claim=claim):
            return f"The token's claim {claim} is missing."
        case jwt.exceptions.InvalidSubjectError():
            return "The token's claim sub is malformed: it must be a string."
        case jwt.exceptions.InvalidJTIError():
            return "The token's claim jti is malformed: it must be a string."
        case _:
            return "The token is not a well-formed JWT."


def _unauthenticated(message: str) -> ApiError:
    return ApiError(ErrorReason.UNAUTHENTICATED, message)
