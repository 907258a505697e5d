"""Works out from the acknowledged operations alone what each row must hold, and compares."""

from tests.drills.chaos.checker.custody import held_media
from tests.drills.chaos.checker.reviews import decision_on, is_gone, standing_of, steps_of
from tests.drills.chaos.checker.revisions import files_in, revisions_of
from tests.drills.chaos.communities import COMMUNITIES, addresses_of
from tests.drills.chaos.evidence import grouped, is_erased
from tests.drills.chaos.journal import name_of


def posts_as_written(evidence):
    submits = {call.resource_id: call for call in evidence.acknowledged if call.rpc == "SubmitPost"}
    yield from _same_ids("post", submits, evidence.posts, evidence.of_the_erased)
    kept, reports, attachments, announcements = (
        grouped(evidence.tables[f"community.{table}"], "post_id")
        for table in ("revisions", "reports", "attachments", "announcements")
    )
    for post_id in submits.keys() & evidence.posts.keys() - evidence.of_the_erased:
        submit = submits[post_id]
        (*replaced, current), pending = revisions_of(evidence, post_id)
        files = sorted(attachments[post_id], key=lambda row: (row.pending, row.position))
        expected = {
            "tenant_id": submit.person.tenant_id,
            "author_id": submit.person.actor_id,
            "operation_id": submit.operation_id,
            "community_id": submit.request.community_id,
            "revision": len(replaced) + 1,
        }
        reported = evidence.operations_on(post_id, "ReportPost")
        reasons = [call.request.reason for call in reported if not call.person.is_guest]
        if evidence.operations_on(post_id, "DeletePost"):
            expected |= {"content_state": "DELETED", "text": "", "pending_text": None}
            replaced, attached, reasons = [], [], [""] * len(reasons)
        else:
            barred = any(row.barred and not row.pending for row in files)
            expected |= _content_state(evidence, submit, current, barred) | {
                "text": current.text,
                "has_posting_rights": current.has_posting_rights,
                "pending_text": pending and pending.text,
            }
            attached = [(False, *file) for file in current.files]
            attached += [(True, *file) for file in (pending.files if pending else ())]
        yield from _differences(f"post {post_id}", expected, evidence.posts[post_id])
        if [(row.pending, row.media_id, row.alt_text) for row in files] != attached:
            yield f"post {post_id} does not have the {len(attached)} files that it was given"
        rows = sorted(announcements[post_id], key=lambda row: row.position)
        rooms = [{"channel": row.channel, "destination": row.destination} for row in rows]
        if rooms != addresses_of(submit.request.community_id, evidence.chat_rooms):
            yield f"post {post_id} does not have one announcement for each room"
        rows = sorted(kept[post_id], key=lambda row: row.revision)
        if list(map(_content_in, rows)) != [revision.content for revision in replaced]:
            yield f"post {post_id} does not have the {len(replaced)} revisions that edits replaced"
        given = [row.reason for row in reports[post_id] if not is_erased(row.reporter_id)]
        if sorted(given) != sorted(reasons):
            yield f"post {post_id} does not have the {len(reasons)} reports that were made"


def bars_have_a_cause(evidence):
    """Whether a post met a bar depends on timing, but no bar may lack a cause or outlive it."""
    barred = {row.media_id for row in evidence.tables["community.media_states"] if row.barred}
    taken_down = {
        media_id
        for call in evidence.acknowledged
        if (call.rpc, call.person.role) == ("DeletePost", "moderator")
        or (call.rpc == "ModeratePost" and name_of(call.request, "action") == "HIDE")
        for write in evidence.operations_on(call.resource_id, "SubmitPost", "EditPost")
        for media_id, _ in files_in(write.request)
    }
    for media_id in barred - taken_down - evidence.of_the_erased:
        yield f"media {media_id} is barred, and no moderator took a post of it down"
    for file in evidence.tables["community.attachments"]:
        if file.barred and file.media_id not in barred:
            yield f"post {file.post_id} is still held back by a bar that was lifted"


def _content_in(row):
    files = [(file["media_id"], file["alt_text"]) for file in row.attachments]
    return row.text, files, row.has_posting_rights


def _content_state(evidence, submit, revision, barred):
    moderations = evidence.operations_on(submit.resource_id, "ModeratePost")
    actions = [name_of(call.request, "action") for call in moderations]
    hidden = [action for action in actions if action in ("HIDE", "RESTORE")][-1:] == ["HIDE"]
    decisions = {standing_of(evidence, media_id) for media_id in revision.media_ids}
    for reason, applies in (
        ("HIDDEN_BY_MODERATOR", hidden or barred),
        ("POSTING_RIGHTS_NOT_CONFIRMED", revision.files and not revision.has_posting_rights),
        ("ALT_TEXT_REQUIRED", not all(alt_text for _, alt_text in revision.files)),
        ("MEDIA_DELETED", any(is_gone(evidence, media_id) for media_id in revision.media_ids)),
        ("MEDIA_REJECTED", "REJECTED" in decisions),
    ):
        if applies:
            return {"content_state": "BLOCKED", "block_reason": reason}
    terms = COMMUNITIES[submit.request.community_id]
    at_the_gate = terms.require_approval and None in decisions
    unread = terms.review_posts and not revision.approved
    return {"content_state": "PENDING_APPROVAL" if at_the_gate or unread else "VISIBLE"}


def media_as_written(evidence):
    creates = {c.resource_id: c for c in evidence.acknowledged if c.rpc == "CreateUpload"}
    yield from _same_ids("media", creates, evidence.media, evidence.of_the_erased)
    held = held_media(evidence)
    for media_id in creates.keys() & evidence.media.keys() - evidence.of_the_erased:
        create = creates[media_id]
        expected = {
            "tenant_id": create.person.tenant_id,
            "uploader_id": create.person.actor_id,
            "operation_id": create.operation_id,
        }
        if deletes := evidence.operations_on(media_id, "DeleteMedia"):
            expected |= {"state": "DELETED", "deleter_id": deletes[0].person.actor_id}
            if media_id not in held:
                texts = ["filename", "title", "review_note", "reopen_reason", "delete_reason"]
                expected |= {"purged": True, "tags": []} | dict.fromkeys(texts, "")
        else:
            last_titled = evidence.operations_on(media_id, "CreateUpload", "UpdateMedia")[-1]
            expected |= {
                "state": _media_state(evidence, media_id),
                "filename": create.request.filename,
                "size_bytes": create.request.size_bytes,
                "tags": list(create.request.tags),
                "title": last_titled.request.title,
            }
            if decision := decision_on(evidence, media_id):
                expected["reviewer_id"] = decision.call.person.actor_id
            expected["review_note"] = decision.call.request.note if decision else ""
        yield from _differences(f"media {media_id}", expected, evidence.media[media_id])


def _media_state(evidence, media_id):
    if decision := decision_on(evidence, media_id):
        return decision.type
    # Which version a claim made is in its event: ClaimNextReview names none.
    claims = [e.version for e in evidence.media_trails[media_id] if e.type == "REVIEW_STARTED"]
    if max(claims, default=0) > max((s.version for s in steps_of(evidence, media_id)), default=0):
        return "IN_REVIEW"
    if not evidence.operations_on(media_id, "CompleteUpload"):
        return "UPLOADING"
    return "READY" if evidence.files[media_id].is_usable else "FAILED"


def _same_ids(noun, told, stored, of_the_erased):
    for missing in told.keys() - stored.keys():
        yield f"{noun} {missing} was acknowledged and is not there"
    for extra in stored.keys() - told.keys() - of_the_erased:
        yield f"{noun} {extra} is there, and no operation was told of it"


def _differences(subject, expected, row):
    for name, value in expected.items():
        if getattr(row, name) != value:
            yield f"{subject} has {name} {getattr(row, name)!r} instead of {value!r}"
