from uuid import UUID

import psycopg
import pytest

from approval_svc.custody.erasure import MediaTraces
from approval_svc.jobs.media_jobs import PREVIEW
from shared.jobs import queue
from tests.support.approval import PHOTO, at_version, delete, ids, state_of
from tests.support.calls import new_id, refused
from tests.support.deployment import review, send_file
from tests.support.traces import exhaust, is_done, tables_with


@pytest.fixture
def words():
    return f"words{new_id()[:8]}"


def work(desk, erasure):
    for _ in range(2):
        exhaust(desk.parts.eraser.run_once)
        desk.sweep()
    return desk.custodian.GetErasure(erasure_id=erasure.erasure_id).erasure


def erase(desk, person):
    return work(desk, desk.custodian.EraseActor(actor_id=person.id).erasure)


def test_an_uploaders_media_is_purged_at_once_in_every_state(desk, words):
    said = {"title": words, "tags": [words], "references": [words], "collection": words}
    approved = desk.approved(PHOTO, f"{words}.jpg", **said)
    asked = desk.reviewer.AddComment(media_id=approved.media_id, text="?", visible_to_uploader=True)
    desk.member.AddComment(
        media_id=approved.media_id, parent_id=asked.comment.comment_id, text=words
    )
    first = {"operation_id": words, "size_bytes": 1}
    theirs = [
        approved,
        desk.member.CreateUpload(**first).media,
        send_file(desk.member, PHOTO, **said),
        desk.uploaded(**said),
        desk.inspected(b"No photo", **said),
        delete(desk.member, desk.inspected(**said), reason=words).media,
    ]
    anothers = desk.approved(by=desk.tenant.actor("member"))

    erasure = erase(desk, desk.member)

    assert (is_done(erasure), erasure.actor_id, erasure.media_count) == (True, "", 6)
    assert [desk.remains(media) for media in theirs] == [[]] * 6
    assert desk.trail(approved)[-2:] == ["DELETED", "PURGED"]
    assert desk.get(anothers).version == anothers.version
    with refused("ACTOR_ERASED"):
        desk.member.CreateUpload(**first)
    assert tables_with(desk.parts.db, desk.member.id, words) == set()


@pytest.mark.parametrize("pruned", [False, True])
def test_a_reviewers_decisions_stand_without_their_id_and_notes(desk, words, pruned):
    leaver = desk.tenant.actor("reviewer", "librarian", "custodian")
    desk.librarian.PutCollection(collection={"collection_id": "two", "required_approvals": 2})
    decided, commented, resolved, claimed, deleted = (desk.inspected() for _ in range(5))
    signed, reopened = desk.inspected(collection="two"), desk.approved()
    leaver.BatchReviewMedia(
        items=map(at_version, (decided, signed)), decision="REVIEW_DECISION_APPROVE", note=words
    )
    leaver.ReopenReview(**at_version(reopened), reason=words, operation_id=words)
    own = leaver.AddComment(media_id=commented.media_id, text=words).comment
    desk.reviewer.AddComment(media_id=commented.media_id, parent_id=own.comment_id, text="Agreed")
    other = desk.reviewer.AddComment(media_id=resolved.media_id, text="Dark").comment
    leaver.ResolveComment(comment_id=other.comment_id)
    leaver.StartReview(**at_version(claimed))
    delete(leaver, deleted, reason=words)
    hold = leaver.PlaceHold(uploader_id="someone", reason=words).hold
    leaver.ReleaseHold(hold_id=hold.hold_id)
    if pruned:
        desk.sql("DELETE FROM media_events WHERE actor_id = %s", leaver.id)

    erasure = erase(desk, leaver)

    assert tables_with(desk.parts.db, leaver.id, words) == set()
    assert (erasure.media_count, erasure.comment_count) == (0, 1)
    assert [state_of(desk.get(media)) for media in (decided, claimed)] == ["APPROVED", "READY"]
    assert desk.get(signed).sign_offs[0].reviewer_id == desk.get(decided).reviewer_id != ""
    assert state_of(review(desk.reviewer, desk.get(signed))) == "APPROVED"
    thread = desk.reviewer.ListComments(media_id=commented.media_id).comments
    assert [comment.text for comment in thread] == ["", "Agreed"]
    assert desk.remains(deleted) == ["originals", "posters", "thumbnail"]


@pytest.mark.parametrize("trimmed", ["false", "NULL"], ids=["inspected", "poster made again"])
def test_an_erasure_waits_for_the_thumbnail_that_an_earlier_releases_purge_left(desk, trimmed):
    media = desk.inspected()
    delete(desk.member, media)
    for area in ("originals", "posters"):
        desk.store.remove(desk.key(area, media))
    as_released = f"purged = true, filename = '', suggested_tags = '{{}}', trimmed = {trimmed}"
    desk.sql(f"UPDATE media SET {as_released} WHERE media_id = %s", media.media_id)

    erasure = erase(desk, desk.member)
    assert (is_done(erasure), desk.remains(media)) == (False, ["job", "thumbnail"])
    desk.run(desk.jobs.inspect, media)
    assert (is_done(work(desk, erasure)), desk.remains(media)) == (True, [])


def test_words_that_were_carried_over_to_others_cuts_go_too(desk, words):
    editor, second_editor = (desk.tenant.actor("member", "librarian") for _ in range(2))
    first = desk.approved(title=words, tags=[f"{words}tag"])
    second = desk.inspected(by=editor, replaces_media_id=first.media_id)
    desk.tagger.UpdateMedia(**at_version(second), tags=[*second.tags, "added"])
    third = desk.approved(by=second_editor, replaces_media_id=second.media_id)
    renamed = desk.inspected(by=editor, replaces_media_id=third.media_id, title="My own")
    delete(desk.member, first)
    desk.let_pass("purge_time", first)
    desk.sweep()
    assert ids(desk.viewer.SearchMedia(query=words).media) == [third.media_id]

    erase(desk, desk.member)

    assert tables_with(desk.parts.db, desk.member.id, words) == set()
    cuts = [desk.get(media) for media in (second, third, renamed)]
    assert [(cut.title, cut.tags) for cut in cuts] == [("", ["added"])] * 2 + [
        ("My own", ["added"])
    ]
    assert ids(desk.viewer.SearchMedia(query="added").media) == [third.media_id]
    assert desk.trail(third)[-1] == "UPDATED"


def test_a_hold_keeps_its_media_whole_until_it_is_released(desk, words):
    leaver = desk.tenant.actor("member", "reviewer")
    held, free, anothers = (
        desk.approved(by=leaver, title=words),
        desk.inspected(by=leaver),
        desk.inspected(),
    )
    leaver.AddComment(media_id=anothers.media_id, text=words)
    holds = [
        desk.custodian.PlaceHold(media_id=held.media_id, reason=f"Claim by {leaver.id}").hold,
        desk.custodian.PlaceHold(media_id=anothers.media_id, reason="Another case").hold,
    ]

    erasure = erase(desk, leaver)

    assert (is_done(erasure), erasure.actor_id) == (True, leaver.id)
    assert (erasure.media_count, erasure.held_media_count) == (1, 2)
    assert erasure.hold_ids == [hold.hold_id for hold in holds]
    assert (desk.remains(held), desk.remains(free)) == (["originals", "posters", "thumbnail"], [])
    with refused("MEDIA_NOT_FOUND"):
        desk.get(held)
    kept = desk.custodian.DownloadHeldMedia(media_id=held.media_id).media
    assert (kept.uploader_id, kept.title) == (leaver.id, words)
    assert desk.reviewer.ListComments(media_id=anothers.media_id).comments[0].text == words

    desk.custodian.ReleaseHold(hold_id=holds[0].hold_id)
    assert work(desk, erasure).hold_ids == [holds[1].hold_id]
    desk.custodian.ReleaseHold(hold_id=holds[1].hold_id)
    ended = work(desk, erasure)
    assert (ended.actor_id, ended.media_count, ended.held_media_count) == ("", 2, 0)
    assert ended.done_time == erasure.done_time
    assert (desk.remains(held), tables_with(desk.parts.db, leaver.id, words)) == ([], set())


def test_a_hold_on_the_uploader_still_comes_in_time_before_the_purge(desk):
    media = desk.inspected()
    erasure = desk.custodian.EraseActor(actor_id=desk.member.id).erasure
    exhaust(desk.parts.eraser.run_once)
    waiting = desk.custodian.GetErasure(erasure_id=erasure.erasure_id).erasure
    assert (is_done(waiting), waiting.pending_media_count) == (False, 1)
    hold = desk.custodian.PlaceHold(uploader_id=desk.member.id, reason="Just in time").hold
    assert work(desk, erasure).hold_ids == [hold.hold_id]
    assert desk.remains(media) == ["originals", "posters", "thumbnail"]

    newcomers = desk.inspected()
    desk.custodian.ReleaseHold(hold_id=hold.hold_id)
    assert work(desk, erasure).actor_id == ""
    assert (desk.remains(media), state_of(desk.get(newcomers))) == ([], "READY")


def test_a_hold_that_keeps_nothing_but_the_id_is_reported_too(desk):
    hold = desk.custodian.PlaceHold(uploader_id=desk.member.id, reason="In case").hold
    erasure = erase(desk, desk.member)
    assert (is_done(erasure), erasure.hold_ids) == (True, [hold.hold_id])
    desk.custodian.ReleaseHold(hold_id=hold.hold_id)
    work(desk, erasure)
    assert tables_with(desk.parts.db, desk.member.id) == set()


def test_it_waits_for_a_job_that_may_still_write_a_rendition(desk):
    media = desk.inspected()
    with desk.parts.db.transaction() as conn:
        queue.defer(conn, PREVIEW, queue.Job(desk.tenant.id, UUID(media.media_id)))
    running = "UPDATE procrastinate_jobs SET status = 'doing' WHERE args ->> 'media_id' = %s"
    desk.sql(running, media.media_id)
    erasure = erase(desk, desk.member)
    assert not is_done(erasure)
    desk.run(desk.jobs.make_preview, media)
    assert is_done(work(desk, erasure))


def test_a_worker_does_not_end_an_erasure_that_another_has_just_taken_further(desk, monkeypatch):
    media = desk.inspected()
    erasure = desk.custodian.EraseActor(actor_id=desk.member.id).erasure
    eraser, settle = desk.parts.eraser, MediaTraces.settle
    assert eraser.run_once()

    def settle_and_let_the_other_commit(traces, seen):
        settled = settle(traces, seen)
        other.rollback()
        assert eraser.run_once()
        return settled

    with psycopg.connect(desk.parts.db.conninfo) as other, monkeypatch.context() as patch:
        other.execute("SELECT FROM approval.erasures FOR UPDATE")
        patch.setattr(MediaTraces, "settle", settle_and_let_the_other_commit)
        eraser.run_once()

    assert not is_done(desk.custodian.GetErasure(erasure_id=erasure.erasure_id).erasure)
    assert (is_done(work(desk, erasure)), desk.remains(media)) == (True, [])


def test_words_that_a_hold_keeps_do_not_spread_to_a_later_cut(desk, words):
    editor = desk.tenant.actor("member", "librarian")
    first = desk.approved(title=words, tags=[words])
    second = desk.approved(by=editor, replaces_media_id=first.media_id)
    hold = desk.custodian.PlaceHold(media_id=second.media_id, reason="Case").hold
    erasure = erase(desk, desk.member)

    third = desk.approved(by=editor, replaces_media_id=second.media_id)

    assert (third.title, list(third.tags)) == ("", [])
    desk.custodian.ReleaseHold(hold_id=hold.hold_id)
    assert work(desk, erasure).actor_id == ""
    assert tables_with(desk.parts.db, desk.member.id, words) == set()


def test_a_hold_that_was_placed_after_the_erasure_does_not_keep_the_id(desk):
    first = desk.custodian.PlaceHold(media_id=desk.inspected().media_id, reason="Case").hold
    erasure = erase(desk, desk.member)
    second = desk.custodian.PlaceHold(uploader_id=desk.member.id, reason="Appeal").hold

    desk.custodian.ReleaseHold(hold_id=first.hold_id)
    assert list(work(desk, erasure).hold_ids) == [second.hold_id]
    desk.custodian.ReleaseHold(hold_id=second.hold_id)

    assert work(desk, erasure).actor_id == ""
    assert tables_with(desk.parts.db, desk.member.id) == set()
