"""Posts of several files, or of none."""

from uuid import UUID

import pytest

from community_svc.db import media_table
from shared.jobs.queue import Job
from tests.support.calls import new_id, refused
from tests.support.community_world import content, delivery
from waybill.v1 import community_post_pb2 as pb


def files_of(post):
    return [{"media_id": each.media_id, "alt_text": each.alt_text} for each in post.attachments]


def test_ten_files_keep_their_order_and_the_old_fields_show_the_first(world, receiver):
    files = world.files(10)[::-1]
    post = world.post_of(files)
    world.send()

    assert files_of(post) == files_of(world.read(post)) == files
    assert {"media_id": post.media_id, "alt_text": post.alt_text} == files[0]
    assert post.attachment == post.attachments[0]
    (message,) = receiver.announcements()
    assert [each["alt_text"] for each in message.data["attachments"]] == [
        each["alt_text"] for each in files
    ]
    jobs = "SELECT FROM procrastinate_jobs WHERE args ->> 'media_id' = ANY (:ids)"
    assert len(world.sql(jobs, ids=[each["media_id"] for each in files])) == 20


@pytest.mark.parametrize(
    ("spoil", "field"),
    [
        (lambda files: {"attachments": files * 4}, "attachments"),
        (lambda files: {"attachments": [*files, files[0]]}, "attachments"),
        (
            lambda files: {"attachments": [files[0], {"media_id": files[0]["media_id"].upper()}]},
            "attachments",
        ),
        (lambda files: {"attachments": files, "alt_text": "Also"}, "attachments"),
        (lambda files: {"attachments": [files[0], {"alt_text": "x"}]}, "attachments[1].media_id"),
        (
            lambda files: {"attachments": [files[0] | {"alt_text": "x" * 1501}]},
            "attachments[0].alt_text",
        ),
    ],
)
def test_a_bad_list_of_files_is_named_and_nothing_is_saved(world, spoil, field):
    files, post = world.files(3), world.post()
    for call in (lambda **f: world.post_of(files, **f), lambda **f: world.edit(post, **f)):
        with refused("INVALID_ARGUMENT") as error:
            call(**spoil(files))
        assert field in error.value.violations
    (only,) = world.moderator.ListPosts().posts
    assert (only.post_id, only.version) == (post.post_id, 1)


def test_one_file_that_may_not_be_posted_is_named(world):
    gone = world.files(1, state="DELETED")
    with refused("MEDIA_NOT_FOUND") as error:
        world.post_of(world.files(2) + gone)
    assert error.value.metadata == {"media_id": gone[0]["media_id"]}


def test_one_attachment_is_the_same_request_as_the_short_form(world):
    request = world.submission()
    first = world.author.SubmitPost(**request)
    file = {name: request.pop(name) for name in ("media_id", "alt_text")}
    again = world.author.SubmitPost(**request, attachments=[file])
    assert (again.replayed, again.post.post_id) == (True, first.post.post_id)
    with refused("OPERATION_ID_REUSED"):
        world.author.SubmitPost(**request, attachments=[file, *world.files(1)])


def test_every_file_needs_its_alt_text(world):
    files = world.files(3)
    post = world.post_of([*files[:2], files[2] | {"alt_text": " "}])
    assert post.block_reason == pb.BLOCK_REASON_ALT_TEXT_REQUIRED
    assert content(world.edit(post, attachments=files)) == "VISIBLE"


def test_the_short_form_of_an_edit_changes_the_first_file_alone(world):
    files = world.files(2)
    post = world.edit(world.post_of(files), alt_text="Dusk")
    assert files_of(post) == [files[0] | {"alt_text": "Dusk"}, files[1]]
    with refused("INVALID_ARGUMENT") as error:
        world.edit(post, media_id=files[1]["media_id"])
    assert list(error.value.violations) == ["media_id"]
    (revision,) = world.author.ListPostRevisions(post_id=post.post_id).revisions
    assert (files_of(revision), revision.alt_text) == (files, "View 0")


def test_adding_or_reordering_leaves_the_message_and_removing_retracts_it(world, receiver):
    files = world.files(3)
    post = world.post_of(files[:2])
    world.send()
    world.edit(post, attachments=files[::-1])
    assert world.retract() == 0

    world.edit(post, attachments=files[1:])

    assert (world.retract(), len(receiver.retractions())) == (1, 1)
    ordered = "SELECT media_id::text FROM media_states WHERE copies_ordered AND tenant_id = :id"
    assert {each for (each,) in world.sql(ordered, id=world.tenant.id)} == {
        each["media_id"] for each in files[1:]
    }


def test_a_report_keeps_every_alt_text_from_its_reporter(world):
    post = world.post_of(world.files(2))
    assert not world.member.ReportPost(post_id=post.post_id).report.alt_texts
    (report,) = world.moderator.ListReports().reports
    assert (report.alt_text, report.alt_texts) == ("View 0", ["View 0", "View 1"])


def test_text_alone_needs_the_communitys_leave_and_no_rights(world, receiver):
    with refused("INVALID_ARGUMENT") as error:
        world.post_of([])
    assert "allow_text_only" in error.value.violations["media_id"]
    with refused("INVALID_ARGUMENT"):
        world.edit(world.post(alt_text=""), attachments=[])

    world.community("talk", allow_text_only=True, require_approval=True)
    post = world.post_of([], community_id="talk", has_posting_rights=False)
    world.send()

    assert (content(post), delivery(world.read(post))) == ("VISIBLE", "SENT")
    assert not post.HasField("attachment")
    assert receiver.announcements(post_id=post.post_id)[0].data["attachments"] == []
    with refused("INVALID_ARGUMENT"):
        world.post_of([], community_id="talk", text=" \u200b")
    for bad in ({"text": ""}, {"alt_text": "Of nothing"}):
        with refused("INVALID_ARGUMENT") as error:
            world.edit(post, **bad)
        assert error.value.violations.keys() == bad.keys()


def lift_bars(world):
    jobs = "DELETE FROM procrastinate_jobs WHERE task_name = 'lift_bar' RETURNING args->>'media_id'"
    for (media_id,) in world.sql(jobs):
        world.service.moderation.lift_bar(Job(world.tenant.id, media_id))


@pytest.mark.parametrize("restored", ["original", "repeat"])
def test_a_hidden_posts_file_stays_blocked_until_one_of_the_posts_is_restored(world, restored):
    files = world.files(2)
    earlier, original = world.post_of(files), world.post_of(files)
    world.moderate(original, "HIDE")
    repeat = world.post_of(world.files(1) + files[1:])
    by_edit = world.edit(world.post(), attachments=files[1:])

    assert {repeat.block_reason, by_edit.block_reason} == {pb.BLOCK_REASON_HIDDEN_BY_MODERATOR}
    assert content(world.edit(repeat, text="Again")) == "BLOCKED"
    assert content(world.edit(earlier, text="Still up")) == "VISIBLE"

    world.moderate({"original": original, "repeat": repeat}[restored], "RESTORE")
    lift_bars(world)

    for post in (repeat, by_edit, world.post_of(files[1:])):
        assert (content(world.read(post)), delivery(world.read(post))) == ("VISIBLE", "QUEUED")
    assert (content(world.read(original)) == "VISIBLE") == (restored == "original")


def test_a_bar_is_lifted_even_if_its_media_is_rejected_before_the_job_runs(world):
    files = world.files(1)
    original = world.moderate(world.post_of(files), "HIDE")
    repeat = world.post_of(files)
    world.moderate(original, "RESTORE")

    media_id = files[0]["media_id"]
    world.sql("UPDATE media_states SET state = 'REJECTED' WHERE media_id = :id", id=media_id)
    with world.service.db.transaction() as conn:
        rejected = media_table.lock(conn, UUID(media_id)).values()
        world.service.copies.order_or_retire(conn, *rejected)
    lift_bars(world)

    assert world.read(repeat).block_reason == pb.BLOCK_REASON_MEDIA_REJECTED


def test_only_a_moderators_decision_bars_a_file_and_its_author_cannot_undo_that(world):
    own, removed, hidden = posts = [world.post() for _ in range(3)]
    world.delete(own)
    world.moderator.DeletePost(post_id=removed.post_id, expected_version=1)
    world.moderate(hidden, "HIDE")
    world.delete(hidden)

    again = [world.post(media_id=post.media_id) for post in posts]

    assert list(map(content, again)) == ["VISIBLE", "BLOCKED", "BLOCKED"]
    assert content(world.edit(again[1], media_id=world.media())) == "VISIBLE"
    as_moderator = world.tenant.actor("member", "moderator", name=world.author.id)
    request = world.submission(media_id=hidden.media_id, operation_id=new_id())
    assert content(as_moderator.SubmitPost(**request).post) == "VISIBLE"
