"""Small photos and videos, made on the spot and returned as bytes."""

import io
import math
import random
import struct
from fractions import Fraction

import av
import pillow_heif
from PIL import Image

RED, GREEN, BLUE, WHITE = (220, 30, 30), (30, 200, 30), (30, 30, 220), (240, 240, 240)
QUADRANTS = [RED, GREEN, BLUE, WHITE]
SAMPLE_RATE = 48_000


def card(size=(320, 240)):
    """Red and green above blue and white, so that every turn and mirror looks different."""
    picture = Image.new("RGB", (2, 2))
    picture.putdata(QUADRANTS)
    return picture.resize(size, Image.Resampling.NEAREST)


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
    rotation=0,
    mirror=False,
    pixel_aspect=None,
    colour=None,
    audio_first=False,
    metadata=None,
    codec_options=None,
    muxer_options=None,
):
    """A video of `card`, or of `paint(frame_number)`. By default it needs no encode for playback.

    `audio` is a codec, a list of codecs or None, and `codec=None` leaves sound only. `rotation` is
    counter-clockwise. `colour` is the H.273 code points (primaries, transfer, matrix).
    """
    saved = io.BytesIO()
    audio_codecs = [audio] if isinstance(audio, str) else audio or []
    with av.open(saved, "w", format=format, options=muxer_options or {}) as output:
        output.metadata.update(metadata or {})

        def add_sounds():
            return [output.add_stream(name, SAMPLE_RATE, layout="mono") for name in audio_codecs]

        sounds = add_sounds() if audio_first else []
        video = codec and output.add_stream(codec, rate, codec_options or _quick(codec))
        sounds = sounds or add_sounds()
        if video:
            video.width, video.height, video.pix_fmt = *size, pix_fmt
            if rotation or mirror:
                video.set_display_rotation(rotation, hflip=mirror)
            if pixel_aspect:
                video.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
            if colour:
                video.color_primaries, video.color_trc, video.colorspace = colour
            matrix = {1: "itu709", 9: "bt2020"}.get(colour and colour[2], "itu601")
            for number in range(max(1, round(seconds * rate))):
                frame = av.VideoFrame.from_image(paint(number) if paint else card(size))
                frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range=1)
                frame.pts = number
                output.mux(video.encode(frame))
            output.mux(video.encode())
        for sound in sounds:
            output.mux(sound.encode(_tone(seconds)))
            output.mux(sound.encode())
    return saved.getvalue()


def _quick(codec):
    return {
        "libx264": {"preset": "veryfast"},
        # With B-frames, x265 gives a clip of one or two frames arbitrary decoding times.
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:bframes=0"},
        "libvpx": {"deadline": "realtime"},
        "libvpx-vp9": {"deadline": "realtime"},
    }.get(codec, {})


def _tone(seconds):
    period = struct.pack("100h", *(round(8000 * math.sin(n * math.tau / 100)) for n in range(100)))
    periods = math.ceil(seconds * SAMPLE_RATE / 100)
    frame = av.AudioFrame(format="s16", layout="mono", samples=periods * 100)
    frame.planes[0].update(period * periods)
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    return frame
