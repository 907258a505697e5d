"""The released commit, installed from git history into an environment of its own."""

import fcntl
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.support.installation import Installation
from tests.support.stack import clean_environment
from tests.support.waiting import eventually
from tests.upgrade.people import PHOTO

COMMIT = "c5695432e05c413b387f362b6dd39433b418d12d"
ROOT = Path(__file__).parents[2]
PREFIX = Path(sys.prefix, f"release-{COMMIT[:7]}")


@cache
def python():
    """The command of its interpreter. -I keeps the working directory's code out."""
    interpreter = PREFIX / "bin/python"
    with PREFIX.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / "installed").exists():
            _install(interpreter)
            (PREFIX / "installed").touch()
    return [interpreter, "-I"]


def _install(interpreter):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, (
        f"The upgrade test needs commit {COMMIT[:7]} from git history. "
        f"In a shallow clone, run `git fetch --unshallow`.\n{archive.stderr.decode()}"
    )
    uv = Path(sys.executable).with_name("uv")
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
        subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, PREFIX], check=True)
        install = ["pip", "install", "-q", "--compile-bytecode", "-p", interpreter]
        subprocess.run([uv, *install, "-c", "requirements.lock", "."], cwd=source, check=True)


def isolated(folder, environment):
    """Options for `subprocess`, under which a child's own children cannot find this tree either."""
    return {"cwd": folder, "env": {k: v for k, v in environment.items() if k != "PYTHONPATH"}}


def run(folder, *arguments, **variables):
    """Run the release's Python to its end, and return what it printed."""
    result = subprocess.run(
        [*python(), *arguments],
        **isolated(folder, clean_environment(**variables)),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_old_program(task, folder, community, approval, jwt_secret, channel):
    (folder / "rose.jpg").write_bytes(PHOTO)
    program = Path(__file__).with_name("old_program.py")
    return run(folder, program, task, community, approval, jwt_secret, channel, "rose.jpg").strip()


@contextmanager
def dev_stack(folder, data_dir):
    """The release's `waybill dev`. Gives its stack.json."""
    command = [*python(), "-m", "waybill.cli", "dev", "--free-ports", "--data-dir", data_dir]
    with subprocess.Popen(command, **isolated(folder, clean_environment())) as process:
        try:
            eventually(
                lambda: process.poll() is not None or (data_dir / "stack.json").exists(), 280
            )
            yield json.loads((data_dir / "stack.json").read_text())
        finally:
            process.terminate()


def run_old_program_on(site, task, folder):
    addresses = site.address("community"), site.address("approval")
    return run_old_program(task, folder, *addresses, site.servers.jwt_secret, "team")


@contextmanager
def old_and_new(servers, folder, chat, **settings):
    """The release's installation and this tree's, on one database, pair of buckets and chat."""
    for name in ("old", "new"):
        (folder / name).mkdir()
    with Release(servers, folder / "old") as old, Installation(servers, folder / "new") as new:
        chat.serve(old, new)
        for environment in (*old.environments.values(), *new.environments.values()):
            environment |= {"WAYBILL_POLL_SECONDS": 0.2} | settings
        try:
            yield old, new
        finally:
            chat.mended.set()


class Release(Installation):
    """An installation whose processes are the release's."""

    def kill(self, name):
        self._processes[name].kill()
        self.stop(name)

    def _options(self, name, variables):
        options = super()._options(name, variables)
        module = options["args"][options["args"].index("-m") :]
        return {"args": [*python(), *module], **isolated(self.folder, options["env"])}
