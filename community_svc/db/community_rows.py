"""Reads communities."""

import sqlalchemy as sa

from community_svc.db.tables import communities
from shared.db.rows import Row
from shared.errors import ErrorReason, not_found


def named(tenant_id: str, community_id: str) -> sa.ColumnElement[bool]:
    return (communities.c.tenant_id == tenant_id) & (communities.c.community_id == community_id)


def read(conn: sa.Connection, tenant_id: str, community_id: str) -> Row:
    query = sa.select(communities).where(named(tenant_id, community_id))
    if community := conn.execute(query).one_or_none():
        return community
    raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)
