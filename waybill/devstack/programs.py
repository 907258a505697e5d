"""Installs programs from conda-forge, once per user: by default Postgres, MinIO and grpcurl.

`python -m waybill.devstack.programs PACKAGE...` installs others, and prints their folder.
"""

import fcntl
import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import IO

from waybill.devstack.errors import StackError

logger = logging.getLogger(__name__)

POSTGRES_VERSION = os.environ.get("WAYBILL_POSTGRES_VERSION") or "17"
PACKAGES = (f"postgresql {POSTGRES_VERSION}.*", "minio-server", "grpcurl")
_DOWNLOAD = (sys.executable, "-P", "-m", "waybill.devstack.download")


def cache_dir() -> Path:
    if chosen := os.environ.get("WAYBILL_CACHE_DIR"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # Postgres then runs as another user, who cannot enter root's home.
        return Path("/var/cache/waybill")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waybill"


def install_programs(packages: tuple[str, ...] = PACKAGES) -> Path:
    """Return the folder of the executables. Only the first call needs the network."""
    cache = cache_dir()
    edition = hashlib.sha256(repr((packages, platform.machine())).encode()).hexdigest()[:12]
    prefix = cache / f"programs-{edition}"
    if not prefix.exists():
        if not cache.exists():
            cache.mkdir(parents=True, exist_ok=True)
            cache.chmod(0o755)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not prefix.exists():
                _install(packages, prefix, lock)
    return prefix / "bin"


def _install(packages: tuple[str, ...], prefix: Path, lock: IO[str]) -> None:
    names = ", ".join(package.split()[0] for package in packages)
    logger.info("Installing %s into %s (first run only)", names, prefix.parent)
    workspace = prefix.with_name("installing")
    staged = workspace / "programs"
    shutil.rmtree(workspace, ignore_errors=True)
    download = subprocess.run(
        [*_DOWNLOAD, workspace, staged, prefix, *packages],
        stdin=lock,  # Should this process be killed, the download keeps others out until it ends.
        capture_output=True,
        text=True,
    )
    if download.returncode != 0:
        cause = " ".join(download.stderr.split())
        raise StackError(f"cannot install {names} from conda-forge: {cause}")
    _open_to_all_users(staged)
    staged.rename(prefix)
    shutil.rmtree(workspace)


def _open_to_all_users(tree: Path) -> None:
    """Undo a strict umask, which would keep Postgres's user out."""
    for path in (tree, *tree.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))


if __name__ == "__main__":
    print(install_programs(tuple(sys.argv[1:]) or PACKAGES))
