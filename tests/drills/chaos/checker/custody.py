"""Holds keep what they cover, and erasures leave nothing else."""

import re
from math import inf
from typing import NamedTuple

from tests.drills.chaos import markers
from tests.drills.chaos.journal import GUEST, Call

_WORD_OR_ID = re.compile(f"(?:{markers.PREFIX}|{GUEST})[a-z0-9]+")


class Hold(NamedTuple):
    hold_id: str
    placed: Call
    released: bool
    media_ids: set


def holds_in(evidence):
    """As the custodians were told."""
    released = {call.request.hold_id for call in evidence.acknowledged_of("ReleaseHold")}
    uploads = evidence.acknowledged_of("CreateUpload")
    for call in evidence.acknowledged_of("PlaceHold"):
        hold_id, request = call.replies[0].hold.hold_id, call.request
        theirs = {c.resource_id for c in uploads if c.person.actor_id == request.uploader_id}
        yield Hold(hold_id, call, hold_id in released, {request.media_id} - {""} | theirs)


def held_media(evidence):
    return {each for hold in holds_in(evidence) if not hold.released for each in hold.media_ids}


def holds_keep(evidence):
    rows = {row.hold_id: row for row in evidence.tables["approval.holds"]}
    originals = {(o.media_id, o.sha256) for o in evidence.objects if o.key.startswith("originals/")}
    for hold in holds_in(evidence):
        row = rows.pop(hold.hold_id, None)
        if not row or bool(row.release_time) != hold.released:
            yield f"hold {hold.hold_id} is not on record as it was acknowledged"
            continue
        for media_id in hold.media_ids:
            if not _was_in_time(evidence, hold, media_id):
                continue
            purges = [e.time for e in evidence.media_trails[media_id] if e.type == "PURGED"]
            if any(not hold.released or time < row.release_time for time in purges):
                yield f"media {media_id} was purged under hold {hold.hold_id}"
            if hold.released:
                continue
            was_uploaded = evidence.operations_on(media_id, "CompleteUpload")
            if was_uploaded and (media_id, evidence.files[media_id].sha256) not in originals:
                yield f"held media {media_id} has lost its original"
            (create,) = evidence.operations_on(media_id, "CreateUpload")
            media = evidence.media[media_id]
            if (media.filename, media.tags) != (create.request.filename, list(create.request.tags)):
                yield f"held media {media_id} has lost its texts"
    for hold_id in rows:
        yield f"hold {hold_id} is there, and no custodian was told of it"


def _was_in_time(evidence, hold, media_id):
    """A hold on an uploader is acknowledged even if some of their media is being purged."""
    deletions = [call.sent_at for call in evidence.operations_on(media_id, "DeleteMedia")]
    return hold.placed.request.media_id or hold.placed.answered_at < min(deletions, default=inf)


def erased_are_gone(evidence):
    ended = {
        row.erasure_id
        for service in ("approval", "community")
        for row in evidence.tables[f"{service}.erasures"]
        if row.done_time
    }
    for call in evidence.acknowledged_of("EraseActor"):
        if call.replies[0].erasure.erasure_id not in ended:
            yield f"the erasure of {call.request.actor_id} from {call.service} is not done"
    for resource_id in evidence.of_the_erased - _strangers_rows(evidence):
        post, media = evidence.posts.get(resource_id), evidence.media.get(resource_id)
        if (post.content_state if post else media.state) != "DELETED":
            yield f"{resource_id} of an erased person is not deleted"
    strangers = _strangers_operations(evidence)
    for call in evidence.acknowledged:
        replay_fails = call.refusals_after_a_reply
        if call.person.is_guest and call.operation_id not in strangers and not replay_fails:
            yield f"{call} can be replayed after the erasure"


def erased_leave_no_trace(evidence):
    whose = {
        word: call.person.actor_id
        for call in evidence.calls
        if call.person.is_guest
        for word in (call.person.actor_id, *_WORD_OR_ID.findall(str(call.request)))
    }
    active = [hold for hold in holds_in(evidence) if not hold.released]
    held, strangers = held_media(evidence), _strangers_operations(evidence)
    theirs = _strangers_rows(evidence)
    under_hold = {evidence.media[media_id].uploader_id for media_id in held}
    for table, rows in evidence.tables.items():
        # A hold keeps nothing in the other service.
        kept = {*held, *(hold.hold_id for hold in active)} if "approval." in table else set()
        kept |= theirs | strangers | (under_hold if table == "approval.erasures" else set())
        for row in rows:
            found = whose.keys() & _WORD_OR_ID.findall(repr(row))
            if found and not kept & {v for v in vars(row).values() if isinstance(v, str)}:
                yield f"{table} still has {min(found)} of {whose[min(found)]}"


def _strangers_operations(evidence):
    """A call that was under way during an erasure may count as that of a stranger with the id."""
    erasures = evidence.acknowledged_of("EraseActor")
    began = {(call.service, call.request.actor_id): call.sent_at for call in erasures}
    return {
        call.operation_id
        for call in evidence.calls
        if call.answered_at > began.get((call.service, call.person.actor_id), inf)
        and call.operation_id in evidence.operations_on_record[call.service]
    }


def _strangers_rows(evidence):
    strangers = _strangers_operations(evidence)
    rows = evidence.posts | evidence.media
    return {resource_id for resource_id, row in rows.items() if row.operation_id in strangers}
