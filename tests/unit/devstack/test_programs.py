import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from waybill.devstack import programs
from waybill.devstack.errors import StackError

# Stands in for conda-forge, and breaks off the first time. $2 is the folder to install into.
DOWNLOAD = """
echo >> downloads
attempt=$(grep -c '' downloads)
mkdir -p "$2/bin" && touch "$2/bin/program-$attempt" && chmod 700 "$2/bin/program-$attempt"
if [ $attempt = 1 ]; then printf 'connection\\nlost' >&2; exit 1; fi
"""


def test_a_failed_download_leaves_nothing_in_use_and_then_one_serves_everyone(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("WAYBILL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "_DOWNLOAD", ("/bin/sh", "-c", DOWNLOAD, "download"))
    monkeypatch.chdir(tmp_path)
    usual_umask = os.umask(0o077)
    try:
        with pytest.raises(StackError, match="from conda-forge: connection lost"):
            programs.install_programs()
        with ThreadPoolExecutor(4) as pool:
            [folder] = set(pool.map(lambda _: programs.install_programs(), range(4)))
    finally:
        os.umask(usual_umask)

    assert (tmp_path / "downloads").read_text().count("\n") == 2
    assert list(folder.iterdir()) == [folder / "program-2"]
    for path in (folder / "program-2", folder, folder.parent, tmp_path / "cache"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o755
