"""Why each media of a page of results was found: a snippet from each source, and its moment."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import passages
from approval_svc.domain import snippets
from approval_svc.domain.passages import Passage
from approval_svc.domain.snippets import Snippet, Weighted
from approval_svc.domain.states import MatchSource
from approval_svc.library.search_sql import (
    TENANT,
    Rows,
    matches,
    word_parameters,
    word_values,
)

_PASSAGES_READ = 8
# A stray word of the query elsewhere in the media is no place to open it at.
_SHARE_OF_THE_BEST = 0.5


class Match(NamedTuple):
    media_id: UUID
    source: MatchSource
    snippet: Snippet


def explain(
    conn: sa.Connection, rows: Sequence[MediaRow], words: Weighted, *, in_content: bool
) -> list[Match]:
    if not (rows and words):
        return []
    content = _in_content(conn, rows, words) if in_content else {}
    found = []
    for row in rows:
        described = list(_in_description(row, words))
        heard = sorted(content.get(row.media_id, []), key=lambda match: -match.snippet.score)
        least = _SHARE_OF_THE_BEST * max((m.snippet.score for m in described + heard), default=0)
        found += described + [match for match in heard if match.snippet.score >= least]
    return found


def _in_description(row: MediaRow, words: Weighted) -> Iterator[Match]:
    for source, text in (MatchSource.TITLE, row.title), (MatchSource.TAG, ", ".join(row.tags)):
        if snippet := snippets.best([Passage(None, None, text)], words, content=False):
            yield Match(row.media_id, source, snippet)


def _in_content(
    conn: sa.Connection, rows: Sequence[MediaRow], words: Weighted
) -> dict[UUID, list[Match]]:
    best: dict[tuple[UUID, MatchSource], Snippet] = {}
    values = word_values(word for word, _ in words)
    values |= {f"weight_{number}": weight for number, (_, weight) in enumerate(words)}
    values |= {"tenant_id": rows[0].tenant_id, "ids": [row.media_id for row in rows]}
    chosen = conn.execute(_likeliest_passages(len(words)), values)
    # Within a run of neighbours, the number grows as the position does.
    for (media_id, source, _), run in groupby(
        enumerate(chosen), lambda each: (each[1].media_id, each[1].source, each[1].number - each[0])
    ):
        texts = [Passage(each.offset, each.end_offset, each.text) for _, each in run]
        snippet, before = snippets.best(texts, words, content=True), best.get((media_id, source))
        if snippet and (before is None or snippet[:2] > before[:2]):
            best[media_id, source] = snippet
    found = defaultdict(list)
    for (media_id, source), snippet in best.items():
        found[media_id].append(Match(media_id, source, snippet))
    return found


@lru_cache
def _likeliest_passages(words: int) -> Rows:
    """For each media and source, those that have most of the words together with a neighbour."""
    owner = passages.c["media_id", "source"]
    has = [matches(passages.c.terms, word) for word in word_parameters(words)]
    score: sa.ColumnElement[float] = sa.literal(0.0)
    for number, has_word in enumerate(has):
        weight = sa.cast(sa.bindparam(f"weight_{number}"), sa.Float)
        nearby = sa.func.bool_or(has_word).over(
            partition_by=list(owner), order_by=passages.c.number, range_=(-1, 1)
        )
        score += sa.case((has_word, 1.1 * weight), (nearby, weight), else_=0.0)
    scored = (
        sa.select(*owner, *passages.c["number", *Passage._fields], score.label("score"))
        .where(passages.c.tenant_id == TENANT, sa.or_(*has))
        .where(passages.c.media_id == sa.any_(sa.bindparam("ids")))
        .subquery()
    )
    place = sa.func.row_number().over(
        partition_by=[scored.c.media_id, scored.c.source],
        order_by=[scored.c.score.desc(), scored.c.number],
    )
    placed = sa.select(scored, place.label("place")).subquery()
    in_order = placed.c["media_id", "source", "number"]
    return sa.select(placed).where(placed.c.place <= _PASSAGES_READ).order_by(*in_order)
