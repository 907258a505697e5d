import struct

import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import IFDRational

from tests.support.make_media import BLUE, GREEN, QUADRANTS, RED, WHITE, animation, card, photo
from tests.unit.approval.decoding.read_back import centre, near, picture, quadrants


def icc_profile(space, tags, device_class=b"mntr", connection=b"XYZ "):
    start = 128 + 4 + 12 * len(tags)
    table = body = b""
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + device_class + space + connection
    return (header + bytes(12) + b"acsp").ljust(128, b"\0") + len(tags).to_bytes(4) + table + body


def display_p3_profile():
    def xyz(*values):
        return b"XYZ " + struct.pack(">4x3i", *(round(value * 65536) for value in values))

    gamma = b"curv" + struct.pack(">4xIH2x", 1, round(2.2 * 256))
    primaries = {
        b"rXYZ": xyz(0.5151, 0.2412, -0.0011),
        b"gXYZ": xyz(0.2920, 0.6922, 0.0419),
        b"bXYZ": xyz(0.1571, 0.0666, 0.7841),
    }
    return icc_profile(b"RGB ", primaries | dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], gamma))


@pytest.mark.parametrize(
    ("format", "content_type"),
    [
        ("JPEG", "image/jpeg"),
        ("PNG", "image/png"),
        ("WEBP", "image/webp"),
        ("GIF", "image/gif"),
        ("HEIF", "image/heic"),
        ("AVIF", "image/avif"),
        ("TIFF", "image/tiff"),
        ("BMP", "image/bmp"),
    ],
)
def test_a_photo_is_recognised_by_its_content(inspect, format, content_type):
    found = inspect(photo(format=format), "misleading.mp4")
    assert (found.kind, found.content_type) == ("photo", content_type)
    assert (found.width, found.height, found.duration_seconds) == (320, 240, None)
    assert picture(found.poster).format == "JPEG"
    assert quadrants(picture(found.poster)) == near(QUADRANTS)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_is_applied_once(inspect, play, format, orientation):
    upright = ImageOps.exif_transpose(picture(photo((96, 64), "PNG", orientation=orientation)))
    data = photo((96, 64), format, orientation=orientation)
    found = inspect(data)
    assert (found.width, found.height) == upright.size
    for shown in picture(found.poster), picture(play(data)):
        assert shown.size == upright.size
        assert quadrants(shown) == near(quadrants(upright))
        assert not shown.getexif()


def test_renditions_are_bounded_and_keep_the_shape(renditions):
    poster, playback = renditions(photo((4400, 2000), orientation=6))
    assert (poster.size, playback.size) == ((291, 640), (1862, 4096))


@pytest.mark.parametrize(
    "options",
    [
        {"format": "JPEG", "icc_profile": display_p3_profile()},
        {"format": "TIFF", "icc_profile": display_p3_profile()},
        {"format": "HEIF", "color_primaries": 12, "transfer_characteristics": 13},
    ],
    ids=["profile", "profile in a TIFF", "code points"],
)
def test_display_p3_is_converted_to_srgb(renditions, options):
    data = photo(picture=Image.new("RGB", (64, 64), (200, 100, 80)), **options)
    for shown in renditions(data):
        assert centre(shown) == near((215, 93, 72), within=4)


def test_cmyk_is_converted_through_its_profile(renditions):
    # A press on which all four inks make black, and any fewer the grey of L* 50.
    ramp = bytes(range(256))
    identity = struct.pack(">9i", *(65536 * (n % 4 == 0) for n in range(9)))
    corners = b"\x80" * 45 + b"\0\x80\x80"
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + corners + ramp * 3
    press = icc_profile(b"CMYK", {b"A2B0": table}, b"prtr", b"Lab ")
    cyan = Image.new("CMYK", (64, 64), (255, 0, 0, 0))
    for shown in renditions(photo(picture=cyan, icc_profile=press)):
        assert centre(shown) == near((119, 119, 119))
    for shown in renditions(photo(picture=cyan)):
        assert centre(shown) == near((0, 255, 255))


@pytest.mark.parametrize(
    "profile",
    [None, b"not a profile", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()],
    ids=["no profile", "damaged profile", "profile for other channels"],
)
@pytest.mark.parametrize(("mode", "grey"), [("L", 128), ("LA", (128, 255)), ("I;16", 0x8080)])
def test_grey_stays_grey(renditions, mode, grey, profile):
    data = photo(format="PNG", picture=Image.new(mode, (32, 32), grey), icc_profile=profile)
    for shown in renditions(data):
        assert centre(shown) == near((128, 128, 128), within=2)


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_transparency_is_white_in_the_poster_and_kept_in_the_playback(renditions, format):
    half_clear = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    half_clear.paste(RED, (0, 0, 64, 32))
    poster, playback = renditions(photo(format=format, picture=half_clear))
    assert quadrants(poster) == near([RED, RED, (255, 255, 255), (255, 255, 255)])
    assert [playback.getpixel((32, y))[3] for y in (8, 56)] == [255, 0]


@pytest.mark.parametrize("format", ["MPO", "HEIF"])
def test_several_pictures_in_a_jpeg_or_heic_are_a_still(inspect, play, format):
    data = animation(format)
    assert "animated" not in inspect(data).suggested_tags
    playback = picture(play(data))
    assert (playback.format, centre(playback)) == ("JPEG", near(RED))


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
def test_an_animations_playback_shows_every_frame_for_its_time(inspect, play, format):
    data = animation(format, size=(65, 47), frame_ms=[100, 200, 50, 900])
    found = inspect(data)
    assert (found.kind, "animated" in found.suggested_tags) == ("photo", True)
    frames = ImageSequence.all_frames(picture(play(data)))
    assert [centre(frame) for frame in frames] == near([RED, GREEN, BLUE, WHITE])
    assert [frame.info["duration"] for frame in frames] == [100, 200, 50, 900]


def test_frames_of_no_duration_are_still_seen(play):
    frames = ImageSequence.all_frames(picture(play(animation(frame_ms=0))))
    assert len(frames) == 4
    assert min(frame.info["duration"] for frame in frames) >= 99


def test_an_animations_poster_is_not_its_black_opening(inspect):
    black = Image.new("RGB", (320, 240))
    data = photo(format="GIF", picture=black, save_all=True, append_images=[card()])
    assert quadrants(picture(inspect(data).poster)) == near(QUADRANTS)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
def test_location_and_device_reach_nothing_derived(inspect, play, format):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "acmecam\0x"
    exif[ExifTags.Base.ImageDescription] = "acmecam digital camera"
    not_a_number = IFDRational(0, 0)
    exif[ExifTags.IFD.GPSInfo] = {2: (not_a_number,) * 3, 18: "acmecam datum"}
    data = photo(format=format, exif=exif.tobytes(), xmp=b"<x>acmecam</x>", comment="acmecam")
    assert b"acmecam" in data
    found = inspect(data)
    assert found.suggested_tags == ["landscape"]
    for derived in found.poster, play(data):
        assert b"acmecam" not in derived
        assert not picture(derived).getexif()


def test_damaged_metadata_does_not_condemn_the_picture(inspect):
    data = photo(exif=b"Exif\0\0MM\0*\xff\xff\xff\xff", xmp=b"<unclosed")
    assert quadrants(picture(inspect(data).poster)) == near(QUADRANTS)


def test_a_png_may_carry_megabytes_of_an_editors_text(inspect):
    text = PngInfo()
    text.add_text("Raw profile type xmp", "0" * 3_000_000, zip=True)
    assert inspect(photo(format="PNG", pnginfo=text)).width == 320
