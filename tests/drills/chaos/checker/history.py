"""Checks the order of things: versions, the feeds as they were followed, and unfinished work."""

from collections import Counter

from tests.drills.chaos.evidence import trails
from tests.drills.chaos.journal import name_of

_BUMPS_VERSION = {
    *("SUBMITTED", "EDITED", "DELETED", "HIDDEN", "RESTORED", "MEDIA_CHANGED", "RELEASED"),
    *("UPLOAD_CREATED", "UPLOAD_COMPLETED", "INSPECTED", "FAILED"),
    *("REVIEW_STARTED", "APPROVED", "REJECTED", "UPDATED"),
}


def nothing_stuck(evidence):
    yield from evidence.stuck
    for post_id, post in evidence.posts.items():
        unannounced = post.delivery_state in ("NOT_APPLICABLE", "CANCELLED")
        if post.content_state == "VISIBLE" and unannounced:
            yield f"post {post_id} is visible and {post.delivery_state}"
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
    post_states = ("content_state", "delivery_state")
    for rpc, id_field, rows, states, counters in (
        ("ListPostEvents", "post_id", evidence.posts, post_states, ("version", "attempts")),
        ("ListMediaEvents", "media_id", evidence.media, ("state",), ("version",)),
    ):
        followed = trails(evidence.feeds[rpc], id_field)
        for resource_id in followed.keys() - rows.keys():
            yield f"the feed has events of {resource_id}, which does not exist"
        for resource_id, row in rows.items():
            yield from _replay(resource_id, followed[resource_id], row, states, counters)


def _replay(resource_id, events, row, states, counters):
    sequences = [event.sequence for event in events]
    if sequences != list(range(1, row.sequence + 1)):
        yield f"the feed gave events {sequences} of {resource_id}, which has {row.sequence}"
        return
    replayed = dict.fromkeys(states)
    for event in events:
        if any(name_of(event, f"old_{state}") != replayed[state] for state in states):
            yield f"event {event.sequence} of {resource_id} does not start where the last ended"
        replayed = {state: name_of(event, f"new_{state}") for state in states}
    replayed |= {name: getattr(events[-1], name) for name in counters}
    if replayed != (current := {name: getattr(row, name) for name in replayed}):
        yield f"the feed replays {resource_id} to {replayed}, and it is {current}"


def replies_were_true(evidence):
    for call in evidence.calls:
        for reply in call.replies:
            if hasattr(reply, "post"):
                post, sending = reply.post, reply.post.announcement
                told = (post.version, name_of(post, "content_state"))
                told += (name_of(sending, "state"), sending.attempts)
                history = [
                    (e.version, e.new_content_state, e.new_delivery_state, e.attempts)
                    for e in evidence.post_trails[post.post_id]
                ]
            elif hasattr(reply, "media") and reply.media.media_id:
                told = (reply.media.version, name_of(reply.media, "state"))
                trail = evidence.media_trails[reply.media.media_id]
                history = [(event.version, event.new_state) for event in trail]
            else:
                continue
            if told not in history:
                yield f"{call} was told {told}, which never was"
