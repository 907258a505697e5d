"""A script that installs conda-forge packages: `download.py WORKSPACE STAGED PREFIX PACKAGE...`.

It is a process of its own because rattler's threads can abort an interpreter that is shutting down.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def download(workspace: Path, staged: str, prefix: str, packages: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=workspace / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        staged,
        # Paths are written into the programs, and must hold once `staged` has become `prefix`.
        alternative_target_prefix=prefix,
        cache_dir=workspace / "packages",
        show_progress=False,
    )


def main() -> None:
    workspace, staged, prefix, *packages = sys.argv[1:]
    try:
        asyncio.run(download(Path(workspace), staged, prefix, packages))
    except Exception as error:  # rattler's exceptions share no base class.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
