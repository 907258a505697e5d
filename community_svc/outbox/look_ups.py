"""Searches a room's history for a message that is in doubt."""

from functools import cached_property

import sqlalchemy as sa
from prometheus_client import Counter

from community_svc.db import post_rows
from community_svc.db.post_writer import Change
from community_svc.db.tables import announcements
from community_svc.domain import delivery
from community_svc.domain.outcomes import Delivered
from community_svc.domain.post import Announcement
from community_svc.domain.routes import Route
from community_svc.domain.states import DeliveryState, PostEventType
from community_svc.outbox import attempt_log
from community_svc.outbox.follow_ups import FollowUps

_LOOK_UPS = Counter("waybill_look_ups", "Searches of a channel's history", ["channel", "found"])


class LookUps(FollowUps[Announcement]):
    route = Route.LOOK_UP

    @cached_property
    def _due(self) -> post_rows.FreeAnnouncements:
        return self._due_by(announcements.c.next_look_up_time)

    def _claim(self, conn: sa.Connection) -> list[Announcement]:
        due = post_rows.lock_free(conn, self._due)
        leased = (
            Change(post, each._replace(next_look_up_time=now + self.policy.lease), None)
            for post, each, now in due
        )
        self.writer.save(conn, *leased)
        return [announcement for _, announcement, _ in due]

    def _perform(self, claimed: Announcement) -> None:
        assert claimed.doubt_since
        result = self.channel.adapter.look_up(delivery.label_of(claimed), claimed.doubt_since)
        _LOOK_UPS.labels(self.channel.name, isinstance(result, Delivered)).inc()
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, claimed.post_id)
            current = post.announcements[claimed.position]
            if isinstance(result, Delivered):
                attempt_log.found(conn, claimed, result.message_id)
                sent = delivery.delivered(current, result.message_id, now)
                self.writer.save(conn, Change(post, sent, PostEventType.MESSAGE_FOUND))
            elif current.delivery_state is not DeliveryState.SENT:
                attempt_log.not_found(conn, claimed, result.detail)
                later = delivery.not_found(current, result, now, self.policy)
                self.writer.save(conn, Change(post, later, None))
            self._pause_if_asked(conn, claimed, result)
