"""A media's transcript and passages, and the search terms that follow from them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSVECTOR, insert

from approval_svc.db.media_rows import MediaRow, this
from approval_svc.db.tables import media, passages, transcripts
from approval_svc.domain import search_terms
from approval_svc.domain.passages import Passage
from approval_svc.domain.states import MatchSource


class Transcript(NamedTuple):
    language: str
    corrected: bool
    version: int
    update_time: datetime
    cues: list[Passage]


def of(table: sa.Table, row: MediaRow) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.tenant_id == row.tenant_id, table.c.media_id == row.media_id)


def read_transcript(conn: sa.Connection, row: MediaRow) -> Transcript | None:
    """In one statement, so that the cues are those of the version."""
    found = conn.execute(
        sa.select(*transcripts.c[Transcript._fields[:-1]], *passages.c[Passage._fields])
        .outerjoin(passages, of(passages, row) & (passages.c.source == MatchSource.SPEECH))
        .where(of(transcripts, row))
        .order_by(passages.c.number)
    ).all()
    if not found:
        return None
    cues = [Passage(each.offset, each.end_offset, each.text) for each in found if each.text]
    first = found[0]
    return Transcript(first.language, first.corrected, first.version, first.update_time, cues)


def write_transcript(
    conn: sa.Connection, row: MediaRow, language: str, cues: Sequence[Passage], *, corrected: bool
) -> None:
    """For a locked row. A model's words replace nothing."""
    values = {"language": language, "corrected": corrected, "update_time": sa.func.now()}
    written = conn.scalar(
        insert(transcripts)
        .values(tenant_id=row.tenant_id, media_id=row.media_id, version=1, **values)
        .on_conflict_do_update(
            constraint=transcripts.primary_key,
            set_=values | {"version": transcripts.c.version + 1},
            where=sa.literal(corrected),
        )
        .returning(transcripts.c.version)
    )
    if written:
        write_passages(conn, row, MatchSource.SPEECH, cues)


def write_passages(
    conn: sa.Connection, row: MediaRow, source: MatchSource, new: Sequence[Passage]
) -> None:
    """For a locked row: replace those from this source."""
    conn.execute(sa.delete(passages).where(of(passages, row), passages.c.source == source))
    if new:
        owner = {"tenant_id": row.tenant_id, "media_id": row.media_id, "source": source}
        conn.execute(
            sa.insert(passages),
            [
                owner
                | each._asdict()
                | {"number": n, "terms": search_terms.of_content([each.text])}
                for n, each in enumerate(new)
            ],
        )
    index(conn, row)


def index(conn: sa.Connection, row: MediaRow) -> None:
    """For a locked row."""
    conn.execute(sa.update(media).where(this(row)).values(content_terms=_terms(conn, row)))


def has_right_terms(conn: sa.Connection, row: MediaRow) -> bool:
    same = media.c.content_terms.is_not_distinct_from(sa.cast(_terms(conn, row), TSVECTOR))
    return bool(conn.scalar(sa.select(same).where(this(row))))


def _terms(conn: sa.Connection, row: MediaRow) -> str | None:
    texts = sa.select(passages.c.text).where(of(passages, row))
    in_order = texts.order_by(passages.c.source, passages.c.number)
    return search_terms.of_content(conn.scalars(in_order).all()) or None
