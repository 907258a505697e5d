"""Draws landscapes, as photos and as clips that pan across them."""

import io
import math
import random
from typing import NamedTuple

import av
from PIL import Image, ImageColor, ImageDraw, ImageFilter, ImageOps

_RIDGES = 5
_FRAMES_PER_SECOND = 24


class Palette(NamedTuple):
    sky: str
    haze: str
    sun: str
    land: str


DAWN = Palette("#5b6bb5", "#ffc49b", "#fff3d1", "#2a2550")
NOON = Palette("#3d93dd", "#d5effa", "#ffffff", "#124a45")
DUSK = Palette("#3a1f5e", "#ff8a5c", "#ffe08a", "#1d1233")
NIGHT = Palette("#060b24", "#3a5a9c", "#eef2ff", "#050816")
DESERT = Palette("#e9905c", "#ffe6b8", "#fffaf0", "#7a2f1d")
FOREST = Palette("#79b4a9", "#eef3d2", "#fffde8", "#0f3326")
ICE = Palette("#7f9fd1", "#f6e9f2", "#ffffff", "#2d4a7c")


def photo(palette: Palette, seed: int) -> io.BytesIO:
    file = io.BytesIO()
    _Landscape(palette, seed, (1600, 1000)).view(0).save(file, "JPEG", quality=90)
    file.seek(0)
    return file


def clip(palette: Palette, seed: int, seconds: int) -> io.BytesIO:
    file, size, frames = io.BytesIO(), (1024, 576), seconds * _FRAMES_PER_SECOND
    landscape = _Landscape(palette, seed, size)
    with av.open(file, "w", "mp4") as container:
        video = container.add_stream("libx264", _FRAMES_PER_SECOND, {"preset": "superfast"})
        (video.width, video.height), video.pix_fmt = size, "yuv420p"
        for number in range(frames):
            picture = landscape.view(number / frames)
            frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
            container.mux(video.encode(frame))
        container.mux(video.encode())
    file.seek(0)
    return file


class _Landscape:
    def __init__(self, palette: Palette, seed: int, size: tuple[int, int]) -> None:
        chance = random.Random(seed)
        self._sky = _sky(palette, chance, size)
        self._ridges = [_ridge(palette, chance, size, n / _RIDGES) for n in range(1, _RIDGES + 1)]

    def view(self, panned: float) -> Image.Image:
        picture = self._sky.copy()
        for number, (colour, mask) in enumerate(self._ridges, 1):
            shift = round(panned * number / _RIDGES * (mask.width - picture.width))
            picture.paste(colour, (-shift, picture.height - mask.height), mask)
        return picture


def _sky(palette: Palette, chance: random.Random, size: tuple[int, int]) -> Image.Image:
    width, height = size
    fade = Image.linear_gradient("L").resize(size)
    sky = ImageOps.colorize(fade, palette.sky, palette.haze, whitepoint=150)
    centre = (width * chance.uniform(0.2, 0.8), height * chance.uniform(0.2, 0.36))
    for radius, blur, strength in ((0.2, 0.1, 110), (0.07, 0.0015, 255)):
        disc = Image.new("L", size)
        ImageDraw.Draw(disc).circle(centre, height * radius, strength)
        sky.paste(palette.sun, mask=disc.filter(ImageFilter.GaussianBlur(height * blur)))
    return sky


def _ridge(
    palette: Palette, chance: random.Random, size: tuple[int, int], nearness: float
) -> tuple[tuple[int, ...], Image.Image]:
    """Its colour, and its outline as a mask that stands on the picture's lower edge."""
    waves = [(chance.uniform(3, 5) * 2.1**n, chance.uniform(0, 7), 0.48**n) for n in range(7)]
    # Drawn at twice the size, for smooth edges.
    width, swing = round(size[0] * 2.5), size[1] * 0.11
    height = round(size[1] * (1.25 - 0.95 * nearness) + 2 * swing)

    def top(x: int) -> float:
        rise = sum(part * abs(math.sin(x / width * pace + phase)) for pace, phase, part in waves)
        return swing * 1.6 * rise

    mask = Image.new("L", (width, height))
    outline = [(x, top(x)) for x in range(0, width + 4, 4)]
    ImageDraw.Draw(mask).polygon([(0, height), *outline, (width, height)], 255)
    far, near = ImageColor.getrgb(palette.haze), ImageColor.getrgb(palette.land)
    share = 0.1 + 0.9 * nearness
    colour = tuple(round(a + (b - a) * share) for a, b in zip(far, near, strict=True))
    return colour, mask.reduce(2)
