import pytest
import urllib3

from tests.support.approval import PHOTO, at_version, delete, ids, intercept, state_of
from tests.support.calls import new_id, refused
from tests.support.deployment import review, send_file
from waybill.v1 import media_approval_pb2 as pb

KEPT = ["originals", "posters", "thumbnail"]


@pytest.fixture
def desk(desk_with):
    return desk_with(retention_seconds=0)


def hold(desk, media=None, **fields):
    subject = {"media_id": media.media_id} if media else {"uploader_id": desk.member.id}
    return desk.custodian.PlaceHold(**subject | fields, reason="Case 7").hold


def release(desk, placed):
    return desk.custodian.ReleaseHold(hold_id=placed.hold_id).hold


def download(desk, media):
    link = desk.custodian.DownloadHeldMedia(media_id=media.media_id).link
    return urllib3.request("GET", link.url).data


def words_left(desk, media):
    comments = desk.sql("SELECT text FROM comments WHERE media_id = %s", media.media_id)
    return str([desk.row(media), comments]).count("marker")


def reviewed_with_words(desk):
    media = review(desk.reviewer, desk.inspected(title="marker"))
    media = desk.librarian.ReopenReview(**at_version(media), reason="marker").media
    desk.reviewer.AddComment(media_id=media.media_id, text="marker")
    return media


@pytest.mark.parametrize("placed", ["before the deletion", "after it"])
@pytest.mark.parametrize("on", ["media", "uploader"])
def test_held_media_vanishes_as_usual_and_is_purged_with_its_last_hold(desk, on, placed):
    media, bystander = reviewed_with_words(desk), desk.inspected(by=desk.tenant.actor("member"))
    subject = media if on == "media" else None
    holds = [hold(desk, subject)] if placed == "before the deletion" else []
    tombstone = delete(desk.member, media, reason="marker").media
    holds += [hold(desk, subject)]
    delete(desk.librarian, bystander)
    desk.sweep()

    assert (desk.remains(media), desk.remains(bystander)) == (KEPT, [])
    assert tombstone.purge_time == tombstone.delete_time
    assert desk.librarian.GetMedia(media_id=media.media_id, show_deleted=True).media == tombstone
    assert desk.trail(media)[-1] == "DELETED"
    assert not desk.operator.GetQueueStats().deletion_lag.ToNanoseconds()
    [kept] = desk.custodian.ListHeldMedia(hold_id=holds[0].hold_id).media
    assert (state_of(kept), kept.title, kept.delete_reason) == ("DELETED", "marker", "marker")

    for each in holds:
        assert (download(desk, media), words_left(desk, media)) == (PHOTO, 4)
        release(desk, each)
        desk.sweep()
    assert (desk.remains(media), words_left(desk, media)) == ([], 0)
    assert desk.trail(media)[-2:] == ["DOWNLOADED", "PURGED"]


def test_a_release_before_the_purge_time_does_not_bring_that_forward(desk_with):
    desk = desk_with()
    media = desk.inspected()
    placed = hold(desk, media)
    purge_time = delete(desk.member, media).media.purge_time
    release(desk, placed)
    desk.sweep()
    assert desk.remains(media) == KEPT
    assert desk.row(media).purge_time.timestamp() == pytest.approx(purge_time.seconds, abs=1)


def test_a_purge_asks_about_holds_even_if_the_deletion_did_not(desk):
    media = desk.inspected()
    placed = hold(desk)
    delete(desk.member, media)
    desk.sql(
        "UPDATE media SET purge_time = now(), postponed_purge_time = NULL WHERE media_id = %s",
        media.media_id,
    )
    desk.sweep()
    assert desk.remains(media) == KEPT
    release(desk, placed)
    desk.sweep()
    assert desk.remains(media) == []


def test_a_hold_between_a_sweeps_read_and_its_purge_is_in_time(desk, monkeypatch):
    desk.sweep()
    media = desk.inspected()
    delete(desk.member, media)
    intercept(monkeypatch, desk.store, "attempt", before=lambda: hold(desk, media))
    desk.sweep()
    assert desk.remains(media) == KEPT


def test_a_hold_is_refused_from_before_the_first_byte_goes(desk, monkeypatch):
    desk.sweep()
    media, spared = desk.inspected(), desk.inspected()
    delete(desk.member, media)
    replies = []

    def place_holds():
        with refused("PURGE_BEGUN"):
            hold(desk, media)
        replies.append(desk.custodian.PlaceHold(uploader_id=desk.member.id, reason="Case 7"))

    intercept(monkeypatch, desk.store, "erase", before=place_holds)
    desk.sweep()
    assert replies[0].lost_media_ids == [media.media_id]
    assert desk.remains(media) == []
    held = desk.custodian.ListHeldMedia(hold_id=replies[0].hold.hold_id).media
    assert ids(held) == [spared.media_id]
    with refused("PURGE_BEGUN"):
        hold(desk, media)
    with refused("NOT_HELD"):
        download(desk, media)


def test_a_job_that_ends_after_the_deletion_leaves_held_renditions(desk):
    media = desk.inspected()
    hold(desk, media)
    delete(desk.member, media)
    desk.run(desk.jobs.make_preview, media)
    assert desk.remains(media) == KEPT


def test_only_held_media_with_a_file_is_downloaded(desk):
    failed, unfinished = desk.inspected(b"No photo"), send_file(desk.member, PHOTO)
    with refused("NOT_HELD"):
        download(desk, failed)
    hold(desk)
    assert download(desk, failed) == b"No photo"
    event = desk.custodian.ListMediaEvents(media_id=failed.media_id).events[-1]
    assert event.actor_id == desk.custodian.id
    with refused("ORIGINAL_MISSING"):
        download(desk, unfinished)


def test_holds_are_listed_and_stay_on_record(desk):
    media, other = desk.inspected(), desk.inspected(by=desk.tenant.actor("member"))
    once = {"operation_id": new_id()}
    on_media, on_uploader, on_other = hold(desk, media, **once), hold(desk), hold(desk, other)
    assert hold(desk, media, **once) == on_media

    def listed(**filters):
        return list(desk.custodian.ListHolds(**filters).holds)

    assert listed() == [on_other, on_uploader, on_media]
    assert listed(media_id=media.media_id) == [on_uploader, on_media]
    assert listed(uploader_id=desk.member.id) == [on_uploader]
    released = release(desk, on_other)
    assert (released.releaser_id, release(desk, on_other)) == (desk.custodian.id, released)
    assert listed(show_released=True) == [released, *listed()]
    for subject in ({}, {"media_id": media.media_id, "uploader_id": "someone"}):
        with refused("INVALID_ARGUMENT"):
            desk.custodian.PlaceHold(**subject, reason="Case 7")


def findings(desk, **fields):
    return [(f.media_id, f.kind, f.repaired) for f in desk.operator.Reconcile(**fields).findings]


def test_reconcile_misses_a_held_original_and_removes_nothing_that_is_held(desk):
    media = desk.inspected()
    hold(desk, media)
    delete(desk.member, media)
    assert (findings(desk, repair=True), desk.remains(media)) == ([], KEPT)
    desk.store.remove(desk.key("originals", media))
    assert findings(desk) == [(media.media_id, pb.FINDING_KIND_ORIGINAL_MISSING, False)]


def test_reconcile_removes_the_words_that_an_earlier_releases_purge_left(desk):
    media = reviewed_with_words(desk)
    delete(desk.member, media)
    desk.store.remove(desk.key("originals", media))
    desk.store.remove(desk.key("posters", media))
    as_released = "purged = true, filename = '', title = '', suggested_tags = '{}'"
    desk.sql(f"UPDATE media SET {as_released} WHERE media_id = %s", media.media_id)

    left = (pb.FINDING_KIND_LEFTOVER_TEXT, pb.FINDING_KIND_ORPHAN_OBJECT)
    assert findings(desk) == [(media.media_id, kind, False) for kind in left]
    assert desk.remains(media) == ["thumbnail"]
    assert words_left(desk, media) == 2
    desk.reconcile_periodically()
    assert (findings(desk), words_left(desk, media)) == ([], 0)
