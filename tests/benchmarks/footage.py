"""The photos and clips that benchmarks read, made once and kept in the user's cache.

They cost a decoder what a phone's do: detail at every scale, grain, a moving camera, a key frame
a second, the usual bit rates, and the index at the end of the file.
"""

import hashlib
import math
import random
import subprocess
from pathlib import Path

from PIL import Image

from waybill.devstack.programs import cache_dir, install_programs

MIB = 2**20

_SHOT_SECONDS = 2
_BT709 = "color_primaries=bt709:color_trc=bt709:colorspace=bt709"
_HLG = "color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc"
_X265 = "-c:v libx265 -preset ultrafast -tag:v hvc1 -x265-params log-level=none"
# Each format's colours and encoder.
_FORMATS = {
    "h264": (_BT709, "-pix_fmt yuv420p -c:v libx264 -preset veryfast -b:v 16M -maxrate 16M"),
    "hevc": (_BT709, f"-pix_fmt yuv420p {_X265} -b:v 8M -maxrate 8M"),
    "hdr": (_HLG, f"-pix_fmt yuv420p10le {_X265} -b:v 10M -maxrate 10M"),
}


def program(name):
    """One of the baselines' programs, from conda-forge."""
    return install_programs(("ffmpeg", "pyvips")) / name


def ffmpeg(*arguments):
    """Run it to its end, and return what it wrote to standard output."""
    command = [program("ffmpeg"), "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def photo():
    """A JPEG of 4000 by 3000 pixels."""
    return _cached("photo.jpg", lambda target: _landscape((4000, 3000)).save(target, quality=92))


def clip(format, seconds):
    """1080p at 30 frames a second with AAC stereo, as "h264", "hevc" or "hdr" (10-bit HLG HEVC)."""
    shot = _shot(format)
    repeats = math.ceil(seconds / _SHOT_SECONDS) - 1
    return _cached(
        f"{format}-{seconds}s.mp4",
        lambda target: ffmpeg("-stream_loop", repeats, "-i", shot, "-c", "copy", target),
    )


def clip_of_size(size_bytes):
    """The shortest H.264 clip that is as large."""
    return clip("h264", _SHOT_SECONDS * math.ceil(size_bytes / _shot("h264").stat().st_size))


def _shot(format):
    colours, encoder = _FORMATS[format]
    pan = "loop=-1:1,settb=1/30,setpts=N,fps=30,crop=1920:1080:100+6*n:100+2*n"
    still = photo()
    return _cached(
        f"{format}-shot.mp4",
        lambda target: ffmpeg(
            *("-i", still, "-f", "lavfi", "-i", "anoisesrc=color=pink:seed=1"),
            *("-vf", f"scale=2560:-2,format=yuv420p,{pan},noise=c0s=4:c0f=t,setparams={colours}"),
            *("-t", _SHOT_SECONDS, "-g", 30, "-bufsize", "4M", *encoder.split()),
            *("-c:a", "aac", "-ac", 2, "-b:a", "128k", target),
        ),
    )


def _landscape(size):
    """Layers of ever finer and fainter noise, which compress as a natural scene does."""
    chance = random.Random(1)
    picture = Image.new("RGB", size, "grey")
    for cell, weight in ((600, 1), (150, 0.4), (40, 0.25), (10, 0.15), (3, 0.08), (1, 0.03)):
        grid = (size[0] // cell, size[1] // cell)
        layer = Image.frombytes("RGB", grid, chance.randbytes(grid[0] * grid[1] * 3))
        picture = Image.blend(picture, layer.resize(size, Image.Resampling.BICUBIC), weight)
    return picture


def _cached(name, make):
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    path = cache_dir() / f"footage-{recipe}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{name}")
        make(unfinished)
        unfinished.rename(path)
    return path
