"""Tools that tests need in environments of their own, installed once into the user's cache."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path


def cached(name, pins, install):
    """A folder that `install(folder)` has filled, for this content of the file `pins`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waybill"
    edition = hashlib.sha256(pins.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = cache / f"{name}-{edition}"
    folder.mkdir(parents=True, exist_ok=True)
    with (cache / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            install(folder)
            (folder / "installed").touch()
    return folder


def python_with(requirements, name="python"):
    def install(folder):
        uv = [Path(sys.executable).with_name("uv"), "--quiet"]
        create = ["venv", "--allow-existing", "--python", sys.executable, folder]
        fill = ["pip", "sync", "--compile-bytecode", "--python", folder, requirements]
        subprocess.run([*uv, *create], check=True)
        subprocess.run([*uv, *fill], check=True)

    return cached(name, requirements, install) / "bin" / "python"
