"""A community process with a wrong channels file does not start."""

import subprocess
import sys

import pytest

from tests.support.loopback_http import channel_toml, free_port
from tests.support.stack import clean_environment


@pytest.mark.parametrize("command", ["serve", "work"])
def test_a_wrong_channel_stops_the_start_and_names_the_key(servers, tmp_path, command):
    config = tmp_path / "channels.toml"
    address = f"127.0.0.1:{free_port()}"
    config.write_text(
        channel_toml("rooms", kind="matrix", url=f"http://{address}", access_token="not a token")
    )
    variables = servers.environment("community") | {
        "WAYBILL_CONFIG": config,
        "WAYBILL_LISTEN": f"127.0.0.1:{free_port()}",
        "WAYBILL_APPROVAL_ADDRESS": address,
    }

    ended = subprocess.run(
        [sys.executable, "-m", "community_svc", command],
        env=clean_environment(**variables),
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert ended.returncode == 1
    (line,) = ended.stderr.splitlines()
    assert "channels.toml: channels.rooms.access_token: must be" in line
    assert "not a token" not in line
    assert address not in line
