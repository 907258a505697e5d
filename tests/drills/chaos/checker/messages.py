"""Compares what the service says of each announcement with what reached the rooms."""

from itertools import chain, pairwise

from tests.drills.chaos.checker.effects import accepted_risks
from tests.drills.chaos.checker.reviews import steps_of
from tests.drills.chaos.checker.revisions import revisions_of
from tests.drills.chaos.communities import CHATS, COMMUNITIES
from tests.drills.chaos.markers import caption_in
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
    keys = [sent[0].webhook_id for sent in evidence.announcements.values() if sent[0].webhook_id]
    if shared := len(keys) - len(set(keys)):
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
        terms = _terms(evidence, room)
        if not any(e.new_content_state == "VISIBLE" for e in evidence.post_trails[room.post_id]):
            yield f"{room} was announced, and was never visible"
        if arrival.channel != terms.channels[room.position]:
            yield f"{room} was announced on the channel {arrival.channel}"
        if not revision or not all(
            revision.has_posting_rights
            and alt_text
            and (not terms.require_approval or _was_approved(evidence, media_id, arrival.time))
            for media_id, alt_text in revision.files
        ):
            yield f"{room} was given content that was never fit to show there"


def only_approved_words(evidence):
    for room, _, revision in _revisions_shown(evidence):
        if _terms(evidence, room).review_posts and not (revision and revision.approved):
            yield f"{room} was given words that no moderator had approved"


def rooms_end_on_the_newest(evidence):
    for room, row in evidence.rooms.items():
        if row.channel in CHATS:
            continue
        updates = evidence.updates.get(room, [])
        if not _terms(evidence, room).update_messages or row.delivery_state != "SENT":
            if updates:
                yield f"{room} was updated for no reason"
        elif _was_withdrawn(evidence, room):
            retracted = max((each.time for each in evidence.retractions.get(room, ())), default=0)
            if updates and updates[-1].time > retracted:
                yield f"{room} was updated after its last retraction"
        elif row.update_state != "FAILED" and room.post_id not in evidence.of_the_erased:
            arrivals = [*evidence.announcements.get(room, [])[:1], *updates]
            # A receiver that de-duplicates drops a repeated update, so it has to go by the number.
            if WINDOWS[row.channel]:
                arrivals.sort(key=lambda arrival: arrival.revision)
            revisions, _ = revisions_of(evidence, room.post_id)
            if arrivals and not revisions[-1].is_shown_by(arrivals[-1]):
                yield f"{room} ends on revision {arrivals[-1].revision} of {len(revisions)}"
            if row.update_state == "PENDING":
                yield f"{room} has an update that is still PENDING"


def withdrawn_retracted(evidence):
    for room in evidence.announcements.keys() | evidence.retractions.keys():
        if evidence.rooms[room].channel in CHATS:
            continue
        retracted = messages_shown(evidence.retractions.get(room, ()))
        if not _was_withdrawn(evidence, room):
            if retracted:
                yield f"{room} was retracted for no reason"
            continue
        if not retracted or _receipts(evidence, room) - retracted:
            yield f"{room} was withdrawn, and a message of it was not retracted"


def chats_show_what_stands(evidence):
    """The other channels are judged by what a member sees in the room at the end."""
    unexplained = {channel: set(shown) for channel, shown in evidence.chat_messages.items()}
    for room, row, shown in _chat_rooms(evidence):
        sent = messages_shown(evidence.announcements.get(room, ()))
        unexplained[row.channel] -= sent
        if not _was_withdrawn(evidence, room):
            if sent - shown.keys():
                yield f"{room} lost its message on {row.channel} for no reason"
        elif _receipts(evidence, room) & shown.keys():
            yield f"{room} was withdrawn, and {row.channel} still shows it"
    for channel, message_ids in unexplained.items():
        for message_id in message_ids:
            yield f"{channel} shows {message_id}, which no send accounts for"


def chats_show_the_newest(evidence):
    for room, row, shown in _chat_rooms(evidence):
        is_kept_up = row.update_state != "FAILED" and room.post_id not in evidence.of_the_erased
        if is_kept_up and row.message_id in shown and not _was_withdrawn(evidence, room):
            revisions, _ = revisions_of(evidence, room.post_id)
            if caption_in(shown[row.message_id]) != revisions[-1].caption:
                yield f"{room} ends on old words on {row.channel}"


def pauses_hold(evidence):
    """A send that was claimed before a pause may still land. One of words written in it may not."""
    resumed = {call.person: call.sent_at for call in evidence.acknowledged_of("ResumeChannel")}
    pauses = evidence.acknowledged_of("PauseChannel")
    # What makes each due: the submit, and the first edit.
    for record, cause in ((evidence.announcements, 0), (evidence.updates, 1)):
        for room, (first, *_) in record.items():
            if room.post_id in evidence.of_the_erased:
                continue
            address = evidence.posts[room.post_id].tenant_id, first.channel
            for revision in revisions_of(evidence, room.post_id)[0][cause : cause + 1]:
                for pause in pauses:
                    if (pause.person.tenant_id, pause.request.channel) == address and (
                        pause.answered_at < revision.written_at < first.time < resumed[pause.person]
                    ):
                        yield f"{room} was sent to while {first.channel} was paused"


def _chat_rooms(evidence):
    for room, row in evidence.rooms.items():
        if row.channel in CHATS:
            yield room, row, evidence.chat_messages[row.channel]


def _receipts(evidence, room):
    attempts = evidence.attempts[room]
    return {each for row in attempts for each in (row.message_id, row.found_message_id) if each}


def _was_approved(evidence, media_id, before):
    steps = steps_of(evidence, media_id)
    return any(step.type == "APPROVED" and step.call.sent_at < before for step in steps)


def _terms(evidence, room):
    return COMMUNITIES[evidence.posts[room.post_id].community_id]


def _revisions_shown(evidence):
    """Each announcement and update, with the revision whose number and words it has, if any."""
    for room, arrivals in chain(evidence.announcements.items(), evidence.updates.items()):
        if room.post_id in evidence.of_the_erased:
            continue
        numbered = list(enumerate(revisions_of(evidence, room.post_id)[0], start=1))
        for arrival in arrivals:
            named = (each for number, each in numbered if arrival.revision in (None, number))
            yield room, arrival, next((each for each in named if each.is_shown_by(arrival)), None)


def _was_withdrawn(evidence, room):
    """Whether the post was out of sight, or lost a file, once a message could be out."""
    own = evidence.room_trails[room]
    clean = max((e.sequence for e in own if e.new_delivery_state in _CERTAINLY_NOT_SENT), default=0)
    start = next((e for e in own if e.sequence > clean and e.type == "ATTEMPT_STARTED"), None)
    if not start:
        return False
    since = [e for e in evidence.post_trails[room.post_id] if e.sequence > start.sequence]
    if any(event.new_content_state != "VISIBLE" for event in since):
        return True
    revisions, _ = revisions_of(evidence, room.post_id)
    return any(
        new.version > start.version and old.media_ids - new.media_ids
        for old, new in pairwise(revisions)
    )
