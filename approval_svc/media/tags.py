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
    # Letters, numbers and marks. \w leaves marks out, which would cut up Hindi or Thai words.
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() and c != "\ufffd" else " " for c in text)
