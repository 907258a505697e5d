"""Ranked search of approved media, on the rows that hold the state.

To rank every match of a common word would take longer as the library grows. So a search looks at
the newest media first. If it matches many of those, they are ranked and paged through by
themselves, and then the next oldest. If not, the index finds all remaining matches at once.

Media that match only with what is said or shown in them come after all of these.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY

from approval_svc.db import series
from approval_svc.db.media_rows import COLUMNS, MediaRow, in_state
from approval_svc.db.tables import media
from approval_svc.domain import search_terms
from approval_svc.domain.states import MediaState
from approval_svc.library.content_search import (
    FIRST_ID,
    LAST_ID,
    ContentQuery,
    Stretch,
    with_content,
)
from approval_svc.library.matches import Match, explain
from approval_svc.library.questions import Question
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, TokenInt

WINDOW_ROWS = 5000
COMMON_MATCHES = 50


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
        self._tenant_id = tenant_id
        self._approved = (media.c.tenant_id == tenant_id) & in_state(MediaState.APPROVED)
        self._terms = terms
        self._has_content: bool | None = None if terms.words else False

    def has_content(self) -> bool:
        """Whether any media has words that are said or shown, and the query has words."""
        if self._has_content is None:
            self._has_content = bool(self._conn.scalar(sa.select(self._any_content())))
        return self._has_content

    def _any_content(self) -> sa.ScalarSelect[UUID]:
        found = sa.select(media.c.media_id).where(with_content(self._tenant_id))
        return found.order_by(media.c.media_id.desc()).limit(1).scalar_subquery()

    def window_before(self, end: UUID) -> _Window:
        newest = self._newest_before(end)
        oldest = newest.with_only_columns(media.c.media_id).offset(WINDOW_ROWS - 1).limit(1)
        # Together, so that a library with no transcripts pays no round trip for them.
        both = sa.select(oldest.scalar_subquery(), self._any_content())
        oldest_id, content_id = self._conn.execute(both).one()
        self._has_content = bool(content_id and self._terms.words)
        if oldest_id:
            sample = newest.limit(WINDOW_ROWS).subquery()
            last_needed = sa.select(sample.c.media_id).where(self._matches(sample))
            if self._conn.scalar(last_needed.offset(COMMON_MATCHES - 1).limit(1)):
                return _Window(oldest_id, end)
        return _Window(FIRST_ID, end)

    def best(
        self, window: _Window, after: tuple[int, UUID] | None, limit: int
    ) -> Sequence[MediaRow]:
        rows = self._newest_before(window.end)
        if window.oldest == FIRST_ID:
            among = rows.order_by(None).subquery()
        else:
            # OFFSET keeps the terms out of this scan, and so the planner off their index.
            among = rows.where(media.c.media_id >= window.oldest).offset(0).subquery()
        score = self._score(among).label("score")
        ranked = sa.select(among.c.media_id, score).where(self._matches(among))
        ranked = ranked.where(series.is_current(self._tenant_id, among.c))
        if after:
            bound = sa.tuple_(sa.literal(after[0], sa.BigInteger), sa.literal(after[1]))
            ranked = ranked.where(sa.tuple_(score, among.c.media_id) < bound)
        top = ranked.order_by(score.desc(), among.c.media_id.desc()).limit(limit).subquery()
        return self._conn.execute(
            sa.select(*COLUMNS, top.c.score)
            .join_from(top, media, self._approved & (media.c.media_id == top.c.media_id))
            .order_by(top.c.score.desc(), top.c.media_id.desc())
        ).all()

    def _newest_before(self, end: UUID) -> sa.Select[UUID, str, UUID, int]:
        return (
            sa.select(media.c.media_id, media.c.search_terms, media.c.series_id, media.c.cut)
            .where(self._approved, media.c.media_id < end)
            .order_by(media.c.media_id.desc())
        )

    def _matches(self, rows: sa.Subquery) -> sa.ColumnElement[bool]:
        if not self._terms.must_match:
            return sa.true()
        return rows.c.search_terms.bool_op("@@")(sa.cast(self._terms.must_match, TSQUERY))

    def _score(self, rows: sa.Subquery) -> sa.ColumnElement[int]:
        """A whole number, so that a page token holds it exactly."""
        score: sa.ColumnElement[int] = sa.cast(0, sa.BigInteger)
        for ranking in self._terms.rankings:
            rank = sa.func.ts_rank(rows.c.search_terms, sa.cast(ranking, TSQUERY))
            score += sa.cast(rank * 1_000_000, sa.BigInteger)
        return score
