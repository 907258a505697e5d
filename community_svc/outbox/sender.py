"""The steps of an attempt on one channel: prepare, commit SENDING, send, record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
import structlog
from prometheus_client import Counter, Histogram

from community_svc.channels import ConfiguredChannel, File, Message, Poster
from community_svc.db import post_rows
from community_svc.db.post_rows import Change, PostWriter
from community_svc.domain import delivery
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Envelope, Outcome, Refused, Uncertain
from community_svc.domain.post_urls import post_url
from community_svc.domain.states import (
    AttemptCause,
    DeliveryReason,
    DeliveryState,
    Post,
    PostEventType,
)
from community_svc.outbox import attempt_log, claims, pacing
from community_svc.outbox.attempt_log import OUTCOMES, Ended
from community_svc.outbox.claims import Due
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

    post: Post
    envelope: Envelope
    # On the monotonic clock. A send that starts later could outlast its lease or dedupe window.
    start_by: float


@dataclass(frozen=True)
class Sender:
    db: Database
    writer: PostWriter
    channel: ConfiguredChannel
    policy: Policy
    read_poster: Callable[[str], Poster | None]

    def claim(self, slots: int) -> Sequence[Attempt | Due]:
        """Take up to `slots` announcements, each of which must be passed to `perform` at once."""
        adapter, rate = self.channel.adapter, self.channel.rate_per_second
        clock = time.monotonic()
        with self.db.transaction() as conn:
            if rate:
                slots = min(slots, pacing.allowance(conn, self.channel.name, rate))
            found = claims.lock_due(conn, self.channel.name, slots, bool(adapter.max_posters))
            due = self._follow_communities(conn, found)
            if not due:
                return []
            if rate:
                pacing.spend(conn, self.channel.name, rate, len(due))
            # A poster is read from the object store, which is a network call too.
            if adapter.prepares_offline and not adapter.max_posters:
                prepared = [(entry.post, self._prepare(entry)) for entry in due]
                return self._begin(conn, prepared, due[0].now, clock)
            return self._reserve(conn, due)

    def perform(self, claimed: Attempt | Due) -> Ended | None:
        attempt = self._begin_reserved(claimed) if isinstance(claimed, Due) else claimed
        if not attempt:
            return None
        post = attempt.post
        attributes = {"post_id": str(post.post_id), "channel": post.channel}
        with tracing.span("send announcement", post.traceparent, **attributes) as span:
            outcome = self._send(attempt)
            delivered = isinstance(outcome, Delivered)
            tracing.set_result(span, "OK" if delivered else OUTCOMES[type(outcome)])
        return _ended(post, outcome)

    def record(self, ended: Sequence[Ended]) -> None:
        """Raises Contention rather than keep a channel waiting for someone else's lock."""
        with self.db.transaction(lock_seconds=_LOCK_SECONDS) as conn:
            self._record(conn, ended)

    def _record(self, conn: sa.Connection, ended: Sequence[Ended]) -> None:
        locked, now = post_rows.lock(conn, *(entry.post_id for entry in ended))
        current = {post.post_id: post for post in locked}
        changes = []
        pauses: dict[str, datetime] = {}
        for post_id, attempt, outcome in attempt_log.end(conn, ended):
            old = current[post_id]
            current[post_id] = new = self._after(old, attempt, outcome, now)
            changes.append(Change(old, new, PostEventType.ATTEMPT_ENDED))
            if isinstance(outcome, Refused) and pacing.asks_for_pause(outcome):
                until = now + self.policy.delay_after(outcome, failures=1)
                pauses[old.destination] = max(until, pauses.get(old.destination, until))
        self.writer.save(conn, *changes)
        pacing.pause(conn, self.channel.name, pauses)

    def _after(self, post: Post, attempt: int, outcome: Outcome, now: datetime) -> Post:
        if isinstance(outcome, Delivered):
            return delivery.delivered(post, outcome.message_id, now)
        if (post.delivery_state, post.attempts) != (DeliveryState.SENDING, attempt):
            # The lease has lapsed, and the state is no longer this worker's to change.
            return post
        if isinstance(outcome, Refused):
            return delivery.refused(post, outcome, now, self.policy)
        return delivery.uncertain(post, DeliveryReason.NO_CONFIRMATION, now, self.policy)

    def _follow_communities(self, conn: sa.Connection, found: list[Due]) -> list[Due]:
        """Point each post where its community now points, and keep those that are still ours."""
        ours, moved = [], []
        for due in found:
            post = delivery.redirect(due.post, due.channel, due.destination)
            if post.channel == self.channel.name:
                ours.append(due._replace(post=post))
            else:
                moved.append(Change(due.post, post, None))
        self.writer.save(conn, *moved)
        return ours

    def _reserve(self, conn: sa.Connection, found: list[Due]) -> list[Due]:
        """Keep other workers off while we talk to the chat system. A crash here leaves no doubt."""
        until = found[0].now + self.policy.lease + 2 * self.policy.send_timeout
        changes = [Change(d.post, d.post._replace(next_attempt_time=until), None) for d in found]
        saved = self.writer.save(conn, *changes)
        return [due._replace(post=post) for due, post in zip(found, saved, strict=True)]

    def _begin_reserved(self, due: Due) -> Attempt | None:
        prepared = self._prepare(due)
        clock = time.monotonic()
        with self.db.transaction() as conn:
            (post,), now = post_rows.lock(conn, due.post.post_id)
            if post.next_attempt_time != due.post.next_attempt_time:
                return None
            if _prepared_from(post) != _prepared_from(due.post):
                self.writer.save(conn, Change(post, post._replace(next_attempt_time=now), None))
                return None
            return next(iter(self._begin(conn, [(post, prepared)], now, clock)), None)

    def _prepare(self, due: Due) -> Prepared:
        post, adapter = due.post, self.channel.adapter
        if not self.channel.allows(post.tenant_id):
            return Refused("the tenant may no longer use this channel", retryable=False)
        if post.doubt_since:
            assert post.message_body is not None
            envelope = Envelope(delivery.label_of(post), post.message_body.encode())
            allowed = post.risk_accepted_by or adapter.can_deduplicate(envelope.label)
            return envelope if allowed else None
        poster = self.read_poster(due.poster_key) if due.poster_key else None
        announcement = announcement_of(post, due.post_url_template, due.serial, poster)
        try:
            return adapter.prepare(announcement)
        except Exception as error:
            # One post that trips an adapter must not stop the rest of its batch.
            log.error("adapter failed", post_id=post.post_id, exc_info=error)
            return Refused("the message could not be rendered", retryable=False)

    def _begin(
        self, conn: sa.Connection, batch: list[tuple[Post, Prepared]], now: datetime, clock: float
    ) -> list[Attempt]:
        """`clock` is a monotonic time from before `now`, so deadlines err on the early side."""
        changes, attempts, refused = [], [], []
        for post, prepared in batch:
            latest = now + self.policy.lease - self.policy.send_timeout
            if delivery.cause_of_next_attempt(post) is AttemptCause.DEDUPE_WINDOW:
                latest = min(latest, self.policy.last_safe_resend(post) or now)
            if prepared is None or latest <= now:
                changes.append(Change(post, delivery.postpone_resend(post, now, self.policy), None))
                continue
            if isinstance(prepared, Envelope):
                sending = delivery.start(post, prepared, now, self.policy)
                attempts.append(Attempt(sending, prepared, clock + (latest - now).total_seconds()))
            else:
                sending = delivery.start(post, None, now, self.policy)
                refused.append(_ended(sending, prepared))
            changes.append(Change(post, sending, PostEventType.ATTEMPT_STARTED))
        attempt_log.start(conn, [(old, new) for old, new, event, _ in changes if event])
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
            log.error("adapter failed", post_id=attempt.post.post_id, exc_info=error)
            return Uncertain("the adapter failed")


def announcement_of(post: Post, url_template: str, serial: int, poster: Poster | None) -> Message:
    return Message(
        post_id=post.post_id,
        revision=post.revision,
        community_id=post.community_id,
        destination=post.destination,
        author_id=post.author_id,
        text=post.text,
        files=(File("photo", post.alt_text, 0, 0, 0, poster),),
        post_url=post_url(url_template, post.community_id, post.post_id),
        create_time=post.create_time,
        serial=serial,
    )


def _prepared_from(post: Post) -> tuple[int, str, str]:
    """An edit or a community's move changes these, and spoils a message that is being prepared."""
    return post.revision, post.channel, post.destination


def _ended(post: Post, outcome: Outcome) -> Ended:
    result = OUTCOMES[type(outcome)]
    _SENDS.labels(post.channel, result).inc()
    log.info(
        "attempt ended",
        tenant_id=post.tenant_id,
        post_id=post.post_id,
        channel=post.channel,
        attempt=post.attempts,
        outcome=result,
        detail=getattr(outcome, "detail", None),
    )
    return Ended(post.post_id, post.attempts, outcome)
