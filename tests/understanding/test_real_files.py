"""Files as people save them, from the folders that the other tests of real files read."""

import csv
import os
from pathlib import Path

import pytest

from approval_svc.understanding import tasks
from tests.understanding.child import survey


def files():
    if folder := os.environ.get("WAYBILL_ORDINARY_MEDIA"):
        yield from (each for each in sorted(Path(folder).iterdir()) if each.suffix != ".md")
    if folder := os.environ.get("WAYBILL_SAMPLE_MEDIA"):
        lines = Path(folder, "expected.tsv").read_text("utf-8-sig").splitlines()
        rows = csv.DictReader(lines, delimiter="\t")
        yield from (Path(folder, row["file"]) for row in rows if row["kind"] in ("photo", "video"))


@pytest.mark.parametrize("file", list(files()), ids=lambda file: file.name)
def test_a_file_gives_a_sketch_pictures_to_read_and_sound_at_the_times_of_its_picture(child, file):
    data = file.read_bytes()
    assert len(child.run(tasks.sketch, data).sketch) > 1
    sizes, last_picture, last_sound = child.run(survey, data)
    assert sizes
    assert all(min(size) > 0 for size in sizes)
    assert last_sound <= last_picture + 2
