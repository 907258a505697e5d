"""A new environment with waybill-client alone, on the oldest versions that it allows.

python = oldest_environment(tmp_path / "venv")
report = upload_and_post(python, community=..., approval=..., token=..., file=tmp_path / "rose.jpg")
assert report["delivery_state"] == "DELIVERY_STATE_SENT"
"""

import json
import subprocess
import sys
from pathlib import Path

from waybill.devstack.programs import install_programs

PROJECT = Path(__file__).parents[3] / "client"


def oldest_environment(folder):
    """Returns its Python. The client is built anew, and the rest comes from uv's cache."""

    def uv(*arguments):
        subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], check=True)

    uv("venv", "--python", install_programs(("python 3.11.*",)) / "python", folder)
    floors = ["--resolution", "lowest-direct", "--requirement", PROJECT / "pyproject.toml"]
    rebuilt = ["--reinstall-package", "waybill-client", PROJECT]
    uv("pip", "install", "--compile-bytecode", "--python", folder, *floors, *rebuilt)
    return folder / "bin" / "python"


def upload_and_post(python, *, community, approval, token, file, community_id="garden"):
    """What upload_and_post.py reports. The community must exist, and `token` be a member's."""
    script = Path(__file__).with_name("upload_and_post.py")
    # Isolated, so that it cannot import the checkout.
    command = [python, "-I", "-W", "error", script, community, approval, community_id, file]
    done = subprocess.run(command, input=token, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
