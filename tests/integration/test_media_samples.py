"""Real files through the running service: those in the folder that WAYBILL_SAMPLE_MEDIA names."""

import csv
import io
import os
from pathlib import Path

import av
import pytest
import urllib3
from PIL import Image

from tests.support.approval import failure_of, state_of
from tests.support.deployment import WAIT, upload
from tests.support.waiting import eventually
from waybill.v1 import common_pb2
from waybill.v1 import media_approval_pb2 as pb

FOLDER = os.environ.get("WAYBILL_SAMPLE_MEDIA")
__test__ = bool(FOLDER)


def pytest_generate_tests(metafunc):
    with Path(FOLDER, "expected.tsv").open(encoding="utf-8-sig", newline="") as table:
        samples = list(csv.DictReader(table, delimiter="\t"))
    metafunc.parametrize("sample", samples, ids=lambda sample: sample["file"])


def shape_of_playback(reply):
    """Width over height, as a browser shows it."""
    if reply.headers["Content-Type"].startswith("image/"):
        picture = Image.open(io.BytesIO(reply.data))
        assert not picture.getexif()
        return picture.width / picture.height
    with av.open(io.BytesIO(reply.data)) as container:
        assert not [key for key in container.metadata if "location" in key or "apple" in key]
        stream = container.streams.video[0]
        frame = next(container.decode(stream))
        assert (stream.codec.name, frame.format.name) == ("h264", "yuv420p")
        shape = frame.width * (stream.sample_aspect_ratio or 1) / frame.height
        return float(1 / shape if frame.rotation % 180 else shape)


def test_a_real_file_gives_its_expected_result(tenant, sample):
    member = tenant.actor("member")
    media = upload(member, Path(FOLDER, sample["file"]).read_bytes(), sample["file"])

    if sample["kind"] == "unsupported":
        assert (state_of(media), failure_of(media)) == ("FAILED", "NO_VIDEO_STREAM")
        return
    width, height = int(sample["width"]), int(sample["height"])
    assert state_of(media) == "READY", failure_of(media)
    assert common_pb2.MediaKind.Name(media.kind) == f"MEDIA_KIND_{sample['kind'].upper()}"
    assert (media.width, media.height) == pytest.approx((width, height), abs=1)
    seconds = media.duration.ToTimedelta().total_seconds()
    assert seconds == pytest.approx(float(sample["duration_s"] or 0), abs=0.3)

    poster = Image.open(io.BytesIO(urllib3.request("GET", media.poster.url).data))
    assert (poster.format, dict(poster.getexif())) == ("JPEG", {})
    assert poster.width / poster.height == pytest.approx(width / height, rel=0.02)

    def settled():
        reply = member.RetrieveMedia(media_id=media.media_id, wait=WAIT)
        return reply.playback_state != pb.PLAYBACK_STATE_PENDING and reply

    retrieved = eventually(settled, timeout=240)
    assert retrieved.playback_state == pb.PLAYBACK_STATE_READY
    playback = urllib3.request("GET", retrieved.playback.url)
    assert shape_of_playback(playback) == pytest.approx(width / height, rel=0.02)
