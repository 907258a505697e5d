import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from shared.errors import Outage, StartupError
from shared.process.credentials import CredentialChain, expiry, source
from tests.support.loopback_http import Response
from tests.support.waiting import eventually

START = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture
def clock():
    return SimpleNamespace(seconds=0)


@pytest.fixture
def chain(cloud, clock):
    cloud.now = lambda: START + timedelta(seconds=clock.seconds)
    return CredentialChain(lambda: cloud.now().timestamp())


@pytest.mark.parametrize("place", ["instance", "container", "web identity"])
def test_a_roles_credentials_are_renewed_half_way(cloud, chain, clock, place, tmp_path):
    file = cloud.use(place, tmp_path)
    first = chain.retrieve()
    assert (first.access_key, first.session_token) == ("key-1", "session-1")
    assert expiry(first) == START.timestamp() + 3600

    # Kubernetes replaces the file as its token ages.
    cloud.token = "the-next-token"
    file.write_text(cloud.token)
    clock.seconds = 1700
    assert chain.retrieve() == first
    clock.seconds = 1800
    assert chain.retrieve().access_key == "key-2"


def test_the_environment_comes_first_and_is_not_used_past_its_end(cloud, chain, clock, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "exported")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session")
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2030-01-01T02:10:00+02:00")

    assert expiry(chain.retrieve()) == START.timestamp() + 600
    clock.seconds = 571
    with pytest.raises(Outage):
        chain.retrieve()
    assert not cloud.requests


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": ""}, "Set both"),
        ({"AWS_SESSION_TOKEN": "session"}, "AWS_CREDENTIAL_EXPIRATION"),
        ({"AWS_CREDENTIAL_EXPIRATION": "tomorrow"}, "AWS_CREDENTIAL_EXPIRATION"),
    ],
)
def test_half_a_key_or_a_session_of_unknown_end_stops_the_start(
    cloud, monkeypatch, variables, cause
):
    whole = {"AWS_ACCESS_KEY_ID": "exported", "AWS_SECRET_ACCESS_KEY": "secret"}
    for name, value in (whole | variables).items():
        monkeypatch.setenv(name, value)

    with pytest.raises(StartupError, match=cause):
        CredentialChain()


def test_a_test_that_forgets_the_stand_in_asks_no_metadata_service():
    assert [name for name in os.environ if name.startswith("AWS_")] == ["AWS_EC2_METADATA_DISABLED"]
    assert source()[0] == "AWS_ACCESS_KEY_ID"


def test_the_metadata_service_can_be_switched_off(cloud, chain, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    with pytest.raises(Outage):
        chain.retrieve()
    assert not cloud.requests


def test_a_refused_identity_is_not_logged_and_not_replaced_by_the_instances(cloud, chain, tmp_path):
    cloud.use("web identity", tmp_path)
    cloud.token = "another"

    with capture_logs() as logs, pytest.raises(Outage):
        chain.retrieve()

    assert [entry["source"] for entry in logs] == ["web identity"]
    assert "heron" not in str(logs)
    assert [request.method for request in cloud.requests] == ["POST"]


@pytest.mark.parametrize(
    "answer", [None, Response(500), Response(200, b"<html>"), Response(200, [])], ids=str
)
def test_credentials_outlast_a_broken_source_almost_to_their_end(cloud, chain, clock, answer):
    first = chain.retrieve()
    cloud.fault = lambda: answer

    clock.seconds = 3569
    assert chain.retrieve() == first
    cloud.requests.clear()
    clock.seconds = 3570
    for _ in range(5):
        with pytest.raises(Outage):
            chain.retrieve()
    assert not cloud.requests

    cloud.fault = None
    clock.seconds = 3572
    assert chain.retrieve().access_key == "key-2"


def test_a_source_that_hangs_holds_up_only_the_call_that_asked_it(cloud, chain, clock):
    first, released = chain.retrieve(), threading.Event()
    cloud.requests.clear()
    cloud.fault = lambda: released.wait(60) and None
    clock.seconds = 1800

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(chain.retrieve)
        eventually(lambda: cloud.requests)
        assert chain.retrieve() == first
        assert len(cloud.requests) == 1
        released.set()
        assert asking.result() == first
