"""An identity provider's tokens. Only oidc-provider-mock runs here: the vendors' are imitated."""

import json
import time
from types import SimpleNamespace

import jwt
import pytest
from pydantic import SecretStr

from shared.errors import ApiError, Outage, StartupError
from shared.process.settings import ServiceSettings
from shared.rpc.identity import Authenticator, Caller, Role, mint_service_token
from shared.rpc.key_sets import KeySet, UnreadableKeys, keys_of
from tests.support.keys import KeyServer, SigningKey, claims
from tests.support.loopback_http import Response

SECRET, SERVICE_SECRET = "b" * 64, "s" * 64
KEY = SigningKey("provider-1", "RS256")
DISCOVERY = "/.well-known/openid-configuration"


class Vendor(KeyServer):
    def __init__(self):
        # Entra ID's keys name no algorithm, and Keycloak publishes one for encryption too.
        signing = {name: value for name, value in KEY.jwk.items() if name != "alg"}
        encrypting = KEY.jwk | {"kid": "enc", "use": "enc", "alg": "RSA-OAEP"}
        super().__init__(SimpleNamespace(jwk=encrypting), SimpleNamespace(jwk=signing))
        self.issuer, self.document = self.url, {}

    def answer(self, request):
        if request.target == "/keys":
            return super().answer(request)
        if self.url + request.target != self.issuer.removesuffix("/") + DISCOVERY:
            return Response(404)
        document = {"issuer": self.issuer, "jwks_uri": f"{self.url}/keys"}
        return Response(200, document | self.document)

    def token(self, payload, key=KEY):
        standard = {"iss": self.issuer, "iat": int(time.time()), "exp": int(time.time()) + 300}
        return jwt.encode(standard | payload, key.private, key.algorithm, {"kid": key.id})

    def caller(self, payload, **settings):
        return caller(self.token(payload), authenticator(oidc_issuer=self.issuer, **settings))


@pytest.fixture
def vendor():
    with Vendor() as running:
        yield running


def authenticator(**settings):
    secrets = {"jwt_secret": SecretStr(SECRET), "service_secret": SecretStr(SERVICE_SECRET)}
    return Authenticator(ServiceSettings.model_construct(**secrets | settings))


def caller(token, verifier):
    return verifier.authenticate(f"Bearer {token}")


GUID, DIRECTORY, GROUP, API = (f"{n * 8}-0000-4000-8000-{n * 12}" for n in "abcd")
KEYCLOAK = {
    "aud": ["waybill", "account"],
    "sub": GUID,
    "typ": "Bearer",
    "azp": "console",
    "realm_access": {"roles": ["offline_access", "viewer"]},
    "resource_access": {
        "waybill": {"roles": ["member", "reviewer"]},
        "account": {"roles": ["manage-account", "operator"]},
    },
    "organization": ["acme"],
    "groups": ["/studio/editors"],
    "scope": "openid profile",
    "preferred_username": "ada",
}
AUTH0 = {
    "aud": ["https://waybill.example.com", "https://acme.example.com/userinfo"],
    "sub": "auth0|5f7c",
    "azp": "console",
    "scope": "openid profile",
    "org_id": "org_7Hk2",
    "permissions": ["member"],
    "https://example.com/roles": ["moderator"],
    "https://example.com/app": {"tenant": "acme"},
}
ENTRA = {
    "aud": API,
    "sub": "differs-for-each-application",
    "oid": GUID,
    "tid": DIRECTORY,
    "nbf": 1,
    "scp": "access_as_user",
    "roles": ["librarian"],
    "groups": [GROUP, GUID],
    "ver": "2.0",
}
OKTA = {
    "ver": 1,
    "jti": "AT.x1",
    "aud": "api://default",
    "sub": "ada@example.com",
    "cid": "0oa1",
    "uid": "00u1",
    "scp": ["openid"],
    "groups": ["Everyone", "Video editors", "operator"],
}
SHAPES = {
    "Keycloak, client roles": (
        "/realms/acme",
        KEYCLOAK,
        {"tenant_claim": "organization", "roles_claim": "resource_access.waybill.roles"},
        ("acme", GUID, {"member", "reviewer"}),
    ),
    "Keycloak, realm roles and groups": (
        "/realms/acme",
        KEYCLOAK,
        {
            "tenant": "studio",
            "roles_claim": "realm_access.roles",
            "group_roles": '{"/studio/editors": ["tagger"]}',
        },
        ("studio", GUID, {"viewer", "tagger"}),
    ),
    "Auth0, permissions": (
        "/",
        AUTH0,
        {"audience": AUTH0["aud"][0], "tenant_claim": "org_id", "roles_claim": "permissions"},
        ("org_7Hk2", "auth0|5f7c", {"member"}),
    ),
    "Auth0, namespaced claims": (
        "/",
        AUTH0,
        {
            "audience": AUTH0["aud"][0],
            "tenant_claim": "https://example.com/app.tenant",
            "roles_claim": "https://example.com/roles",
        },
        ("acme", "auth0|5f7c", {"moderator"}),
    ),
    "Entra ID": (
        f"/{DIRECTORY}/v2.0",
        ENTRA,
        {
            "audience": f"api://waybill, {API}",
            "actor_claim": "oid",
            "tenant_claim": "tid",
            "group_roles": json.dumps({GROUP: ["member"]}),
        },
        (DIRECTORY, GUID, {"librarian", "member"}),
    ),
    "Okta": (
        "/oauth2/default",
        OKTA,
        {
            "audience": "api://default",
            "actor_claim": "uid",
            "tenant": "acme",
            "group_roles": '{"Everyone": ["viewer"], "Video editors": ["member", "reviewer"]}',
        },
        ("acme", "00u1", {"viewer", "member", "reviewer"}),
    ),
}


@pytest.mark.parametrize(("path", "payload", "settings", "expected"), SHAPES.values(), ids=SHAPES)
def test_each_vendors_token_is_read(vendor, path, payload, settings, expected):
    vendor.issuer += path

    found = vendor.caller(payload, **{f"oidc_{name}": value for name, value in settings.items()})

    assert found == Caller(*expected)


def test_a_fixed_tenant_overrules_the_token(vendor):
    assert vendor.caller(claims("member", tenant="other"), oidc_tenant="acme").tenant_id == "acme"


@pytest.mark.parametrize(("roles", "expected"), [(None, set()), ("member", {Role.MEMBER})])
def test_a_provider_may_leave_out_the_roles_or_give_one_by_itself(vendor, roles, expected):
    payload = {"aud": "waybill", "sub": "ada", "tenant": "acme"}

    assert vendor.caller(payload | ({"roles": roles} if roles else {})).roles == expected


def test_backends_and_the_service_keep_their_own_claims_beside_a_provider(vendor):
    backends_key = SigningKey("backend")
    with KeyServer(backends_key) as backend:
        verifier = authenticator(
            jwks_url=backend.url,
            jwt_issuer="backend",
            oidc_issuer=vendor.issuer,
            oidc_audience="api://default",
            oidc_actor_claim="uid",
            oidc_tenant="studio",
        )
        member = Caller("acme", "member-1", {Role.MEMBER})
        service = mint_service_token(SERVICE_SECRET, "community", "acme")

        assert caller(vendor.token(OKTA), verifier) == Caller("studio", "00u1", set())
        assert caller(jwt.encode(claims("member", iss="backend"), SECRET), verifier) == member
        assert caller(backends_key.token("member", iss="backend"), verifier) == member
        assert caller(service, verifier) == Caller("acme", "community", {Role.SERVICE})
        # Neither can sign for the other, which would free the provider from its fixed tenant.
        for token in (KEY.token("member", iss="backend"), vendor.token(OKTA, backends_key)):
            with pytest.raises(ApiError, match="unknown key"):
                caller(token, verifier)


def test_another_issuer_on_the_providers_keys_does_not_pass_for_a_backend(vendor):
    both = {"oidc_issuer": vendor.issuer, "oidc_tenant": "acme", "jwks_url": f"{vendor.url}/keys"}
    stranger = KEY.token("operator", iss=f"{vendor.url}/another-directory", tenant="other")

    for issuer in (None, vendor.issuer):
        with pytest.raises(StartupError, match="WAYBILL_JWT_ISSUER: set it"):
            authenticator(**both, jwt_issuer=issuer)
    with pytest.raises(ApiError, match="another issuer"):
        caller(stranger, authenticator(**both, jwt_issuer="backend"))


def test_no_claim_group_or_key_of_a_provider_gives_the_service_role(vendor):
    payload = claims("service", "viewer", groups=["service"])
    assert vendor.caller(payload, oidc_group_roles='{"a": ["member"]}').roles == {Role.VIEWER}

    with pytest.raises(StartupError, match="no group can give the role 'service'"):
        vendor.caller(payload, oidc_group_roles='{"service": ["service"]}')

    namesake = SigningKey("waybill-service")
    vendor.publish(namesake)
    token = vendor.token(payload, namesake)
    with pytest.raises(ApiError, match="algorithm"):
        caller(token, authenticator(oidc_issuer=vendor.issuer))
    without_secret = authenticator(oidc_issuer=vendor.issuer, service_secret=None)
    assert caller(token, without_secret).roles == {Role.VIEWER}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"iss": "https://heron.example.com"}, "another issuer"),
        ({"aud": "waybill"}, f'aud must be "{API}"'),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "claim exp is missing"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"oid": None}, "claim oid is missing"),
        ({"oid": {"heron": 1}}, "claim oid is malformed"),
        ({"tid": ["heron", "egret"]}, "claim tid is malformed"),
        ({"tid": "heron\0"}, "claim tid is malformed"),
        ({"roles": {"heron": 1}}, "claim roles is malformed"),
        ({"groups": [["heron"]]}, "claim groups is malformed"),
        ({"roles": None, "groups": None, "_claim_names": {"groups": "src1"}}, "groups was left"),
    ],
)
def test_a_refusal_names_the_providers_own_claim_and_quotes_nothing(vendor, changes, cause):
    settings = {"oidc_actor_claim": "oid", "oidc_tenant_claim": "tid", "oidc_audience": API}

    with pytest.raises(ApiError, match=cause) as error:
        vendor.caller(ENTRA | changes, oidc_group_roles='{"a": ["member"]}', **settings)

    assert error.value.reason == "UNAUTHENTICATED"
    assert "heron" not in error.value.to_status().message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"oidc_group_roles": "editors=member"}, "GROUP_ROLES: must be JSON"),
        ({"oidc_group_roles": '{"editors": "member"}'}, "GROUP_ROLES: must be JSON"),
        ({"oidc_group_roles": '{"editors": ["membre"]}'}, "'membre'. Choose among"),
        ({"oidc_audience": "waybill,"}, "AUDIENCE: one of its audiences is empty"),
        ({"oidc_issuer": None, "oidc_tenant": "acme"}, "without WAYBILL_OIDC_ISSUER"),
    ],
)
def test_a_mistaken_setting_stops_the_start(settings, cause):
    with pytest.raises(StartupError, match=cause):
        authenticator(**{"oidc_issuer": "http://127.0.0.1:1"} | settings)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"issuer": "https://other.example.com"}, "another issuer"),
        ({"jwks_uri": None}, "no jwks_uri"),
        ({"jwks_uri": "file:///keys.json"}, "no jwks_uri"),
    ],
)
def test_a_discovery_document_that_cannot_be_trusted_gives_no_keys(vendor, document, cause):
    vendor.document = document

    with pytest.raises(UnreadableKeys, match=cause):
        keys_of(vendor.issuer)
    with pytest.raises(Outage):
        vendor.caller(claims("member"))


def test_keys_may_come_from_another_address_than_the_issuers(vendor):
    vendor.issuer = "http://127.0.0.1:1/realms/acme"

    assert vendor.caller(claims("member"), oidc_jwks_url=f"{vendor.url}/keys").has(Role.MEMBER)


def test_a_provider_alone_is_enough_and_its_rotated_key_is_found(identity_provider):
    identity_provider.add_user("ada", tenant="acme", roles=["member"])
    verifier = authenticator(
        jwt_secret=None, oidc_issuer=identity_provider.issuer, oidc_audience="waybill,tests"
    )
    clock = SimpleNamespace(now=0)
    verifier._provider.keys = KeySet(verifier._provider.read_keys, lambda: clock.now)
    ada = Caller("acme", "ada", {Role.MEMBER})
    # The ID token is wholly the mock's work.
    before = identity_provider.sign_in("ada")
    assert caller(before["access_token"], verifier) == caller(before["id_token"], verifier) == ada

    identity_provider.rotate_key()
    clock.now = 3

    after = identity_provider.sign_in("ada")
    for kind in ("id_token", "access_token"):
        assert caller(after[kind], verifier) == ada
        with pytest.raises(ApiError, match="unknown key"):
            caller(before[kind], verifier)
