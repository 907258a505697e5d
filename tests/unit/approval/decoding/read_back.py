"""Reads renditions back as a viewer would see them."""

import cmath
import io
from array import array
from itertools import groupby

import av
import pytest
from PIL import Image, ImageChops, ImageSequence

from tests.support.make_media import BLUE, GREEN, RED, WHITE

NAMED = {"red": RED, "green": GREEN, "blue": BLUE, "white": WHITE, "black": (0, 0, 0)}
LISTENING_RATE = 8000


def picture(data):
    return Image.open(io.BytesIO(data))


def video_frames(data):
    with av.open(io.BytesIO(data)) as container:
        return list(container.decode(video=0))


def as_played(frame):
    """Like a browser, honours a rotation but no mirror."""
    return frame.to_image().rotate(frame.rotation, expand=True)


def codecs(data):
    with av.open(io.BytesIO(data)) as container:
        return [stream.codec_context.name for stream in container.streams]


def quadrants(image):
    rgb = image.convert("RGB")
    return [rgb.getpixel((rgb.width * x // 4, rgb.height * y // 4)) for y in (1, 3) for x in (1, 3)]


def centre(image):
    return image.convert("RGB").getpixel((image.width // 2, image.height // 2))


def near(colours, within=12):
    if isinstance(colours, list):
        return [near(colour, within) for colour in colours]
    return pytest.approx(colours, abs=within)


def corner(image):
    return image.convert("RGB").getpixel((image.width // 16, image.height // 16))


def name_of(colour):
    return min(
        NAMED, key=lambda name: sum(abs(a - b) for a, b in zip(NAMED[name], colour, strict=True))
    )


def seconds_of(data, kind="video"):
    with av.open(io.BytesIO(data)) as container:
        (stream,) = getattr(container.streams, kind)
        return float(stream.duration * stream.time_base)


def scenes(data):
    """Each colour that the corner takes, and when, in a player that ignores edit lists."""
    with av.open(io.BytesIO(data), options={"ignore_editlist": "1"}) as container:
        frames = list(container.decode(video=0))
    runs = groupby(frames, lambda frame: name_of(corner(frame.to_image())))
    return [(name, next(run).time - frames[0].time) for name, run in runs]


def timed(*pairs, within=0.25):
    return [(name, pytest.approx(seconds, abs=within)) for name, seconds in pairs]


def animation_frames(data):
    """The colour of each one's corner, and its milliseconds."""
    frames = ImageSequence.all_frames(picture(data))
    return [(name_of(corner(frame)), frame.info["duration"]) for frame in frames]


def tones(data, at=None, among=(440, 1000, 2000)):
    """The frequencies that sound in the quarter second from `at`, or else anywhere in the file."""
    resampler = av.AudioResampler("flt", "mono", LISTENING_RATE)
    samples = array("f")
    options = {"ignore_editlist": "1"} if at is None else {}
    with av.open(io.BytesIO(data), options=options) as container:
        (stream,) = container.streams.audio
        for decoded in container.decode(stream):
            samples.extend([0] * (round(decoded.time * LISTENING_RATE) - len(samples) - 100))
            for frame in resampler.resample(decoded):
                samples.frombytes(bytes(frame.planes[0])[: 4 * frame.samples])
    length = LISTENING_RATE // 4
    starts = range(0, len(samples), length) if at is None else [round(at * LISTENING_RATE)]

    def amplitude(hertz, start):
        turn = -1j * cmath.tau * hertz / LISTENING_RATE
        window = enumerate(samples[start : start + length])
        return 2 * abs(sum(value * cmath.exp(turn * n) for n, value in window)) / length

    return [hertz for hertz in among if any(amplitude(hertz, each) > 0.04 for each in starts)]


def disc_shape(image):
    """Width over height of what is yellow."""
    red, green, blue = image.convert("RGB").split()
    yellow = ImageChops.subtract(ImageChops.darker(red, green), blue)
    left, top, right, bottom = yellow.point(lambda value: value > 100).getbbox()
    return (right - left) / (bottom - top)


def has_magenta(image):
    red, green, blue = image.convert("RGB").split()
    return ImageChops.subtract(ImageChops.darker(red, blue), green).getextrema()[1] > 80
