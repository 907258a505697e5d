"""Turns a send whose worker has gone silent into UNKNOWN."""

from collections.abc import Mapping

import sqlalchemy as sa

from community_svc.db import post_rows
from community_svc.db.post_rows import Change, PostWriter
from community_svc.db.tables import posts
from community_svc.domain import delivery
from community_svc.domain.delivery import Policy
from community_svc.domain.states import DeliveryReason, PostEventType
from shared.db.connections import Database

# The lock makes this read and the write one step: a receipt that commits first keeps its SENT.
_LOCK_LAPSED = (
    sa.select(posts, sa.func.now())
    .where(sa.text("delivery_state = 'SENDING'"), posts.c.lease_expire_time < sa.func.now())
    .limit(200)
    .with_for_update(key_share=True, skip_locked=True)
)


def recover_lapsed(db: Database, writer: PostWriter, policies: Mapping[str, Policy]) -> int:
    with db.transaction() as conn:
        changes = []
        for row in conn.execute(_LOCK_LAPSED):
            post, now = post_rows.post_of(row), row[-1]
            unknown = delivery.uncertain(
                post, DeliveryReason.LEASE_EXPIRED, now, policies[post.channel]
            )
            changes.append(Change(post, unknown, PostEventType.LEASE_EXPIRED))
        return len(writer.save(conn, *changes))
