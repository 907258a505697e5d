"""Shapes that change, crops, transparency, colour marks and cover art."""

import pytest
from PIL import Image, ImageOps

from tests.support.alter_media import (
    remux,
    side_by_side,
    with_clean_aperture,
    with_pixel_crop,
)
from tests.support.make_media import GREEN, RED, card, clip, disc
from tests.unit.approval.decoding.read_back import (
    centre,
    corner,
    disc_shape,
    has_magenta,
    near,
    picture,
    quadrants,
    scenes,
    seconds_of,
    tones,
    video_frames,
)

WIDE, TALL = (160, 96), (96, 160)


@pytest.mark.parametrize("sizes", [(WIDE, TALL), (TALL, WIDE), (WIDE, (320, 240))], ids=str)
@pytest.mark.parametrize(
    ("format", "codec", "source"),
    [
        ("webm", "libvpx", "webm"),
        ("webm", "libvpx-vp9", "webm"),
        ("matroska", "libx264", "mpegts"),
        ("mp4", "libx264", "mpegts"),
        ("mov", "libx265", "mpegts"),
        ("mpegts", "libx264", "mpegts"),
        ("flv", "flv", "flv"),
    ],
)
def test_a_picture_that_changes_shape_is_never_stretched(play, format, codec, source, sizes):
    first, second = (
        clip(size, format=source, codec=codec, audio=None, paint=lambda _, size=size: disc(size))
        for size in sizes
    )
    frames = video_frames(play(remux((first, 0), (second, 1), format=format)))
    assert [(each.width, each.height) for each in frames] == [sizes[0]] * 20
    assert [disc_shape(each.to_image()) for each in frames] == pytest.approx([1] * 20, abs=0.1)


def test_a_broadcast_may_change_the_shape_of_its_pixels(play):
    squeezed = disc((320, 96)).resize(WIDE)
    data = clip(WIDE, format="mpegts", paint=lambda _: disc(WIDE))
    data += clip(WIDE, format="mpegts", paint=lambda _: squeezed, pixel_aspect=2)
    shapes = [disc_shape(each.to_image()) for each in video_frames(play(data))]
    assert shapes == pytest.approx([1] * 20, abs=0.1)


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize(
    ("crop", "options"),
    [
        (with_pixel_crop, {"format": "matroska"}),
        (with_pixel_crop, {"format": "webm", "codec": "libvpx-vp9"}),
        (with_clean_aperture, {"format": "mp4"}),
        (with_clean_aperture, {"format": "mov", "codec": "libx265"}),
    ],
    ids=["matroska", "webm", "mp4", "mov"],
)
def test_a_margin_that_the_container_crops_never_shows(
    inspect, renditions, crop, options, rotation
):
    margins = (8, 16, 24, 32)
    framed = ImageOps.expand(card(WIDE), margins, "magenta")
    data = clip(framed.size, 0.2, audio=None, paint=lambda _: framed, rotation=rotation, **options)
    data = crop(data, framed.size, margins)
    upright = card(WIDE).rotate(rotation, expand=True)
    found = inspect(data)
    assert (found.width, found.height, found.trimmed) == (*upright.size, True)
    for shown in renditions(data):
        assert (shown.size, has_magenta(shown)) == (upright.size, False)
        assert quadrants(shown) == near(quadrants(upright))


@pytest.mark.parametrize(
    ("format", "codec", "pix_fmt"),
    [
        ("webm", "libvpx", "yuva420p"),
        ("webm", "libvpx-vp9", "yuva420p"),
        ("matroska", "libvpx-vp9", "yuva420p"),
        ("matroska", "ffv1", "yuva420p"),
        ("mov", "prores_ks", "yuva444p10le"),
        ("mov", "qtrle", "argb"),
        ("mov", "png", "rgba"),
        ("avi", "utvideo", "gbrap"),
    ],
)
def test_a_transparent_video_is_shown_on_white(renditions, format, codec, pix_fmt):
    painted = disc(WIDE, (*RED, 0), "RGBA")
    painted.paste((0, 0, 0, 128), (0, 80, 160, 96))
    options = {"format": format, "codec": codec, "pix_fmt": pix_fmt, "audio": None}
    data = clip(WIDE, 0.3, paint=lambda _: painted, codec_options={"auto-alt-ref": "0"}, **options)
    for shown in renditions(data):
        colours = [corner(shown), centre(shown), shown.getpixel((8, 90))]
        assert colours == near([(255, 255, 255), (255, 255, 0), (127, 127, 127)])


@pytest.mark.parametrize(
    ("format", "codec", "pix_fmt"),
    [
        ("webm", "libvpx-vp9", "yuv420p"),
        ("mp4", "libsvtav1", "yuv420p10le"),
        ("mov", "prores", "yuv422p10le"),
        ("matroska", "prores", "yuv422p10le"),
        ("mpegts", "libx265", "yuv420p10le"),
        ("matroska", "ffv1", "yuv420p10le"),
        ("mp4", "libx264", "yuv420p"),
    ],
)
def test_hdr_is_tone_mapped_whether_codec_or_container_marks_it(
    inspect, renditions, format, codec, pix_fmt
):
    diffuse_white = Image.new("RGB", WIDE, (148,) * 3)
    options = {"format": format, "codec": codec, "pix_fmt": pix_fmt, "colour": (9, 16, 9)}
    data = clip(WIDE, 0.5, paint=lambda _: diffuse_white, audio=None, **options)
    assert "hdr" in inspect(data).suggested_tags
    for shown in renditions(data):
        assert centre(shown) == near((218,) * 3)


@pytest.mark.parametrize("format", ["matroska", "mp4", "mov"])
@pytest.mark.parametrize(
    ("cover_codec", "pix_fmt"), [("mjpeg", "yuvj420p"), ("libx264", "yuv420p")]
)
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"], ids=["copied", "encoded"])
def test_cover_art_in_the_first_track_is_not_the_video(
    inspect, play, format, cover_codec, pix_fmt, codec
):
    options = {"format": "mov", "codec": cover_codec, "pix_fmt": pix_fmt, "audio": None}
    cover = clip((64, 64), 0.1, paint=lambda _: disc((64, 64), RED), **options)
    data = side_by_side(
        cover, clip(WIDE, 2, codec=codec, paint=lambda _: disc(WIDE)), format=format
    )
    found, playback = inspect(data), play(data)
    assert (found.width, found.height, corner(picture(found.poster))) == (*WIDE, near(GREEN))
    assert [found.duration_seconds, seconds_of(playback)] == pytest.approx([2, 2], abs=0.25)
    assert (scenes(playback), tones(playback)) == ([("green", 0)], [440])
