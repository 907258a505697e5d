"""Carries an edit's words to the messages that were sent. `domain/updates.py` has the rules."""

from collections.abc import Iterator
from functools import cached_property

import sqlalchemy as sa
import structlog

from community_svc.db import post_rows, retraction_rows
from community_svc.db.post_writer import Change
from community_svc.db.tables import announcements, channel_pauses
from community_svc.domain import delivery, updates
from community_svc.domain.outcomes import Delivered, Outcome, Refused
from community_svc.domain.routes import Route
from community_svc.domain.states import PostEventType, RetractionState, UpdateState
from community_svc.outbox import claims, rendering
from community_svc.outbox.claims import Due
from community_svc.outbox.follow_ups import FollowUps

log = structlog.get_logger()

_EVENTS: dict[UpdateState | None, PostEventType] = {
    UpdateState.UPDATED: PostEventType.MESSAGE_UPDATED,
    UpdateState.FAILED: PostEventType.UPDATE_FAILED,
}
# What is due for a withdrawn message is its retraction, which no pause holds back.
_MAY_GO = announcements.c.withdrawn | ~sa.exists().where(
    channel_pauses.c.channel == announcements.c.channel,
    channel_pauses.c.tenant_id == announcements.c.tenant_id,
)


class Updates(FollowUps[Due]):
    route = Route.UPDATE

    @cached_property
    def _due(self) -> post_rows.FreeAnnouncements:
        return self._due_by(announcements.c.next_update_time, _MAY_GO)

    def _claim(self, conn: sa.Connection) -> Iterator[Due]:
        changes = []
        for post, old, now in post_rows.lock_free(conn, self._due):
            if old.withdrawn:
                retraction_rows.repeat(
                    conn, old, RetractionState.PENDING, RetractionState.RETRACTED
                )
                new = updates.finish_withdrawn(old)
            else:
                new = updates.start(old, now, self.policy)
                yield claims.gather(conn, post, new)
            changes.append(Change(post, new, None))
        self.writer.save(conn, *changes)

    def _perform(self, claimed: Due) -> None:
        outcome = self._send(claimed)
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, claimed.post.post_id)
            old = post.announcements[claimed.announcement.position]
            ended = updates.Ended(claimed.now, post.revision > claimed.post.revision, outcome)
            new = updates.end(old, ended, now, self.policy)
            event = _EVENTS.get(new.update_state) if new.update_state != old.update_state else None
            self.writer.save(conn, Change(post, new, event))
            self._pause_if_asked(conn, new, outcome)
        log.info(
            "update tried",
            tenant_id=post.tenant_id,
            post_id=post.post_id,
            channel=self.channel.name,
            state=new.update_state,
            detail=getattr(outcome, "detail", None),
        )

    def _send(self, due: Due) -> Outcome:
        announcement = due.announcement
        if not self.channel.allows(announcement.tenant_id):
            return Refused("the tenant may no longer use this channel", retryable=False)
        found = self._message_id(due.post, announcement, announcement.message_id)
        if not isinstance(found, Delivered):
            return found
        label, message = delivery.label_of(announcement), rendering.message_of(due)
        return self.channel.adapter.update(label, found.message_id or None, message)
