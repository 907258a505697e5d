"""`waybill dev` as its users run it."""

import json
import signal
import stat
import subprocess

import psutil
import pytest

from tests.support.servers import running_servers
from tests.support.stack import (
    WAYBILL,
    clean_environment,
    family,
    is_alive,
    run_waybill,
    running_stack,
)
from tests.support.waiting import eventually
from waybill.devstack.inbox import Inbox
from waybill.devstack.stack import DevStack

SERVICES = {"community_api", "community_worker", "approval_api", "approval_worker"}
PROCESSES = SERVICES | {"postgres", "minio", "inbox", "console"}


@pytest.fixture(scope="module")
def dev():
    with running_stack() as stack:
        yield stack


def call(stack, token, method, **request):
    """The reply of the community service, by grpcurl, or None if it refused."""
    command = [stack.grpcurl, "-plaintext", "-H", f"authorization: Bearer {token}"]
    command += ["-d", json.dumps(request), stack.community]
    result = subprocess.run(
        [*command, f"waybill.v1.CommunityPostService/{method}"], stdout=subprocess.PIPE
    )
    return json.loads(result.stdout) if result.returncode == 0 else None


def create_community(stack, token):
    community = {"community_id": "garden", "channel": "inbox", "destination": "garden"}
    reply = call(stack, token, "PutCommunity", community=community)
    assert reply
    return reply["community"]


def test_stack_json_is_private_and_names_every_process(dev):
    assert stat.S_IMODE((dev.data_dir / "stack.json").stat().st_mode) == 0o600
    assert set(dev.pids) == PROCESSES
    assert all(dev.is_ready(name) for name in PROCESSES)


def test_everything_listens_on_loopback_only(dev):
    hosts = {
        connection.laddr.ip
        for pid in dev.pids.values()
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }

    # Told to listen on 127.0.0.1, MinIO takes ::1 as well.
    assert {host.removeprefix("::ffff:") for host in hosts} - {"::1"} == {"127.0.0.1"}


def test_the_printed_command_works_when_pasted(dev):
    [command] = [line for line in dev.output().splitlines() if "grpcurl" in line]

    pasted = subprocess.run(command, shell=True, capture_output=True, text=True)

    assert (pasted.returncode, pasted.stderr) == (0, "")


def test_a_second_run_in_the_same_folder_is_refused_and_harms_nothing(dev):
    before = dev.info

    second = run_waybill("dev", "--free-ports", "--data-dir", dev.data_dir)

    assert second.returncode == 1
    assert f"already running in {dev.data_dir} (process {dev.process.pid})" in second.stderr
    assert dev.info == before


@pytest.mark.parametrize("name", sorted(PROCESSES))
def test_a_killed_process_comes_back_at_the_same_address(dev, name):
    before = dev.info

    assert is_alive(dev.restart(name))

    assert (dev.apis, dev.metrics, dev.s3) == (before.apis, before.metrics, before.s3)
    eventually(lambda: call(dev, dev.token("operator"), "ListCommunities") is not None)


def test_no_way_of_ending_leaves_a_process_or_loses_data_in_a_private_folder(tmp_path):
    private = tmp_path / "private földer"
    private.mkdir(mode=0o700)
    data_dir = private / "data"
    token = community = None
    for ending in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        with running_stack(data_dir=data_dir) as stack:
            token = token or run_waybill("token", "--data-dir", data_dir).stdout.strip()
            community = community or create_community(stack, token)
            assert call(stack, token, "ListCommunities") == {"communities": [community]}
            pids = family(stack.process.pid)

            stack.process.send_signal(ending)

            assert stack.process.wait(120) == (-ending if ending == signal.SIGKILL else 0)
            eventually(lambda pids=pids: not any(map(is_alive, pids)))
            assert not (data_dir / "stack.json").exists()
            assert "Traceback" not in stack.output()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700


def test_ctrl_c_during_the_first_start_leaves_no_process_and_a_usable_folder(tmp_path):
    command = [*WAYBILL, "dev", "--free-ports", "--data-dir", tmp_path]
    with subprocess.Popen(command, env=clean_environment(), stderr=subprocess.PIPE) as process:
        try:
            eventually(lambda: any(tmp_path.glob("postgres*/PG_VERSION")), timeout=240)
            pids = family(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]

    eventually(lambda: not any(map(is_alive, pids)))
    with running_stack(data_dir=tmp_path) as stack:
        assert set(stack.pids) == PROCESSES


def test_a_wrong_channel_ends_the_run_with_the_services_message_about_the_users_file(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('[channels.team]\nkind = "pigeon"\n')

    result = run_waybill("dev", "--free-ports", "--data-dir", tmp_path, WAYBILL_CONFIG=config)

    assert result.returncode == 1
    assert f"{config}: channels.team.kind: must be one of" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "stack.json").exists()


def test_the_class_runs_replicas_on_servers_that_it_did_not_start(tmp_path):
    with running_servers() as servers:
        environment = {
            "WAYBILL_DATABASE_URL": servers.database_url,
            "WAYBILL_S3_ENDPOINT": servers.store.endpoint,
            "WAYBILL_S3_ACCESS_KEY": servers.store.administrator.access_key,
            "WAYBILL_S3_SECRET_KEY": servers.store.administrator.secret_key,
        }
        with DevStack(tmp_path, free_ports=True, replicas=2, environment=environment) as stack:
            info = stack.info
            assert set(info.pids) == {
                "inbox",
                "console",
                *SERVICES,
                *(f"{name}_2" for name in SERVICES),
            }
            assert info.database_url == servers.database_url
            assert Inbox(info.inbox).messages() == []

        assert not any(map(is_alive, info.pids.values()))
        assert servers.minio().bucket_exists("waybill-approval")
