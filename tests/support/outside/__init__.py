"""Other people's accounts of Slack, Discord and Telegram, installed once into the user's cache.

- `emulate`, an emulator of Slack's Web API, and the block models of Slack's own SDK
- `discord-api-spec`, schemas that are generated from Discord's OpenAPI description
- `aiogram`, whose models are generated from the Bot API's reference
"""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.loopback_http import free_port
from tests.support.tool_cache import cached, python_with
from waybill.devstack.programs import install_programs

_HERE = Path(__file__).parent


def objections(vendor, cases):
    """What the vendor's schemas find wrong with each case. check_VENDOR says what a case is."""
    if vendor == "discord":
        command, folder = _node("check_discord.js")
    else:
        command, folder = [python_with(_HERE / "requirements.txt"), f"check_{vendor}.py"], _HERE
    done = subprocess.run(
        command, cwd=folder, input=json.dumps(cases), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def slack_emulator(seed):
    """Yields its URL, on loopback."""
    command, folder = _node("emulate_slack.js")
    url = f"http://127.0.0.1:{free_port()}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*command, url, json.dumps({"slack": seed})], cwd=folder, **pipes
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield url
        finally:
            process.kill()


def _node(script):
    """The command, and the folder from which it finds its packages."""
    programs = install_programs(("nodejs 24.*",))

    def install(folder):
        for name in ("package.json", "package-lock.json", ".npmrc"):
            shutil.copy(_HERE / name, folder)
        path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        command = [programs / "npm", "ci", "--silent", "--no-audit"]
        subprocess.run(command, cwd=folder, env=os.environ | path, check=True)

    command = [programs / "node", "--input-type=module", "--eval", (_HERE / script).read_text()]
    return command, cached("npm", _HERE / "package-lock.json", install)
