"""Compares what the service says of each announcement with the receiver's own record."""

from itertools import chain, pairwise

from tests.drills.chaos.checker.effects import accepted_risks
from tests.drills.chaos.checker.revisions import revisions_of
from tests.drills.chaos.checker.writes import decision_on
from tests.drills.chaos.communities import COMMUNITIES, addresses_of
from tests.drills.chaos.receiver import WINDOWS

_CERTAINLY_NOT_SENT = ("NOT_APPLICABLE", "FAILED", "CANCELLED")


def messages_shown(arrivals):
    return {arrival.message_id for arrival in arrivals}


def no_unaccepted_duplicate(evidence):
    for room, arrivals in evidence.announcements.items():
        shown, risks = len(messages_shown(arrivals)), accepted_risks(evidence, room)
        if shown > 1 + risks:
            yield f"{room} was shown {shown} times, with {risks} accepted risks"
        if len({(arrival.webhook_id, arrival.body) for arrival in arrivals}) > 1:
            yield f"{room} was sent again with another key or other bytes"
    keys = {arrivals[0].webhook_id for arrivals in evidence.announcements.values()}
    if shared := len(evidence.announcements) - len(keys):
        yield f"{shared} announcements have the key of another"


def sent_arrived(evidence):
    for room, row in evidence.rooms.items():
        shown = messages_shown(evidence.announcements.get(room, ()))
        was_sent = any(e.new_delivery_state == "SENT" for e in evidence.room_trails[room])
        if was_sent and row.delivery_state != "SENT":
            yield f"{room} was SENT and is now {row.delivery_state}"
        if row.delivery_state == "SENT" and row.message_id not in shown:
            yield f"{room} is SENT as {row.message_id}; the receiver has {sorted(shown)}"


def failed_did_not_arrive(evidence):
    """Also a FAILED of the past, which vouches for every attempt up to then."""
    for room, arrivals in evidence.announcements.items():
        trail = evidence.room_trails[room]
        denied = [e.attempts for e in trail if e.new_delivery_state in _CERTAINLY_NOT_SENT]
        possible = sum(
            row.attempt > max(denied, default=0) and row.outcome != "REFUSED"
            for row in evidence.attempts[room]
        )
        if len(arrivals) > possible:
            yield (
                f"{room} arrived {len(arrivals)} times, "
                f"but only {possible} of its attempts are not said to have failed"
            )
        if (state := evidence.rooms[room].delivery_state) in _CERTAINLY_NOT_SENT:
            yield f"{room} arrived, and is {state}"


def only_visible_announced(evidence):
    for post_id, trail in evidence.post_trails.items():
        for event in trail:
            if event.type == "ATTEMPT_STARTED" and event.new_content_state != "VISIBLE":
                yield f"post {post_id} had an attempt while it was {event.new_content_state}"
    for room, arrival, revision in _revisions_shown(evidence):
        community_id = evidence.posts[room.post_id].community_id
        if not any(e.new_content_state == "VISIBLE" for e in evidence.post_trails[room.post_id]):
            yield f"{room} was announced, and was never visible"
        if arrival.channel != addresses_of(community_id)[room.position]["channel"]:
            yield f"{room} was announced on the channel {arrival.channel}"
        gated = COMMUNITIES[community_id].require_approval
        if not revision or not all(
            revision.has_posting_rights
            and alt_text
            and (not gated or decision_on(evidence, media_id) == "APPROVED")
            for media_id, alt_text in revision.files
        ):
            yield f"{room} was given content that was never fit to show there"


def only_approved_words(evidence):
    for room, _, revision in _revisions_shown(evidence):
        if _terms(evidence, room).review_posts and not (revision and revision.approved):
            yield f"{room} was given words that no moderator had approved"


def rooms_end_on_the_newest(evidence):
    for room, row in evidence.rooms.items():
        updates = evidence.updates.get(room, [])
        if not _terms(evidence, room).update_messages or row.delivery_state != "SENT":
            if updates:
                yield f"{room} was updated for no reason"
        elif _was_withdrawn(evidence, room):
            retracted = max((each.number for each in evidence.retractions.get(room, ())), default=0)
            if updates and updates[-1].number > retracted:
                yield f"{room} was updated after its last retraction"
        elif row.update_state != "FAILED":
            arrivals = [*evidence.announcements.get(room, [])[:1], *updates]
            # A receiver that de-duplicates drops a repeated update, so it has to go by the number.
            if WINDOWS[row.channel]:
                arrivals.sort(key=lambda arrival: arrival.data["revision"])
            revisions, _ = revisions_of(evidence, room.post_id)
            if arrivals and _words(arrivals[-1]) != revisions[-1].words:
                yield f"{room} ends on revision {arrivals[-1].data['revision']} of {len(revisions)}"
            if row.update_state == "PENDING":
                yield f"{room} has an update that is still PENDING"


def withdrawn_retracted(evidence):
    for room in evidence.announcements.keys() | evidence.retractions.keys():
        retracted = {each.data["message_id"] for each in evidence.retractions.get(room, ())}
        if not _was_withdrawn(evidence, room):
            if retracted:
                yield f"{room} was retracted for no reason"
            continue
        receipts = {
            receipt
            for row in evidence.attempts[room]
            for receipt in (row.message_id, row.found_message_id)
            if receipt
        }
        if not retracted or receipts - retracted:
            yield f"{room} was withdrawn, and a message of it was not retracted"


def _terms(evidence, room):
    return COMMUNITIES[evidence.posts[room.post_id].community_id]


def _words(arrival):
    return arrival.data["text"], [file["alt_text"] for file in arrival.data["attachments"]]


def _revisions_shown(evidence):
    """Each announcement and update, with the revision whose number and words it has, if any."""
    for room, arrivals in chain(evidence.announcements.items(), evidence.updates.items()):
        numbered = dict(enumerate(revisions_of(evidence, room.post_id)[0], start=1))
        for arrival in arrivals:
            named = numbered.get(arrival.data["revision"])
            yield room, arrival, named if named and named.words == _words(arrival) else None


def _was_withdrawn(evidence, room):
    """Whether the post was out of sight, or lost a file, once a message could be out."""
    own = evidence.room_trails[room]
    clean = max((e.sequence for e in own if e.new_delivery_state in _CERTAINLY_NOT_SENT), default=0)
    start = next((e for e in own if e.sequence > clean and e.type == "ATTEMPT_STARTED"), None)
    if not start:
        return False
    since = [e for e in evidence.post_trails[room.post_id] if e.sequence > start.sequence]
    revisions, _ = revisions_of(evidence, room.post_id)
    return any(event.new_content_state != "VISIBLE" for event in since) or any(
        new.version > start.version and old.media_ids - new.media_ids
        for old, new in pairwise(revisions)
    )
