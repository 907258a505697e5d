"""Where in some texts a query's words stand closest together, and the text around them."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from approval_svc.domain import search_terms
from approval_svc.domain.passages import Passage
from approval_svc.domain.search_terms import Word

# How many other words may stand between those of the query.
_SLACK_WORDS = 8
_CHARACTERS_BEFORE, _CHARACTERS = 50, 160

Weighted = Sequence[tuple[Word, float]]


class Snippet(NamedTuple):
    score: float
    # Higher where the words stand closer together.
    closeness: int
    text: str
    offset: timedelta | None


class _Hit(NamedTuple):
    position: int
    passage: int
    # Of the word in its passage's text.
    character: int
    terms: frozenset[str]


def best(passages: Sequence[Passage], words: Weighted, *, content: bool) -> Snippet | None:
    """The passages follow one another, so a phrase may run from one into the next."""
    hits = _hits(passages, frozenset().union(*(word.parts for word, _ in words)), content)
    found: tuple[tuple[float, int], _Hit] | None = None
    for index, first in enumerate(hits):
        seen: set[str] = set()
        for last in hits[index : index + len(words) + _SLACK_WORDS]:
            span = last.position - first.position
            if span > len(words) + _SLACK_WORDS:
                break
            if last.terms <= seen:
                continue
            seen |= last.terms
            score = sum(weight for word, weight in words if any(map(seen.issuperset, word.ways)))
            if score and (found is None or (score, -span) > found[0]):
                found = (score, -span), first
    if found is None:
        return None
    rank, hit = found
    return Snippet(*rank, _around(passages, hit), _moment(passages[hit.passage], hit.character))


def _hits(passages: Sequence[Passage], wanted: frozenset[str], content: bool) -> list[_Hit]:
    hits, position = [], 0
    for number, passage in enumerate(passages):
        character = 0
        for word in passage.text.split():
            character = passage.text.index(word, character)
            if terms := search_terms.among(search_terms.in_word(word, content=content), wanted):
                # A run of unspaced script may be a whole sentence.
                within = min((at for term in terms if (at := word.find(term)) >= 0), default=0)
                inside = 0 if word.isascii() else within
                hits.append(_Hit(position, number, character + inside, terms))
            character += len(word)
            position += 1
    return hits


def _around(passages: Sequence[Passage], hit: _Hit) -> str:
    text = " ".join(passage.text for passage in passages[hit.passage : hit.passage + 3])
    start = max(0, hit.character - _CHARACTERS_BEFORE)
    if start:
        start = text.find(" ", start, hit.character) + 1 or start
    end = start + _CHARACTERS
    if end < len(text) and (space := text.rfind(" ", end - _CHARACTERS_BEFORE, end)) > 0:
        end = space
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _moment(passage: Passage, character: int) -> timedelta | None:
    """A cue's words are taken to be spoken at an even pace."""
    if passage.offset is None or passage.end_offset is None:
        return passage.offset
    moment = passage.offset + (passage.end_offset - passage.offset) * character / len(passage.text)
    return timedelta(milliseconds=moment // timedelta(milliseconds=1))
