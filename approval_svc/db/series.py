"""A series is a first cut, and the media that name it in `series_id`."""

from typing import Any
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import media

_later = media.alias("later")


def id_of(row: MediaRow) -> UUID:
    series_id: UUID = row.series_id or row.media_id
    return series_id


def cuts_of(tenant_id: str, series_id: UUID) -> sa.ColumnElement[bool]:
    first = (media.c.media_id == series_id) & media.c.series_id.is_(None)
    return (media.c.tenant_id == tenant_id) & (first | (media.c.series_id == series_id))


def is_current(tenant_id: sa.ColumnElement[str], approved: Any) -> sa.ColumnElement[bool]:
    """Whether no later cut is approved, for columns with media_id, series_id and cut."""
    return ~sa.exists().where(
        _later.c.tenant_id == tenant_id,
        _later.c.series_id.is_not(None),
        _later.c.series_id == sa.func.coalesce(approved.series_id, approved.media_id),
        _later.c.cut > approved.cut,
        _later.c.state == sa.literal_column("'APPROVED'"),
    )
