"""Who is calling: an actor, a tenant and roles, all taken from the bearer token."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from typing import Annotated, Any

import jwt
import structlog
from pydantic import BaseModel, FiniteFloat, StringConstraints, ValidationError

from shared.errors import ApiError, ErrorReason, Outage, StartupError
from shared.process.logs import fault_name
from shared.process.settings import ServiceSettings

log = structlog.get_logger()

AUDIENCE = "waybill"
_SERVICE_KEY_ID = "waybill-service"
_JWKS_TIMEOUT_SECONDS = 3
_JWKS_FRESH_SECONDS = 60
# How long known keys outlast an outage of the key server.
_JWKS_USABLE_SECONDS = 3600
# Anyone can name an unknown key, and must not be able to flood the key server that way.
_JWKS_PAUSE_SECONDS = 2
_REMEMBERED_TOKENS = 1024
# How far the clock that minted a token may run ahead of ours.
_CLOCK_SKEW_SECONDS = 60
# No public key verifies these, whichever key the token names.
_NEVER_IN_A_KEY_SET = ("none", "HS384", "HS512")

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


class _Claims(BaseModel):
    sub: Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
    tenant: Annotated[str, StringConstraints(min_length=1, max_length=128, pattern=r"^[^\x00]*$")]
    roles: list[str]
    exp: FiniteFloat
    nbf: FiniteFloat = 0


class KeySet:
    """The public keys at a JWKS URL.

    PyJWKClient's own cache fetches under a lock that every caller takes, and forgets its keys when
    they are due: a key server that hangs would stop all calls.
    """

    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=_JWKS_TIMEOUT_SECONDS)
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
            keys = self._client.get_signing_keys()
        except (jwt.PyJWTError, OSError, ValueError) as error:
            log.warning("cannot read the key set", error=fault_name(error))
            self._tried = self._clock()
        else:
            # A published secret is none: whoever reads the set could sign with it.
            self._keys = {key.key_id: key for key in keys if key.key_type != "oct"}
            self._fetched = self._tried = self._clock()


class Authenticator:
    def __init__(self, settings: ServiceSettings) -> None:
        if not settings.jwt_secret and not settings.jwks_url:
            raise StartupError("Set WAYBILL_JWT_SECRET or WAYBILL_JWKS_URL to verify tokens with")
        self._jwt_secrets = _secrets(settings, "jwt")
        self._service_secrets = _secrets(settings, "service")
        for name, secret in self._service_secrets.items():
            for other, others_secret in self._jwt_secrets.items():
                if secret == others_secret:
                    raise StartupError(f"{name}: must differ from {other}")
        self._settings = settings
        self._jwks = KeySet(settings.jwks_url) if settings.jwks_url else None
        # A token serves many calls. It is verified once for each key, and its times on each call.
        self._decode = lru_cache(_REMEMBERED_TOKENS)(_decode)
        self._read_header = lru_cache(_read_header)

    def authenticate(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthenticated("Send the header 'authorization: Bearer <JWT>'.")
        try:
            return self._verify(token.strip())
        except (jwt.PyJWTError, ValidationError) as error:
            raise _unauthenticated(_failed_check(error)) from None

    def _verify(self, token: str) -> Caller:
        header = self._read_header(token.partition(".")[0])
        # The key decides the role: whoever holds a backend's key cannot become the service.
        if header.get("kid") == _SERVICE_KEY_ID and self._service_secrets:
            secrets = tuple(self._service_secrets.values())
            claims = self._live_claims(token, secrets, "HS256", issuer=None)
            return Caller(claims.tenant, claims.sub, frozenset({Role.SERVICE}))
        keys, algorithm = self._keys_for(header)
        claims = self._live_claims(token, keys, algorithm, self._settings.jwt_issuer)
        roles = frozenset(role for role in _ROLES_OF_PEOPLE if role in claims.roles)
        return Caller(claims.tenant, claims.sub, roles)

    def _live_claims(self, token: str, keys: _Keys, algorithm: str, issuer: str | None) -> _Claims:
        claims = self._decode(token, keys, algorithm, issuer)
        now = time.time()
        if claims.exp <= now:
            raise jwt.ExpiredSignatureError
        if claims.nbf > now + _CLOCK_SKEW_SECONDS:
            raise jwt.ImmatureSignatureError
        return claims

    def _keys_for(self, header: dict[str, Any]) -> tuple[_Keys, str]:
        if header.get("alg") == "HS256":
            if self._jwt_secrets:
                return tuple(self._jwt_secrets.values()), "HS256"
        elif self._jwks and header.get("alg") not in _NEVER_IN_A_KEY_SET:
            key = self._jwks.get(header.get("kid", ""))
            return (key,), key.algorithm_name
        raise jwt.InvalidAlgorithmError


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


def _decode(token: str, keys: _Keys, algorithm: str, issuer: str | None) -> _Claims:
    # PyJWT has one leeway for all times, and expiry gets none. `iat` limits nothing (RFC 7519).
    options: jwt.types.Options = {"verify_exp": False, "verify_nbf": False, "verify_iat": False}
    for key in keys:
        with suppress(jwt.InvalidSignatureError):
            payload = jwt.decode(token, key, [algorithm], options, audience=AUDIENCE, issuer=issuer)
            return _Claims.model_validate(payload)
    raise jwt.InvalidSignatureError


def _failed_check(error: jwt.PyJWTError | ValidationError) -> str:
    """In our own words, since the libraries' can quote the token."""
    match error:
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
        case jwt.InvalidAudienceError():
            return f'The token is for another audience. Its aud must be "{AUDIENCE}".'
        case jwt.InvalidIssuerError():
            return "The token is from another issuer. Its iss must be WAYBILL_JWT_ISSUER."
        case jwt.MissingRequiredClaimError(claim=claim):
            return f"The token's claim {claim} is missing."
        case jwt.exceptions.InvalidSubjectError():
            return "The token's claim sub is malformed: it must be a string."
        case jwt.exceptions.InvalidJTIError():
            return "The token's claim jti is malformed: it must be a string."
        case ValidationError():
            problem = error.errors()[0]
            fault = "missing" if problem["type"] == "missing" else f"malformed: {problem['msg']}"
            return f"The token's claim {problem['loc'][0]} is {fault}."
        case _:
            return "The token is not a well-formed JWT."


def _unauthenticated(message: str) -> ApiError:
    return ApiError(ErrorReason.UNAUTHENTICATED, message)
