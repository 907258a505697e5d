"""Holds the evidence against each promise. It uses none of the services' code."""

from tests.drills.chaos import privacy
from tests.drills.chaos.checker import buckets, custody, effects, history, messages, reviews, writes

# Each check yields a sentence for every violation.
PROMISES = {
    "every acknowledged write is there": (
        writes.posts_as_written,
        writes.bars_have_a_cause,
        writes.media_as_written,
    ),
    "each operation has one effect": (effects.answers_agree, effects.one_event_each),
    "no message arrived twice without an accepted risk": (messages.no_unaccepted_duplicate,),
    "every SENT arrived": (messages.sent_arrived,),
    "no FAILED arrived": (messages.failed_did_not_arrive,),
    "a post that was never visible was never announced": (messages.only_visible_announced,),
    "no unapproved words were announced": (messages.only_approved_words,),
    "each room ends on the newest revision": (
        messages.rooms_end_on_the_newest,
        messages.chats_show_the_newest,
    ),
    "exactly the withdrawn messages were retracted": (
        messages.withdrawn_retracted,
        messages.chats_show_what_stands,
    ),
    "a paused channel got nothing new": (messages.pauses_hold,),
    "each approval has its sign-offs": (reviews.approvals_have_their_sign_offs,),
    "a series shows its newest approved cut": (reviews.series_show_the_newest_approved,),
    "a hold keeps what it covers": (custody.holds_keep,),
    "nothing is left of an erased person": (custody.erased_are_gone, custody.erased_leave_no_trace),
    "nothing is stuck": (history.nothing_stuck,),
    "no two decisions share a version": (history.versions_are_not_shared,),
    "the feeds replay to the current state with no gap": (history.feeds_replay,),
    "every reply showed a state that the history has": (history.replies_were_true,),
    "a deleted media has no bytes in either bucket": (buckets.nothing_left_over,),
    "a live media has all of its own bytes": (buckets.nothing_missing,),
    "no fault surprised a service": (effects.no_surprises,),
    "nothing private is in a log, metric, trace or event": (privacy.nothing_leaked,),
    "the privacy search finds what is there": (privacy.no_blind_spot,),
}


def check(evidence):
    """The violations of each promise."""
    return {
        promise: [violation for each in checks for violation in each(evidence)]
        for promise, checks in PROMISES.items()
    }
