"""`waybill demo` as a newcomer runs it: a process of its own, outside the checkout."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import make_media
from tests.support.loopback_http import free_port
from tests.support.waiting import eventually


@pytest.fixture
def demo(tmp_path):
    """Starts the demo, and in the end checks that it left no file and no process behind."""
    home = tmp_path / "home"
    home.mkdir()
    variables = {
        "TMPDIR": str(home),
        "DEMO_UNDER_TEST": str(home),
        # The demo must keep away from the servers that its user has configured.
        "WAYBILL_DATABASE_URL": f"postgresql://127.0.0.1:{free_port()}/real",
        "WAYBILL_CONFIG": str(tmp_path / "missing.toml"),
    }
    started = []

    def start(*arguments):
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "waybill.cli", "demo", *arguments],
                cwd=home,
                env=os.environ | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    def survivors():
        return [
            process
            for process in psutil.process_iter(["environ", "cwd"])
            if (process.info["environ"] or {}).get("DEMO_UNDER_TEST") == str(home)
            or (process.info["cwd"] or "").startswith(str(home))
        ]

    yield start
    for process in started:
        process.terminate()
        process.wait()
    eventually(lambda: not survivors())
    assert list(home.iterdir()) == []


def test_the_demo_tells_the_whole_story(demo):
    process = demo()
    output, errors = process.communicate()

    assert process.returncode == 0, output + errors
    story = iter(output.splitlines())
    for expected in (
        "'sunrise.mp4' is READY",
        "video/mp4, 640x360, 2.0 s",
        "refused: VERSION_CONFLICT",
        "APPROVED",
        "Downloaded: sha256",
        "replayed",
        "the inbox has 1 message",
        "kill -9",
        "UNKNOWN",
        "refused: DELIVERY_UNKNOWN",
        "SENT after 1 attempt",
    ):
        assert any(expected in line for line in story), f"{expected!r} is not next in:\n{output}"


def test_a_file_that_is_no_photo_or_video_ends_the_demo_with_the_reason(demo, tmp_path):
    notes = tmp_path / "notes.mov"
    notes.write_text("Not a video. " * 100)

    process = demo(notes)
    output, errors = process.communicate()

    assert process.returncode == 1
    assert "refused it: UNSUPPORTED_FORMAT" in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert "\n2. " not in output


def test_ctrl_c_in_the_middle_of_the_story_leaves_nothing_behind(demo, tmp_path):
    photo = tmp_path / "photo.jpg"
    photo.write_bytes(make_media.photo())
    process = demo(photo)
    assert any("kill -9" in line for line in process.stdout), process.stderr.read()

    process.send_signal(signal.SIGINT)
    _, errors = process.communicate()

    assert (process.returncode, "Traceback" in errors) == (130, False)
