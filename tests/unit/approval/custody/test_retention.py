import pytest

from approval_svc.jobs import originals
from shared.errors import Outage
from tests.support.approval import (
    PHOTO,
    delete,
    intercept,
    state_of,
    store_goes_away,
    together,
)
from tests.support.calls import refused
from tests.support.deployment import send_file

MARKER = "marker"


class Killed(BaseException):
    """Ends a job where it stands, as the death of its process would."""


@pytest.fixture
def hasty(desk_with):
    return desk_with(retention_seconds=0)


def purge(desk, media):
    delete(desk.librarian, media)
    desk.sweep()


def test_a_deletion_hides_at_once_and_erases_after_the_retention_period(desk):
    texts = {"title": MARKER, "tags": [MARKER], "references": [MARKER]}
    media = desk.inspected(PHOTO, f"{MARKER}.jpg", **texts)
    claimed = desk.reviewer.ClaimNextReview(operation_id="claim").media
    desk.reviewer.ReviewMedia(
        media_id=media.media_id,
        expected_version=claimed.version,
        decision="REVIEW_DECISION_APPROVE",
        note=MARKER,
    )
    desk.run(desk.jobs.make_preview, media)
    bystander = desk.inspected()

    tombstone = delete(desk.librarian, media, reason=MARKER).media
    desk.sweep()

    assert MARKER not in str(tombstone)
    assert not tombstone.HasField("poster")
    assert (tombstone.purge_time.ToDatetime() - tombstone.delete_time.ToDatetime()).days == 7
    for read in (desk.member.GetMedia, desk.librarian.RetrieveMedia, desk.service.GetMedia):
        with refused("MEDIA_NOT_FOUND"):
            read(media_id=media.media_id)
    assert not desk.librarian.ListMedia(reference=MARKER).media
    assert desk.remains(media) == ["originals", "posters", "previews", "thumbnail"]

    desk.let_pass("purge_time", media)
    desk.sweep()

    assert (desk.remains(media), desk.remains(bystander)) == (
        [],
        ["originals", "posters", "thumbnail"],
    )
    assert MARKER not in str(desk.row(media))
    deletion = desk.reviewer.ListMediaEvents(media_id=media.media_id).events[-2]
    assert desk.trail(media)[-2:] == ["DELETED", "PURGED"]
    assert (deletion.actor_id, deletion.time) == (desk.librarian.id, tombstone.delete_time)
    replay = desk.member.CreateUpload(
        operation_id=media.operation_id, filename=f"{MARKER}.jpg", size_bytes=len(PHOTO), **texts
    )
    assert (state_of(replay.media), replay.media.deleter_id) == ("DELETED", desk.librarian.id)
    assert not replay.parts


def test_a_member_deletes_only_their_own_media_and_only_the_version_they_saw(desk):
    media = desk.approved()
    request = {"media_id": media.media_id, "expected_version": media.version}
    with refused("MEDIA_NOT_FOUND"):
        desk.tenant.actor("member").DeleteMedia(**request)
    with refused("PERMISSION_DENIED"):
        desk.tenant.actor("member", "viewer").DeleteMedia(**request)
    with refused("VERSION_CONFLICT"):
        desk.member.DeleteMedia(**request | {"expected_version": 1})

    assert not desk.member.DeleteMedia(**request, operation_id="op").replayed
    assert desk.member.DeleteMedia(**request, operation_id="op").replayed
    with refused("MEDIA_NOT_FOUND"):
        desk.member.DeleteMedia(**request)


def test_a_deletion_during_an_upload_discards_its_parts_without_waiting(desk):
    media = send_file(desk.member, PHOTO)
    purge(desk, media)
    assert desk.remains(media) == []
    with refused("MEDIA_NOT_FOUND"):
        desk.member.CompleteUpload(media_id=media.media_id)


def test_a_deleted_media_leaves_the_review_queue_and_the_job_queue(hasty):
    queued, claimed = hasty.uploaded(), hasty.inspected()
    hasty.reviewer.ClaimNextReview(operation_id="first")
    for media in (queued, claimed):
        purge(hasty, media)
        assert hasty.remains(media) == []
    assert not hasty.reviewer.ClaimNextReview(operation_id="second").HasField("media")


def test_the_purge_removes_a_job_that_gave_up_after_the_deletion(hasty):
    media = hasty.uploaded()
    set_status = "UPDATE procrastinate_jobs SET status = %s WHERE args ->> 'media_id' = %s"
    hasty.sql(set_status, "doing", media.media_id)
    delete(hasty.member, media)
    hasty.sql(set_status, "failed", media.media_id)
    assert "job" in hasty.remains(media)

    hasty.sweep()

    assert hasty.remains(media) == []


def test_an_interrupted_purge_is_finished_by_the_next(hasty, monkeypatch):
    hasty.sweep()
    media = hasty.inspected(title=MARKER)

    def lose_the_store():
        intercept(monkeypatch, hasty.store.client, "bucket_exists", before=store_goes_away)
        store_goes_away()

    intercept(monkeypatch, hasty.store, "erase_renditions", before=lose_the_store)
    with pytest.raises(Outage):
        purge(hasty, media)
    assert (hasty.remains(media), hasty.trail(media)[-1]) == (["posters", "thumbnail"], "DELETED")

    hasty.sweep()
    assert (hasty.remains(media), hasty.trail(media)[-1]) == ([], "PURGED")


def test_several_workers_purge_a_media_once(hasty):
    deleted = [delete(hasty.member, hasty.inspected()).media for _ in range(3)]
    together(4, hasty.sweep)
    for media in deleted:
        assert (hasty.remains(media), hasty.trail(media).count("PURGED")) == ([], 1)


@pytest.mark.parametrize("job", ["inspect", "make_preview"])
@pytest.mark.parametrize("step", ["decoding", "writing"])
def test_a_job_that_the_purge_overtakes_leaves_nothing_behind(hasty, monkeypatch, job, step):
    media = hasty.uploaded(filename=MARKER) if job == "inspect" else hasty.inspected()
    target = (originals, "source") if step == "decoding" else (hasty.jobs._store, "put")
    intercept(monkeypatch, *target, before=lambda: purge(hasty, media))

    hasty.run(getattr(hasty.jobs, job), media)

    assert (hasty.remains(media), hasty.trail(media)[-1]) == ([], "PURGED")
    assert MARKER not in str(hasty.row(media))


@pytest.mark.parametrize("mender", ["its next run", "the periodic reconciliation"])
def test_what_a_job_wrote_after_the_purge_and_before_its_death_is_removed(
    hasty, monkeypatch, mender
):
    media = hasty.inspected()

    def die():
        raise Killed

    intercept(monkeypatch, hasty.jobs._store, "put", before=lambda: purge(hasty, media), after=die)
    with pytest.raises(Killed):
        hasty.run(hasty.jobs.make_preview, media)
    assert hasty.remains(media) == ["previews"]

    if mender == "its next run":
        hasty.run(hasty.jobs.make_preview, media)
    else:
        hasty.reconcile_periodically()
    assert hasty.remains(media) == []
