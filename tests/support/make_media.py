"""Small photos and videos, made on the spot and returned as bytes."""

import io
import math
import random
import struct
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import av
import pillow_heif
from PIL import Image, ImageDraw

RED, GREEN, BLUE, WHITE = (220, 30, 30), (30, 200, 30), (30, 30, 220), (240, 240, 240)
QUADRANTS = [RED, GREEN, BLUE, WHITE]
SAMPLE_RATE = 48_000


class Sound(NamedTuple):
    codec: str = "aac"
    # A multiple of 20, or a function that gives one for each time in seconds.
    hertz: int | Callable[[float], int] = 440
    language: str | None = None
    disposition: int = 0
    rate: int = SAMPLE_RATE
    layout: str = "mono"
    # The seconds at which it starts and ends, if they are not the clip's.
    span: tuple[float, float] | None = None


def card(size=(320, 240)):
    """Red and green above blue and white, so that every turn and mirror looks different."""
    picture = Image.new("RGB", (2, 2))
    picture.putdata(QUADRANTS)
    return picture.resize(size, Image.Resampling.NEAREST)


def disc(size, background=GREEN, mode="RGB"):
    """A yellow one, in the middle."""
    picture = Image.new(mode, size, background)
    ImageDraw.Draw(picture).circle((size[0] / 2, size[1] / 2), min(size) / 3, "yellow")
    return picture


def noise(size=(320, 240), seed=0):
    """A picture that does not compress."""
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))


def photo(size=(320, 240), format="JPEG", *, picture=None, orientation=None, **save_options):
    """A still in any format that Pillow writes, or "HEIF". `orientation` is the EXIF value."""
    pillow_heif.register_heif_opener()
    if orientation is not None:
        exif = Image.Exif()
        exif[0x0112] = orientation
        save_options["exif"] = exif.tobytes()
    saved = io.BytesIO()
    (picture or card(size)).save(saved, format, **save_options)
    return saved.getvalue()


def animation(format="GIF", colours=QUADRANTS, size=(64, 48), frame_ms=100):
    """One frame of each colour."""
    first, *rest = (Image.new("RGB", size, colour) for colour in colours)
    return photo(format=format, picture=first, save_all=True, append_images=rest, duration=frame_ms)


def clip(
    size=(320, 240),
    seconds=1.0,
    *,
    format="mp4",
    codec="libx264",
    audio="aac",
    rate=10,
    pix_fmt="yuv420p",
    paint=None,
    numbers=None,
    rotation=0,
    mirror=False,
    pixel_aspect=None,
    colour=None,
    audio_first=False,
    metadata=None,
    codec_options=None,
    muxer_options=None,
    seekable=True,
):
    """A video of `card`, or of `paint(frame_number)`. By default it needs no encode for playback.

    `audio` is a codec, a list of codecs or of `Sound`, or None, and `codec=None` leaves sound only.
    `rotation` is counter-clockwise. `colour` is the H.273 code points (primaries, transfer,
    matrix). `numbers` are those of the frames that are recorded, if not all are.
    """
    saved = io.BytesIO()
    tracks = [audio] if isinstance(audio, str) else audio or []
    tracks = [Sound(each) if isinstance(each, str) else each for each in tracks]
    # A muxer that cannot go back leaves the header as an interrupted recorder does.
    target = saved if seekable else SimpleNamespace(write=saved.write)
    with av.open(target, "w", format=format, options=muxer_options or {}) as output:
        output.metadata.update(metadata or {})

        def add_sounds():
            return [_add_sound(output, each) for each in tracks]

        sounds = add_sounds() if audio_first else []
        video = codec and output.add_stream(codec, rate, codec_options or _quick(codec))
        sounds = sounds or add_sounds()
        packets = []
        if video:
            encoder = video.codec_context
            encoder.width, encoder.height, encoder.pix_fmt = *size, pix_fmt
            if rotation or mirror:
                video.set_display_rotation(rotation, hflip=mirror)
            if pixel_aspect:
                encoder.sample_aspect_ratio = Fraction(pixel_aspect)
            if colour:
                encoder.color_primaries, encoder.color_trc, encoder.colorspace = colour
            matrix = {1: "itu709", 9: "bt2020"}.get(colour and colour[2], "itu601")
            for number in numbers or range(max(1, round(seconds * rate))):
                painted = (paint(number) if paint else card(size)).convert("RGBA")
                frame = av.VideoFrame.from_bytes(painted.tobytes(), *painted.size)
                frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range=1)
                frame.pts = number
                packets += video.encode(frame)
            packets += video.encode()
        for stream, sound in zip(sounds, tracks, strict=True):
            packets += stream.encode(_tone(sound, *sound.span or (0, seconds))) + stream.encode()
        output.mux(packets)
    return saved.getvalue()


def _quick(codec):
    return {
        "libx264": {"preset": "veryfast"},
        # With B-frames, x265 gives a clip of one or two frames arbitrary decoding times.
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:bframes=0"},
        "libvpx": {"deadline": "realtime"},
        "libvpx-vp9": {"deadline": "realtime"},
    }.get(codec, {})


def _add_sound(output, sound):
    stream = output.add_stream(sound.codec, sound.rate, layout=sound.layout)
    stream.disposition = sound.disposition
    if sound.codec.startswith("wma"):
        stream.codec_context.bit_rate = 64_000
    if sound.language:
        stream.metadata["language"] = sound.language
    return stream


def _tone(sound, start, end):
    pitch = sound.hertz if callable(sound.hertz) else lambda _: sound.hertz
    steps = range(math.ceil(20 * (end - start)))
    samples = b"".join(_twentieth_of_a_second(pitch(start + n / 20), sound.rate) for n in steps)
    frame = av.AudioFrame(format="s16", layout="mono", samples=len(samples) // 2)
    frame.planes[0].update(samples)
    frame.sample_rate, frame.time_base = sound.rate, Fraction(1, sound.rate)
    frame.pts = round(start * sound.rate)
    return frame


@cache
def _twentieth_of_a_second(hertz, rate):
    wave = [round(8000 * math.sin(n * math.tau * hertz / rate)) for n in range(rate // 20)]
    return struct.pack(f"{len(wave)}h", *wave)
