import base64
import hmac
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import SecretStr

from shared.errors import ApiError, Outage, StartupError
from shared.process.settings import ServiceSettings
from shared.rpc.identity import Authenticator, Caller, Role, mint_service_token
from shared.rpc.key_sets import KeySet, keys_at
from tests.support.keys import KeyServer, SigningKey, claims
from tests.support.loopback_http import Response
from tests.support.waiting import eventually

SECRET, SERVICE_SECRET = "b" * 64, "s" * 64
KEY = SigningKey("first", "RS256")


@pytest.fixture
def server():
    with KeyServer(KEY) as running:
        yield running


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def keys(server, clock):
    return KeySet(lambda: keys_at(server.url), lambda: clock.now)


def authenticator(secret=SECRET, **others):
    settings = ServiceSettings.model_construct(
        jwt_secret=secret and SecretStr(secret), service_secret=SecretStr(SERVICE_SECRET), **others
    )
    return Authenticator(settings)


def caller(token, **settings):
    return authenticator(**settings).authenticate(f"Bearer {token}")


def assert_refused(token, **settings):
    with pytest.raises(ApiError) as error:
        caller(token, **settings)
    assert error.value.reason == "UNAUTHENTICATED"


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def token_with_header(header, secret, payload=None):
    """PyJWT refuses to write some of the tokens that it must also refuse to read."""
    parts = (header, payload or claims("member"))
    body = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{body}.{encoded(hmac.digest(secret, body.encode(), 'sha256'))}"


def test_a_second_secret_gives_what_the_first_of_its_kind_gives():
    backends, services = "c" * 64, "t" * 64
    both = {"jwt_second_secret": SecretStr(backends), "service_second_secret": SecretStr(services)}

    for secret in (SECRET, backends):
        assert caller(jwt.encode(claims("member"), secret), **both).roles == {Role.MEMBER}
        assert_refused(mint_service_token(secret, "community", "acme"), **both)
    for secret in (SERVICE_SECRET, services):
        token = mint_service_token(secret, "community", "acme")
        assert caller(token, **both).roles == {Role.SERVICE}
        assert_refused(jwt.encode(claims("member"), secret), **both)
    with pytest.raises(ApiError, match="another audience"):
        caller(jwt.encode(claims("member") | {"aud": "others"}, backends), **both)


@pytest.mark.parametrize(
    ("name", "value"), [("jwt_second_secret", SERVICE_SECRET), ("service_second_secret", SECRET)]
)
def test_a_second_secret_may_not_be_one_of_the_other_kind(name, value):
    with pytest.raises(StartupError, match=f"WAYBILL_{name.upper()}"):
        authenticator(**{name: SecretStr(value)})


def test_a_secret_and_a_key_set_work_side_by_side(server):
    member = Caller("acme", "member-1", frozenset({Role.MEMBER}))

    for token in (KEY.token("member"), token_with_header({"alg": "HS256"}, SECRET.encode())):
        assert caller(token, jwks_url=server.url) == member


@pytest.mark.parametrize("secret", [SECRET, None], ids=["with a secret", "without"])
@pytest.mark.parametrize("algorithm", ["HS256", "HS512", "none", "ES256", None, ["RS256"]], ids=str)
def test_a_token_cannot_choose_how_a_public_key_is_used(server, secret, algorithm):
    public = KEY.private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    token = token_with_header({"alg": algorithm, "kid": KEY.id}, public)

    assert_refused(token, secret=secret, jwks_url=server.url)
    assert_refused(token.rpartition(".")[0] + ".", secret=secret, jwks_url=server.url)


def test_a_secret_that_is_published_in_the_key_set_signs_nothing(server):
    jwk = {"kty": "oct", "kid": "shared", "alg": "HS512", "k": encoded(b"p" * 64)}
    server.publish(KEY, SimpleNamespace(jwk=jwk))

    token = jwt.encode(claims("member"), "p" * 64, "HS512", {"kid": "shared"})

    assert_refused(token, jwks_url=server.url)
    with pytest.raises(jwt.InvalidKeyError):
        KeySet(lambda: keys_at(server.url)).get("shared")


def test_only_the_services_own_key_gives_the_service_role_and_it_gives_no_other():
    as_service = {"kid": "waybill-service"}
    both = claims("service", "operator")

    assert caller(mint_service_token(SERVICE_SECRET, "community", "*")).roles == {Role.SERVICE}
    assert caller(jwt.encode(both, SERVICE_SECRET, headers=as_service)).roles == {Role.SERVICE}
    assert caller(jwt.encode(both, SECRET)).roles == {Role.OPERATOR}
    assert_refused(mint_service_token(SECRET, "community", "*"))
    assert_refused(jwt.encode(both, SERVICE_SECRET))


def test_one_secret_cannot_serve_for_backends_and_for_the_service():
    with pytest.raises(StartupError, match="must differ"):
        authenticator(SERVICE_SECRET)


def test_an_issuer_is_required_once_one_is_set(server):
    settings = {"jwks_url": server.url, "jwt_issuer": "accounts"}

    assert caller(KEY.token("member", iss="accounts"), **settings).actor_id == "member-1"
    assert_refused(KEY.token("member", iss="elsewhere"), **settings)
    assert_refused(KEY.token("member"), **settings)


def test_a_withdrawn_key_stops_working_after_a_minute(server, keys, clock):
    keys.get(KEY.id)
    server.publish(SigningKey("second"))

    clock.now = 59
    assert keys.get(KEY.id).key_id == KEY.id
    clock.now = 61
    with pytest.raises(jwt.InvalidKeyError):
        keys.get(KEY.id)


def test_unknown_keys_do_not_flood_the_key_server(server, keys, clock):
    for number in range(20):
        with pytest.raises(jwt.InvalidKeyError):
            keys.get(f"unknown-{number}")
    assert server.fetches == 1

    server.publish(SigningKey("second"))
    clock.now = 3
    assert keys.get("second").key_id == "second"


@pytest.mark.parametrize(
    "answer",
    [None, Response(503), Response(200, b"<html>"), Response(200, {"keys": []}), Response(200, [])],
    ids=["hangs up", "503", "no JSON", "no keys", "no object"],
)
def test_known_keys_outlast_a_broken_key_server_for_an_hour(server, keys, clock, answer):
    keys.get(KEY.id)
    server.respond = lambda: answer

    clock.now = 3599
    assert keys.get(KEY.id).key_id == KEY.id
    with pytest.raises(Outage):
        keys.get("perhaps-new")
    clock.now = 3601
    with pytest.raises(Outage):
        keys.get(KEY.id)

    server.publish(KEY)
    clock.now = 3605
    assert keys.get(KEY.id).key_id == KEY.id


def test_a_key_server_that_hangs_holds_up_only_the_call_that_asked_it(server, keys, clock):
    keys.get(KEY.id)
    released = threading.Event()
    server.respond = lambda: released.wait(60) and None
    clock.now = 61

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keys.get, KEY.id)
        eventually(lambda: server.fetches == 2)
        assert keys.get(KEY.id).key_id == KEY.id
        assert not asking.done()
        released.set()
        assert asking.result().key_id == KEY.id


def test_a_token_that_was_accepted_is_refused_once_it_has_expired(monkeypatch):
    payload, verifier = claims("member"), authenticator()
    header = f"Bearer {jwt.encode(payload, SECRET)}"
    verifier.authenticate(header)

    monkeypatch.setattr("time.time", lambda: payload["exp"])
    with pytest.raises(ApiError, match="expired"):
        verifier.authenticate(header)


def test_a_token_that_was_accepted_is_refused_once_its_key_is_replaced(server, keys, clock):
    verifier, header = authenticator(), f"Bearer {KEY.token('member')}"
    verifier._jwks = keys
    verifier.authenticate(header)

    server.publish(SigningKey(KEY.id, "RS256"))
    clock.now = 61
    with pytest.raises(ApiError, match="signature"):
        verifier.authenticate(header)


@pytest.mark.parametrize("seconds", [2, 59])
def test_a_token_from_a_clock_that_runs_ahead_is_accepted(seconds):
    ahead = int(time.time()) + seconds

    assert caller(jwt.encode(claims("member", nbf=ahead, iat=ahead), SECRET)).has(Role.MEMBER)


def test_the_time_of_issue_alone_never_refuses_a_token():
    in_milliseconds = int(time.time() * 1000)

    assert caller(jwt.encode(claims("member", iat=in_milliseconds), SECRET)).has(Role.MEMBER)


def test_a_token_is_good_from_a_minute_before_its_start_to_its_exact_expiry(monkeypatch):
    start, verifier = int(time.time()) + 1000, authenticator()
    header = f"Bearer {jwt.encode(claims('member', nbf=start, exp=start + 10), SECRET)}"

    def at(now):
        monkeypatch.setattr("time.time", lambda: now)
        return verifier.authenticate(header)

    with pytest.raises(ApiError, match="not valid yet"):
        at(start - 60.1)
    assert at(start - 60) == at(start + 9.9)
    with pytest.raises(ApiError, match="expired"):
        at(start + 10)


def spoilt(*, header=None, secret=SECRET, without=None, **changes):
    payload = claims("member", iss="accounts") | changes
    payload.pop(without, None)
    return token_with_header({"alg": "HS256"} | (header or {}), secret.encode(), payload)


FAILED_CHECKS = [
    ("heron", "not a well-formed JWT"),
    (spoilt(header={"crit": ["heron"]}), "not a well-formed JWT"),
    (spoilt(secret="heron"), "signature"),
    (spoilt(header={"kid": "waybill-service"}), "signature"),
    (SigningKey(KEY.id, "RS256").token("member"), "signature"),
    (KEY.token("member", kid="heron"), "unknown key"),
    (spoilt(header={"alg": "heron", "kid": KEY.id}), "algorithm"),
    (spoilt(header={"alg": "none"}), "algorithm"),
    (spoilt(header={"alg": "HS512"}), "algorithm"),
    (spoilt(aud="heron"), "audience"),
    (spoilt(iss="heron"), "issuer"),
    (spoilt(nbf=2**40), "not valid yet"),
    (spoilt(exp=1), "expired"),
    *[
        (spoilt(without=claim), f"claim {claim} is missing")
        for claim in ("sub", "tenant", "roles", "aud", "exp", "iss")
    ],
    *[
        (spoilt(**{claim: value}), f"claim {claim} is malformed")
        for claim, value in [
            ("sub", ["heron"]),
            ("sub", "heron" * 52),
            ("tenant", "heron\0"),
            ("roles", "heron"),
            ("roles", [{"heron": 1}]),
            ("exp", "heron"),
            ("exp", float("inf")),
            ("exp", float("nan")),
            ("nbf", "heron"),
            ("jti", ["heron"]),
        ]
    ],
]


@pytest.mark.parametrize(("token", "check"), FAILED_CHECKS, ids=[c for _, c in FAILED_CHECKS])
def test_a_refusal_names_the_check_that_failed_and_quotes_nothing(server, token, check):
    with pytest.raises(ApiError) as error:
        caller(token, jwks_url=server.url, jwt_issuer="accounts")

    message = error.value.to_status().message
    assert error.value.reason == "UNAUTHENTICATED"
    assert {named for _, named in FAILED_CHECKS if named in message} == {check}
    assert not any(text in message for text in ("heron", "accounts", *token.split(".")))
