import os
import re
from pathlib import Path

import pytest

from approval_svc.settings import Settings as ApprovalSettings
from community_svc.settings import Settings as CommunitySettings
from shared.errors import StartupError
from shared.process import commands, logs
from waybill.console import settings as console
from waybill.devstack.data_dir import DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.plan import Plan
from waybill.devstack.ports import Ports
from waybill.devstack.settings import setting

PAGE = Path(__file__).parents[4] / "docs" / "settings.md"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    required = [n for n, field in CommunitySettings.model_fields.items() if field.is_required()]
    required += [name for name in CommunitySettings.model_fields if re.match("s3_.*_key", name)]
    monkeypatch.setattr(os, "environ", {f"WAYBILL_{name.upper()}": "given" for name in required})
    monkeypatch.setattr(logs, "configure", lambda level: None)


def read_by_a_service():
    return commands.configure(CommunitySettings).database_url.get_secret_value()


def read_by_the_command():
    return setting(os.environ, "WAYBILL_DATABASE_URL")


readers = pytest.mark.parametrize("read", [read_by_a_service, read_by_the_command])


def documented(*headings):
    sections = dict(part.split("\n", 1) for part in PAGE.read_text("utf-8").split("\n## "))
    text = "".join(sections[heading] for heading in headings)
    return sorted(re.findall(r"^\| `(WAYBILL_\w+)` \| `?(.*?)`? \|", text, re.MULTILINE))


def default_of(field):
    if field.is_required():
        return "required"
    return field.default if isinstance(field.default, str) else str(field.default).lower()


@pytest.mark.parametrize(
    ("heading", "settings"),
    [("Community service", CommunitySettings), ("Approval service", ApprovalSettings)],
)
def test_the_manual_gives_every_setting_with_its_default(heading, settings):
    fields = settings.model_fields.items()

    assert documented("Both services", heading) == sorted(
        (f"WAYBILL_{name.upper()}", default_of(field)) for name, field in fields
    )


def test_the_manual_gives_every_setting_of_the_console_too():
    fields = console.Settings.model_fields | console.OidcSettings.model_fields

    assert documented("The console") == sorted(
        (f"WAYBILL_{name.upper()}", default_of(field)) for name, field in fields.items()
    )


@readers
@pytest.mark.parametrize("content", ["wörd", "wörd\n", "\ufeffwörd\r\n"])
def test_a_file_gives_the_value_however_it_was_saved_and_takes_precedence(tmp_path, read, content):
    assert read() == "given"
    (tmp_path / "url").write_bytes(content.encode())
    os.environ["WAYBILL_DATABASE_URL_FILE"] = str(tmp_path / "url")

    assert read() == "wörd"


@readers
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot read"), (b"\xff\xfe", "cannot read"), (b"\n", "is empty")]
)
def test_an_unusable_file_is_named(tmp_path, read, content, cause):
    if content:
        (tmp_path / "url").write_bytes(content)
    os.environ["WAYBILL_DATABASE_URL_FILE"] = str(tmp_path / "url")

    with pytest.raises((StartupError, StackError), match=f"WAYBILL_DATABASE_URL_FILE: .*{cause}"):
        read()


def test_the_channels_file_under_the_wrong_variable_is_not_taken_for_a_path(tmp_path):
    (tmp_path / "channels.toml").write_text('secret = "whsec_AAAA"')
    os.environ["WAYBILL_CONFIG_FILE"] = str(tmp_path / "channels.toml")

    with pytest.raises(StartupError, match=r"name the file in WAYBILL_CONFIG$"):
        read_by_a_service()


def test_every_bad_value_is_named_and_none_is_quoted():
    os.environ.update(WAYBILL_JWT_SECRET="too-short", WAYBILL_POLL_SECONDS="soon")
    del os.environ["WAYBILL_S3_BUCKET"]

    with pytest.raises(StartupError) as error:
        read_by_a_service()

    named = set(re.findall(r"WAYBILL_(\w+):", str(error.value)))
    assert named == {"JWT_SECRET", "POLL_SECONDS", "S3_BUCKET"}
    assert not re.search("too-short|soon", str(error.value))


@pytest.mark.parametrize("endpoint", ["s3.example.com", "minio:9000", "minio:9000/", "[::1]:9000"])
def test_a_store_is_named_by_its_host_and_a_bucket_by_its_name(endpoint):
    os.environ["WAYBILL_S3_ENDPOINT"] = endpoint
    assert commands.configure(CommunitySettings).s3_endpoint == endpoint

    for name, value in [("ENDPOINT", f"https://{endpoint}"), ("PUBLIC_ENDPOINT", f"{endpoint}/s3")]:
        os.environ[f"WAYBILL_S3_{name}"] = value
    os.environ["WAYBILL_S3_BUCKET"] = "s3://media"
    with pytest.raises(StartupError, match=r"(ENDPOINT: give HOST.*){2}BUCKET: give only its name"):
        read_by_a_service()


def test_the_local_stack_does_not_hand_the_administrators_file_to_a_service(tmp_path):
    (tmp_path / "url").write_text("postgresql://admin:hunter2@db/app")
    given = {"WAYBILL_DATABASE_URL_FILE": str(tmp_path / "url"), "WAYBILL_JWKS_URL_FILE": "jwks"}
    data_dir = DataDir(tmp_path / "data")

    with data_dir.claimed():
        plan = Plan(data_dir, tmp_path, Ports(any_free=True), given, replicas=1)

    assert plan.database_url == "postgresql://admin:hunter2@db/app"
    for program in (*plan.services, *plan.migrations):
        assert given.keys() & program.environment.keys() == {"WAYBILL_JWKS_URL_FILE"}
