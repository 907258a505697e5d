"""Making the playback of a 1080p clip in MinIO: H.264, which fits, and HEVC, which does not.

Waybill's time runs from the first RetrieveMedia of a new READY media until that has a playback
link, so it includes the queue and storing the result. ffmpeg reads a presigned link to the same
clip and encodes its picture with Waybill's x264 settings into a faststart MP4, which is then put
into MinIO. Both copy the sound, which fits. Each result must hold every frame.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

import av

from approval_svc.decoding.picture_playback import X264_OPTIONS
from tests.benchmarks import footage
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.studio import BUCKET, download, open_studio, timed


def run(options):
    with open_studio() as studio:
        # Starts the worker's encoding process.
        studio.playback(studio.complete(studio.send(footage.clip("h264", 2))))
        for work, format, seconds, at_most in (
            ("Playback of a clip that fits already", "h264", 16, 1 / 10),
            ("Playback of a clip that must be encoded", "hevc", 6, 1.2),
        ):
            path = footage.clip(format, 2 if options.smoke else seconds)
            found = interleave(
                options.rounds,
                ours=partial(playback_seconds, studio, path),
                theirs=partial(_ffmpeg, studio, path, studio.link_to_copy(path)),
            )
            yield Comparison(work, "ffmpeg encoding", "s", **found, at_most=at_most)


def playback_seconds(studio, path):
    seconds, link = timed(studio.playback, studio.complete(studio.send(path)))
    check_playback(download(link), path)
    return seconds


def _ffmpeg(studio, path, link):
    settings = [word for name, value in X264_OPTIONS.items() for word in (f"-{name}", value)]

    def encode(target):
        footage.ffmpeg(
            *("-i", link, "-c:v", "libx264", *settings, "-pix_fmt", "yuv420p", "-c:a", "copy"),
            *("-fps_mode", "passthrough", "-map_metadata", -1, "-movflags", "+faststart", target),
        )
        studio.minio.fput_object(BUCKET, "baseline/playback", str(target))

    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "playback.mp4")
        seconds, _ = timed(encode, target)
        check_playback(target.read_bytes(), path)
    return seconds


def check_playback(playback, original):
    with av.open(io.BytesIO(playback)) as made, av.open(original) as source:
        assert [stream.codec_context.name for stream in made.streams] == ["h264", "aac"]
        assert made.streams.video[0].frames == source.streams.video[0].frames
        frame = next(made.decode(video=0))
        assert (frame.width, frame.height) == (1920, 1080)
    assert playback.index(b"moov") < playback.index(b"mdat")
