"""Pairs operations with events: one for each that was acknowledged, none for any other."""

import re
from collections import Counter

from tests.drills.chaos.checker.reviews import is_gone
from tests.drills.chaos.checker.revisions import files_in
from tests.drills.chaos.evidence import is_erased
from tests.drills.chaos.journal import name_of, resource_in

_EVENT_OF_RPC = {
    "SubmitPost": "SUBMITTED",
    "DeletePost": "DELETED",
    "ReportPost": "REPORTED",
    "RetryRetraction": "RETRACTION_RETRIED",
    "CreateUpload": "UPLOAD_CREATED",
    "CompleteUpload": "UPLOAD_COMPLETED",
    "RetryInspection": "UPLOAD_COMPLETED",
    "StartReview": "REVIEW_STARTED",
    "ClaimNextReview": "REVIEW_STARTED",
    "ReleaseReview": "RELEASED",
    "ReopenReview": "REOPENED",
    "UpdateMedia": "UPDATED",
    "DeleteMedia": "DELETED",
}
_CHOICE_FIELDS = {
    "ModeratePost": "action",
    "ReviewMedia": "decision",
    "ResolveAnnouncement": "resolution",
}
_EVENT_OF_CHOICE = {
    "HIDE": "HIDDEN",
    "RESTORE": "RESTORED",
    "APPROVE": "APPROVED",
    "DECLINE_EDIT": "EDIT_DECLINED",
    "REJECT": "REJECTED",
    "FOUND": "MESSAGE_FOUND",
    "NOT_FOUND": "RISK_ACCEPTED",
    "ABANDON": "ABANDONED",
}
_RETRIES = ("RetryAnnouncement", "BatchRetryAnnouncements")
_ORDINARY_REFUSALS = {
    *("VERSION_CONFLICT", "INVALID_TRANSITION", "REVIEW_CLAIMED", "DELIVERY_UNKNOWN"),
    *("MEDIA_NOT_READY", "NOT_DOWNLOADABLE", "UPLOAD_INCOMPLETE", "NOTHING_WAITING"),
    "ALREADY_SIGNED_OFF",
}
# A call that looks for its subject before it records its operation finds that gone.
_REFUSALS_OF_THE_ERASED = ("ACTOR_ERASED", "POST_NOT_FOUND", "MEDIA_NOT_FOUND")


def answers_agree(evidence):
    for call in evidence.acknowledged:
        if len({resource_in(reply) for reply in call.replies}) > 1:
            yield f"{call} was answered with different resources"
        if sum(not reply.replayed for reply in call.replies) > 1:
            yield f"{call} was answered as new more than once"
        for reason in call.refusals_after_a_reply:
            if not (call.person.is_guest and reason in _REFUSALS_OF_THE_ERASED):
                yield f"{call} was acknowledged, and its replay refused with {reason}"
    # An erasure removes the record, and the release kept one of a claim that found nothing.
    either_way = {
        call.operation_id
        for call in evidence.calls
        if call.person.is_guest or (call.before_the_upgrade and "NOTHING_WAITING" in call.refusals)
    }
    for service, recorded in evidence.operations_on_record.items():
        told = {call.operation_id for call in evidence.acknowledged if call.service == service}
        for operation_id in told - recorded - either_way:
            yield f"{operation_id} was acknowledged and is not on record"
        for operation_id in recorded - told - either_way:
            yield f"{operation_id} was refused and is on record"


def one_event_each(evidence):
    unclaimed = {
        resource_id: [e for e in trail if e.actor_id and not is_erased(e.actor_id)]
        for resource_id, trail in (evidence.post_trails | evidence.media_trails).items()
    }
    for call in evidence.acknowledged:
        # A hold leaves no mark in the trail, so that it tips nobody off.
        if call.person.is_guest or call.rpc == "PlaceHold":
            continue
        events = unclaimed.get(call.resource_id, [])
        if event := next((e for e in events if _is_effect(evidence, call, e)), None):
            events.remove(event)
        elif call.resource_id and not _had_nothing_to_do(evidence, call):
            yield f"{call} was acknowledged and has no event"
    yield from _downloads_audited(evidence)
    batches = {
        call.person.actor_id: call
        for call in evidence.acknowledged
        if call.rpc == "BatchRetryAnnouncements"
    }
    for resource_id, events in unclaimed.items():
        used = set()
        for event in events:
            # A batch may queue each of a post's announcements once.
            use = (event.actor_id, getattr(event, "position", None))
            batch = use not in used and batches.get(event.actor_id)
            used.add(use)
            if event.type != "DOWNLOADED" and not (batch and _is_effect(evidence, batch, event)):
                yield f"{event.type} of {resource_id} by {event.actor_id} has no operation"


def accepted_risks(evidence, room):
    """`one_event_each` proves that a client asked for each of these."""
    trail = evidence.room_trails[room]
    return len({e.attempts for e in trail if e.type == "RISK_ACCEPTED" and e.actor_id})


def _is_effect(evidence, call, event):
    request = call.request
    version = getattr(request, "expected_version", None)
    attempts = getattr(request, "expected_attempts", None)
    return (
        event.actor_id == call.person.actor_id
        and event.type in _event_types(call)
        and (version is None or event.version == version + 1)
        and (attempts is None or event.attempts == attempts)
        and (
            not hasattr(request, "announcement_id")
            or event.position == _room(evidence, call).position
        )
    )


def _room(evidence, call):
    return evidence.room_named(call.request.post_id, call.request.announcement_id)


def _event_types(call):
    if call.rpc in _RETRIES:
        return ["RETRY_REQUESTED", *["RISK_ACCEPTED"] * call.request.accept_duplicate_risk]
    if call.rpc == "EditPost":
        return ["EDITED", "EDIT_HELD"]
    if call.rpc == "ReviewMedia" and name_of(call.request, "decision") == "APPROVE":
        return ["APPROVED", "SIGNED_OFF"]
    if field := _CHOICE_FIELDS.get(call.rpc):
        return [_EVENT_OF_CHOICE[name_of(call.request, field)]]
    return [_EVENT_OF_RPC[call.rpc]]


def _had_nothing_to_do(evidence, call):
    """A retry returns a QUEUED or SENT announcement as it is."""
    if call.rpc != "RetryAnnouncement":
        return False
    room = _room(evidence, call)
    # A mirror is queued again, with no event of its own, when its post comes back into sight.
    came_back = room.position and any(
        event.old_content_state not in (None, "VISIBLE") and event.new_content_state == "VISIBLE"
        for event in evidence.post_trails[room.post_id]
    )
    return came_back or any(
        event.attempts == call.request.expected_attempts
        and event.new_delivery_state in ("QUEUED", "SENT")
        for event in evidence.room_trails[room]
    )


def _downloads_audited(evidence):
    """A download has no operation id, so each sending that was lost may have an event too."""
    events = evidence.tables["approval.media_events"]
    audited = Counter(event.actor_id for event in events if event.type == "DOWNLOADED")
    for call in evidence.calls:
        if call.rpc == "DownloadMedia":
            count = audited.pop(call.person.actor_id, 0)
            if not len(call.replies) <= count <= len(call.replies) + call.lost:
                yield f"{call} has {count} events for {len(call.replies)} links"
    for actor_id in audited:
        yield f"a download by {actor_id} is on record, and was never asked for"


def no_surprises(evidence):
    if count := evidence.unanswered.get("INTERNAL"):
        yield f"{count} calls were answered with INTERNAL"
    if evidence.unverified_requests:
        yield f"{evidence.unverified_requests} webhook requests had a bad signature"
    for call in evidence.calls:
        for reason in set(call.refusals) - _ORDINARY_REFUSALS:
            if not _was_deserved(evidence, call, reason):
                yield f"{call} was refused with {reason}"
    for name, log in evidence.logs.items():
        for line in re.findall(r'.*"event": "(?:call crashed|duty failed|adapter failed)".*', log):
            yield f"{name} logged {line}"
        if "Traceback (most recent call last)" in log:
            yield f"{name} printed a traceback"


def _was_deserved(evidence, call, reason):
    if call.person.is_guest and reason in _REFUSALS_OF_THE_ERASED:
        return True
    match reason:
        case "MEDIA_NOT_FOUND":
            return any(is_gone(evidence, media_id) for media_id in _media_named(call))
        case "PURGE_BEGUN":
            return evidence.media[call.request.media_id].purged
        case "ORIGINAL_MISSING":
            return not evidence.media[call.request.media_id].complete_time
        case "POST_NOT_FOUND":
            trail = evidence.post_trails[call.resource_id]
            return call.rpc == "ReportPost" and any(e.new_content_state != "VISIBLE" for e in trail)
        case "INVALID_ARGUMENT":
            return call.rpc == "EditPost" and call.request.text.endswith(("\0", "!"))
    return False


def _media_named(call):
    if call.rpc in ("SubmitPost", "EditPost"):
        return dict(files_in(call.request))
    field = {"CreateUpload": "replaces_media_id", "GetSeries": "series_id"}.get(call.rpc)
    return [getattr(call.request, field) if field else call.resource_id]
