"""What `bench_inspect`, `bench_playback` and `bench_upload` time, beside release 0.1.

Each side is its own `waybill dev`, and this tree's client calls both.
"""

import statistics

from tests.benchmarks import footage
from tests.benchmarks.bench_inspect import FULL_HD, TWELVE_MEGAPIXELS, inspect_once
from tests.benchmarks.bench_playback import playback_seconds
from tests.benchmarks.bench_upload import upload_rate
from tests.benchmarks.measure import RELEASE, Comparison, in_turns
from tests.benchmarks.studio import studios_beside_release


def run(options):
    seconds, encoded_seconds, files, mib = (2, 2, 1, 20) if options.smoke else (16, 6, 5, 1024)
    short, hevc = footage.clip("h264", seconds), footage.clip("hevc", encoded_seconds)
    with studios_beside_release() as studios:
        for name, path, size in (
            ("a 1080p clip", short, FULL_HD),
            ("a clip ten times as long", footage.clip("h264", 10 * seconds), FULL_HD),
            ("a 12-megapixel JPEG", footage.photo(), TWELVE_MEGAPIXELS),
            ("an HDR clip", footage.clip("hdr", seconds), FULL_HD),
        ):
            times = in_turns(options.rounds, studios, _poster, path, size, files)
            yield Comparison(f"Metadata and poster of {name}", RELEASE, "ms", **times, at_most=1.1)
        for name, path in (("fits already", short), ("must be encoded", hevc)):
            times = in_turns(options.rounds, studios, playback_seconds, path)
            yield Comparison(f"Playback of a clip that {name}", RELEASE, "s", **times, at_most=1.1)
        large = footage.clip_of_size(mib * footage.MIB)
        rates = in_turns(options.rounds, studios, upload_rate, large)
        yield Comparison("A 1 GiB upload with the client", RELEASE, "MiB/s", **rates, at_least=0.9)


def _poster(studio, path, size, files):
    return statistics.median(inspect_once(studio, path, size).call for _ in range(files))
