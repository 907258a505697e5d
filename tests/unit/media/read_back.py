"""Reads renditions back as a viewer would see them."""

import io

import av
import pytest
from PIL import Image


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
