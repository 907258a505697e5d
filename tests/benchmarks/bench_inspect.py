"""Metadata and a poster, 640 pixels wide, of a file in MinIO.

Waybill's time is one CompleteUpload call, made once the parts are sent and answered when the media
is READY. So it includes sealing the object, queueing the job, storing the poster and every commit.
A row named "inspection job alone" is the part of the same calls that the worker spent running the
job, by its own `waybill_job_seconds`.

A baseline reads a presigned link to the same file and stores nothing. ffprobe and then ffmpeg are
started for each clip; for HDR, ffmpeg scales and then tone-maps through Waybill's look-up table,
which is written beforehand. libvips is called in a process that stays up, as Waybill's decoder
does. A round's figure is the median of a few files, and every size and poster is checked.
"""

import io
import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageStat
from prometheus_client.parser import text_string_to_metric_families

from approval_svc.decoding import colour
from tests.benchmarks import footage
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.studio import download, open_studio, timed
from tests.support.waiting import eventually

FULL_HD, TWELVE_MEGAPIXELS = (1920, 1080), (4000, 3000)
SCALE = "scale=640:-2"
FFMPEG = "ffprobe plus ffmpeg"


class Times(NamedTuple):
    call: float
    job: float


def run(options):
    seconds, files = (2, 1) if options.smoke else (16, 5)
    short, long = footage.clip("h264", seconds), footage.clip("h264", 10 * seconds)
    hdr, photo = footage.clip("hdr", seconds), footage.photo()
    with open_studio() as studio, _libvips() as libvips, _tone_mapping() as tone_mapping:

        def ours(path, size):
            inspect_once(studio, path, size)  # Starts the decoder, or builds its table.

            def one_round():
                times = [inspect_once(studio, path, size) for _ in range(files)]
                return Times(*map(statistics.median, zip(*times, strict=True)))

            return one_round

        def theirs(inspect, path, size):
            once = partial(_baseline, inspect, studio.link_to_copy(path), size)
            once()
            return lambda: statistics.median(once() for _ in range(files))

        found = interleave(
            options.rounds,
            short=ours(short, FULL_HD),
            short_baseline=theirs(partial(_ffmpeg, SCALE), short, FULL_HD),
            long=ours(long, FULL_HD),
            photo=ours(photo, TWELVE_MEGAPIXELS),
            photo_baseline=theirs(libvips, photo, TWELVE_MEGAPIXELS),
            hdr=ours(hdr, FULL_HD),
            hdr_baseline=theirs(partial(_ffmpeg, tone_mapping), hdr, FULL_HD),
        )
    for part, note in (("call", ""), ("job", ", inspection job alone")):
        times = {
            name: [getattr(each, part) for each in found[name]]
            for name in ("short", "long", "photo", "hdr")
        }
        for name, work, baseline, figures, at_most in (
            ("short", "a 1080p clip", FFMPEG, found["short_baseline"], 1 / 5),
            ("long", "a clip ten times as long", "the short clip", times["short"], 1.5),
            ("photo", "a 12-megapixel JPEG", "libvips", found["photo_baseline"], 1.5),
            ("hdr", "an HDR clip", FFMPEG, found["hdr_baseline"], 1.5),
        ):
            work = f"Metadata and poster of {work}{note}"
            yield Comparison(work, baseline, "ms", times[name], figures, at_most=at_most)


def inspect_once(studio, path, size):
    sent = studio.send(path)
    jobs_before, job_seconds_before = _inspections(studio)
    seconds, media = timed(studio.complete, sent)
    eventually(lambda: _inspections(studio)[0] == jobs_before + 1)
    job_seconds = _inspections(studio)[1] - job_seconds_before
    _check((media.width, media.height), download(media.poster.url), size)
    studio.discard(media)
    return Times(1000 * seconds, 1000 * job_seconds)


def _inspections(studio):
    """How many the worker has run, and their seconds."""
    page = download(f"http://{studio.stack.metrics['approval_worker']}/metrics").decode()
    values = {
        sample.name: sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.labels.get("kind") == "inspect"
    }
    return values.get("waybill_job_seconds_count", 0), values.get("waybill_job_seconds_sum", 0)


def _baseline(inspect, link, size):
    seconds, (found_size, poster) = timed(inspect, link)
    _check(found_size, poster, size)
    return 1000 * seconds


def _ffmpeg(filters, link):
    wanted = "format=duration,format_name:stream=codec_type,width,height,color_transfer"
    command = [footage.program("ffprobe"), "-v", "error", "-of", "json", "-show_entries", wanted]
    video = json.loads(subprocess.check_output([*command, link]))["streams"][0]
    poster = footage.ffmpeg(
        "-i", link, "-frames:v", 1, "-vf", filters, "-q:v", 4, "-f", "mjpeg", "-"
    )
    return (video["width"], video["height"]), poster


@contextmanager
def _tone_mapping():
    with tempfile.NamedTemporaryFile("w", suffix=".cube") as table:
        table.write(colour.cube_file(colour.Colours(colour.BT2020, colour.HLG)))
        table.flush()
        yield f"{SCALE},format=gbrp10le,lut3d={table.name}"


@contextmanager
def _libvips():
    command = [footage.program("python"), "-I", Path(__file__).with_name("vips_posters.py")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def inspect(link):
            print(link, file=process.stdin, flush=True)
            width, height, poster = json.loads(process.stdout.readline())
            return (width, height), bytes.fromhex(poster)

        yield inspect


def _check(found_size, poster, size):
    picture = Image.open(io.BytesIO(poster), formats=["JPEG"])
    assert found_size == size
    assert picture.size == (640, 640 * size[1] // size[0])
    assert ImageStat.Stat(picture.convert("L")).stddev[0] > 5, "the poster is blank"
