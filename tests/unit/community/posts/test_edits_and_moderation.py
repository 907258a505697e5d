import pytest

from community_svc.db.tables import metadata
from tests.support.calls import new_id, refused
from tests.support.community_world import content, delivery
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb


def sent_post(world, **fields):
    post = world.post(**fields)
    world.send()
    return post


def retraction(world, post):
    return world.read(post).announcement.retraction_state


def test_mending_a_blocked_post_announces_it_once(world, receiver):
    post = world.edit(world.post(alt_text=""), alt_text="A cairn")
    assert (content(post), delivery(post), post.version, post.revision) == (
        "VISIBLE",
        "QUEUED",
        2,
        2,
    )
    world.send()
    world.edit(post, text="A new caption")
    assert (world.send(), world.retract(), len(receiver.events)) == (0, 0, 1)
    revisions = world.author.ListPostRevisions(post_id=post.post_id).revisions
    assert [(r.revision, r.alt_text) for r in revisions] == [(2, "A cairn"), (1, "")]


def test_an_edit_replays_and_a_stale_one_conflicts(world):
    post = world.post()
    edit = {"operation_id": new_id(), "post_id": post.post_id, "expected_version": 1, "text": "b"}
    edit["media_id"] = world.media()
    world.author.EditPost(**edit)
    world.edit(post, text="c")
    replay = world.author.EditPost(**edit)
    assert (replay.replayed, replay.post.text, replay.post.alt_text) == (True, "c", post.alt_text)
    with refused("VERSION_CONFLICT") as error:
        world.author.EditPost(**edit | {"operation_id": new_id()})
    assert error.value.metadata == {"current_version": "3", "state": "VISIBLE"}


def test_an_edit_names_only_content_fields(world):
    with refused("INVALID_ARGUMENT") as error:
        world.author.EditPost(
            operation_id=new_id(),
            post_id=world.post().post_id,
            expected_version=1,
            update_mask={"paths": ["hidden"]},
        )
    assert list(error.value.violations) == ["update_mask"]


def test_another_member_can_neither_edit_nor_delete_nor_read_revisions(world):
    target = {"post_id": world.post().post_id}
    with refused("PERMISSION_DENIED"):
        world.member.EditPost(**target, expected_version=1, operation_id=new_id(), text="Mine")
    with refused("PERMISSION_DENIED"):
        world.member.DeletePost(**target, expected_version=1)
    with refused("PERMISSION_DENIED"):
        world.member.ListPostRevisions(**target)
    assert content(world.moderator.DeletePost(**target, expected_version=1).post) == "DELETED"


def test_an_edit_cannot_take_the_media_of_a_namesake_in_another_tenant(world):
    post, media_id = world.post(), world.media()
    world.sql("UPDATE media_states SET tenant_id = 'other' WHERE media_id = :id", id=media_id)
    # As for media it has never heard of, the service asks the approval service, which is down.
    with refused("UNAVAILABLE"):
        world.edit(post, media_id=media_id)
    assert world.read(post).media_id == post.media_id


def test_new_media_retracts_the_message_and_announces_nothing(world, receiver):
    post = sent_post(world)
    assert content(world.edit(post, media_id=world.media())) == "VISIBLE"
    assert (world.retract(), world.send()) == (1, 0)
    assert retraction(world, post) == pb.RETRACTION_STATE_RETRACTED
    assert len(receiver.retractions(post_id=post.post_id)) == 1


def test_deletion_erases_every_stored_copy_of_the_words(world, receiver):
    marker = new_id()
    receiver.script(Response(502))
    post = sent_post(world, text=marker, alt_text=marker)
    world.edit(post, text=f"{marker} again")
    world.member.ReportPost(post_id=post.post_id, reason=f"It says {marker}")

    def tables_with_marker():
        search = "SELECT FROM {} AS t WHERE strpos(t::text, :marker) > 0"
        names = [*metadata.tables, "procrastinate_jobs"]
        return {name for name in names if world.sql(search.format(name), marker=marker)}

    assert tables_with_marker() == {"posts", "attachments", "announcements", "revisions", "reports"}
    world.delete(post)
    assert tables_with_marker() == set()
    assert not world.moderator.ListReports().reports


def test_a_replayed_submit_of_a_deleted_post_returns_the_tombstone_and_posts_nothing(world):
    request = world.submission()
    world.delete(world.author.SubmitPost(**request).post)
    replay = world.author.SubmitPost(**request)
    assert (replay.replayed, content(replay.post), delivery(replay.post)) == (
        True,
        "DELETED",
        "CANCELLED",
    )
    assert replay.post.text == replay.post.alt_text == replay.post.media_id == ""
    assert not replay.post.HasField("attachment")
    assert world.send() == 0
    for change in (world.delete, lambda post: world.edit(post, text="Back")):
        with refused("INVALID_TRANSITION"):
            change(replay.post)


def test_a_post_deleted_while_sending_is_retracted_when_the_receipt_comes(world, receiver):
    post = world.post()
    (attempt,) = world.sender.claim(1)
    world.delete(post)
    assert world.retract() == 0
    world.sender.record([world.sender.perform(attempt)])
    world.retract()
    assert [event.type for event in receiver.events] == ["post.announced", "post.retracted"]


def test_a_post_deleted_while_a_send_is_being_refused_is_cancelled(world, receiver):
    receiver.script(Response(429))
    post = world.post()
    (attempt,) = world.sender.claim(1)
    world.delete(post)
    world.sender.record([world.sender.perform(attempt)])
    assert (delivery(world.read(post)), world.retract()) == ("CANCELLED", 0)


def test_a_hidden_unknown_is_retracted_on_doubt_and_never_resent(make_world, receiver):
    world = make_world({"dedupe_window_seconds": 3600})
    receiver.script(Response(502), store=True)
    post = sent_post(world)
    accept = {"post_id": post.post_id, "accept_duplicate_risk": True, "expected_attempts": 1}
    world.author.RetryAnnouncement(**accept)
    assert delivery(world.moderate(post, "HIDE")) == "UNKNOWN"
    world.moderate(post, "RESTORE")
    world.pass_time(60)
    assert (world.send(), world.retract()) == (0, 1)
    with refused("INVALID_TRANSITION"):
        world.author.RetryAnnouncement(**accept)


def test_a_restored_post_is_announced_only_if_nothing_went_out(world, receiver):
    sent, queued = sent_post(world), world.post()
    for post in (sent, queued):
        assert world.moderate(post, "HIDE").receipt.next_action == pb.NEXT_ACTION_NONE
    assert (delivery(world.read(queued)), world.send()) == ("CANCELLED", 0)
    for post in (sent, queued):
        assert content(world.moderate(post, "RESTORE")) == "VISIBLE"
    world.send(), world.retract()
    assert [m.data["post_id"] for m in receiver.announcements()] == [sent.post_id, queued.post_id]
    assert [m.data["post_id"] for m in receiver.retractions()] == [sent.post_id]


def test_no_edit_or_restore_undoes_another_block(world):
    post = world.post(alt_text="")
    world.moderate(post, "HIDE")
    assert world.edit(post, text="Please").block_reason == pb.BLOCK_REASON_HIDDEN_BY_MODERATOR
    assert world.moderate(post, "RESTORE").block_reason == pb.BLOCK_REASON_ALT_TEXT_REQUIRED


def test_a_retraction_is_retried_and_a_refused_one_is_visible_until_mended(world, receiver):
    post = sent_post(world)
    world.delete(post)
    receiver.script(Response(502))
    receiver.script(Response(403))
    assert (world.retract(), world.retract()) == (1, 0)
    assert retraction(world, post) == pb.RETRACTION_STATE_PENDING
    world.pass_time(10)
    world.retract()
    assert world.operator.GetQueueStats().retractions[0].failed == 1
    (listed,) = world.operator.ListPosts(retraction_states=["RETRACTION_STATE_FAILED"]).posts
    world.operator.RetryRetraction(post_id=listed.post_id)
    world.retract()
    assert retraction(world, post) == pb.RETRACTION_STATE_RETRACTED


@pytest.mark.parametrize(
    ("action", "state"),
    [("HIDE", pb.REPORT_STATE_ACTIONED), ("DISMISS", pb.REPORT_STATE_DISMISSED)],
)
def test_a_report_keeps_what_was_reported_until_a_moderator_closes_it(world, action, state):
    post = world.post(text="Rude")
    report = {"post_id": post.post_id, "reason": "Unkind"}
    first = world.member.ReportPost(**report, operation_id="r1").report
    assert world.member.ReportPost(**report).report == first
    assert world.edit(post, text="Polite").version == 2
    (listed,) = world.moderator.ListReports(community_id="hikers").reports
    assert (listed.text, listed.reason, listed.reporter_id) == ("Rude", "Unkind", world.member.id)
    world.moderate(post, action)
    assert not world.moderator.ListReports().reports
    (closed,) = world.moderator.ListReports(post_id=post.post_id, states=[state]).reports
    assert closed.resolver_id == world.moderator.id
    replay = world.member.ReportPost(**report, operation_id="r1")
    assert (replay.replayed, replay.report.state, replay.report.text) == (True, state, "")
