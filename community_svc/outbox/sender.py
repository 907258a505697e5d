"""The steps of an attempt on one channel: prepare, commit SENDING, send, record."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
import structlog
from prometheus_client import Counter, Histogram

from community_svc.channels import ConfiguredChannel
from community_svc.db import post_rows
from community_svc.db.post_writer import Change, PostWriter
from community_svc.domain import delivery
from community_svc.domain.breakers import Room
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Envelope, Outcome, Refused, Uncertain
from community_svc.domain.post import Announcement
from community_svc.domain.routes import Route
from community_svc.domain.states import AttemptCause, PostEventType
from community_svc.outbox import attempt_log, claims, pacing, rendering
from community_svc.outbox.attempt_log import OUTCOMES, Ended
from community_svc.outbox.claims import Due
from community_svc.outbox.outages import Outages, Probe
from shared.db.connections import Database
from shared.process import tracing

log = structlog.get_logger()

_SENDS = Counter("waybill_sends", "Attempts to announce, by outcome", ["channel", "outcome"])
_SECONDS = Histogram("waybill_send_seconds", "Time that the chat system took", ["channel"])

_LOCK_SECONDS = 1

# None: this is a resend, and the chat system would not recognise it as one.
Prepared = Envelope | Refused | None


class Attempt(NamedTuple):
    """SENDING is committed for it."""

    announcement: Announcement
    traceparent: str | None
    envelope: Envelope
    # On the monotonic clock. A send that starts later could outlast its lease or dedupe window.
    start_by: float


Claimed = Attempt | Due | Probe


@dataclass(frozen=True)
class Sender:
    db: Database
    writer: PostWriter
    channel: ConfiguredChannel
    policy: Policy
    read_poster: rendering.PosterReader

    @property
    def _outages(self) -> Outages:
        return Outages(self.db, self.channel, self.policy)

    def claim(
        self, slots: int, not_in: Collection[Room] = (), ended: Sequence[Ended] = ()
    ) -> Sequence[Claimed]:
        """Take up to `slots` pieces of work, each of which must be passed to `perform` at once.

        The same commit records `ended`, which must have passed `can_record_in_a_claim`.
        """
        channel, adapter = self.channel, self.channel.adapter
        clock = time.monotonic()
        with self.db.transaction(lock_seconds=_LOCK_SECONDS if ended else 0) as conn:
            if ended:
                self._record(conn, ended)

            def pick(count: int, avoided: Sequence[Room]) -> list[Due]:
                return self._keep_ours(
                    conn, claims.lock_due(conn, channel, count, [*avoided, *not_in])
                )

            found = self._outages.admit(conn, pacing.allowance(conn, channel, slots), pick)
            if isinstance(found, Probe):
                return [found]
            if not (due := pacing.spend(conn, channel, found)):
                return []
            # A poster is read from the object store, which is a network call too.
            if adapter.prepares_offline and not adapter.max_posters:
                return self._begin(conn, [(each, self._prepare(each)) for each in due], clock)
            return self._reserve(conn, due)

    def can_record_in_a_claim(self, ended: Sequence[Ended]) -> bool:
        """Several receipts suggest a backlog. A channel's rates must be locked before any post."""
        is_paced = self.channel.rate_per_second or self.channel.room_rate_per_second
        all_arrived = all(isinstance(each.outcome, Delivered) for each in ended)
        return len(ended) > 1 and all_arrived and not is_paced

    def perform(self, claimed: Claimed) -> Ended | None:
        if isinstance(claimed, Probe):
            self._outages.probe()
            return None
        attempt = self._begin_reserved(claimed) if isinstance(claimed, Due) else claimed
        if not attempt:
            return None
        attributes = {"post_id": str(attempt.announcement.post_id), "channel": self.channel.name}
        with tracing.span("send announcement", attempt.traceparent, **attributes) as span:
            outcome = self._send(attempt)
            delivered = isinstance(outcome, Delivered)
            tracing.set_result(span, "OK" if delivered else OUTCOMES[type(outcome)])
        return _ended(attempt.announcement, outcome)

    def record(self, ended: Sequence[Ended]) -> None:
        """Raises Contention rather than keep a channel waiting for someone else's lock."""
        with self.db.transaction(lock_seconds=_LOCK_SECONDS) as conn:
            self._record(conn, ended)

    def _record(self, conn: sa.Connection, ended: Sequence[Ended]) -> None:
        new_on_record = attempt_log.end(conn, ended)
        locked = post_rows.read(conn, *(entry.post_id for entry, _ in new_on_record))
        posts = {post.post_id: post for post in locked}
        changes, outcomes = [], []
        for (post_id, position, attempt, outcome), now in new_on_record:
            post = posts[post_id]
            new = delivery.ended(post.announcements[position], attempt, outcome, now, self.policy)
            posts[post_id] = post.with_announcement(new)
            changes.append(Change(post, new, PostEventType.ATTEMPT_ENDED))
            outcomes.append((new, outcome))
        self.writer.save(conn, *changes)
        self._outages.count(conn, outcomes)
        pacing.pause_as_asked(conn, self.channel.name, Route.SEND, outcomes, self.policy)

    def _keep_ours(self, conn: sa.Connection, found: list[Due]) -> list[Due]:
        """Hand over those whose community has moved to another channel."""
        moved = [due for due in found if due.announcement.channel != self.channel.name]
        self.writer.save(conn, *(Change(due.post, due.announcement, None) for due in moved))
        # A post's other announcements wait for the next claim, which reads it afresh.
        moved_ids = {due.post.post_id for due in moved}
        return [due for due in found if due.post.post_id not in moved_ids]

    def _reserve(self, conn: sa.Connection, found: list[Due]) -> list[Due]:
        """Keep other workers off while we talk to the chat system. A crash here leaves no doubt."""
        until = found[0].now + self.policy.lease + 2 * self.policy.send_timeout
        reserved = [
            due._replace(announcement=due.announcement._replace(next_attempt_time=until))
            for due in found
        ]
        self.writer.save(conn, *(Change(due.post, due.announcement, None) for due in reserved))
        return reserved

    def _begin_reserved(self, due: Due) -> Attempt | None:
        prepared = self._prepare(due)
        clock = time.monotonic()
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, due.post.post_id)
            current = due._replace(
                post=post, announcement=post.announcements[due.announcement.position], now=now
            )
            if current.announcement.next_attempt_time != due.announcement.next_attempt_time:
                self._outages.count_unsent(conn, due.announcement)
                return None
            if _prepared_from(current) != _prepared_from(due):
                again = current.announcement._replace(next_attempt_time=now)
                self.writer.save(conn, Change(post, again, None))
                self._outages.count_unsent(conn, due.announcement)
                return None
            return next(iter(self._begin(conn, [(current, prepared)], clock)), None)

    def _prepare(self, due: Due) -> Prepared:
        announcement, adapter = due.announcement, self.channel.adapter
        if not self.channel.allows(announcement.tenant_id):
            return Refused("the tenant may no longer use this channel", retryable=False)
        if announcement.doubt_since:
            assert announcement.message_body is not None
            envelope = Envelope(delivery.label_of(announcement), announcement.message_body.encode())
            allowed = announcement.risk_accepted_by or adapter.can_deduplicate(envelope.label)
            return envelope if allowed else None
        message = rendering.message_of(due, adapter.max_posters, self.read_poster)
        try:
            return adapter.prepare(message)
        except Exception as error:
            # One post that trips an adapter must not stop the rest of its batch.
            log.error("adapter failed", post_id=announcement.post_id, exc_info=error)
            return Refused("the message could not be rendered", retryable=False)

    def _begin(
        self, conn: sa.Connection, batch: list[tuple[Due, Prepared]], clock: float
    ) -> list[Attempt]:
        """`clock` is a monotonic time from before `now`, so deadlines err on the early side."""
        changes, started, attempts, refused = [], [], [], []
        for due, prepared in batch:
            post, waiting, now = due.post, due.announcement, due.now
            latest = now + self.policy.lease - self.policy.send_timeout
            if delivery.cause_of_next_attempt(waiting) is AttemptCause.DEDUPE_WINDOW:
                latest = min(latest, self.policy.last_safe_resend(waiting) or now)
            if prepared is None or latest <= now:
                postponed = delivery.postpone_resend(waiting, now, self.policy)
                changes.append(Change(post, postponed, None))
                self._outages.count_unsent(conn, waiting)
                continue
            if isinstance(prepared, Envelope):
                sending = delivery.start(waiting, prepared, now, self.policy)
                start_by = clock + (latest - now).total_seconds()
                attempts.append(Attempt(sending, post.traceparent, prepared, start_by))
            else:
                sending = delivery.start(waiting, None, now, self.policy)
                refused.append(_ended(sending, prepared))
            started.append((waiting, sending))
            changes.append(Change(post, sending, PostEventType.ATTEMPT_STARTED))
        attempt_log.start(conn, started)
        self.writer.save(conn, *changes)
        # In the same commit, or a crash would leave doubt about a message that never existed.
        if refused:
            self._record(conn, refused)
        return attempts

    def _send(self, attempt: Attempt) -> Outcome:
        if time.monotonic() > attempt.start_by:
            return Refused("not sent: too little of the lease or window was left", retryable=True)
        try:
            with _SECONDS.labels(self.channel.name).time():
                return self.channel.adapter.send(attempt.envelope)
        except Exception as error:
            log.error("adapter failed", post_id=attempt.announcement.post_id, exc_info=error)
            return Uncertain("the adapter failed")


def _prepared_from(due: Due) -> tuple[int, str, str]:
    """An edit or a community's move changes these, and spoils a message that is being prepared."""
    return due.post.revision, due.announcement.channel, due.announcement.destination


def _ended(announcement: Announcement, outcome: Outcome) -> Ended:
    result = OUTCOMES[type(outcome)]
    _SENDS.labels(announcement.channel, result).inc()
    log.info(
        "attempt ended",
        tenant_id=announcement.tenant_id,
        post_id=announcement.post_id,
        channel=announcement.channel,
        attempt=announcement.attempts,
        outcome=result,
        detail=getattr(outcome, "detail", None),
    )
    return Ended(announcement.post_id, announcement.position, announcement.attempts, outcome)
