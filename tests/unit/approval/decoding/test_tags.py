import pytest
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from approval_svc.decoding import tags
from tests.support.make_media import clip, photo

XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:RDF><rdf:Description>
<dc:title><rdf:Alt><rdf:li>Broken hinge</rdf:li></rdf:Alt></dc:title>
<dc:subject><rdf:Bag><rdf:li>Front door</rdf:li><rdf:li>warranty</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def with_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.XPTitle] = "Broken hinge\0".encode("utf-16-le")
    exif[ExifTags.Base.XPKeywords] = "Front door;warranty\0".encode("utf-16-le")
    return photo(exif=exif)


def with_iptc():
    fields = [(5, b"Broken hinge"), (25, b"Front door"), (25, b"warranty")]
    records = b"".join(bytes([0x1C, 2, key, 0, len(text)]) + text for key, text in fields)
    segment = b"Photoshop 3.0\x008BIM\4\4\0\0" + len(records).to_bytes(4) + records
    return photo(extra=b"\xff\xed" + (len(segment) + 2).to_bytes(2) + segment)


def with_png_text():
    text = PngInfo()
    text.add_text("Title", "Broken hinge")
    text.add_text("Keywords", "Front door, warranty")
    return photo(format="PNG", pnginfo=text)


def with_xmp():
    return photo(xmp=XMP)


def with_video_tags():
    return clip(metadata={"title": "Broken hinge", "keywords": "Front door,warranty"})


@pytest.mark.parametrize("make", [with_exif, with_iptc, with_png_text, with_xmp, with_video_tags])
def test_an_embedded_title_and_keywords_are_suggested(inspect, make):
    suggested = inspect(make(), "Hinge_2.bin").suggested_tags
    assert suggested == ["landscape", "hinge", "2", "broken", "front door", "warranty"]


def test_traits_are_those_of_the_displayed_video(inspect):
    assert inspect(clip(rotation=90, audio=None)).suggested_tags == ["portrait", "silent"]


def test_a_title_that_is_not_utf_8_keeps_its_readable_words(inspect):
    data = clip(metadata={"title": "left ?? right"}).replace(b"left ??", b"left \xff\xfe")
    assert inspect(data).suggested_tags == ["landscape", "left", "right"]


@pytest.mark.parametrize(
    ("filename", "words"),
    [
        ("C:\\Users\\member-1\\Beach-day_2024.JPG", ["beach", "day", "2024"]),
        ('Cafe\u0301 🎉 東京タワー\n"x".mov', ["café", "東京タワー", "x"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("a\0b\ud800c.png", ["a", "b", "c"]),
        (".jpg", []),
    ],
)
def test_a_file_name_gives_its_words(filename, words):
    assert tags.suggest(filename, (1, 1), {}, [], []) == ["square", *words]


def test_positions_among_the_keywords_are_dropped():
    keywords = ["geo:lat=48.85; 48.8584, 2.2945; 48°51'N; exif:model=acmecam; tower"]
    assert tags.suggest("", (1, 1), {}, ["+48.8584+002.2945/"], keywords) == ["square", "tower"]


def test_a_flood_of_keywords_is_bounded_and_storable():
    keywords = [f"{n}\0\udc80{'İ' * 100}" for n in range(200)]
    suggested = tags.suggest("", (1, 2), {"hdr": True}, [], keywords)
    assert suggested[:2] == ["portrait", "hdr"]
    assert (len(suggested), max(map(len, suggested))) == (50, 64)
    assert b"\0" not in "".join(suggested).encode()
