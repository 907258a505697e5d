import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from waybill.devstack import programs
from waybill.devstack.errors import StackError


def test_a_failed_download_leaves_nothing_in_use_and_then_one_serves_everyone(
    tmp_path, monkeypatch
):
    downloads = []

    async def download(workspace, staged, prefix):
        """Stands in for conda-forge, which breaks off the first time."""
        downloads.append(prefix)
        (staged / "bin").mkdir(parents=True)
        (staged / "bin" / f"program-{len(downloads)}").touch(0o700)
        if len(downloads) == 1:
            raise RuntimeError("connection\nlost")

    monkeypatch.setenv("WAYBILL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "_download", download)
    usual_umask = os.umask(0o077)
    try:
        with pytest.raises(StackError, match="from conda-forge: connection lost"):
            programs.install_programs()
        with ThreadPoolExecutor(4) as pool:
            [folder] = set(pool.map(lambda _: programs.install_programs(), range(4)))
    finally:
        os.umask(usual_umask)

    assert len(downloads) == 2
    assert list(folder.iterdir()) == [folder / "program-2"]
    for path in (folder / "program-2", folder, folder.parent, tmp_path / "cache"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o755
