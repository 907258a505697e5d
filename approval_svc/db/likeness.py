"""Sketches of media, and which of them look alike."""

from collections.abc import Collection, Sequence
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from approval_svc.db.content import of
from approval_svc.db.media_rows import COLUMNS, MediaRow, in_state
from approval_svc.db.tables import lookalikes, media, sketch_keys, sketches
from approval_svc.domain.states import INSPECTED, MediaState

_LISTED = 20
_COMPARED = 50
# A key that more media have says little, as that of an app's start page does.
_NEWEST_WITH_A_KEY = 200


def save(
    conn: sa.Connection, row: MediaRow, digest: str, sketch: bytes, keys: Collection[int]
) -> None:
    owner = {"tenant_id": row.tenant_id, "media_id": row.media_id}
    conn.execute(
        insert(sketches).on_conflict_do_nothing(), owner | {"digest": digest, "sketch": sketch}
    )
    if keys:
        rows = [owner | {"key": key} for key in keys]
        conn.execute(insert(sketch_keys).on_conflict_do_nothing(), rows)


def candidates(conn: sa.Connection, row: MediaRow, keys: Collection[int]) -> dict[UUID, bytes]:
    """The sketches that share the most keys, of which the rare ones count most."""
    wanted = sa.func.unnest(sa.literal(list(keys), ARRAY(sa.BigInteger))).column_valued("wanted")
    asked = sa.select(wanted.label("key")).subquery()
    holders = (
        sa.select(sketch_keys.c.media_id)
        .where(sketch_keys.c.tenant_id == row.tenant_id, sketch_keys.c.key == asked.c.key)
        .where(sketch_keys.c.media_id != row.media_id)
        .order_by(sketch_keys.c.media_id.desc())
        .limit(_NEWEST_WITH_A_KEY)
        .lateral()
    )
    share = 1.0 / sa.func.count().over(partition_by=asked.c.key)
    votes = sa.select(holders, share.label("share")).join_from(asked, holders, sa.true()).subquery()
    best = (
        sa.select(votes.c.media_id)
        .group_by(votes.c.media_id)
        .order_by(sa.func.sum(votes.c.share).desc(), votes.c.media_id.desc())
        .limit(_COMPARED)
    )
    query = sa.select(sketches.c.media_id, sketches.c.sketch).where(
        sketches.c.tenant_id == row.tenant_id, sketches.c.media_id.in_(best)
    )
    return {each.media_id: each.sketch for each in conn.execute(query)}


def pair(conn: sa.Connection, row: MediaRow, others: Collection[UUID]) -> None:
    """With the others' sketches locked, so that a purge of one comes wholly before or after."""
    remaining = (
        sa.select(sketches.c.tenant_id, sa.literal(row.media_id), sketches.c.media_id)
        .where(sketches.c.tenant_id == row.tenant_id, sketches.c.media_id.in_(others))
        .with_for_update(read=True)
    )
    conn.execute(
        insert(lookalikes).from_select([*lookalikes.c], remaining).on_conflict_do_nothing()
    )


def naming(row: MediaRow) -> sa.ColumnElement[bool]:
    """The pairs that other media wrote."""
    return sa.and_(lookalikes.c.tenant_id == row.tenant_id, lookalikes.c.other_id == row.media_id)


def similar(conn: sa.Connection, row: MediaRow) -> Sequence[MediaRow]:
    """Each row also says whether it is `identical`."""
    digest = sa.select(sketches.c.digest).where(of(sketches, row)).correlate(None).scalar_subquery()
    same = (sketches.c.tenant_id == row.tenant_id) & (sketches.c.digest == digest)
    found = sa.union_all(
        sa.select(sketches.c.media_id, sa.true().label("identical")).where(same),
        sa.select(lookalikes.c.other_id, sa.false()).where(of(lookalikes, row)),
        sa.select(lookalikes.c.media_id, sa.false()).where(naming(row)),
    ).subquery()
    identical = sa.func.bool_or(found.c.identical).label("identical")
    others = sa.select(found.c.media_id, identical).group_by(found.c.media_id).subquery()
    is_decided = in_state(MediaState.APPROVED, MediaState.REJECTED)
    return conn.execute(
        sa.select(*COLUMNS, others.c.identical)
        .join_from(others, media, media.c.media_id == others.c.media_id)
        .where(media.c.tenant_id == row.tenant_id, media.c.media_id != row.media_id)
        .where(in_state(*sorted(INSPECTED)))
        .order_by(others.c.identical.desc(), is_decided.desc(), media.c.media_id.desc())
        .limit(_LISTED)
    ).all()
