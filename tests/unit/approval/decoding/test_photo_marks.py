"""Colours that a photo names without a profile, and crops that its container states."""

import struct

import pytest
from PIL import ExifTags, Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from tests.support.alter_media import clean_aperture, with_property
from tests.support.make_media import card, photo
from tests.unit.approval.decoding.read_back import centre, has_magenta, near, picture, quadrants


def plain(colour):
    return Image.new("RGB", (64, 64), colour)


def png_with(chunks, colour, **options):
    info = PngInfo()
    for name, content in chunks.items():
        info.add(name.encode(), content)
    return photo(format="PNG", picture=plain(colour), pnginfo=info, **options)


def with_code_points(format, colour, primaries, transfer):
    cicp = {"cICP": bytes([primaries, transfer, 0, 1])}
    match format:
        case "PNG":
            return png_with(cicp, colour)
        case "APNG":
            return png_with(cicp, colour, save_all=True, append_images=[plain((0, 0, 0))])
        case "HEIF":
            points = {"color_primaries": primaries, "transfer_characteristics": transfer}
            return photo(format=format, picture=plain(colour), **points)
    head, box, rest = photo(format=format, picture=plain(colour)).partition(b"colrnclx")
    return head + box + struct.pack(">HH", primaries, transfer) + rest[4:]


@pytest.mark.parametrize("format", ["PNG", "APNG", "HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (9, 16, (148,) * 3, (218,) * 3),
        (9, 18, (191,) * 3, (218,) * 3),
        (12, 13, (200, 100, 80), (215, 93, 72)),
        (9, 13, (170, 110, 90), (197, 98, 84)),
        (1, 13, (200, 100, 80), (200, 100, 80)),
    ],
    ids=["PQ", "HLG", "Display P3", "BT.2020", "sRGB"],
)
def test_code_points_are_honoured(inspect, renditions, format, primaries, transfer, stored, shown):
    data = with_code_points(format, stored, primaries, transfer)
    assert ("hdr" in inspect(data).suggested_tags) == (transfer != 13)
    assert [centre(each) for each in renditions(data)] == near(
        [shown] * 2, within=12 if transfer == 16 else 6
    )


# sRGB's (20, 150, 60).
ADOBE_GREEN = (86, 149, 67)


def with_colour_space(format, space, rules):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space, ExifTags.IFD.Interop: {1: rules}}
    options = {"tiffinfo": dict(exif)} if format == "TIFF" else {"exif": exif.tobytes()}
    return photo(format=format, picture=plain(ADOBE_GREEN), **options)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("space", "rules", "shown"),
    [(0xFFFF, "R03", (20, 150, 60)), (0xFFFF, "R98", ADOBE_GREEN), (1, "R98", ADOBE_GREEN)],
)
def test_exif_may_say_adobe_rgb(renditions, format, space, rules, shown):
    data = with_colour_space(format, space, rules)
    assert [centre(each) for each in renditions(data)] == near([shown] * 2, within=14)


@pytest.mark.parametrize(
    ("chunks", "stored", "shown"),
    [
        (
            {"cHRM": (31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)},
            ADOBE_GREEN,
            (20, 150, 60),
        ),
        ({"gAMA": (100_000,)}, (55,) * 3, (128,) * 3),
        ({"gAMA": (45_455,)}, (20,) * 3, (20,) * 3),
        ({"cHRM": (0,) * 8}, ADOBE_GREEN, ADOBE_GREEN),
    ],
    ids=["primaries", "linear", "usual gamma", "damaged"],
)
def test_a_png_may_describe_its_colours(renditions, chunks, stored, shown):
    packed = {name: struct.pack(f">{len(each)}I", *each) for name, each in chunks.items()}
    assert [centre(each) for each in renditions(png_with(packed, stored))] == near(
        [shown] * 2, within=14
    )


@pytest.mark.parametrize("format", ["AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_margin_that_the_container_crops_never_shows(inspect, renditions, format, orientation):
    margins = (8, 16, 24, 32)
    framed = ImageOps.expand(card((160, 96)), margins, "magenta")
    data = with_property(
        photo(format=format, picture=framed, orientation=orientation),
        clean_aperture(framed.size, margins),
    )
    upright = ImageOps.exif_transpose(picture(photo((160, 96), "PNG", orientation=orientation)))
    found = inspect(data)
    assert (found.width, found.height) == upright.size
    # HEIC's library has always cropped it.
    assert found.trimmed == (format == "AVIF")
    for shown in renditions(data):
        inside = ImageOps.crop(shown, 2)
        assert (shown.size, has_magenta(inside)) == (upright.size, False)
        assert quadrants(shown) == near(quadrants(upright))
