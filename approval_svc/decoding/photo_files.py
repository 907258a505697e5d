"""Opening a photo's file, and stepping through its frames or pages."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import count
from typing import IO, cast

from PIL import Image, ImageChops
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from approval_svc.decoding.blame import pillow_parsing
from approval_svc.decoding.model import Flaw, Unusable
from approval_svc.decoding.ranges import SMALLEST_WINDOW, RangeFile
from approval_svc.decoding.signatures import Format

END_OF_JPEG = b"\xff\xd9"
# Arbitrary picture data, also after each of the markers at which a decoder may start afresh.
JPEG_FILLER = b"".join(bytes(range(160, 224)) + bytes([0xFF, 0xD0 + n % 8]) for n in range(16))

CLEAN_APERTURE = re.compile(rb"\0\0\0\x28clap(.{32})", re.DOTALL)

# Bits of a TIFF's NewSubfileType.
THUMBNAIL_OR_MASK = 0b101
SENSOR_PHOTOMETRICS = (32803, 34892)


def open_photo(file: RangeFile, found: Format) -> ImageFile:
    with pillow_parsing():
        if found.parser == "TIFF" and _is_camera_raw(file):
            raise Unusable(Flaw.UNSUPPORTED_FORMAT)
        return Image.open(io.BufferedReader(file), formats=[found.parser])


def open_unended_jpeg(file: RangeFile) -> ImageFile:
    """A JPEG that lacks its end marker, but no pixel.

    Given the marker, a decoder silently makes up what is missing. So the file is decoded with and
    without filler before the marker: only a whole picture takes nothing from the filler.
    """
    data = file.read_at(0, file.size).removesuffix(b"\xff")
    with pillow_parsing():
        ended, filled = (
            Image.open(io.BytesIO(data + filler + END_OF_JPEG), formats=["JPEG"])
            for filler in (b"", JPEG_FILLER)
        )
        if ImageChops.difference(ended, filled).getbbox(alpha_only=False):
            raise Unusable(Flaw.CORRUPT_FILE)
    return ended


def positions(image: ImageFile) -> Iterator[int]:
    """Moves the image to each frame or page that is meant to be seen."""
    for number in count():
        with pillow_parsing():
            try:
                image.seek(number)
            except EOFError:
                return
            if number == 0 and image.info.get("default_image"):
                # It is for programs that cannot animate, and Pillow would draw the frames over it.
                image.paste(
                    image.info.get("transparency", 0) if image.mode == "P" else 0,
                    (0, 0, *image.size),
                )
                continue
            if (
                isinstance(image, TiffImageFile)
                and image.tag_v2.get(Tag.NewSubfileType, 0) & THUMBNAIL_OR_MASK
            ):
                continue
        yield number


def kept_area(image: ImageFile, file: RangeFile) -> tuple[int, int, int, int] | None:
    """The box that an AVIF's container crops it to. Pillow leaves that to its caller."""
    found = image.format == "AVIF" and CLEAN_APERTURE.search(header(file, before=b"mdat"))
    if not found:
        return None
    numbers = struct.unpack(">8i", found[1])
    width, height, right, down = (
        a / (b or 1) for a, b in zip(numbers[::2], numbers[1::2], strict=True)
    )
    left, top = round((image.width - width) / 2 + right), round((image.height - height) / 2 + down)
    box = left, top, left + round(width), top + round(height)
    fits = 0 <= left < box[2] <= image.width and 0 <= top < box[3] <= image.height
    return box if fits and box != (0, 0, *image.size) else None


def header(file: RangeFile, before: bytes) -> bytes:
    return file.read_at(0, SMALLEST_WINDOW).partition(before)[0]


def _is_camera_raw(file: RangeFile) -> bool:
    """Most begin as a TIFF whose first picture is only a preview."""
    if file.read_at(8, 3) == b"CR\2":
        return True
    if b"+" in file.read_at(2, 2):
        return False  # No camera writes BigTIFF, and Exif cannot read it.
    tags = Image.Exif()
    file.seek(0)
    tags.load_from_fp(cast(IO[bytes], file))
    return (
        Tag.DNGVersion in tags
        or tags.get(Tag.PhotometricInterpretation) in SENSOR_PHOTOMETRICS
        or (Tag.SubIFDs in tags and (Tag.Make in tags or tags.get(Tag.NewSubfileType) == 1))
    )
