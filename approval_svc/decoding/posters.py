"""Choosing a poster and saving it."""

import io
from collections.abc import Callable, Iterable
from typing import TypeVar

from PIL import Image, ImageStat

T = TypeVar("T")

POSTER_BOX = (640, 640)
# Just over the shape of the tallest phone screens.
LONG_RATIO = 2.4
# On the scale of _contrast. Black, a plain colour and the start of a fade stay under it.
ENOUGH_CONTRAST = 16


def fit(size: tuple[int, int], box: tuple[int, int]) -> tuple[int, int]:
    """Shrink `size` into `box`, keeping its shape."""
    scale = min(1, box[0] / size[0], box[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def is_long(size: tuple[int, int]) -> bool:
    """A scrolling screenshot or a panorama, which a square box would shrink to a sliver."""
    return max(size) > LONG_RATIO * min(size)


def fit_long(size: tuple[int, int], short_side: int, long_side: int) -> tuple[int, int]:
    return fit(size, (long_side, short_side) if size[0] > size[1] else (short_side, long_side))


def choose(frames: Iterable[T], sample: Callable[[T], Image.Image]) -> T:
    """The first frame that shows something, or else the least dull one."""
    best: tuple[float, T] | None = None
    for frame in frames:
        contrast = _contrast(sample(frame))
        if contrast >= ENOUGH_CONTRAST:
            return frame
        if best is None or contrast > best[0]:
            best = contrast, frame
    assert best is not None
    return best[1]


def to_jpeg(picture: Image.Image) -> bytes:
    saved = io.BytesIO()
    on_white(picture).save(saved, "JPEG", quality=82)
    return saved.getvalue()


def on_white(picture: Image.Image) -> Image.Image:
    if picture.mode != "RGBA":
        return picture
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return page


def _contrast(picture: Image.Image) -> float:
    """Contrast, plus a little for brightness so that any plain colour beats black."""
    grey = ImageStat.Stat(picture.convert("L"))
    return grey.stddev[0] + min(grey.mean[0], 40) / 10
