"""Turns a media's texts into a tsvector, and a query into a tsquery.

Postgres only stores and compares these terms, so results do not depend on its locale. A term holds
letters, digits, marks, symbols and dots, never a quote or a backslash: no text can become syntax.

A word is stored, and sought, as it is written and in its other spellings. Only ever add spellings:
then each release finds the rows that another wrote. After a change, add a new `CURRENT` and index
the rows that lack it, and workers rebuild them.
"""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# A term of every row that this release has written. An earlier release's write drops it.
CURRENT = "#2"

# The starts of words are terms of their own, since the index can skip through a common term's
# entries but must read all those of a prefix. Longer starts are rare enough to match as prefixes.
_LONGEST_START = 12
_LONGEST_WORD = 100
# In what is said or shown, nearly every shorter start would match something.
_SHORTEST_START_IN_CONTENT = 4
# A tsvector holds 1 MB, and positions up to this one. Some of that is left for the title.
_CONTENT_BYTES, _LAST_POSITION, _POSITIONS_KEPT = 600_000, 16_383, 16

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
# What Arabic, Persian, Urdu and Kurdish keyboards and spellers put for the same letter.
_ARABIC_LETTERS = {
    "\u0627": "\u0671\u0672\u0673",  # alef
    "\u0643": "\u06a9\u06aa",  # kaf
    "\u0647": "\u0629\u06be\u06c1\u06c3\u06d5",  # heh
    "\u064a": "\u0649\u06cc\u06cd\u06d0\u06d2",  # yeh
}
_USUAL_FORMS = str.maketrans(
    {variant: usual for usual, variants in _ARABIC_LETTERS.items() for variant in variants}
    | dict.fromkeys("`\u02b9\u02bb\u02bc\u02bd\u02be\u02bf\u05f3\u2018\u2019\u201b\u2032", "'")
    | dict.fromkeys("\u00b7\u058a\u05be\u05f4\u2010\u2012\u2013\u2212", "-")
    | {"\u066b": "."}
)
# Stretching, the dagger alef, and the signs of recitation.
_ARABIC_ORNAMENTS = re.compile(r"[\u0610-\u061a\u0640\u0670\u06d6-\u06ed]")
# Joiners, soft hyphens and marks of direction.
_INVISIBLE = re.compile(r"[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_DOT_IN_INITIALS = re.compile(r"(?<=\b[^\W\d])\.(?=[^\W\d]\b)")
_DOT_OUTSIDE_NUMBER = re.compile(r"(?<!\d)\.|\.(?!\d)")
_V_OF_VERSION = re.compile(r"(?<![^\W_])v(?=\d+\.\d)")


class Word(NamedTuple):
    """A word of a query: for each spelling, the terms that must all be there."""

    ways: list[tuple[str, ...]]

    @property
    def tsquery(self) -> str:
        return f"({' | '.join(' & '.join(map(_operand, way)) for way in self.ways)})"

    @property
    def parts(self) -> frozenset[str]:
        return frozenset(term for way in self.ways for term in way)

    @property
    def substance(self) -> float:
        """From 0.2 to 1. Short words are the common ones, even where too few media show that."""
        shortest = min(("".join(way) for way in self.ways), key=len)
        is_plain = shortest.isalpha() and not _UNSPACED.search(shortest)
        return min(len(shortest), 5) / 5 if is_plain else 1


class Query(NamedTuple):
    # A tsquery, or empty for everything.
    must_match: str
    # A media's score is the sum of its ranks by these tsqueries.
    rankings: list[str]
    words: list[Word]
    # The part of `must_match` that comes from tags and the collection.
    labels: str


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
        spellings = (each for word in " ".join(texts).split() for each in _stored_spellings(word))
        for term, is_whole in _terms(" ".join(spellings)):
            positions[term].add(f"{2 * number + 1}{weight}")
            if is_whole:
                positions[term].add(f"{2 * number + 2}{weight}")
    words = (f"'{term}':{','.join(sorted(places))}" for term, places in positions.items())
    labels = (term for terms in _labels(row["tags"], row["collection"]) for term in terms)
    return " ".join([*words, *labels, CURRENT])


def of_content(texts: Iterable[str]) -> str:
    """What is said or shown, with the words' positions, so that a phrase outranks its parts."""
    positions: dict[str, list[int]] = {}
    size = 0
    words = (word for text in texts for word in text.split())
    for position, word in enumerate(words, 1):
        for term in in_word(word, content=True):
            places = positions.setdefault(term, [])
            if len(places) < _POSITIONS_KEPT:
                size += 2 if places else len(term.encode()) + 10
                places.append(min(position, _LAST_POSITION))
        if size > _CONTENT_BYTES:
            break
    return " ".join(f"'{term}':{','.join(map(str, at))}" for term, at in positions.items())


def in_word(word: str, *, content: bool) -> frozenset[str]:
    """The terms by which one word of a text is found."""
    return _in_word(word, _SHORTEST_START_IN_CONTENT if content else 1)


@lru_cache(maxsize=8192)
def _in_word(word: str, shortest_start: int) -> frozenset[str]:
    is_plain = word.isascii() and word.isalnum()
    spellings = word.lower() if is_plain else " ".join(_stored_spellings(word))
    return frozenset(term for term, _ in _terms(spellings, shortest_start))


def among(terms: frozenset[str], sought: frozenset[str]) -> frozenset[str]:
    """Those terms of a query that Postgres would find."""
    long = [each for each in sought if len(each) > _LONGEST_START]
    return (terms & sought).union(each for each in long if any(t.startswith(each) for t in terms))


def of_query(
    text: str, tags: Iterable[str], collection: str, *, match_any: bool = False
) -> Query | None:
    """None if the text is all punctuation, which nothing matches."""
    words = [Word(ways) for word in text.split() if (ways := _ways_to_match(word))]
    if text.strip() and not words:
        return None
    if match_any:
        words = [part for word in words for part in _split_unspaced(word)]
    labels = [f"({' | '.join(choices)})" for choices in _labels(tags, collection)]
    any_term = [term for (ways,) in words for way in ways for term in way]
    # Counting these again puts "Tshirt" above "The shirt" in a search for t-shirt.
    joined = [term for (ways,) in words for term in min(reversed(ways), key=len)]
    rankings = (" | ".join(map(_operand, terms)) for terms in (any_term, joined) if terms)
    return Query(
        must_match=" & ".join([*(word.tsquery for word in words), *labels]),
        rankings=_distinct(rankings),
        words=list({word.tsquery: word for word in words}.values()),
        labels=" & ".join(labels),
    )


def _split_unspaced(word: Word) -> list[Word]:
    """A whole question in Chinese is one run, of which some pairs will do."""
    terms = word.ways[0]
    return [Word([(term,)]) for term in terms] if any(map(_UNSPACED.match, terms)) else [word]


def _ways_to_match(word: str) -> list[tuple[str, ...]]:
    return _distinct(way for each in _spellings(word) if (way := tuple(_sought(each))))


def _sought(spelling: str) -> Iterator[str]:
    for run, unspaced in _runs(spelling):
        yield from (unspaced and _pairs(run)) or [run]


def _operand(term: str) -> str:
    return f"'{term}'" if len(term) <= _LONGEST_START else f"'{term}':*"


def _labels(tags: Iterable[str], collection: str) -> list[list[str]]:
    """For each, terms that no word can equal, so that one index answers the whole search."""
    labels = [[f"tag {_fold(tag)}", f"tag {_INVISIBLE.sub('', _usual(tag))}"] for tag in tags]
    if collection:
        labels.append([f"collection {collection}"])
    return [
        [f"'#{hashlib.sha256(label.encode()).hexdigest()[:16]}'" for label in _distinct(spellings)]
        for spellings in labels
    ]


def _spellings(word: str) -> list[str]:
    """From the one that all punctuation splits to the one that the least does."""
    usual = _usual(word)
    parts = _hyphenated_parts(usual)
    apart, together = " ".join(parts), "".join(parts)
    split = [each.replace(".", " ") for each in (_fold(word), usual)]
    return _distinct([*split, apart, together, _V_OF_VERSION.sub("", apart)])


def _stored_spellings(word: str) -> list[str]:
    """Also those of a compound inside a longer one, as in "usb-wi-fi-stick" or "l'o'clock"."""
    parts = _hyphenated_parts(_usual(word).replace("'", "-"))
    inner = ["".join(parts[n : n + size]) for size in (2, 3) for n in range(len(parts) - size + 1)]
    spellings = [*_spellings(word), *inner]
    return _distinct([*spellings, *(each.replace(".", " ") for each in spellings)])


def _hyphenated_parts(usual: str) -> list[str]:
    """With no apostrophes, and no dots but those of numbers."""
    text = _DOT_IN_INITIALS.sub("-", _INVISIBLE.sub("", usual)).replace("'", "")
    return _DOT_OUTSIDE_NUMBER.sub(" ", text).split("-")


def _usual(text: str) -> str:
    """Folded, with one form of each letter, digit, apostrophe and hyphen."""
    # Folding would turn an acute accent that stands for an apostrophe into a space.
    letters = _ARABIC_ORNAMENTS.sub("", _fold(text.replace("\u00b4", "'"))).translate(_USUAL_FORMS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), letters)


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def _terms(spelling: str, shortest_start: int = 1) -> Iterator[tuple[str, bool]]:
    """Each term, and whether it is a whole word."""
    for run, unspaced in _runs(spelling):
        if unspaced:
            yield from ((term, term == run) for term in [*run, *_pairs(run)])
        else:
            lengths = range(shortest_start, min(len(run), _LONGEST_START + 1))
            yield from ((run[:n], False) for n in lengths)
            yield run, True


def _runs(spelling: str) -> Iterator[tuple[str, bool]]:
    """Each word or stretch of unspaced script, and whether it is the latter."""
    for script, characters in groupby(spelling, _script):
        run = "".join(characters)
        if script == "spaced":
            yield run[:_LONGEST_WORD], False
        elif script == "unspaced":
            yield run, True
        elif script == "symbol":
            yield from ((symbol, False) for symbol in run)


def _script(character: str) -> str | None:
    category = unicodedata.category(character)
    if category[0] in "LMN" or character == ".":
        return "unspaced" if _UNSPACED.match(character) else "spaced"
    return "symbol" if category == "So" else None


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _fold(text: str) -> str:
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart).translate(_PLAIN_LETTERS))
