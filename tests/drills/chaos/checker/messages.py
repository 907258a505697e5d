"""Compares what the service says of each announcement with the receiver's own record."""

from itertools import dropwhile

from tests.drills.chaos.checker.effects import accepted_risks
from tests.drills.chaos.checker.writes import decision_on, revisions_of
from tests.drills.chaos.crowd import COMMUNITIES
from tests.drills.chaos.evidence import grouped

_CERTAINLY_NOT_SENT = ("NOT_APPLICABLE", "FAILED", "CANCELLED")


def messages_shown(arrivals):
    return {arrival.message_id for arrival in arrivals}


def no_unaccepted_duplicate(evidence):
    for post_id, arrivals in evidence.announcements.items():
        shown, risks = len(messages_shown(arrivals)), accepted_risks(evidence, post_id)
        if shown > 1 + risks:
            yield f"post {post_id} was shown {shown} times, with {risks} accepted risks"
        if len({(arrival.webhook_id, arrival.body) for arrival in arrivals}) > 1:
            yield f"post {post_id} was sent again with another key or other bytes"


def sent_arrived(evidence):
    for post_id, post in evidence.posts.items():
        shown = messages_shown(evidence.announcements.get(post_id, ()))
        was_sent = any(e.new_delivery_state == "SENT" for e in evidence.post_trails[post_id])
        if was_sent and post.delivery_state != "SENT":
            yield f"post {post_id} was SENT and is now {post.delivery_state}"
        if post.delivery_state == "SENT" and post.message_id not in shown:
            yield f"post {post_id} is SENT as {post.message_id}; the receiver has {sorted(shown)}"


def failed_did_not_arrive(evidence):
    """Also a FAILED of the past, which vouches for every attempt up to then."""
    attempts = grouped(evidence.tables["community.attempts"], "post_id")
    for post_id, arrivals in evidence.announcements.items():
        trail = evidence.post_trails[post_id]
        denied = [e.attempts for e in trail if e.new_delivery_state in _CERTAINLY_NOT_SENT]
        possible = sum(
            row.attempt > max(denied, default=0) and row.outcome != "REFUSED"
            for row in attempts[post_id]
        )
        if len(arrivals) > possible:
            yield (
                f"post {post_id} arrived {len(arrivals)} times, "
                f"but only {possible} of its attempts are not said to have failed"
            )


def only_visible_announced(evidence):
    for post_id, trail in evidence.post_trails.items():
        for event in trail:
            if event.type == "ATTEMPT_STARTED" and event.new_content_state != "VISIBLE":
                yield f"post {post_id} had an attempt while it was {event.new_content_state}"
    for post_id, arrivals in evidence.announcements.items():
        if not any(e.new_content_state == "VISIBLE" for e in evidence.post_trails[post_id]):
            yield f"post {post_id} was announced, and was never visible"
            continue
        community_id = evidence.posts[post_id].community_id
        channel, gated = COMMUNITIES[community_id]
        showable = [
            (channel, community_id, content["text"], content["alt_text"])
            for content in revisions_of(evidence, post_id)
            if content["has_posting_rights"] and content["alt_text"]
            if not gated or decision_on(evidence, content["media_id"]) == "APPROVED"
        ]
        for arrival in arrivals:
            data = arrival.data
            if (
                arrival.channel,
                data["destination"],
                data["text"],
                data["alt_text"],
            ) not in showable:
                yield f"post {post_id} was announced with content that was never fit to show there"


def withdrawn_retracted(evidence):
    attempts = grouped(evidence.tables["community.attempts"], "post_id")
    for post_id in evidence.announcements.keys() | evidence.retractions.keys():
        retracted = {each.data["message_id"] for each in evidence.retractions.get(post_id, ())}
        if not _was_withdrawn(evidence, post_id):
            if retracted:
                yield f"post {post_id} was retracted for no reason"
            continue
        receipts = {
            receipt
            for row in attempts[post_id]
            for receipt in (row.message_id, row.found_message_id)
            if receipt
        }
        if not retracted or receipts - retracted:
            yield f"post {post_id} was withdrawn, and a message of it was not retracted"


def _was_withdrawn(evidence, post_id):
    """Whether it was out of sight, or got other media, once a message could be out."""
    trail = evidence.post_trails[post_id]
    clean = [e.sequence for e in trail if e.new_delivery_state in _CERTAINLY_NOT_SENT]
    since = [event for event in trail if event.sequence > max(clean, default=0)]
    since = list(dropwhile(lambda event: event.type != "ATTEMPT_STARTED", since))
    media_ids = [content["media_id"] for content in revisions_of(evidence, post_id)]
    edits = [event for event in trail if event.type == "EDITED"]
    return any(event.new_content_state != "VISIBLE" for event in since) or any(
        edit in since and old != new
        for edit, old, new in zip(edits, media_ids, media_ids[1:], strict=False)
    )
