"""How an edit reaches a message that was sent.

One update is under way at a time, and always carries the newest words. An unanswered one can still
land on top of a later one, so the newest words go out once more when that doubt has run out.
"""

from datetime import datetime
from typing import NamedTuple

from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Outcome, Refused, Uncertain
from community_svc.domain.post import Announcement
from community_svc.domain.states import DeliveryState, UpdateState


class Ended(NamedTuple):
    start_time: datetime
    # Whether the post has been edited since.
    outdated: bool
    outcome: Outcome


def order(announcement: Announcement, now: datetime, policy: Policy) -> Announcement:
    """After an edit. A message that is still in doubt gets its update when its receipt comes."""
    if not announcement.message_may_be_out or announcement.withdrawn:
        return announcement
    if not policy.can_update:
        return announcement._replace(update_state=UpdateState.UNSUPPORTED)
    if announcement.delivery_state is DeliveryState.SENT and not announcement.updating_since:
        announcement = announcement._replace(next_update_time=now)
    return announcement._replace(update_state=UpdateState.PENDING, update_failures=0)


def start(announcement: Announcement, now: datetime, policy: Policy) -> Announcement:
    if announcement.updating_since:
        # Its worker never reported.
        announcement = _doubted(announcement, now + policy.lease)
    return announcement._replace(updating_since=now, next_update_time=now + policy.lease)


def end(announcement: Announcement, ended: Ended, now: datetime, policy: Policy) -> Announcement:
    outcome, late = ended.outcome, announcement.updating_since != ended.start_time
    if isinstance(outcome, Uncertain):
        announcement = _doubted(announcement, now + policy.lease)
    if not late:
        announcement = announcement._replace(updating_since=None, next_update_time=None)
    if late or announcement.withdrawn:
        # It may have put older words on top of newer ones, or any words on top of a retraction.
        if not isinstance(outcome, Refused):
            announcement = _doubted(announcement, now)
        again = announcement.next_update_time or announcement.update_doubt_until
        return announcement._replace(next_update_time=again)
    if isinstance(outcome, Delivered):
        return _delivered(announcement, ended, now)
    failures, delay = policy.after_failure(announcement.update_failures, outcome)
    if delay is None and not ended.outdated:
        return announcement._replace(update_state=UpdateState.FAILED)
    return announcement._replace(
        update_failures=failures, next_update_time=now + delay if delay else now
    )


def finish_withdrawn(announcement: Announcement) -> Announcement:
    """What comes due for a withdrawn message is its retraction, once more."""
    return announcement._replace(
        next_update_time=None, updating_since=None, update_doubt_until=None
    )


def _delivered(announcement: Announcement, ended: Ended, now: datetime) -> Announcement:
    if ended.outdated:
        return announcement._replace(next_update_time=now)
    until = announcement.update_doubt_until
    again = until if until and until > ended.start_time else None
    return announcement._replace(
        update_state=UpdateState.UPDATED,
        update_failures=0,
        next_update_time=again,
        update_doubt_until=again,
    )


def _doubted(announcement: Announcement, until: datetime) -> Announcement:
    return announcement._replace(
        update_doubt_until=max(until, announcement.update_doubt_until or until)
    )
