"""Turns a media's texts into a tsvector, and a query into a tsquery.

Postgres only stores and compares these terms, so results do not depend on its locale. A term holds
letters, digits, marks and symbols, never a quote or a backslash: no text can become syntax.

After a change here, `Reconcile` with `repair` brings existing media up to date.
"""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

# The starts of words are terms of their own, since the index can skip through a common term's
# entries but must read all those of a prefix. Longer starts are rare enough to match as prefixes.
_LONGEST_START = 12
_LONGEST_WORD = 100

# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and emoji variation selectors.
_ACCENTS = re.compile(r"[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\ufe00-\ufe0f]")
# Letters that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
)
# Written without spaces between words: Thai, Lao, Burmese, Khmer, kana, Han. And Hangul, whose
# words run together in compounds.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    r"\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)


def of_media(row: Mapping[str, Any]) -> str:
    """A term's rank grows with its field's weight, and with having a second position."""
    fields = {
        "A": [row["title"]],
        "B": row["tags"],
        "C": [row["filename"]],
        "D": row["suggested_tags"],
    }
    positions: defaultdict[str, set[str]] = defaultdict(set)
    for number, (weight, texts) in enumerate(fields.items()):
        for term, is_whole in _terms(" ".join(texts)):
            positions[term].add(f"{2 * number + 1}{weight}")
            if is_whole:
                positions[term].add(f"{2 * number + 2}{weight}")
    words = (f"'{term}':{','.join(sorted(places))}" for term, places in positions.items())
    return " ".join([*words, *of_filters(row["tags"], row["collection"])])


def of_query(text: str) -> list[str]:
    """The tsquery operands that must all match."""
    operands = []
    for run, unspaced in _runs(text):
        if unspaced:
            operands += [f"'{term}'" for term in _pairs(run) or [run]]
        else:
            operands.append(f"'{run}'" if len(run) <= _LONGEST_START else f"'{run}':*")
    return list(dict.fromkeys(operands))


def of_filters(tags: Iterable[str], collection: str) -> list[str]:
    """Terms that no word can equal, so that one index answers the whole search."""
    labels = [f"tag {_fold(tag)}" for tag in tags]
    if collection:
        labels.append(f"collection {collection}")
    return [f"'#{hashlib.sha256(label.encode()).hexdigest()[:16]}'" for label in labels]


def _terms(text: str) -> Iterator[tuple[str, bool]]:
    """Each term, and whether it is a whole word."""
    for run, unspaced in _runs(text):
        if unspaced:
            yield from ((term, term == run) for term in [*run, *_pairs(run)])
        else:
            yield from ((run[:n], False) for n in range(1, min(len(run), _LONGEST_START + 1)))
            yield run, True


def _runs(text: str) -> Iterator[tuple[str, bool]]:
    """Each word or stretch of unspaced script, and whether it is the latter."""
    for script, characters in groupby(_fold(text), _script):
        run = "".join(characters)
        if script == "spaced":
            yield run[:_LONGEST_WORD], False
        elif script == "unspaced":
            yield run, True
        elif script == "symbol":
            yield from ((symbol, False) for symbol in run)


def _script(character: str) -> str | None:
    category = unicodedata.category(character)
    if category[0] in "LMN":
        return "unspaced" if _UNSPACED.match(character) else "spaced"
    return "symbol" if category == "So" else None


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _fold(text: str) -> str:
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart).translate(_PLAIN_LETTERS))
