"""Works out from the acknowledged operations how each review went, and compares the series."""

from collections import defaultdict
from typing import NamedTuple

from tests.drills.chaos.communities import COLLECTIONS
from tests.drills.chaos.journal import Call, name_of

DECIDED = ("APPROVED", "REJECTED")
_UNDOING = {"ReopenReview": "REOPENED", "ReleaseReview": "RELEASED"}


class Step(NamedTuple):
    call: Call
    # The type of the event that it must have.
    type: str

    @property
    def version(self):
        return self.call.request.expected_version + 1


def first_cut(evidence, media_id):
    """The call that began the media's series."""
    (create,) = evidence.operations_on(media_id, "CreateUpload")
    replaced = create.request.replaces_media_id
    return first_cut(evidence, replaced) if replaced else create


def steps_of(evidence, media_id):
    steps, signers = [], set()
    for call in evidence.operations_on(media_id, "ReviewMedia", *_UNDOING):
        if call.rpc in _UNDOING:
            kind = _UNDOING[call.rpc]
        elif name_of(call.request, "decision") == "REJECT":
            kind = "REJECTED"
        else:
            signers.add(call.person.actor_id)
            required = COLLECTIONS[first_cut(evidence, media_id).request.collection]
            kind = "APPROVED" if len(signers) >= required else "SIGNED_OFF"
        if kind == "REOPENED":
            signers.clear()
        steps.append(Step(call, kind))
    return steps


def decision_on(evidence, media_id):
    """The step that decided it, unless that was taken back."""
    steps = steps_of(evidence, media_id)
    return steps[-1] if steps and steps[-1].type in DECIDED else None


def standing_of(evidence, media_id):
    """What its posts go by. To them a rejection stands until an approval replaces it."""
    standing = None
    for step in steps_of(evidence, media_id):
        if step.type in DECIDED:
            standing = step.type
        elif (step.type, standing) == ("REOPENED", "APPROVED"):
            standing = None
    return standing


def is_gone(evidence, media_id):
    erased = media_id in evidence.of_the_erased
    return erased or bool(evidence.operations_on(media_id, "DeleteMedia"))


def approvals_have_their_sign_offs(evidence):
    for media_id, trail in evidence.media_trails.items():
        # The first event at a version is the one that made it.
        made_by = {event.version: event.type for event in reversed(trail)}
        for step in steps_of(evidence, media_id):
            if made_by.get(step.version) != step.type:
                yield f"{step.call} gave {made_by.get(step.version)} instead of {step.type}"


def series_show_the_newest_approved(evidence):
    series = defaultdict(list)
    for call in evidence.acknowledged:
        if call.rpc == "CreateUpload" and call.resource_id in evidence.media:
            series[first_cut(evidence, call.resource_id).resource_id].append(call.resource_id)
    read = {c.request.series_id: c.replies for c in evidence.calls if c.rpc == "GetSeries"}
    for series_id, media_ids in series.items():
        cuts = sorted((evidence.media[each] for each in media_ids), key=lambda row: row.cut)
        places = [(row.series_id or row.media_id, row.cut) for row in cuts]
        if places != [(series_id, number) for number in range(1, len(cuts) + 1)]:
            yield f"the cuts of series {series_id} are numbered {places}"
        approved = [
            row.media_id
            for row in cuts
            if standing_of(evidence, row.media_id) == "APPROVED"
            and not is_gone(evidence, row.media_id)
        ]
        for reply in read.get(series_id, ()):
            if reply.current.media_id != (approved[-1] if approved else ""):
                yield f"series {series_id} has the current cut {reply.current.media_id!r}"
