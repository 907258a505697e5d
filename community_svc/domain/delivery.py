"""What each thing that can happen does to a post's announcement. No I/O."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from community_svc.domain.outcomes import Envelope, Label, Refused
from community_svc.domain.states import (
    DELIVERY_MOVES,
    AttemptCause,
    DeliveryReason,
    DeliveryState,
    Post,
)


@dataclass(frozen=True)
class Policy:
    """The settings and a channel's abilities, as far as they bear on these rules."""

    lease: timedelta
    send_timeout: timedelta
    first_backoff: timedelta
    max_backoff: timedelta
    max_tries: int
    max_look_ups: int
    dedupe_window: timedelta | None = None
    can_look_up: bool = False
    retracts_on_doubt: bool = False

    def backoff(self, failures: int) -> timedelta:
        doubled: timedelta = self.first_backoff * 2 ** min(max(failures - 1, 0), 20)
        return min(doubled, self.max_backoff) * random.uniform(0.5, 1)

    def delay_after(self, refusal: Refused, failures: int) -> timedelta:
        asked = timedelta(seconds=refusal.retry_after_seconds or 0)
        return asked if asked and refusal.rate_limited else max(asked, self.backoff(failures))

    def last_safe_resend(self, post: Post) -> datetime | None:
        """A resend that starts by then ends inside the dedupe window."""
        if not (self.dedupe_window and post.doubt_since):
            return None
        return post.doubt_since + self.dedupe_window - self.send_timeout


def follow_content(post: Post, now: datetime, *, media_replaced: bool = False) -> Post:
    """Bring the announcement in line with a content state that has just been judged."""
    state = post.delivery_state
    if post.message_may_be_out:
        if post.visible and not media_replaced:
            return post
        if state is DeliveryState.QUEUED:
            post = _move(post, DeliveryState.UNKNOWN, now, DeliveryReason.NO_CONFIRMATION)
        if post.doubt_since and post.look_ups and not post.withdrawn:
            # The search may have slowed down or ended, and only a find can retract the message.
            post = post._replace(look_ups=0, next_look_up_time=now)
        return post._replace(withdrawn=True, message_body=None, next_attempt_time=None)
    if post.visible and state in (DeliveryState.NOT_APPLICABLE, DeliveryState.CANCELLED):
        return queue(post, now)
    if not post.visible and state in (DeliveryState.QUEUED, DeliveryState.FAILED):
        return _move(post, DeliveryState.CANCELLED, now)
    return post


def queue(post: Post, now: datetime, risk_accepted_by: str | None = None) -> Post:
    assert post.visible and not post.withdrawn
    assert risk_accepted_by or not post.doubt_since
    return _move(post, DeliveryState.QUEUED, now)._replace(
        next_attempt_time=now, failures=0, risk_accepted_by=risk_accepted_by
    )


def redirect(post: Post, channel: str, destination: str) -> Post:
    """Follow the community to a new address, unless a message may be out at the old one."""
    if post.message_may_be_out:
        return post
    return post._replace(channel=channel, destination=destination)


def cause_of_next_attempt(post: Post) -> AttemptCause:
    if post.risk_accepted_by:
        return AttemptCause.RISK_ACCEPTED
    return AttemptCause.DEDUPE_WINDOW if post.doubt_since else AttemptCause.NOT_YET_SENT


def start(post: Post, envelope: Envelope | None, now: datetime, policy: Policy) -> Post:
    """Begin an attempt. It has no envelope if making one was already refused."""
    if envelope:
        post = post._replace(
            message_key=envelope.label.key,
            message_sender=envelope.label.sender,
            message_body=envelope.body.decode(),
        )
    return _move(post, DeliveryState.SENDING, now)._replace(
        attempts=post.attempts + 1, attempt_time=now, lease_expire_time=now + policy.lease
    )


def delivered(post: Post, message_id: str, now: datetime) -> Post:
    """A receipt counts whenever it comes, and for whichever attempt."""
    if post.delivery_state is DeliveryState.SENT:
        return post._replace(message_id=post.message_id or message_id)
    return _move(post, DeliveryState.SENT, now)._replace(
        message_id=message_id, message_body=None, doubt_since=None, next_look_up_time=None
    )


def refused(post: Post, refusal: Refused, now: datetime, policy: Policy) -> Post:
    post = post._replace(failures=post.failures + (not refusal.rate_limited))
    retry_time = now + policy.delay_after(refusal, post.failures) if refusal.retryable else None
    if post.doubt_since:
        # This attempt did not land, but an earlier one still may have.
        post = _move(post, DeliveryState.UNKNOWN, now, DeliveryReason.NO_CONFIRMATION)
        return _plan_resend(post, retry_time, policy)
    # Nothing is out, so the next attempt is made anew from the post as it then is.
    post = post._replace(message_key=None, message_sender=None, message_body=None, withdrawn=False)
    if not post.visible:
        return _move(post, DeliveryState.CANCELLED, now)
    if refusal.rate_limited:
        reason = DeliveryReason.RATE_LIMITED
    else:
        reason = DeliveryReason.TEMPORARILY_UNAVAILABLE if retry_time else DeliveryReason.REFUSED
    return _move(post, DeliveryState.FAILED, now, reason)._replace(
        next_attempt_time=retry_time if post.failures < policy.max_tries else None
    )


def uncertain(post: Post, reason: DeliveryReason, now: datetime, policy: Policy) -> Post:
    post = post._replace(
        failures=post.failures + 1,
        doubt_since=post.doubt_since or post.attempt_time,
        look_ups=0,
        next_look_up_time=now if policy.can_look_up else None,
    )
    return postpone_resend(_move(post, DeliveryState.UNKNOWN, now, reason), now, policy)


def not_found(post: Post, now: datetime, policy: Policy) -> Post:
    """A look-up that finds nothing proves nothing: all it changes is when to look again."""
    look_ups = post.look_ups + 1
    again = now + policy.backoff(look_ups) if look_ups < policy.max_look_ups else None
    return post._replace(look_ups=look_ups, next_look_up_time=again)


def postpone_resend(post: Post, now: datetime, policy: Policy) -> Post:
    return _plan_resend(post, now + policy.backoff(post.failures), policy)


def abandon(post: Post, now: datetime) -> Post:
    return _move(post, DeliveryState.ABANDONED, now)._replace(message_body=None)


def label_of(post: Post) -> Label:
    assert post.message_key is not None and post.message_sender is not None
    return Label(
        post.post_id, post.community_id, post.destination, post.message_key, post.message_sender
    )


def _plan_resend(post: Post, time: datetime | None, policy: Policy) -> Post:
    """Without a person's decision, an UNKNOWN is sent again only inside the dedupe window."""
    last_safe = policy.last_safe_resend(post)
    may_resend = not post.withdrawn and post.failures < policy.max_tries
    in_window = time and last_safe and time < last_safe
    return post._replace(next_attempt_time=time if may_resend and in_window else None)


def _move(
    post: Post, state: DeliveryState, now: datetime, reason: DeliveryReason | None = None
) -> Post:
    assert state in DELIVERY_MOVES[post.delivery_state], (post.delivery_state, state)
    return post._replace(
        delivery_state=state,
        delivery_reason=reason,
        delivery_time=now,
        next_attempt_time=None,
        lease_expire_time=None,
        risk_accepted_by=None,
    )
