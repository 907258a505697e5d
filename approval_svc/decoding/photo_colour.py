"""Converting a photo to sRGB, by whichever mark of its colours it carries."""

import io
import re
import struct
from collections.abc import Sequence
from contextlib import suppress

from PIL import ExifTags, Image, ImageCms, ImageFilter

from approval_svc.decoding import colour, icc
from approval_svc.decoding.photo_files import header
from approval_svc.decoding.ranges import RangeFile

# In the order of a PNG's cHRM chunk: x and y of white, red, green and blue.
SRGB = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
ADOBE_RGB = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
# By their code points in ITU-T H.273. The rest are sRGB's, or close to them.
PRIMARIES = {
    colour.BT2020: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    colour.DCI_P3: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    colour.DISPLAY_P3: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
GAMMAS = {5: 2.8, 8: 1.0, 17: 2.6}


class PhotoColours:
    def __init__(self, image: Image.Image, file: RangeFile) -> None:
        self._embedded: bytes | None = image.info.get("icc_profile")
        self._code_points = _code_points(image, file)
        if self._code_points and image.format == "PNG":
            self._embedded = None  # In a PNG they outrank a profile.
        elif self._embedded:
            # littleCMS cannot tone-map, but an HDR profile names its code points too.
            self._code_points = _search(rb"cicp\0{4}(.)([\x10\x12])", self._embedded)
        self._described = _described_profile(image, self._code_points)

    @property
    def is_hdr(self) -> bool:
        return self._code_points is not None and self._code_points.is_hdr

    def to_srgb(self, picture: Image.Image) -> Image.Image:
        if self._code_points and self.is_hdr:
            table = ImageFilter.Color3DLUT(colour.GRID, colour.table(self._code_points))
            return picture.convert("RGB").filter(table)
        if converted := _through(self._embedded, picture):
            return converted
        picture = picture.convert("RGB")
        return _through(self._described, picture) or picture


def _through(profile: bytes | None, picture: Image.Image) -> Image.Image | None:
    # Like a browser, ignore a profile that is damaged or meant for other channels.
    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")
    return None


def _code_points(image: Image.Image, file: RangeFile) -> colour.Colours | None:
    if nclx := image.info.get("nclx_profile"):
        return colour.Colours(nclx["color_primaries"], nclx["transfer_characteristics"])
    # Pillow passes on neither of these.
    if image.format == "AVIF":
        return _search(rb"colrnclx\0(.)\0(.)", header(file, before=b"mdat"))
    if image.format == "PNG":
        return _search(rb"\0\0\0\x04cICP(.)(.)", header(file, before=b"IDAT"))
    return None


def _search(pattern: bytes, data: bytes) -> colour.Colours | None:
    found = re.search(pattern, data, re.DOTALL)
    return colour.Colours(ord(found[1]), ord(found[2])) if found else None


def _described_profile(image: Image.Image, code_points: colour.Colours | None) -> bytes | None:
    """A profile for colours that the photo names without one, or None for sRGB."""
    primaries: Sequence[float] = SRGB
    gamma = None
    if code_points:
        primaries = PRIMARIES.get(code_points.primaries, SRGB)
        gamma = GAMMAS.get(code_points.transfer)
    elif _exif_says_adobe_rgb(image):
        primaries, gamma = ADOBE_RGB, 2.2
    elif image.format == "PNG" and "srgb" not in image.info:
        primaries = image.info.get("chromaticity", SRGB)
        # Programs write 1/2.2 to mean sRGB.
        if (power := image.info.get("gamma")) and abs(power - 1 / 2.2) > 0.01:
            gamma = 1 / power
    if primaries == SRGB and gamma is None:
        return None
    # Damaged numbers describe no colours.
    with suppress(ArithmeticError, ValueError, struct.error):
        return icc.rgb_profile(primaries, gamma)
    return None


def _exif_says_adobe_rgb(image: Image.Image) -> bool:
    """Cameras call the colour space "uncalibrated", and name the rules for Adobe RGB: R03."""
    with suppress(Exception):
        exif = image.getexif()
        space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
        return space == 2 or (space != 1 and exif.get_ifd(ExifTags.IFD.Interop).get(1) == "R03")
    return False
