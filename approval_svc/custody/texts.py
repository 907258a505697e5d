"""All that people wrote about a media or models read in it, which goes with its purge."""

import sqlalchemy as sa

from approval_svc.db import likeness
from approval_svc.db.content import of
from approval_svc.db.media_rows import MediaRow, this
from approval_svc.db.tables import (
    comments,
    lookalikes,
    media,
    passages,
    sketch_keys,
    sketches,
    transcripts,
)

_NO_TEXTS = {
    **dict.fromkeys(["filename", "title", "sha256"], ""),
    **dict.fromkeys(["review_note", "reopen_reason", "delete_reason"], ""),
    **dict.fromkeys(["tags", "suggested_tags", "references", "sign_offs"], ()),
    "carried_words": {},
}
# Each has tenant_id and media_id.
_TABLES = (comments, transcripts, passages, sketches, sketch_keys, lookalikes)


def remove(conn: sa.Connection, row: MediaRow) -> None:
    """For a row that the transaction has locked."""
    conn.execute(sa.update(media).where(this(row)).values(content_terms=None, **_NO_TEXTS))
    for table in _TABLES:
        conn.execute(sa.delete(table).where(of(table, row)))
    conn.execute(sa.delete(lookalikes).where(likeness.naming(row)))


def remain(conn: sa.Connection, row: MediaRow) -> bool:
    """Release 0.1 purges only the texts that it knows."""
    in_tables = sa.or_(*(sa.exists().where(of(table, row)) for table in _TABLES))
    return any(getattr(row, name) for name in _NO_TEXTS) or bool(conn.scalar(sa.select(in_tables)))
