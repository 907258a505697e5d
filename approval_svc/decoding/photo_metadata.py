"""The little that is read of a photo's metadata. Damage here never condemns the picture."""

from contextlib import suppress
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from approval_svc.decoding import tags
from approval_svc.decoding.blame import pillow_parsing

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = {TURNS[orientation] for orientation in (5, 6, 7, 8)}

IPTC_CHARACTER_SET, IPTC_UTF_8 = (1, 90), b"\x1b%G"
DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"


def upright_turn(image: Image.Image) -> Image.Transpose | None:
    """pillow-heif has already turned a HEIC, and reports its orientation as 1."""
    if image.format == "TIFF":
        return None  # Pillow turns it as it loads.
    if image.format == "PNG":
        # getexif() would load it, and a damaged picture must not pass for damaged metadata.
        with pillow_parsing():
            image.load()
    with suppress(Exception):
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def titles_and_keywords(image: ImageFile) -> tuple[list[str], list[str]]:
    """EXIF's ImageDescription is left out: cameras put their own name there."""
    return (
        _texts(image, png="Title", exif=ExifTags.Base.XPTitle, iptc=5, xmp="title"),
        _texts(image, png="Keywords", exif=ExifTags.Base.XPKeywords, iptc=25, xmp="subject"),
    )


def _texts(image: ImageFile, *, png: str, exif: int, iptc: int, xmp: str) -> list[str]:
    text = image.info.get(png, "")
    # Programs put UTF-8 into the chunks that are meant for Latin-1, and Pillow reads them as such.
    is_latin_1 = type(text) is str
    texts = [tags.decode(text.encode("latin-1", "replace")) if is_latin_1 else str(text)]
    with suppress(Exception):
        texts.append(bytes(image.getexif().get(exif, b"")).decode("utf-16-le", "replace"))
    with suppress(Exception):
        records = IptcImagePlugin.getiptcinfo(image) or {}
        values = records.get((2, iptc), [])
        for value in values if isinstance(values, list) else [values]:
            is_utf_8 = records.get(IPTC_CHARACTER_SET) == IPTC_UTF_8
            texts.append(value.decode(errors="replace") if is_utf_8 else tags.decode(value))
    with suppress(Exception):
        packet = ElementTree.fromstring(image.info["xmp"].rstrip(b"\0"))
        texts += (text for field in packet.iter(DUBLIN_CORE + xmp) for text in field.itertext())
    return texts
