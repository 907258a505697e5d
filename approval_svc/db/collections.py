"""Reads the rules of a collection."""

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRow
from approval_svc.db.tables import collections, media
from approval_svc.domain.rules import Rules
from shared.db.rows import Row


def named(tenant_id: str, collection_id: str) -> sa.ColumnElement[bool]:
    return (collections.c.tenant_id == tenant_id) & (collections.c.collection_id == collection_id)


def read(conn: sa.Connection, tenant_id: str, collection_id: str) -> Row | None:
    return conn.execute(sa.select(collections).where(named(tenant_id, collection_id))).one_or_none()


def rules_in(collection: Row | None) -> Rules:
    return Rules(*(getattr(collection, name) for name in Rules._fields)) if collection else Rules()


def rules_for(conn: sa.Connection, row: MediaRow) -> Rules:
    return rules_in(read(conn, row.tenant_id, row.collection) if row.collection else None)


def may_review(actor_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """`Rules.require_reviewer`, as a condition on media."""
    own = collections.c.forbid_self_review & (media.c.uploader_id == actor_id)
    sign_off = sa.func.jsonb_build_object(sa.literal_column("'reviewer_id'"), actor_id)
    signed = media.c.sign_offs.contains(sa.func.jsonb_build_array(sign_off)) & (
        sa.func.jsonb_array_length(media.c.sign_offs) < collections.c.required_approvals
    )
    return ~sa.exists().where(
        collections.c.tenant_id == media.c.tenant_id,
        collections.c.collection_id == media.c.collection,
        own | signed,
    )
