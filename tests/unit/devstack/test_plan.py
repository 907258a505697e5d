import socket
import tomllib

import pytest

from waybill.devstack import ports
from waybill.devstack.channels import with_inbox
from waybill.devstack.data_dir import DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.plan import Plan

TEAM = '[channels.team]\nkind = "webhook"\ntenants = ["acme"] # no newline at the end'


def plan_in(folder, replicas=1, **environment):
    data_dir = DataDir(folder)
    with data_dir.claimed():
        return Plan(data_dir, folder / "bin", ports.Ports(any_free=True), environment, replicas)


def test_services_get_the_users_settings_and_none_of_the_administrators_credentials(tmp_path):
    plan = plan_in(
        tmp_path,
        WAYBILL_LEASE_SECONDS="3",
        WAYBILL_DATABASE_URL="postgresql://admin:hunter2@db:5/app?sslmode=require&password=hunter2",
        WAYBILL_S3_ENDPOINT="store:9000",
        WAYBILL_S3_ACCESS_KEY="admin",
        WAYBILL_S3_SECRET_KEY="hunter2",
    )

    assert (plan.postgres, plan.minio) == (None, None)
    for program in (*plan.services, *plan.migrations):
        url = program.environment["WAYBILL_DATABASE_URL"]
        assert url.startswith(f"postgresql://waybill_{program.name.split('_')[0]}:")
        assert url.endswith("@db:5/app?sslmode=require")
        assert program.environment["WAYBILL_LEASE_SECONDS"] == "3"
        assert "hunter2" not in repr(program.environment)
    assert "hunter2" not in repr(plan.inbox.environment)


def test_replicas_have_names_and_ports_of_their_own(tmp_path):
    info = plan_in(tmp_path, replicas=2).info({})

    assert set(info.apis) == {"community_api", "community_api_2", "approval_api", "approval_api_2"}
    assert {"community_worker", "community_worker_2"} < set(info.metrics)
    assert len({*info.apis.values(), *info.metrics.values()}) == 4 + 8


def test_secrets_last_between_runs_and_differ_by_purpose_and_folder(tmp_path):
    first, again, other = (plan_in(tmp_path / name).info({}) for name in "aab")

    assert first.jwt_secret == again.jwt_secret
    assert len({first.jwt_secret, first.service_secret, other.jwt_secret}) == 3


def test_a_taken_port_is_refused_by_number(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setitem(ports.USUAL_PORTS, "minio", port)

        with pytest.raises(StackError, match=f"port {port}, for minio, is in use.*--free-ports"):
            ports.Ports(any_free=False).port("minio")


def test_a_chosen_port_is_kept_from_other_stacks_and_open_to_its_server(monkeypatch):
    first = ports.Ports(any_free=True)
    port = first.port("minio")
    monkeypatch.setattr(ports, "_SPARE_PORTS", [port] * 200)

    with pytest.raises(StackError, match="no free port"):
        ports.Ports(any_free=True).port("minio")
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize("text", [TEAM, "\ufeff" + TEAM.replace("\n", "\r\n")])
def test_the_inbox_joins_the_users_channels(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())

    combined = tomllib.loads(with_inbox(tmp_path / "mine.toml", "http://inbox", "whsec_a2V5"))

    assert combined["channels"] == {
        "team": {"kind": "webhook", "tenants": ["acme"]},
        "inbox": {
            "kind": "webhook",
            "url": "http://inbox/announce",
            "secret": "whsec_a2V5",
            "tenants": ["*"],
        },
    }


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "cannot be read"),
        (b"\n[channels.team", "not valid TOML"),
        (TEAM.encode("utf-16"), "UTF-8"),
        (b"[channels.inbox]", "leave the name inbox"),
        (b"[[channels]]", r"\[channels.NAME\] table"),
        (b"channels = 1", r"\[channels.NAME\] table"),
    ],
)
def test_a_channels_file_that_cannot_be_used_is_named(tmp_path, content, problem):
    if content:
        (tmp_path / "mine.toml").write_bytes(content)

    with pytest.raises(StackError, match=rf"mine\.toml: .*{problem}"):
        with_inbox(tmp_path / "mine.toml", "http://inbox", "whsec_a2V5")
