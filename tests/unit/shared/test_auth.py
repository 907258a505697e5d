import base64
import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import SecretStr

from shared.auth import Authenticator, Caller, KeySet, Role, mint_service_token
from shared.errors import ApiError, Outage, StartupError
from shared.settings import ServiceSettings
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
    return KeySet(server.url, lambda: clock.now)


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


def token_with_header(header, secret):
    """PyJWT refuses to write some of the tokens that it must also refuse to read."""
    body = ".".join(encoded(json.dumps(part).encode()) for part in (header, claims("member")))
    return f"{body}.{encoded(hmac.digest(secret, body.encode(), 'sha256'))}"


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
    with pytest.raises(ApiError, match="not valid"):
        verifier.authenticate(header)
