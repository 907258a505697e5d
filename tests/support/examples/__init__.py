"""Builds the programs in examples/ in a copy, and gives the command that runs each."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.tool_cache import cached
from waybill.devstack.programs import install_programs

ROOT = Path(__file__).parents[3]
_DEBIAN_PACKAGES = Path(__file__).with_name("debian-packages.txt")


def _copy(example, scratch):
    shutil.copytree(ROOT / "protos", scratch / "protos")
    leftovers = shutil.ignore_patterns("gen", "node_modules")
    folder = scratch / "examples" / example
    return shutil.copytree(ROOT / "examples" / example, folder, ignore=leftovers)


def go_command(scratch):
    """Its libraries are Debian's sources, on a GOPATH, so that no module proxy is needed."""

    def unpack(folder):
        packages = _DEBIAN_PACKAGES.read_text().split()
        subprocess.run([ROOT / ".ci/unpack-debian", folder, *packages], check=True)

    debian = cached("go-libraries", _DEBIAN_PACKAGES, unpack) / "usr"
    folder = _copy("go", scratch)
    generate = [Path(sys.executable).with_name("buf"), "generate"]
    path = f"{debian / 'bin'}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(generate, cwd=folder, env=os.environ | {"PATH": path}, check=True)

    shutil.copytree(folder, scratch / "src/example.com/backend")
    variables = {
        "GO111MODULE": "off",
        "GOPATH": f"{scratch}{os.pathsep}{debian / 'share/gocode'}",
        "CGO_ENABLED": "0",
    }
    go, program = install_programs(("go-nocgo",)) / "go", scratch / "example"
    # Without optimisation it compiles sooner.
    build = [go, "build", "-gcflags=all=-N -l", "-o", program, "example.com/backend"]
    subprocess.run(build, cwd=scratch, env=os.environ | variables, check=True)
    return [program]


def node_command(scratch):
    programs, manifest = install_programs(("nodejs 24.*",)), ROOT / "examples/node/package.json"

    def install(folder):
        shutil.copy(manifest, folder)
        path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        command = [programs / "npm", "install", "--silent", "--no-audit"]
        subprocess.run(command, cwd=folder, env=os.environ | path, check=True)

    folder = _copy("node", scratch)
    (folder / "node_modules").symlink_to(cached("node-example", manifest, install) / "node_modules")
    return [programs / "node", folder / "put-community.js"]
