"""Those who sign tokens, and where each puts the actor, the tenant and the roles."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Annotated, Any

import jwt
from pydantic import BaseModel, FiniteFloat, StringConstraints, TypeAdapter, ValidationError

from shared.errors import StartupError
from shared.process.settings import ServiceSettings
from shared.rpc.key_sets import KeySet, keys_at, keys_of

AUDIENCE = "waybill"


class Claims(BaseModel):
    sub: Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
    tenant: Annotated[str, StringConstraints(min_length=1, max_length=128, pattern=r"^[^\x00]*$")]
    roles: list[str]
    exp: FiniteFloat
    nbf: FiniteFloat = 0


class Refusal(jwt.InvalidTokenError):
    """Its text is for the caller, and quotes nothing of the token."""


class Issuer:
    """One that writes Waybill's own claims: a backend, or the community service."""

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.audiences = [AUDIENCE]

    def read(self, payload: dict[str, Any]) -> Claims:
        return _validated(payload, {})


class Provider(Issuer):
    """An OpenID Connect provider, whose claims the WAYBILL_OIDC_* settings describe."""

    def __init__(self, name: str, settings: ServiceSettings, roles: Collection[str]) -> None:
        super().__init__(name)
        self.audiences = [audience.strip() for audience in settings.oidc_audience.split(",")]
        if not all(self.audiences):
            raise StartupError("WAYBILL_OIDC_AUDIENCE: one of its audiences is empty")
        url = settings.oidc_jwks_url
        self.read_keys = partial(keys_at, url) if url else partial(keys_of, name)
        self.keys = KeySet(self.read_keys)
        self._settings = settings
        self._group_roles = _group_roles(settings.oidc_group_roles or "{}", roles)

    def read(self, payload: dict[str, Any]) -> Claims:
        settings = self._settings
        paths = {"sub": settings.oidc_actor_claim, "tenant": settings.oidc_tenant_claim}
        tenant = settings.oidc_tenant or _find(payload, paths["tenant"])
        found = {
            "sub": _find(payload, paths["sub"]),
            # Keycloak lists a user's organisations even when there is one.
            "tenant": tenant[0] if isinstance(tenant, list) and len(tenant) == 1 else tenant,
            "roles": self._roles(payload),
            "exp": payload.get("exp"),
            "nbf": payload.get("nbf"),
        }
        return _validated({key: value for key, value in found.items() if value is not None}, paths)

    def _roles(self, payload: dict[str, Any]) -> list[str]:
        roles = _names(payload, self._settings.oidc_roles_claim)
        if not self._group_roles:
            return roles
        claim = self._settings.oidc_groups_claim
        if not roles and _find(payload, f"_claim_names.{claim}"):
            raise Refusal(
                f"The token's claim {claim} was left out, as too long. "
                "Have the provider list only the groups that are assigned to this application."
            )
        groups = _names(payload, claim)
        return roles + [role for group in groups for role in self._group_roles.get(group, ())]


def configured_provider(settings: ServiceSettings, roles: Collection[str]) -> Provider | None:
    """`roles` are those that a group may give."""
    if settings.oidc_issuer:
        return Provider(settings.oidc_issuer, settings, roles)
    if stray := sorted(name for name in settings.model_fields_set if name.startswith("oidc_")):
        raise StartupError(f"WAYBILL_{stray[0].upper()}: has no effect without WAYBILL_OIDC_ISSUER")
    return None


def _group_roles(text: str, known: Collection[str]) -> dict[str, list[str]]:
    try:
        given = TypeAdapter(dict[str, list[str]]).validate_json(text)
    except ValidationError:
        raise StartupError(
            'WAYBILL_OIDC_GROUP_ROLES: must be JSON such as {"Editors": ["member", "reviewer"]}'
        ) from None
    if unknown := sorted({role for roles in given.values() for role in roles} - set(known)):
        raise StartupError(
            f"WAYBILL_OIDC_GROUP_ROLES: no group can give the role {unknown[0]!r}. "
            f"Choose among {', '.join(sorted(known))}."
        )
    return given


def _find(claims: Mapping[str, Any], path: str) -> object:
    """A dot steps into an object, unless it is part of a name, as in https://example.com/roles."""
    if path in claims:
        return claims[path]
    for name, value in claims.items():
        if isinstance(value, dict) and path.startswith(f"{name}."):
            found = _find(value, path.removeprefix(f"{name}."))
            if found is not None:
                return found
    return None


def _names(payload: dict[str, Any], path: str) -> list[str]:
    """Providers leave out an empty list, and some write a list of one as its item."""
    match _find(payload, path):
        case None:
            return []
        case str(name):
            return [name]
        case list(names) if all(isinstance(name, str) for name in names):
            return names
        case _:
            raise Refusal(f"The token's claim {path} is malformed: it must be a list of strings.")


def _validated(claims: dict[str, Any], paths: Mapping[str, str]) -> Claims:
    try:
        return Claims.model_validate(claims)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        fault = "missing" if problem["type"] == "missing" else f"malformed: {problem['msg']}"
        raise Refusal(f"The token's claim {paths.get(name, name)} is {fault}.") from None
