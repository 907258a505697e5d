"""compose.yaml as Docker Compose reads it. No engine is needed."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from approval_svc.settings import Settings as ApprovalSettings
from community_svc.settings import Settings as CommunitySettings
from tests.support.settings import settings_from
from waybill.console.settings import Settings as ConsoleSettings
from waybill.devstack.accounts import Account, ObjectStore
from waybill.devstack.programs import install_programs

FILE = Path(__file__).parents[2] / "compose.yaml"
SECRETS = set(re.findall(r"\$\{(\w*(?:SECRET|PASSWORD)\w*)", FILE.read_text()))


@pytest.fixture(scope="module", params=["default secrets", "one's own"])
def services(request, tmp_path_factory):
    own = {name: f"own-{name}-{'x' * 32}" for name in SECRETS if request.param == "one's own"}
    return read_services(tmp_path_factory.mktemp("compose"), own)


def read_services(folder, variables):
    """In another folder, so that the developer's .env is not read."""
    compose = install_programs(("docker-compose",)) / "docker-compose"
    options = ["--file", FILE, "--project-directory", folder, "--profile", "*"]
    command = [compose, *options, "config", "--format", "json"]
    output = subprocess.check_output(command, env={"PATH": os.defpath} | variables)
    return json.loads(output)["services"]


@pytest.mark.parametrize("name", ["community", "community-worker"])
def test_the_channels_file_is_in_a_mounted_folder_unless_a_single_file_is_named(tmp_path, name):
    for variables, folder in (({}, "deploy"), ({"WAYBILL_CHANNELS_DIR": "mine"}, "mine")):
        service = read_services(tmp_path, variables)[name]
        [mount] = service["volumes"]
        assert (mount["source"], mount["read_only"]) == (str(tmp_path / folder), True)
        assert service["environment"]["WAYBILL_CONFIG"] == f"{mount['target']}/channels.toml"

    service = read_services(tmp_path, {"WAYBILL_CHANNELS_FILE": "mine.toml"})[name]
    assert [service["environment"]["WAYBILL_CONFIG"]] == [c["target"] for c in service["configs"]]


def test_nothing_is_published_beyond_the_host(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]

    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_object_store_is_pinned_to_a_release_that_checks_every_signature(services):
    image, release = services["minio"]["image"].split(":RELEASE.")

    assert image == "pgsty/silo"
    assert release >= "2026-09-16T00-00-00Z"
    assert release in (FILE.parent / "docs/deployment.md").read_text()


def test_the_database_volume_is_where_this_version_of_the_image_keeps_its_data(services):
    postgres = services["postgres"]
    [volume] = postgres["volumes"]

    assert (postgres["image"], postgres["environment"].get("PGDATA")) == ("postgres:17", None)
    assert (volume["source"], volume["target"]) == ("postgres", "/var/lib/postgresql/data")


def test_whatever_keeps_running_has_a_health_check(services):
    unchecked = {name for name, service in services.items() if "healthcheck" not in service}

    assert unchecked == {"provision", "community-migrate", "approval-migrate", "tests"}


@pytest.mark.parametrize(
    ("name", "settings_type"), [("community", CommunitySettings), ("approval", ApprovalSettings)]
)
def test_a_service_gets_what_is_provisioned_for_it_and_no_other_password(
    services, name, settings_type
):
    provision = services["provision"]["environment"]
    store = ObjectStore.from_environment(provision)
    account = Account.named(name, provision.__getitem__)
    expected = account.environment(provision["WAYBILL_DATABASE_URL"], store)
    others = [services["postgres"]["environment"]["POSTGRES_PASSWORD"]] + [
        value
        for variable, value in provision.items()
        if re.search("SECRET|PASSWORD", variable) and name.upper() not in variable
    ]

    for container in (services[name], services[f"{name}-worker"], services[f"{name}-migrate"]):
        variables = container["environment"]
        assert expected.items() <= variables.items()
        assert not [password for password in others if password in str(variables)]
    settings = settings_from(settings_type, services[f"{name}-worker"]["environment"])
    allowed = int(services[f"{name}-worker"]["stop_grace_period"].removesuffix("s"))
    assert allowed > settings.shutdown_grace_seconds


def test_the_console_has_the_addresses_that_are_published_and_no_secret(services):
    variables = services["console"]["environment"]
    settings = ConsoleSettings(**{name[8:].lower(): value for name, value in variables.items()})
    [port] = services["console"]["ports"]
    store = services["approval"]["environment"]["WAYBILL_S3_PUBLIC_ENDPOINT"]

    assert settings.console_listen == f"0.0.0.0:{port['target']}"
    assert settings.console_url == f"http://127.0.0.1:{port['published']}"
    assert settings.console_store_urls == [f"http://{store}"]
    assert not [name for name in variables if re.search("SECRET|PASSWORD", name)]


def test_the_images_python_gets_the_library_versions_that_the_tests_run_on():
    lock = FILE.with_name("requirements.lock").read_text()
    locked = re.findall(r"^(\S+)==", lock, re.MULTILINE)
    assert [name for name in locked if locked.count(name) > 1] == []
