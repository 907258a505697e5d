"""The second part of a search: media that match with the help of what is said or shown in them.

Their terms are many, and slow to read. So matches are ranked 200 at a time, newest first. They come
from the index, unless they are more than that and common among the newest media, which are scanned.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY

from approval_svc.db import series
from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import media
from approval_svc.domain import search_terms
from approval_svc.library.search_sql import (
    ALL_TERMS,
    END,
    FIRST_ID,
    MOST,
    MUST_MATCH,
    OLDEST,
    TENANT,
    WITH_CONTENT,
    Rows,
    best_rows,
    matches,
    next_best,
    word_parameters,
    word_values,
)

SAMPLE_ROWS = 1000
COMMON_MATCHES = 10
RANKED_TOGETHER = 200


class Stretch(NamedTuple):
    """The media with ids from `oldest` up to, and not including, `end`."""

    oldest: UUID
    end: UUID
    by_index: bool


class ContentQuery:
    def __init__(self, conn: sa.Connection, tenant_id: str, terms: search_terms.Query) -> None:
        self._conn = conn
        self._words = terms.words
        self._values = {"tenant_id": tenant_id, "must_match": terms.must_match}
        self._ids: dict[Stretch, Sequence[UUID]] = {}

    def window_before(self, end: UUID) -> Stretch:
        window, ids = Stretch(FIRST_ID, end, by_index=True), self._find(_any, FIRST_ID, end)
        if len(ids) == RANKED_TOGETHER:
            ids = self._find(_scan, FIRST_ID, end)
            if by_index := len(ids) < COMMON_MATCHES:
                ids = self._find(_look_up, FIRST_ID, end)
            is_all = by_index and len(ids) < RANKED_TOGETHER
            window = Stretch(FIRST_ID if is_all else ids[-1], end, by_index)
        self._ids[window] = ids
        return window

    def best(
        self, window: Stretch, after: tuple[int, UUID] | None, limit: int
    ) -> Sequence[MediaRow]:
        if (ids := self._ids.get(window)) is None:
            # From a page token. More may have been approved since, but a token is anyone's to make.
            ids = self._find(_look_up if window.by_index else _scan, *window[:2], spare=2)
        if not ids:
            return []
        values = self._values | next_best(after, limit) | word_values(self._words)
        values |= {"ids": list(ids), "words": " & ".join(each.tsquery for each in self._words)}
        return self._conn.execute(_ranked(len(self._words), bool(after)), values).all()

    def _find(
        self, query: Callable[[], sa.Select[UUID]], oldest: UUID, end: UUID, spare: int = 1
    ) -> Sequence[UUID]:
        sample = SAMPLE_ROWS if oldest == FIRST_ID else 2 * SAMPLE_ROWS
        values = {"oldest": oldest, "end": end, "most": spare * RANKED_TOGETHER, "sample": sample}
        return self._conn.scalars(query(), self._values | values).all()


@lru_cache
def _ranked(words: int, goes_on: bool) -> Rows:
    # A word in the title or tags counts for more than any closeness of the words elsewhere.
    rank: sa.ColumnElement[float] = sa.func.ts_rank(
        media.c.content_terms, sa.cast(sa.bindparam("words"), TSQUERY)
    )
    for word in word_parameters(words):
        rank += sa.cast(matches(media.c.search_terms, word), sa.Integer)
    scored = sa.select(media.c.media_id, sa.cast(rank * 1_000_000, sa.BigInteger).label("score"))
    named = media.c.media_id == sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.Uuid)))
    return best_rows(scored.where(WITH_CONTENT, named, series.is_current(TENANT, media.c)), goes_on)


@cache
def _scan() -> sa.Select[UUID]:
    newest = (
        sa.select(media.c.media_id, media.c.search_terms, media.c.content_terms)
        .where(WITH_CONTENT, media.c.media_id >= OLDEST, media.c.media_id < END)
        .order_by(media.c.media_id.desc())
        .limit(sa.bindparam("sample", type_=sa.Integer))
        .subquery()
    )
    both = newest.c.search_terms.op("||")(newest.c.content_terms)
    found = sa.select(newest.c.media_id).where(_needs_content(both, newest.c.search_terms))
    return found.order_by(newest.c.media_id.desc()).limit(MOST)


@cache
def _any() -> sa.Select[UUID]:
    """In no order, and so without reading every match."""
    wanted = WITH_CONTENT, _needs_content(ALL_TERMS, media.c.search_terms)
    # MATERIALIZED keeps the planner from walking the media, by id or in hope of early matches.
    found = sa.select(media.c.media_id).where(*wanted).cte().prefix_with("MATERIALIZED")
    return sa.select(found).where(found.c.media_id >= OLDEST, found.c.media_id < END).limit(MOST)


@cache
def _look_up() -> sa.Select[UUID]:
    return _any().order_by(_any().selected_columns.media_id.desc())


def _needs_content(
    all_terms: sa.ColumnElement[str], search_terms: sa.ColumnElement[str]
) -> sa.ColumnElement[bool]:
    """The others were in the first part."""
    return matches(all_terms, MUST_MATCH) & ~matches(search_terms, MUST_MATCH)
