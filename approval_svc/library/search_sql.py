"""What the statements of a search share. They are kept, and take a search as parameters, since
building one takes longer than running it.
"""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY

from approval_svc.db.media_rows import COLUMNS, in_state
from approval_svc.db.tables import HAS_CONTENT, media
from approval_svc.domain import search_terms
from approval_svc.domain.states import MediaState

FIRST_ID, LAST_ID = UUID(int=0), UUID(int=2**128 - 1)
# As media_by_content_term has it.
ALL_TERMS = media.c.search_terms.op("||")(media.c.content_terms)

TENANT, MUST_MATCH = (
    sa.bindparam("tenant_id", type_=sa.Text),
    sa.bindparam("must_match", type_=TSQUERY),
)
OLDEST, END = sa.bindparam("oldest", type_=sa.Uuid), sa.bindparam("end", type_=sa.Uuid)
MOST = sa.bindparam("most", type_=sa.Integer)
AFTER = sa.tuple_(
    sa.bindparam("after_score", type_=sa.BigInteger), sa.bindparam("after_id", type_=sa.Uuid)
)
APPROVED = (media.c.tenant_id == TENANT) & in_state(MediaState.APPROVED)
WITH_CONTENT = sa.and_(media.c.tenant_id == TENANT, sa.text(HAS_CONTENT))

Rows = sa.Select[*tuple[Any, ...]]


def matches(
    terms: sa.ColumnElement[str], tsquery: str | sa.ColumnElement[str]
) -> sa.ColumnElement[bool]:
    return terms.bool_op("@@")(sa.cast(tsquery, TSQUERY))


def best_rows(scored: sa.Select[UUID, int], goes_on: bool) -> Rows:
    """The next best of some media_id and score, as whole rows with their score."""
    among = scored.offset(0).subquery()
    ranked = sa.select(among).order_by(among.c.score.desc(), among.c.media_id.desc()).limit(MOST)
    if goes_on:
        ranked = ranked.where(sa.tuple_(among.c.score, among.c.media_id) < AFTER)
    top = ranked.subquery()
    return (
        sa.select(*COLUMNS, top.c.score)
        .join_from(top, media, (media.c.tenant_id == TENANT) & (media.c.media_id == top.c.media_id))
        .order_by(top.c.score.desc(), top.c.media_id.desc())
    )


def next_best(after: tuple[int, UUID] | None, limit: int) -> dict[str, object]:
    """The values of AFTER and MOST."""
    score, media_id = after or (None, None)
    return {"after_score": score, "after_id": media_id, "most": limit}


def word_parameters(count: int) -> list[sa.BindParameter[str]]:
    return [sa.bindparam(f"word_{number}") for number in range(count)]


def word_values(words: Iterable[search_terms.Word]) -> dict[str, object]:
    return {f"word_{number}": word.tsquery for number, word in enumerate(words)}
