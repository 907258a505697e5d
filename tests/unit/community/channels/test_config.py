import base64
import re
import socket
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from community_svc.channels import ConfigError, load_channels
from community_svc.channels.config import KINDS
from community_svc.domain.outcomes import Delivered
from tests.support.loopback_http import channel_toml

SECRET = "aHVzaGh1c2hodXNo"
URL = f"http://127.0.0.1:9/{SECRET}"
VALID = {
    "webhook": {"url": URL, "secret": f"whsec_{SECRET}"},
    "matrix": {"url": URL, "access_token": SECRET},
    "slack": {"url": URL, "access_token": SECRET},
    "discord": {"url": URL, "access_token": SECRET},
    "discord_webhook": {"url": f"http://127.0.0.1:9/api/webhooks/1/{SECRET}"},
    "telegram": {"url": URL, "access_token": f"1:{SECRET}"},
    "tencent": {"url": URL, "sdk_app_id": 1, "identifier": "administrator", "secret": SECRET},
}


def team(of_kind="webhook", **keys):
    return channel_toml("team", **{"kind": of_kind} | VALID[of_kind] | keys)


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "channels.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_channels(path, 60)

    return write_and_load


def test_no_file_means_no_channels_and_an_empty_one_is_warned_of(load):
    with capture_logs() as lines:
        assert load_channels(None, 60) == load("") == {}
    assert [line["event"] for line in lines] == ["the channels file defines no channel"]


@pytest.mark.parametrize(
    ("kind", "window", "rates"),
    [
        ("webhook", None, (None, None)),
        ("matrix", None, (None, None)),
        ("tencent", None, (20, None)),
        ("slack", None, (1.5, 0.8)),
        ("discord", 60, (15, 0.8)),
        ("discord_webhook", None, (0.4, None)),
        ("telegram", None, (25, 0.3)),
    ],
)
def test_the_defaults_load_without_a_network_call(load, monkeypatch, kind, window, rates):
    monkeypatch.delattr(socket, "getaddrinfo")
    channel = load(team(kind))["team"]
    assert (channel.name, channel.kind, channel.dedupe_window_seconds) == ("team", kind, window)
    assert (channel.rate_per_second, channel.room_rate_per_second) == rates
    assert channel.concurrency == 16
    assert SECRET not in repr(channel)


def test_limits_are_taken_from_the_file(load):
    text = team("tencent", dedupe_window_seconds=300, rate_per_second=0.5, concurrency=2)
    [team_] = load(text).values()
    assert (team_.dedupe_window_seconds, team_.rate_per_second, team_.concurrency) == (300, 0.5, 2)


def test_a_channel_serves_only_its_tenants(load):
    channel = load(team(tenants=["acme"]))["team"]
    assert list(map(channel.allows, ["acme", "acm", "ACME", "*"])) == [True, False, False, False]
    assert load(team(tenants=["*"]))["team"].allows("any")


def test_a_file_saved_on_windows_reads_the_same(load):
    text = team().replace('["*"]', '["café"]').replace("\n", "\r\n")
    assert load(text.encode("utf-8-sig"))["team"].allows("café")


def test_secrets_and_urls_may_come_from_variables(load, monkeypatch, receiver, announcement):
    monkeypatch.setenv("TEAM_SECRET", receiver.secret + "\n")
    monkeypatch.setenv("TEAM_URL", receiver.url)
    text = team(url=None, secret=None, url_env="TEAM_URL", secret_env="TEAM_SECRET")
    adapter = load(text)["team"].adapter
    assert adapter.send(adapter.prepare(announcement("lobby"))) == Delivered("message-1")


@pytest.mark.parametrize("spelling", ["whsec_{}", "{}"])
@pytest.mark.parametrize("size", [1, 23, 24, 25, 26, 64, 65])
def test_a_webhook_secret_of_the_wrong_size_still_signs_but_is_warned_of(
    load, receiver, announcement, size, spelling
):
    receiver.secret = spelling.format(base64.b64encode(b"k" * size).decode())
    with capture_logs() as lines:
        adapter = load(receiver.toml("team"))["team"].adapter

    assert adapter.send(adapter.prepare(announcement("lobby"))) == Delivered("message-1")
    warning = {
        "log_level": "warning",
        "event": "the webhook secret should be 24 to 64 random bytes",
        "channel": "team",
    }
    assert lines == ([] if 24 <= size <= 64 else [warning])


MISTAKES = [
    (team(kind=None), "channels.team.kind: must be one of discord, discord_webhook, matrix, slack"),
    (team(kind=["webhook"]), "channels.team.kind: must be one of"),
    (team(url=None), "channels.team.url: is required"),
    (team(url=f"127.0.0.1/{SECRET}"), "channels.team.url: must be an http"),
    (team(url=f"http://127.0.0.1:{SECRET}"), "channels.team.url: must be an http"),
    (team(url=f"http://user:{SECRET}@127.0.0.1"), "channels.team.url: must not hold a user"),
    (team(url=URL + " "), "channels.team.url: must not hold spaces"),
    (team("matrix", url=URL + "?a=1"), "channels.team.url: must not have a query"),
    (team(secret=f"not-base64-{SECRET}"), "channels.team.secret: must be whsec_"),
    (team(secret="whsec_"), "channels.team.secret: must be whsec_"),
    (team(secret=[SECRET]), "channels.team.secret: must be a valid string"),
    (team(secret=None), "channels.team.secret: is required"),
    (team(secrets=[SECRET]), "channels.team.secret: give either this or secrets"),
    (team(secret=None, secrets=[]), "channels.team.secrets: "),
    (team(secret=None, secrets=[SECRET] * 3), "channels.team.secrets: "),
    (team(secret=None, secrets=[SECRET, f"?{SECRET}"]), "channels.team.secrets: must be whsec_"),
    (team(secret=None, secrets_env=SECRET), "channels.team.secrets_env: must be a list"),
    (team(secret=None, secrets_env=[SECRET]), "channels.team.secrets_env: the variable it names"),
    (team("telegram", access_token=f"1:{SECRET}/x"), "channels.team.access_token: must be digits"),
    (team("discord_webhook", url=URL), "channels.team.url: must end in /webhooks/ID/TOKEN"),
    (team("discord", dedupe_window_seconds=121), "seconds: must be less than or equal to 120"),
    (team(secrett=SECRET), "channels.team.secrett: unknown key"),
    (team(access_token=SECRET), "channels.team.access_token: unknown key"),
    (team(tenants_env="BAD_VALUE"), "channels.team.tenants_env: unknown key"),
    (team(secret_env="BAD_VALUE"), "channels.team.secret_env: give either this or secret"),
    (team(secret=None, secret_env=SECRET), "channels.team.secret_env: the variable it names"),
    (team(secret=None, secret_env="BAD_VALUE"), "channels.team.secret_env: must be whsec_"),
    (team("matrix", access_token=f"{SECRET}\nx"), "channels.team.access_token: must be printable"),
    (team("tencent", sdk_app_id="1"), "channels.team.sdk_app_id: must be a valid integer"),
    (team(rate_per_second="2.5"), "rate_per_second: must be a valid number, without quotes"),
    (team().replace("= ", "=\xa0").encode(), "replace its no-break spaces"),
    (team(tenants=None), "channels.team.tenants: is required"),
    (team(tenants=[]), "channels.team.tenants: "),
    (team(tenants="acme"), "channels.team.tenants: must be a valid list"),
    (team(concurrency=0), "channels.team.concurrency: "),
    (team(rate_per_second=True), "channels.team.rate_per_second: "),
    (team() + "dedupe_window_seconds = inf", "channels.team.dedupe_window_seconds: "),
    (team("matrix", dedupe_window_seconds=86_401), "seconds: must be less than or equal to 86400"),
    (team("tencent", dedupe_window_seconds=301), "seconds: must be less than or equal to 300"),
    (team().replace("channels.", "channel."), "channel: unknown key"),
    (team().replace("channels.team", "channels"), "channels.tenants: must be a [channels.NAME]"),
    ("[[channels]]", "channels: must hold"),
    (f"secret = {SECRET}", "is not valid TOML: Invalid value (at line 1"),
    (team().encode("utf-16"), "is not UTF-8"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_a_mistake_names_the_file_and_key_but_no_secret(load, monkeypatch, content, message):
    monkeypatch.setenv("BAD_VALUE", f"?{SECRET}")
    with pytest.raises(ConfigError, match=r"channels\.toml: .*" + re.escape(message)) as caught:
        load(content)
    assert SECRET not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: cannot be read"):
        load_channels(tmp_path / "absent.toml", 60)


def test_the_documented_examples_load(load, monkeypatch):
    page = (Path(__file__).parents[4] / "docs" / "channels.md").read_text()
    examples = "".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    for variable in re.findall(r'_env = "(\w+)"', examples):
        monkeypatch.setenv(variable, SECRET)
    monkeypatch.setenv("DISCORD_WEBHOOK_URL", VALID["discord_webhook"]["url"])
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", VALID["telegram"]["access_token"])
    assert {channel.kind for channel in load(examples).values()} == set(KINDS)
