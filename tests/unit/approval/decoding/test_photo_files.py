"""Photos as scanners, screenshot tools and careless writers save them."""

import pytest
from PIL import ExifTags, Image, ImageSequence

from approval_svc.decoding import Flaw, Unusable
from tests.support.make_media import BLUE, GREEN, QUADRANTS, RED, animation, card, noise, photo
from tests.unit.approval.decoding.read_back import (
    animation_frames,
    centre,
    near,
    picture,
    quadrants,
)

JPEGS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restart markers": {"restart_marker_blocks": 3},
    "optimised": {"optimize": True, "subsampling": 0, "orientation": 6},
    "grey": {"picture": noise((128, 96)).convert("L")},
    "cmyk": {"picture": noise((128, 96)).convert("CMYK")},
}


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        *((each, 2) for each in JPEGS.values()),
        ({}, 1),
        ({"format": "PNG"}, 12),
        ({"format": "GIF"}, 1),
        ({"format": "GIF", "save_all": True, "append_images": [card((128, 96))]}, 1),
        ({"format": "PNG", "save_all": True, "append_images": [card((128, 96))]}, 12),
    ],
    ids=[*JPEGS, "half a marker", "png", "gif", "animated gif", "apng"],
)
def test_a_photo_without_its_end_marker_is_as_good_as_whole(inspect, play, options, ending):
    data = photo(**{"picture": noise((128, 96))} | options)
    assert inspect(data[:-ending]) == inspect(data)
    assert play(data[:-ending]) == play(data)


@pytest.mark.parametrize("options", JPEGS.values(), ids=JPEGS)
@pytest.mark.parametrize("missing", [40, 1000])
def test_a_jpeg_that_lacks_pixels_is_corrupt(inspect, options, missing):
    with pytest.raises(Unusable) as raised:
        inspect(photo(**{"picture": noise((128, 96))} | options)[:-missing])
    assert raised.value.reason == Flaw.CORRUPT_FILE


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
@pytest.mark.parametrize("times", [[100, 100, 3000], [3000, 100, 20], [40, 60_000, 40]], ids=str)
def test_an_animation_keeps_each_frames_time(play, format, times):
    frames = animation_frames(play(animation(format, [RED, GREEN, BLUE], frame_ms=times)))
    assert frames == list(zip(["red", "green", "blue"], times, strict=True))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("colours", [[GREEN, BLUE], [GREEN]], ids=["two frames", "one frame"])
def test_an_apngs_default_image_never_shows(inspect, play, mode, colours):
    palette = card().quantize(4)
    fallback, *frames = (Image.new("RGB", (64, 48), each) for each in (RED, *colours))
    fallback, *frames = (
        each.quantize(palette=palette) if mode == "P" else each.convert(mode)
        for each in (fallback, *frames)
    )
    options = {"save_all": True, "append_images": frames, "default_image": True, "duration": 200}
    data = photo(format="PNG", picture=fallback, **options)
    assert centre(picture(inspect(data).poster)) == near(GREEN)
    assert [centre(each) for each in ImageSequence.all_frames(picture(play(data)))] == near(colours)


def test_an_apngs_default_image_does_not_show_through_clear_frames(renditions):
    fallback, *frames = (Image.new("RGBA", (64, 48), each) for each in (RED, (0,) * 4, BLUE))
    options = {"save_all": True, "append_images": frames, "default_image": True, "blend": 1}
    _, playback = renditions(photo(format="PNG", picture=fallback, **options))
    assert playback.convert("RGBA").getpixel((32, 24))[3] == 0


@pytest.mark.parametrize(
    ("format", "size", "mode", "orientation"),
    [
        ("PNG", (720, 9000), "RGB", None),
        ("PNG", (720, 20_000), "RGBA", None),
        ("JPEG", (1440, 5000), "RGB", None),
        ("JPEG", (9000, 720), "RGB", 6),
        ("JPEG", (9000, 720), "RGB", None),
        ("WEBP", (720, 6000), "RGB", None),
    ],
)
def test_a_long_picture_stays_whole_and_legible(renditions, format, size, mode, orientation):
    long = card(size).convert(mode)
    if mode == "RGBA":
        long.paste((0,) * 4, (0, 0, 20, 20))
    upright = long.rotate(-90, expand=True) if orientation else long
    poster, playback = renditions(photo(format=format, picture=long, orientation=orientation))
    assert min(poster.size) >= min(size) / 4
    assert min(playback.size) >= min(size) / 2
    for shown in poster, playback:
        assert shown.width / shown.height == pytest.approx(upright.width / upright.height, rel=0.01)
        assert quadrants(shown) == near(quadrants(upright))


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        *(("TIFF", "RGB", {"compression": each}) for each in ("tiff_lzw", "jpeg", "packbits")),
        ("TIFF", "RGB", {"big_tiff": True}),
        ("TIFF", "1", {"compression": "group4"}),
        *(("TIFF", each, {}) for each in ("L", "P", "CMYK", "LAB", "YCbCr")),
        *(("BMP", each, {}) for each in ("1", "L", "P", "RGBA")),
    ],
    ids=str,
)
def test_each_kind_of_scan_keeps_its_colours(renditions, format, mode, options):
    scan = card().quantize(4) if mode == "P" else card().convert(mode, dither=Image.Dither.NONE)
    colours = quadrants(scan) if mode in ("1", "L") else QUADRANTS
    for shown in renditions(photo(format=format, picture=scan, **options)):
        assert quadrants(shown) == near(colours)


@pytest.mark.parametrize(("mode", "grey"), [("I;16", 0x4000), ("I;16B", 0x4000), ("F", 0.25)])
def test_a_deep_scan_keeps_its_grey(renditions, mode, grey):
    for shown in renditions(photo(format="TIFF", picture=Image.new(mode, (32, 32), grey))):
        assert centre(shown) == near((64, 64, 64), within=2)


def test_a_faxs_pixels_are_made_square(inspect, renditions):
    data = photo((320, 120), "TIFF", dpi=(200, 100))
    assert (inspect(data).width, inspect(data).height) == (320, 240)
    assert [shown.size for shown in renditions(data)] == [(320, 240)] * 2


def test_every_page_of_a_scan_is_in_the_playback(inspect, play):
    first, *rest = (
        Image.new("RGB", size, colour) for size, colour in [((64, 96), GREEN), ((96, 64), BLUE)]
    )
    data = photo(format="TIFF", picture=first, save_all=True, append_images=rest)
    assert centre(picture(inspect(data).poster)) == near(GREEN)
    pages = ImageSequence.all_frames(picture(play(data)))
    assert [centre(page) for page in pages] == near([GREEN, BLUE])


def test_a_cameras_raw_file_is_not_taken_for_its_preview(inspect):
    with pytest.raises(Unusable) as raised:
        inspect(photo(format="TIFF", tiffinfo={ExifTags.Base.DNGVersion: b"\1\4\0\0"}))
    assert raised.value.reason == Flaw.UNSUPPORTED_FORMAT
