"""One decision for all the announcements that an outage has left."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar
from uuid import UUID

import sqlalchemy as sa

from community_svc.db import post_rows
from community_svc.db.post_writer import Change, PostWriter
from community_svc.db.tables import announcements
from community_svc.domain.states import ContentState, DeliveryState
from community_svc.outbox import channel_names
from community_svc.outbox.decisions import Resolution, decide
from shared import idempotency
from shared.db.connections import Database
from shared.errors import InvalidArgument
from shared.idempotency import Operation
from shared.rpc.identity import Caller

T = TypeVar("T")

_CLOCK_SKEW_SECONDS = 5
_FINISHED = "finished"


class Batch(NamedTuple):
    """The first five fields, in this order, are the fingerprint of every batch ever made."""

    channel: str
    community_id: str
    states: list[DeliveryState]
    start_time: datetime | None
    end_time: datetime
    # None to try them again.
    resolution: Resolution | None = None
    limit: int = 0


class Counts(NamedTuple):
    # By the state that they were in.
    decided: Counter[DeliveryState]
    remaining: int
    replayed: bool = False


@dataclass(frozen=True)
class Batches:
    db: Database
    writer: PostWriter
    channels: channel_names.Channels

    def count(self, caller: Caller, batch: Batch) -> Counts:
        first = self._matching(caller, batch, announcements.c.delivery_state)
        if batch.limit:
            first = first.order_by(*announcements.primary_key).limit(batch.limit)
        state = first.subquery().c.delivery_state
        with self.db.connect() as conn:
            self._check_filters(conn, caller, batch)
            by_state = conn.execute(sa.select(state, sa.func.count()).group_by(state)).all()
            decided = Counter(dict(by_state))
            return Counts(decided, max(0, self._total(conn, caller, batch) - decided.total()))

    def apply(self, caller: Caller, operation_id: str, batch: Batch) -> Counts:
        """Each chunk commits by itself. A repeat of a call that was cut short carries on, since the
        filter does not match what has been decided or attempted since."""
        rpc = "BatchResolveAnnouncements" if batch.resolution else "BatchRetryAnnouncements"
        operation = Operation.of(caller, operation_id, rpc, *batch[:5], *filter(None, batch[5:]))
        with self.db.connect() as conn:
            seconds_ahead = (batch.end_time - post_rows.now(conn)).total_seconds()
            if not idempotency.find(conn, operation):
                self._check_filters(conn, caller, batch)
        if DeliveryState.UNKNOWN in batch.states and not batch.resolution and seconds_ahead > 0:
            if seconds_ahead > _CLOCK_SKEW_SECONDS:
                raise InvalidArgument(("end_time", "must not be in the future"))
            time.sleep(seconds_ahead)
        with self.db.connect() as conn:
            replay = idempotency.claim(conn, operation)
        decided: Counter[DeliveryState] = Counter()
        after = None
        while after := self._decide_a_chunk(caller, operation, batch, after, decided):
            pass
        with self.db.connect() as conn:
            idempotency.attach(conn, operation, _FINISHED)
            return Counts(decided, self._total(conn, caller, batch), bool(replay))

    def _decide_a_chunk(
        self,
        caller: Caller,
        operation: Operation,
        batch: Batch,
        after: UUID | None,
        decided: Counter[DeliveryState],
    ) -> UUID | None:
        """Adds to `decided`, and returns where to go on."""
        matching = self._matching(caller, batch, announcements.c.post_id)
        with self.db.transaction() as conn:
            # The operation's record counts for all calls with its id, so that they share the limit.
            record = idempotency.claim(conn, operation)
            if record and record.resource_id == _FINISHED:
                return None
            taken = int(record.resource_id or 0) if record else decided.total()
            if 0 < batch.limit <= taken:
                return None
            if not (post_ids := post_rows.next_chunk(conn, matching, after)):
                return None
            chunk, now = post_rows.lock(conn, *post_ids)
            posts, changes = {post.post_id: post for post in chunk}, []
            # Asked again under the locks: someone else may have decided meanwhile.
            still = (
                matching.add_columns(announcements.c.position)
                .where(announcements.c.post_id.in_(post_ids))
                .order_by(*announcements.primary_key)
                .limit(batch.limit - taken if batch.limit else None)
            )
            for row in conn.execute(still).all():
                old = posts[row.post_id].announcements[row.position]
                new, event = decide(conn, old, batch.resolution, now, caller)
                changes.append(Change(posts[row.post_id], new, event, caller.actor_id))
                decided[old.delivery_state] += 1
            self.writer.save(conn, *changes)
            idempotency.attach(conn, operation, taken + len(changes))
        return post_ids[-1]

    def _check_filters(self, conn: sa.Connection, caller: Caller, batch: Batch) -> None:
        named = batch.channel, batch.community_id
        channel_names.require_known(conn, self.channels, caller.tenant_id, *named)

    def _total(self, conn: sa.Connection, caller: Caller, batch: Batch) -> int:
        return conn.execute(self._matching(caller, batch, sa.func.count())).scalar_one()

    def _matching(self, caller: Caller, batch: Batch, column: sa.ColumnElement[T]) -> sa.Select[T]:
        each = announcements.c
        conditions = [
            each.tenant_id == caller.tenant_id,
            each.delivery_state.in_(batch.states),
            each.attempt_time < batch.end_time,
        ]
        if not batch.resolution:
            follows_community = each.doubt_since.is_(None) & (each.position == 0)
            conditions += [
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
        return sa.select(column).where(*conditions)
