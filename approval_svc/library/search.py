"""Ranked search of approved media, on the rows that hold the state.

To rank every match of a common word would take longer as the library grows. So a search looks at
the newest media first. If it matches many of those, they are ranked and paged through by
themselves, and then the next oldest. If not, the index finds all remaining matches at once.

Media that match only with what is said or shown in them come after all of these.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY

from approval_svc.db import series
from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import media
from approval_svc.domain import search_terms
from approval_svc.library.content_search import ContentQuery, Stretch
from approval_svc.library.matches import Match, explain
from approval_svc.library.questions import Question
from approval_svc.library.search_sql import (
    APPROVED,
    END,
    FIRST_ID,
    LAST_ID,
    MUST_MATCH,
    OLDEST,
    TENANT,
    WITH_CONTENT,
    Rows,
    best_rows,
    matches,
    next_best,
)
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, TokenInt

WINDOW_ROWS = 5000
COMMON_MATCHES = 50

_NEWEST = (
    sa.select(*media.c["media_id", "search_terms", "series_id", "cut"])
    .where(APPROVED, media.c.media_id < END)
    .order_by(media.c.media_id.desc())
)
_ANY_CONTENT = (
    sa.select(media.c.media_id).where(WITH_CONTENT).order_by(media.c.media_id.desc()).limit(1)
)


class _Window(NamedTuple):
    """The media with ids from `oldest` up to, and not including, `end`."""

    oldest: UUID
    end: UUID


class Wanted(NamedTuple):
    text: str
    tags: Sequence[str]
    collection: str
    match_any: bool


_After = tuple[TokenInt, UUID]
_Position = tuple[_Window | Stretch, _After]


def search(
    db: Database, tenant_id: str, wanted: Wanted, page: PageRequest
) -> tuple[Page[MediaRow], list[Match]]:
    terms = search_terms.of_query(*wanted[:3], match_any=wanted.match_any)
    with db.connect() as conn:
        if terms and terms.words and wanted.match_any:
            question = Question(conn, tenant_id, terms)
            found = question.answer(page)
            weighted = list(zip(question.words, map(float, question.weights), strict=True))
            return found, explain(conn, found.items, weighted, in_content=True)
        position = page.position(_Position)
        if terms is None:
            return Page([], ""), []
        query = _Query(conn, tenant_id, terms)
        found = _next_page(query, ContentQuery(conn, tenant_id, terms), position, page)
        weighted = [(word, word.substance) for word in terms.words]
        return found, explain(conn, found.items, weighted, in_content=query.has_content())


def _next_page(
    query: "_Query", content: ContentQuery, position: _Position | None, page: PageRequest
) -> Page[MediaRow]:
    found: list[tuple[_Window | Stretch, MediaRow]] = []
    window, after = position or (query.window_before(LAST_ID), None)
    while True:
        part: Any = content if isinstance(window, Stretch) else query
        found += [(window, row) for row in part.best(window, after, page.size + 1 - len(found))]
        if len(found) > page.size:
            window, last = found[page.size - 1]
            token = page.token_for([window, [last.score, last.media_id]])
            return Page([row for _, row in found[: page.size]], token)
        if window.oldest != FIRST_ID:
            window, after = part.window_before(window.oldest), None
        elif part is query and query.has_content():
            window, after = content.window_before(LAST_ID), None
        else:
            return Page([row for _, row in found], "")


class _Query:
    def __init__(self, conn: sa.Connection, tenant_id: str, terms: search_terms.Query) -> None:
        self._conn = conn
        self._terms = terms
        self._values = {"tenant_id": tenant_id, "must_match": terms.must_match}
        self._has_content: bool | None = None if terms.words else False

    def has_content(self) -> bool:
        """Whether any media has words that are said or shown, and the query has words."""
        if self._has_content is None:
            self._has_content = bool(self._conn.scalar(_ANY_CONTENT, self._values))
        return self._has_content

    def window_before(self, end: UUID) -> _Window:
        sizes = {"end": end, "sample": WINDOW_ROWS, "common": COMMON_MATCHES}
        sampled = self._conn.execute(_sample(bool(self._terms.must_match)), self._values | sizes)
        oldest_id, content_id = sampled.one()
        self._has_content = bool(content_id and self._terms.words)
        return _Window(oldest_id or FIRST_ID, end)

    def best(
        self, window: _Window, after: tuple[int, UUID] | None, limit: int
    ) -> Sequence[MediaRow]:
        must_match, rankings = self._terms[:2]
        query = _ranked(window.oldest == FIRST_ID, bool(must_match), len(rankings), bool(after))
        values = self._values | window._asdict() | next_best(after, limit)
        values |= {f"ranking_{number}": each for number, each in enumerate(rankings)}
        return self._conn.execute(query, values).all()


@cache
def _sample(filters: bool) -> sa.Select[UUID, UUID]:
    """The oldest id of a full window in which matches are common, and any media with content."""
    size, common = (sa.bindparam(name, type_=sa.Integer) for name in ("sample", "common"))
    newest = _NEWEST.limit(size).subquery()
    last_needed = sa.select(newest.c.media_id).where(_matches(newest, filters))
    is_common = last_needed.offset(common - 1).limit(1).scalar_subquery().is_not(None)
    oldest = _NEWEST.with_only_columns(media.c.media_id).offset(size - 1).limit(1)
    return sa.select(sa.case((is_common, oldest.scalar_subquery())), _ANY_CONTENT.scalar_subquery())


@cache
def _ranked(by_index: bool, filters: bool, rankings: int, goes_on: bool) -> Rows:
    if by_index:
        among = _NEWEST.order_by(None).subquery()
    else:
        # OFFSET keeps the terms out of this scan, and so the planner off their index.
        among = _NEWEST.where(media.c.media_id >= OLDEST).offset(0).subquery()
    # A whole number, so that a page token holds it exactly.
    score: sa.ColumnElement[int] = sa.cast(0, sa.BigInteger)
    for number in range(rankings):
        ranking = sa.cast(sa.bindparam(f"ranking_{number}"), TSQUERY)
        score += sa.cast(sa.func.ts_rank(among.c.search_terms, ranking) * 1_000_000, sa.BigInteger)
    scored = sa.select(among.c.media_id, score.label("score")).where(_matches(among, filters))
    return best_rows(scored.where(series.is_current(TENANT, among.c)), goes_on)


def _matches(rows: sa.Subquery, filters: bool) -> sa.ColumnElement[bool]:
    return matches(rows.c.search_terms, MUST_MATCH) if filters else sa.true()
