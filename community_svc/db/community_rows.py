"""Reads communities."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from community_svc.db.tables import communities
from community_svc.domain.terms import Address, Terms
from shared.db.rows import Row
from shared.errors import ErrorReason, not_found


def named(tenant_id: str, community_id: str) -> sa.ColumnElement[bool]:
    return (communities.c.tenant_id == tenant_id) & (communities.c.community_id == community_id)


def read(conn: sa.Connection, tenant_id: str, community_id: str) -> Row:
    query = sa.select(communities).where(named(tenant_id, community_id))
    if community := conn.execute(query).one_or_none():
        return community
    raise not_found(ErrorReason.COMMUNITY_NOT_FOUND)


def terms(conn: sa.Connection, tenant_id: str, community_id: str) -> Terms:
    """They hold until the commit, so whoever opens a gate next finds this transaction's posts."""
    query = sa.select(communities).where(named(tenant_id, community_id))
    return terms_of(conn.execute(query.with_for_update(read=True)).one()._asdict())


def terms_of(row: Mapping[str, Any]) -> Terms:
    stored = Terms(**{name: row[name] for name in Terms._fields})
    return stored._replace(mirrors=tuple(Address(*each) for each in stored.mirrors))
