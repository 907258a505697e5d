"""The clip that the demo uploads when it is given no file."""

from pathlib import Path

import av
from PIL import Image, ImageDraw

_WIDTH, _HEIGHT = 640, 360
_FRAMES_PER_SECOND = 24
_FRAMES = 2 * _FRAMES_PER_SECOND


def make_clip(folder: Path) -> Path:
    path = folder / "sunrise.mp4"
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", _FRAMES_PER_SECOND, {"preset": "veryfast"})
        video.width, video.height, video.pix_fmt = _WIDTH, _HEIGHT, "yuv420p"
        for number in range(_FRAMES):
            picture = _sunrise(number / _FRAMES)
            frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def _sunrise(risen: float) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), (110, round(130 + 60 * risen), 230))
    horizon = _HEIGHT * 0.7
    draw = ImageDraw.Draw(picture)
    draw.circle((_WIDTH / 2, horizon * (1 - 0.6 * risen)), 48, "gold")
    draw.rectangle((0, horizon, _WIDTH, _HEIGHT), "seagreen")
    return picture
