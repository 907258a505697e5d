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


def iptc_records(title, *keywords):
    fields = [(5, title), *((25, each) for each in keywords)]
    return b"".join(bytes([0x1C, 2, key, 0, len(text)]) + text for key, text in fields)


def with_iptc(texts=(b"Broken hinge", b"Front door", b"warranty")):
    records = iptc_records(*texts)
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


def iptc_in_a_jpeg(text):
    return with_iptc([b"", text])


def iptc_in_a_tiff(text):
    return photo(format="TIFF", tiffinfo={ExifTags.Base.IPTCNAA: iptc_records(b"", text)})


def text_in_a_png(text):
    info = PngInfo()
    info.add(b"tEXt", b"Keywords\0" + text)
    return photo(format="PNG", pnginfo=info)


def title_in(format):
    def make(text):
        room = "x" * len(text)
        data = clip(format=format, audio=None, metadata={"title": room})
        return data.replace(room.encode(), text)

    return make


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize(
    "make",
    [iptc_in_a_jpeg, iptc_in_a_tiff, text_in_a_png, title_in("avi"), title_in("flv")],
    ids=["jpeg", "tiff", "png", "avi", "flv"],
)
def test_text_that_names_no_encoding_is_read_either_way(inspect, make, encoding):
    assert inspect(make("Tür,Œuvre".encode(encoding))).suggested_tags[-2:] == ["tür", "œuvre"]


@pytest.mark.parametrize(
    "stem",
    [
        "DSC01273",
        "_DSC1273",
        "DSCN1273",
        "DSCF1273",
        "dsc_1273",
        "IMG_1273",
        "IMG_E1273",
        "_MG_1273",
        "IMG1273",
        "MVI_1273",
        "P1011273",
        "GOPR1273",
        "GX011273",
        "DJI_1273",
        "100_1273",
        "00012",
        "C0012",
        "PXL_20240101_120000123.MP",
        "IMG_20240101_120000",
        "VID-20240101-WA0012",
        "20240101_120000",
        "DJI_20240101120000_0012",
        "IMG 1273",
        "DSC-1273",
        "DSC01273a",
        "DSC01273-2",
        "IMG_1273 (1)",
        "IMG_1273~2",
        "_IGP1273",
        "_1011273",
        "PIC_1273",
        "L1001273",
        "3F8A1273",
        "WIN_20240101_12_00_00",
    ],
)
def test_a_cameras_counter_is_no_tag(stem):
    assert tags.suggest(f"{stem}.JPG", (1, 1), {}, [stem], []) == ["square"]


@pytest.mark.parametrize(
    ("filename", "words"),
    [
        ("IMG_1273 broken hinge.jpg", ["broken", "hinge"]),
        ("hinge-DSC01273.jpg", ["hinge"]),
        ("IMG_1273-2-seater.jpg", ["2", "seater"]),
        ("EXPO2024.jpg", ["expo2024"]),
        ("Order 1273.jpg", ["order", "1273"]),
        ("RTX4090_2024.jpg", ["rtx4090", "2024"]),
    ],
)
def test_words_and_numbers_that_a_person_chose_stay(filename, words):
    assert tags.suggest(filename, (1, 1), {}, [], []) == ["square", *words]
