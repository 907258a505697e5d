"""A search with `match_any`: a media scores for each word that it has, and more for a rare one.

Nearly all media have one of a question's words, so only likely ones are scored. These are the
newest, which also show how common each word is. The indexes add those with a rare word, and those
with a rare combination of words.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated
from uuid import UUID

import sqlalchemy as sa
from pydantic import Field

from approval_svc.db import series
from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import media
from approval_svc.domain.search_terms import Query, Word
from approval_svc.library.content_search import COMMON_MATCHES, SAMPLE_ROWS
from approval_svc.library.search_sql import (
    ALL_TERMS,
    APPROVED,
    TENANT,
    WITH_CONTENT,
    best_rows,
    matches,
    next_best,
)
from shared.db.paging import Page, PageRequest, TokenInt

_MOST_WORDS = 24
_PAIRED_WORDS, _COMBINED_WORDS = 4, 8
_NEWEST_OF_EACH = 100
_TITLE_BONUS = 1.25

_Weight = Annotated[int, Field(ge=0, lt=100_000)]


class Question:
    def __init__(self, conn: sa.Connection, tenant_id: str, query: Query) -> None:
        self._conn = conn
        self._values: dict[str, object] = {"tenant_id": tenant_id}
        self._labels = query.labels
        self.words = sorted(query.words, key=lambda word: -word.substance)[:_MOST_WORDS]
        self._newest = (
            sa.select(media.c.media_id)
            .where(APPROVED)
            .order_by(media.c.media_id.desc())
            .limit(SAMPLE_ROWS)
        )
        self._sample = self._take_sample()
        self.weights = [self._weight(index, word) for index, word in enumerate(self.words)]

    def answer(self, page: PageRequest) -> Page[MediaRow]:
        after = None
        if position := page.position(tuple[tuple[*[_Weight] * len(self.words)], TokenInt, UUID]):  # type: ignore[misc]
            # The first page's weights, so that new media do not reorder the rest.
            self.weights, after = list(position[0]), position[1:]
        values = self._values | next_best(after, page.size + 1)
        rows = self._conn.execute(best_rows(self._scored(), bool(after)), values).all()
        if len(rows) <= page.size:
            return Page(rows, "")
        last = rows[page.size - 1]
        return Page(rows[: page.size], page.token_for([self.weights, last.score, last.media_id]))

    def _take_sample(self) -> list[tuple[Sequence[bool], int]]:
        """How many of the newest media have which of the words and, last, the labels."""
        terms = self._newest.with_only_columns(_terms().label("terms")).subquery().c.terms
        labelled = matches(terms, self._labels) if self._labels else sa.true()
        has = [*(matches(terms, word.tsquery) for word in self.words), labelled]
        rows = sa.select(*(each.label(f"has_{n}") for n, each in enumerate(has))).subquery()
        counted = self._conn.execute(
            sa.select(rows, sa.func.count()).group_by(*rows.c), self._values
        )
        return [(row[:-1], row[-1]) for row in counted]

    def _count(self, *indexes: int) -> int:
        return sum(count for has, count in self._sample if all(has[index] for index in indexes))

    def _weight(self, index: int, word: Word) -> int:
        rarity = math.log(1 + self._count() / (self._count(index) + 0.5))
        return 1 + round(1000 * rarity * word.substance)

    def _probes(self) -> list[str]:
        """The tsqueries that the newest media answer too seldom."""
        if self._count() < SAMPLE_ROWS:
            return []
        rarest = sorted(range(len(self.words)), key=lambda index: -self.weights[index])
        # A word that the sample lacks may be a slip, which would spoil every combination.
        known = [index for index in rarest if self._count(index)][:_COMBINED_WORDS]
        groups = {
            *((index,) for index in rarest),
            *combinations(rarest[:_PAIRED_WORDS], 2),
            *(tuple(known[:size]) for size in range(2, len(known) + 1)),
        }
        return [
            " & ".join(filter(None, [*(self.words[i].tsquery for i in group), self._labels]))
            for group in sorted(groups)
            if self._count(*group, -1) < COMMON_MATCHES
        ]

    def _scored(self) -> sa.Select[UUID, int]:
        sources = [self._newest]
        for tsquery in self._probes():
            for wanted in (
                APPROVED & matches(media.c.search_terms, tsquery),
                WITH_CONTENT & matches(ALL_TERMS, tsquery),
            ):
                # OFFSET keeps the planner from walking the media by id.
                ids = sa.select(media.c.media_id).where(wanted).offset(0).subquery().c.media_id
                sources.append(sa.select(ids).order_by(ids.desc()).limit(_NEWEST_OF_EACH))
        likely = sa.func.array(
            sa.union(*(each.correlate(None) for each in sources)).scalar_subquery()
        )
        rows = (
            sa.select(media.c.media_id, media.c.search_terms, _terms().label("terms"))
            .where(APPROVED, media.c.media_id == sa.any_(likely))
            .where(series.is_current(TENANT, media.c))
            .offset(0)
            .subquery()
        )
        score: sa.ColumnElement[int] = sa.cast(0, sa.BigInteger)
        for word, weight in zip(self.words, self.weights, strict=True):
            score += sa.case(
                (matches(rows.c.search_terms, word.tsquery), round(weight * _TITLE_BONUS)),
                (matches(rows.c.terms, word.tsquery), weight),
                else_=0,
            )
        any_word = f"({' | '.join(word.tsquery for word in self.words)})"
        needed = matches(rows.c.terms, " & ".join(filter(None, [any_word, self._labels])))
        return sa.select(rows.c.media_id, score.label("score")).where(needed)


def _terms() -> sa.ColumnElement[str]:
    """As a subquery's column, this is unpacked once and not once for each word."""
    return sa.func.coalesce(ALL_TERMS, media.c.search_terms)
