"""What each thing that can happen does to an announcement."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain
from community_svc.domain.post import Announcement, Post
from community_svc.domain.states import (
    DELIVERY_MOVES,
    AttemptCause,
    DeliveryReason,
    DeliveryState,
    UpdateState,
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
    breaker_faults: int
    first_probe: timedelta
    max_probe: timedelta
    dedupe_window: timedelta | None = None
    can_look_up: bool = False
    can_update: bool = False
    retracts_on_doubt: bool = False

    def backoff(self, failures: int) -> timedelta:
        doubled: timedelta = self.first_backoff * 2 ** min(max(failures - 1, 0), 20)
        return min(doubled, self.max_backoff) * random.uniform(0.5, 1)

    def delay_after(self, refusal: Refused, failures: int) -> timedelta:
        asked = timedelta(seconds=refusal.retry_after_seconds or 0)
        return asked if asked and refusal.rate_limited else max(asked, self.backoff(failures))

    def after_failure(
        self, failures: int, outcome: Refused | Uncertain
    ) -> tuple[int, timedelta | None]:
        """For a request that is safe to repeat: the new count, and the wait unless it gives up."""
        if isinstance(outcome, Uncertain):
            outcome = Refused(outcome.detail, retryable=True)
        failures += not outcome.rate_limited
        goes_on = outcome.retryable and failures < self.max_tries
        return failures, self.delay_after(outcome, failures) if goes_on else None

    def last_safe_resend(self, announcement: Announcement) -> datetime | None:
        """A resend that starts by then ends inside the dedupe window."""
        if not (self.dedupe_window and announcement.doubt_since):
            return None
        return announcement.doubt_since + self.dedupe_window - self.send_timeout


def follow_content(announcement: Announcement, now: datetime, file_removed: bool) -> Announcement:
    """Bring the announcement in line with a content state that has just been judged."""
    state = announcement.delivery_state
    if announcement.message_may_be_out:
        if announcement.visible and not file_removed:
            return announcement
        if state is DeliveryState.QUEUED:
            announcement = _move(
                announcement, DeliveryState.UNKNOWN, now, DeliveryReason.NO_CONFIRMATION
            )
        if announcement.doubt_since and announcement.look_ups and not announcement.withdrawn:
            # The search may have slowed down or ended, and only a find can retract the message.
            announcement = announcement._replace(look_ups=0, next_look_up_time=now)
        if announcement.update_state is UpdateState.PENDING:
            announcement = announcement._replace(update_state=None)
        if not announcement.updating_since and not announcement.withdrawn:
            announcement = announcement._replace(next_update_time=announcement.update_doubt_until)
        return announcement._replace(withdrawn=True, message_body=None, next_attempt_time=None)
    if announcement.visible and state in (DeliveryState.NOT_APPLICABLE, DeliveryState.CANCELLED):
        return queue(announcement, now)
    if not announcement.visible and state in (DeliveryState.QUEUED, DeliveryState.FAILED):
        return _move(announcement, DeliveryState.CANCELLED, now)
    return announcement


def queue(
    announcement: Announcement, now: datetime, risk_accepted_by: str | None = None
) -> Announcement:
    assert announcement.visible and not announcement.withdrawn
    assert risk_accepted_by or not announcement.doubt_since
    return _move(announcement, DeliveryState.QUEUED, now)._replace(
        next_attempt_time=now, failures=0, risk_accepted_by=risk_accepted_by
    )


def redirect(post: Post, channel: str, destination: str) -> Announcement:
    """The first announcement, at its community's address. It stays where it is if a message may be
    out there, or if one of the post's mirrors has that address."""
    first, address = post.announcements[0], (channel, destination)
    taken = address in ((each.channel, each.destination) for each in post.announcements)
    if taken or first.message_may_be_out:
        return first
    return first._replace(channel=channel, destination=destination)


def cause_of_next_attempt(announcement: Announcement) -> AttemptCause:
    if announcement.risk_accepted_by:
        return AttemptCause.RISK_ACCEPTED
    return AttemptCause.DEDUPE_WINDOW if announcement.doubt_since else AttemptCause.NOT_YET_SENT


def start(
    announcement: Announcement, envelope: Envelope | None, now: datetime, policy: Policy
) -> Announcement:
    """Begin an attempt. It has no envelope if making one was already refused."""
    if envelope:
        announcement = announcement._replace(
            message_key=envelope.label.key,
            message_sender=envelope.label.sender,
            message_body=envelope.body.decode(),
        )
    return _move(announcement, DeliveryState.SENDING, now)._replace(
        attempts=announcement.attempts + 1, attempt_time=now, lease_expire_time=now + policy.lease
    )


def ended(
    announcement: Announcement, attempt: int, outcome: Outcome, now: datetime, policy: Policy
) -> Announcement:
    if isinstance(outcome, Delivered):
        return delivered(announcement, outcome.message_id, now)
    if (announcement.delivery_state, announcement.attempts) != (DeliveryState.SENDING, attempt):
        # The lease has lapsed, and the state is no longer this worker's to change.
        return announcement
    if isinstance(outcome, Refused):
        return _refused(announcement, outcome, now, policy)
    return uncertain(announcement, DeliveryReason.NO_CONFIRMATION, now, policy)


def delivered(announcement: Announcement, message_id: str, now: datetime) -> Announcement:
    """A receipt counts whenever it comes, and for whichever attempt."""
    if announcement.delivery_state is DeliveryState.SENT:
        return announcement._replace(message_id=announcement.message_id or message_id)
    return _move(announcement, DeliveryState.SENT, now)._replace(
        message_id=message_id,
        message_body=None,
        doubt_since=None,
        next_look_up_time=None,
        next_update_time=now if announcement.update_state is UpdateState.PENDING else None,
    )


def _refused(
    announcement: Announcement, refusal: Refused, now: datetime, policy: Policy
) -> Announcement:
    announcement = announcement._replace(
        failures=announcement.failures + (not refusal.rate_limited)
    )
    retry_time = (
        now + policy.delay_after(refusal, announcement.failures) if refusal.retryable else None
    )
    if announcement.doubt_since:
        # This attempt did not land, but an earlier one still may have.
        announcement = _move(
            announcement, DeliveryState.UNKNOWN, now, DeliveryReason.NO_CONFIRMATION
        )
        return _plan_resend(announcement, retry_time, policy)
    # Nothing is out, so the next attempt is made anew from the post as it then is.
    announcement = announcement._replace(
        message_key=None, message_sender=None, message_body=None, withdrawn=False, update_state=None
    )
    if not announcement.visible:
        return _move(announcement, DeliveryState.CANCELLED, now)
    if refusal.rate_limited:
        reason = DeliveryReason.RATE_LIMITED
    else:
        reason = DeliveryReason.TEMPORARILY_UNAVAILABLE if retry_time else DeliveryReason.REFUSED
    return _move(announcement, DeliveryState.FAILED, now, reason)._replace(
        next_attempt_time=retry_time if announcement.failures < policy.max_tries else None
    )


def uncertain(
    announcement: Announcement, reason: DeliveryReason, now: datetime, policy: Policy
) -> Announcement:
    announcement = announcement._replace(
        failures=announcement.failures + 1,
        doubt_since=announcement.doubt_since or announcement.attempt_time,
        look_ups=0,
        next_look_up_time=now if policy.can_look_up else None,
    )
    return postpone_resend(_move(announcement, DeliveryState.UNKNOWN, now, reason), now, policy)


def not_found(
    announcement: Announcement, result: Refused | Uncertain, now: datetime, policy: Policy
) -> Announcement:
    """A look-up that finds nothing proves nothing: all it changes is when to look again."""
    if isinstance(result, Refused) and result.rate_limited:
        return announcement._replace(next_look_up_time=now + policy.delay_after(result, 1))
    look_ups = announcement.look_ups + 1
    again = now + policy.backoff(look_ups) if look_ups < policy.max_look_ups else None
    return announcement._replace(look_ups=look_ups, next_look_up_time=again)


def postpone_resend(announcement: Announcement, now: datetime, policy: Policy) -> Announcement:
    return _plan_resend(announcement, now + policy.backoff(announcement.failures), policy)


def abandon(announcement: Announcement, now: datetime) -> Announcement:
    return _move(announcement, DeliveryState.ABANDONED, now)._replace(message_body=None)


def label_of(announcement: Announcement) -> Label:
    assert announcement.message_key is not None and announcement.message_sender is not None
    return Label(
        announcement.post_id,
        announcement.community_id,
        announcement.destination,
        announcement.message_key,
        announcement.message_sender,
    )


def _plan_resend(announcement: Announcement, time: datetime | None, policy: Policy) -> Announcement:
    """Without a person's decision, an UNKNOWN is sent again only inside the dedupe window."""
    last_safe = policy.last_safe_resend(announcement)
    may_resend = not announcement.withdrawn and announcement.failures < policy.max_tries
    in_window = time and last_safe and time < last_safe
    return announcement._replace(next_attempt_time=time if may_resend and in_window else None)


def _move(
    announcement: Announcement,
    state: DeliveryState,
    now: datetime,
    reason: DeliveryReason | None = None,
) -> Announcement:
    assert state in DELIVERY_MOVES[announcement.delivery_state], (
        announcement.delivery_state,
        state,
    )
    return announcement._replace(
        delivery_state=state,
        delivery_reason=reason,
        delivery_time=now,
        next_attempt_time=None,
        lease_expire_time=None,
        risk_accepted_by=None,
    )
