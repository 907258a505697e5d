"""Turns a send whose worker has gone silent into UNKNOWN."""

from collections.abc import Mapping

import sqlalchemy as sa

from community_svc.db import post_rows
from community_svc.db.post_writer import Change, PostWriter
from community_svc.db.tables import announcements
from community_svc.domain import delivery
from community_svc.domain.delivery import Policy
from community_svc.domain.states import DeliveryReason, PostEventType
from shared.db.connections import Database

_LEASE = announcements.c.lease_expire_time
_LAPSED = post_rows.free_announcements(
    sa.and_(sa.text("delivery_state = 'SENDING'"), sa.func.now() > _LEASE), _LEASE, 200
)


def recover_lapsed(db: Database, writer: PostWriter, policies: Mapping[str, Policy]) -> int:
    with db.transaction() as conn:
        changes = []
        # The lock makes this read and the write one step: a receipt that commits first stands.
        for post, lapsed, now in post_rows.lock_free(conn, _LAPSED):
            policy = policies[lapsed.channel]
            unknown = delivery.uncertain(lapsed, DeliveryReason.LEASE_EXPIRED, now, policy)
            changes.append(Change(post, unknown, PostEventType.LEASE_EXPIRED))
        writer.save(conn, *changes)
        return len(changes)
