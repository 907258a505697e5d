"""Works out from the acknowledged operations alone what each row must hold, and compares."""

from tests.drills.chaos.crowd import COMMUNITIES
from tests.drills.chaos.evidence import grouped
from tests.drills.chaos.journal import name_of

_CONTENT = ("text", "alt_text", "media_id", "has_posting_rights")
_DECIDED = {"APPROVE": "APPROVED", "REJECT": "REJECTED"}


def revisions_of(evidence, post_id):
    """The content that the post's author was told had been saved, oldest first."""
    revisions = []
    for call in evidence.operations_on(post_id, "SubmitPost", "EditPost"):
        given = call.request.update_mask.paths if revisions else _CONTENT
        earlier = revisions[-1] if revisions else {}
        revisions.append(earlier | {name: getattr(call.request, name) for name in given})
    return revisions


def decision_on(evidence, media_id):
    reviews = evidence.operations_on(media_id, "ReviewMedia")
    return _DECIDED[name_of(reviews[0].request, "decision")] if reviews else None


def posts_as_written(evidence):
    submits = {call.resource_id: call for call in evidence.acknowledged if call.rpc == "SubmitPost"}
    yield from _same_ids("post", submits, evidence.posts)
    kept = grouped(evidence.tables["community.revisions"], "post_id")
    reports = grouped(evidence.tables["community.reports"], "post_id")
    for post_id in submits.keys() & evidence.posts.keys():
        submit = submits[post_id]
        *replaced, current = revisions_of(evidence, post_id)
        expected = {
            "tenant_id": submit.person.tenant_id,
            "author_id": submit.person.actor_id,
            "operation_id": submit.operation_id,
            "community_id": submit.request.community_id,
            "revision": len(replaced) + 1,
        }
        reasons = [call.request.reason for call in evidence.operations_on(post_id, "ReportPost")]
        if evidence.operations_on(post_id, "DeletePost"):
            expected |= {"content_state": "DELETED", "text": "", "alt_text": "", "media_id": None}
            replaced, reasons = [], [""] * len(reasons)
        else:
            expected |= current | _content_state(evidence, submit, current)
        yield from _differences(f"post {post_id}", expected, evidence.posts[post_id])
        rows = sorted(kept[post_id], key=lambda row: row.revision)
        if [{name: getattr(row, name) for name in _CONTENT} for row in rows] != replaced:
            yield f"post {post_id} does not have the {len(replaced)} revisions that edits replaced"
        if sorted(row.reason for row in reports[post_id]) != sorted(reasons):
            yield f"post {post_id} does not have the {len(reasons)} reports that were made"


def _content_state(evidence, submit, content):
    moderations = evidence.operations_on(submit.resource_id, "ModeratePost")
    decision = decision_on(evidence, content["media_id"])
    _, gated = COMMUNITIES[submit.request.community_id]
    for reason, applies in (
        (
            "HIDDEN_BY_MODERATOR",
            moderations and name_of(moderations[-1].request, "action") == "HIDE",
        ),
        ("POSTING_RIGHTS_NOT_CONFIRMED", not content["has_posting_rights"]),
        ("ALT_TEXT_REQUIRED", not content["alt_text"]),
        ("MEDIA_DELETED", evidence.operations_on(content["media_id"], "DeleteMedia")),
        ("MEDIA_REJECTED", decision == "REJECTED"),
    ):
        if applies:
            return {"content_state": "BLOCKED", "block_reason": reason}
    return {"content_state": "PENDING_APPROVAL" if gated and not decision else "VISIBLE"}


def media_as_written(evidence):
    creates = {c.resource_id: c for c in evidence.acknowledged if c.rpc == "CreateUpload"}
    yield from _same_ids("media", creates, evidence.media)
    for media_id in creates.keys() & evidence.media.keys():
        create = creates[media_id]
        expected = {
            "tenant_id": create.person.tenant_id,
            "uploader_id": create.person.actor_id,
            "operation_id": create.operation_id,
        }
        if deletes := evidence.operations_on(media_id, "DeleteMedia"):
            expected |= {"state": "DELETED", "deleter_id": deletes[0].person.actor_id, "tags": []}
            expected |= dict.fromkeys(["filename", "title", "review_note", "delete_reason"], "")
        else:
            last_titled = evidence.operations_on(media_id, "CreateUpload", "UpdateMedia")[-1]
            expected |= {
                "state": _media_state(evidence, media_id),
                "filename": create.request.filename,
                "size_bytes": create.request.size_bytes,
                "tags": list(create.request.tags),
                "title": last_titled.request.title,
            }
            for review in evidence.operations_on(media_id, "ReviewMedia"):
                expected["reviewer_id"] = review.person.actor_id
                expected["review_note"] = review.request.note
        yield from _differences(f"media {media_id}", expected, evidence.media[media_id])


def _media_state(evidence, media_id):
    if decision := decision_on(evidence, media_id):
        return decision
    if evidence.operations_on(media_id, "StartReview", "ClaimNextReview"):
        return "IN_REVIEW"
    if not evidence.operations_on(media_id, "CompleteUpload"):
        return "UPLOADING"
    return "READY" if evidence.files[media_id].is_usable else "FAILED"


def _same_ids(noun, told, stored):
    for missing in told.keys() - stored.keys():
        yield f"{noun} {missing} was acknowledged and is not there"
    for extra in stored.keys() - told.keys():
        yield f"{noun} {extra} is there, and no operation was told of it"


def _differences(subject, expected, row):
    for name, value in expected.items():
        if getattr(row, name) != value:
            yield f"{subject} has {name} {getattr(row, name)!r} instead of {value!r}"
