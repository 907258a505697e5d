"""Checks the order of things: versions, the feeds as they were followed, and unfinished work."""

from collections import Counter

from tests.drills.chaos.evidence import trails
from tests.drills.chaos.journal import name_of

_BUMPS_VERSION = {
    *("SUBMITTED", "EDITED", "DELETED", "HIDDEN", "RESTORED", "MEDIA_CHANGED", "RELEASED"),
    *("EDIT_HELD", "EDIT_DECLINED"),
    *("UPLOAD_CREATED", "UPLOAD_COMPLETED", "INSPECTED", "FAILED"),
    *("REVIEW_STARTED", "APPROVED", "REJECTED", "UPDATED", "REOPENED", "SIGNED_OFF"),
}
# What a change to the whole post can make of a mirror. Its event tells of the first room only.
_UNTOLD = ("NOT_APPLICABLE", "QUEUED", "CANCELLED", "UNKNOWN")


def nothing_stuck(evidence):
    yield from evidence.stuck
    for room, row in evidence.rooms.items():
        unannounced = row.delivery_state in ("NOT_APPLICABLE", "CANCELLED")
        if evidence.posts[room.post_id].content_state == "VISIBLE" and unannounced:
            yield f"{room} is visible and {row.delivery_state}"
    for service in ("approval", "community"):
        for job in evidence.tables[f"{service}.procrastinate_jobs"]:
            if job.status not in ("todo", "doing"):
                yield f"job {job.task_name} is {job.status}: {job.args}"


def versions_are_not_shared(evidence):
    based_on = Counter(
        (call.resource_id, call.request.expected_version)
        for call in evidence.acknowledged
        if getattr(call.request, "expected_version", 0)
    )
    for (resource_id, version), count in based_on.items():
        if count > 1:
            yield f"{count} changes to version {version} of {resource_id} were acknowledged"
    for resource_id, trail in (evidence.post_trails | evidence.media_trails).items():
        version = 0
        for event in trail:
            if event.version != version + (event.type in _BUMPS_VERSION):
                yield f"{event.type} took {resource_id} from version {version} to {event.version}"
            version = event.version


def feeds_replay(evidence):
    for rpc, id_field, rows, state in (
        ("ListPostEvents", "post_id", evidence.posts, "content_state"),
        ("ListMediaEvents", "media_id", evidence.media, "state"),
    ):
        followed = trails(evidence.feeds[rpc], id_field)
        for resource_id in followed.keys() - rows.keys():
            yield f"the feed has events of {resource_id}, which does not exist"
        for resource_id, row in rows.items():
            yield from _replay(resource_id, followed[resource_id], row, state)
    followed = trails(evidence.feeds["ListPostEvents"], "post_id")
    for room in evidence.rooms:
        if evidence.operations_on(room.post_id, "SubmitPost"):
            yield from _replay_room(evidence, room, followed[room.post_id])


def _replay(resource_id, events, row, state):
    sequences = [event.sequence for event in events]
    if sequences != list(range(1, row.sequence + 1)):
        yield f"the feed gave events {sequences} of {resource_id}, which has {row.sequence}"
        return
    reached = None
    for event in events:
        if name_of(event, f"old_{state}") != reached:
            yield f"event {event.sequence} of {resource_id} does not start where the last ended"
        reached = name_of(event, f"new_{state}")
    replayed, current = (reached, events[-1].version), (getattr(row, state), row.version)
    if replayed != current:
        yield f"the feed replays {resource_id} to {replayed}, and it is {current}"


def _replay_room(evidence, room, events):
    possible, attempts = {None}, 0
    for event in events:
        if evidence.room_named(room.post_id, event.announcement_id) == room:
            if name_of(event, "old_delivery_state") not in possible:
                yield f"event {event.sequence} of {room} does not start where the last ended"
            possible, attempts = {name_of(event, "new_delivery_state")}, event.attempts
        elif name_of(event, "type") in _BUMPS_VERSION and possible <= {None, "FAILED", *_UNTOLD}:
            possible |= set(_UNTOLD)
    row = evidence.rooms[room]
    if row.delivery_state not in possible or row.attempts != attempts:
        yield f"the feed does not replay {room} to {row.delivery_state} at attempt {row.attempts}"


def replies_were_true(evidence):
    for call in evidence.calls:
        for reply in call.replies:
            for told, history in _told(evidence, reply):
                if told not in history:
                    yield f"{call} was told {told}, which never was"


def _told(evidence, reply):
    """Each thing that a reply says, and all that would be true of it."""
    if hasattr(reply, "post"):
        post = reply.post
        content = (post.version, name_of(post, "content_state"))
        for position, each in enumerate(post.announcements):
            history, latest = [], None
            for event in evidence.post_trails[post.post_id]:
                latest = event if event.position == position else latest
                attempts = latest.attempts if latest else 0
                states = [
                    *([latest.new_delivery_state] if latest else ()),
                    *_UNTOLD * bool(position),
                ]
                history += [(event.version, event.new_content_state, s, attempts) for s in states]
            yield (*content, name_of(each, "state"), each.attempts), history
    elif hasattr(reply, "media") and reply.media.media_id:
        trail = evidence.media_trails[reply.media.media_id]
        history = [(event.version, event.new_state) for event in trail]
        yield (reply.media.version, name_of(reply.media, "state")), history
