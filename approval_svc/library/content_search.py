"""The second part of a search: media that match with the help of what is said or shown in them.

Their terms are many, and slow to read. So matches are ranked 200 at a time, newest first. They come
from a scan of the newest media if they are common there, and otherwise from the index.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY

from approval_svc.db import series
from approval_svc.db.media_rows import COLUMNS, MediaRow
from approval_svc.db.tables import HAS_CONTENT, media
from approval_svc.domain import search_terms

SAMPLE_ROWS = 1000
COMMON_MATCHES = 10
RANKED_TOGETHER = 200

FIRST_ID, LAST_ID = UUID(int=0), UUID(int=2**128 - 1)
# As media_by_content_term has it.
ALL_TERMS = media.c.search_terms.op("||")(media.c.content_terms)


class Stretch(NamedTuple):
    """The media with ids from `oldest` up to, and not including, `end`."""

    oldest: UUID
    end: UUID
    by_index: bool


def with_content(tenant_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(media.c.tenant_id == tenant_id, sa.text(HAS_CONTENT))


def matches(terms: sa.ColumnElement[str], tsquery: str) -> sa.ColumnElement[bool]:
    return terms.bool_op("@@")(sa.cast(tsquery, TSQUERY))


def best_rows(
    conn: sa.Connection,
    tenant_id: str,
    scored: sa.Select[UUID, int],
    after: tuple[int, UUID] | None,
    limit: int,
) -> Sequence[MediaRow]:
    """The next best of some media_id and score, as whole rows with their score."""
    among = scored.offset(0).subquery()
    ranked = sa.select(among).order_by(among.c.score.desc(), among.c.media_id.desc()).limit(limit)
    if after:
        bound = sa.tuple_(sa.literal(after[0], sa.BigInteger), sa.literal(after[1]))
        ranked = ranked.where(sa.tuple_(among.c.score, among.c.media_id) < bound)
    top = ranked.subquery()
    return conn.execute(
        sa.select(*COLUMNS, top.c.score)
        .join_from(
            top, media, (media.c.tenant_id == tenant_id) & (media.c.media_id == top.c.media_id)
        )
        .order_by(top.c.score.desc(), top.c.media_id.desc())
    ).all()


class ContentQuery:
    def __init__(self, conn: sa.Connection, tenant_id: str, terms: search_terms.Query) -> None:
        self._conn = conn
        self._tenant_id = tenant_id
        self._terms = terms
        self._ids: dict[Stretch, Sequence[UUID]] = {}

    def window_before(self, end: UUID) -> Stretch:
        ids = self._scan(FIRST_ID, end, RANKED_TOGETHER)
        if len(ids) >= COMMON_MATCHES:
            window = Stretch(ids[-1], end, by_index=False)
        else:
            ids = self._look_up(FIRST_ID, end, RANKED_TOGETHER)
            window = Stretch(ids[-1] if len(ids) == RANKED_TOGETHER else FIRST_ID, end, True)
        self._ids[window] = ids
        return window

    def best(
        self, window: Stretch, after: tuple[int, UUID] | None, limit: int
    ) -> Sequence[MediaRow]:
        if (ids := self._ids.get(window)) is None:
            # From a page token. More may have been approved since, but a token is anyone's to make.
            find = self._look_up if window.by_index else self._scan
            ids = find(window.oldest, window.end, 2 * RANKED_TOGETHER)
        if not ids:
            return []
        words = sa.cast(" & ".join(word.tsquery for word in self._terms.words), TSQUERY)
        # A word in the title or tags counts for more than any closeness of the words elsewhere.
        in_title = sum(
            (
                sa.cast(matches(media.c.search_terms, w.tsquery), sa.Integer)
                for w in self._terms.words
            ),
            sa.literal(0),
        )
        rank = in_title + sa.func.ts_rank(media.c.content_terms, words)
        scored = sa.select(
            media.c.media_id, sa.cast(rank * 1_000_000, sa.BigInteger).label("score")
        )
        scored = scored.where(
            with_content(self._tenant_id),
            media.c.media_id == sa.any_(sa.literal(list(ids), sa.ARRAY(sa.Uuid))),
            series.is_current(self._tenant_id, media.c),
        )
        return best_rows(self._conn, self._tenant_id, scored, after, limit)

    def _scan(self, oldest: UUID, end: UUID, limit: int) -> Sequence[UUID]:
        newest = (
            sa.select(media.c.media_id, media.c.search_terms, media.c.content_terms)
            .where(with_content(self._tenant_id))
            .where(media.c.media_id >= oldest, media.c.media_id < end)
            .order_by(media.c.media_id.desc())
            .limit(SAMPLE_ROWS if oldest == FIRST_ID else 2 * SAMPLE_ROWS)
            .subquery()
        )
        both = newest.c.search_terms.op("||")(newest.c.content_terms)
        found = sa.select(newest.c.media_id).where(self._needs_content(both, newest.c.search_terms))
        return self._conn.scalars(found.order_by(newest.c.media_id.desc()).limit(limit)).all()

    def _look_up(self, oldest: UUID, end: UUID, limit: int) -> Sequence[UUID]:
        wanted = with_content(self._tenant_id), self._needs_content(ALL_TERMS, media.c.search_terms)
        # OFFSET keeps the planner from walking the media by id.
        ids = sa.select(media.c.media_id).where(*wanted).offset(0).subquery().c.media_id
        newest = sa.select(ids).where(ids >= oldest, ids < end).order_by(ids.desc()).limit(limit)
        return self._conn.scalars(newest).all()

    def _needs_content(
        self, all_terms: sa.ColumnElement[str], search_terms: sa.ColumnElement[str]
    ) -> sa.ColumnElement[bool]:
        """The others were in the first part."""
        tsquery = self._terms.must_match
        return matches(all_terms, tsquery) & ~matches(search_terms, tsquery)
