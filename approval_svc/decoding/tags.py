"""Suggested tags: the same file under the same name always gets the same ones."""

import re
import unicodedata
from collections.abc import Iterable

MAX_TAGS = 50
MAX_TAG_LENGTH = 64
# Embedded text can be megabytes long.
MAX_TEXT_LENGTH = 4096

# Geotagging programs write positions among the keywords: "geo:lat=48.85", "48.8584, 2.2945".
LOCATION_OR_DEVICE = re.compile(r"^(geo|exif|camera):|\d\.\d{4,}|\d°.*\d['\u2032]", re.IGNORECASE)
# What cameras and phones call their files: a fixed prefix, then a counter or the date and time.
CAMERA_COUNTER = re.compile(
    r"""(?<![^\W_])(
        (IMG[ _-]?E?|DSC[FN _-]?)\d{3,}[A-Z]?
        |(IMGP|IGP|[CR]IMG|MVIMG|MG_|DCP_|PIC[T_]|SAM_|SDC|SANY|HPIM|KIF_|IMAG
        |MVI_|MOV_?|VID[_-]?|MA[HQ]|M2U|PXL_|PANO_|WP_|WIN_|DJI_|GOPR)\d{3,}
        |G[HXLPS\d]\d{6}|P[\dA-C]\d{6}|[LR]\d{7}|\d[A-Z\d]{2}A\d{4}|\d{8}_\d{6,9}
        |^(1\d\d_\d{4}|0\d{4}|C0\d{3}|_[A-Z\d]{3}\d{4})$
    )([_-](WA)?\d{3,}|(_\d\d){3})*(\.MP|\.TS|[~-]\d$|[ ]?\(\d+\)$)?(?![^\W_])""",
    re.IGNORECASE | re.VERBOSE,
)


def decode(text: bytes) -> str:
    """Text whose format names no encoding. Older programs wrote Windows's kind of Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")


def suggest(
    filename: str,
    size: tuple[int, int],
    traits: dict[str, bool],
    titles: Iterable[str],
    keyword_lists: Iterable[str],
) -> list[str]:
    """Traits come first, so that a flood of keywords cannot push them out."""
    width, height = size
    shape = "landscape" if width > height else "portrait" if height > width else "square"
    tags = [shape, *(trait for trait, applies in traits.items() if applies)]
    tags += _words(re.sub(r"^.*[/\\]|\.[A-Za-z0-9]{1,5}$", "", filename, flags=re.DOTALL))
    for title in titles:
        for part in _parts(title):
            tags += _words(part)
    for keywords in keyword_lists:
        tags += (" ".join(_printable(part).split()) for part in _parts(keywords))
    normal = (unicodedata.normalize("NFC", tag.lower())[:MAX_TAG_LENGTH].strip() for tag in tags)
    return list(dict.fromkeys(filter(None, normal)))[:MAX_TAGS]


def _parts(text: str) -> list[str]:
    parts = re.split(r"[,;\n]", text[:MAX_TEXT_LENGTH].replace("\0", ""))
    return [part for part in parts if not LOCATION_OR_DEVICE.search(part.strip())]


def _words(text: str) -> list[str]:
    text = CAMERA_COUNTER.sub(" ", text)
    # Letters, numbers and marks. \w leaves marks out, which would cut up Hindi or Thai words.
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() and c != "\ufffd" else " " for c in text)
