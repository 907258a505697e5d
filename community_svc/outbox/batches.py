"""One decision for all the announcements that an outage has left."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import community_rows, post_rows
from community_svc.db.post_writer import Change, PostWriter
from community_svc.db.tables import announcements
from community_svc.domain.states import ContentState, DeliveryState
from community_svc.outbox import channel_names
from community_svc.outbox.decisions import decide
from shared import idempotency
from shared.db.connections import Database
from shared.errors import InvalidArgument
from shared.idempotency import Operation
from shared.rpc.identity import Caller

_CLOCK_SKEW_SECONDS = 5
_FINISHED = "finished"


class Batch(NamedTuple):
    """These fields, in this order, are the fingerprint of every batch ever made."""

    channel: str
    community_id: str
    states: list[DeliveryState]
    start_time: datetime | None
    end_time: datetime


@dataclass(frozen=True)
class Batches:
    db: Database
    writer: PostWriter
    channels: channel_names.Channels

    def count(self, caller: Caller, batch: Batch) -> Counter[DeliveryState]:
        state = announcements.c.delivery_state
        query = sa.select(state, sa.func.count()).where(self._matching(caller, batch))
        with self.db.connect() as conn:
            self._check_filters(conn, caller, batch)
            return Counter(dict(conn.execute(query.group_by(state)).all()))

    def retry(
        self, caller: Caller, operation_id: str, batch: Batch
    ) -> tuple[Counter[DeliveryState], bool]:
        """How many were queued from each state, and whether the call was a replay.

        Each chunk commits by itself. A repeat of a call that was cut short carries on, since the
        filter does not match what is queued or has been attempted since.
        """
        operation = Operation.of(caller, operation_id, "BatchRetryAnnouncements", *batch)
        with self.db.connect() as conn:
            seconds_ahead = (batch.end_time - post_rows.now(conn)).total_seconds()
            if not idempotency.find(conn, operation):
                self._check_filters(conn, caller, batch)
        if DeliveryState.UNKNOWN in batch.states and seconds_ahead > 0:
            if seconds_ahead > _CLOCK_SKEW_SECONDS:
                raise InvalidArgument(("end_time", "must not be in the future"))
            time.sleep(seconds_ahead)
        with self.db.connect() as conn:
            replay = idempotency.claim(conn, operation)
        done: Counter[DeliveryState] = Counter()
        if replay and replay.resource_id == _FINISHED:
            return done, True
        after = None
        while after := self._decide_a_chunk(caller, batch, after, done):
            pass
        with self.db.connect() as conn:
            idempotency.attach(conn, operation, _FINISHED)
        return done, bool(replay)

    def _decide_a_chunk(
        self, caller: Caller, batch: Batch, after: UUID | None, done: Counter[DeliveryState]
    ) -> UUID | None:
        """Adds to `done`, and returns where to go on."""
        matching = sa.select(announcements.c.post_id).where(self._matching(caller, batch))
        with self.db.transaction() as conn:
            if not (post_ids := post_rows.next_chunk(conn, matching, after)):
                return None
            chunk, now = post_rows.lock(conn, *post_ids)
            posts, changes = {post.post_id: post for post in chunk}, []
            # Asked again under the locks: someone else may have decided meanwhile.
            still = matching.add_columns(announcements.c.position)
            for row in conn.execute(still.where(announcements.c.post_id.in_(post_ids))).all():
                old = posts[row.post_id].announcements[row.position]
                new, event = decide(conn, old, None, now, caller)
                changes.append(Change(posts[row.post_id], new, event, caller.actor_id))
                done[old.delivery_state] += 1
            self.writer.save(conn, *changes)
        return post_ids[-1]

    def _check_filters(self, conn: sa.Connection, caller: Caller, batch: Batch) -> None:
        if batch.channel:
            channel_names.require_known(conn, self.channels, caller.tenant_id, batch.channel)
        if batch.community_id:
            community_rows.read(conn, caller.tenant_id, batch.community_id)

    def _matching(self, caller: Caller, batch: Batch) -> sa.ColumnElement[bool]:
        each = announcements.c
        follows_community = each.doubt_since.is_(None) & (each.position == 0)
        conditions = [
            each.tenant_id == caller.tenant_id,
            each.delivery_state.in_(batch.states),
            each.attempt_time < batch.end_time,
            each.content_state == ContentState.VISIBLE,
            ~each.withdrawn,
            follows_community | each.channel.in_(list(self.channels)),
        ]
        if batch.start_time:
            conditions.append(each.attempt_time >= batch.start_time)
        if batch.channel:
            conditions.append(each.channel == batch.channel)
        if batch.community_id:
            conditions.append(each.community_id == batch.community_id)
        return sa.and_(*conditions)
