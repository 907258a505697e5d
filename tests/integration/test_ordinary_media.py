"""The files in the folder that WAYBILL_ORDINARY_MEDIA names, through the running service."""

import os
from pathlib import Path

from tests.support.approval import failure_of, ids, state_of
from tests.support.deployment import review, upload

FOLDER = os.environ.get("WAYBILL_ORDINARY_MEDIA")
__test__ = bool(FOLDER)


def pytest_generate_tests(metafunc):
    files = sorted(each for each in Path(FOLDER).iterdir() if each.suffix != ".md")
    metafunc.parametrize("file", files, ids=lambda file: file.name)


def test_an_ordinary_file_becomes_ready_and_is_found_by_its_name(tenant, file):
    member, reviewer, viewer = map(tenant.actor, ("member", "reviewer", "viewer"))
    media = upload(member, file.read_bytes(), file.name)
    assert state_of(media) == "READY", failure_of(media)
    review(reviewer, media)
    assert ids(viewer.SearchMedia(query=file.stem).media) == [media.media_id]
