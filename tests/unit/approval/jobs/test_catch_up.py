"""On rows made to look like an earlier release's. tests/upgrade has that release's own."""

import io

import psycopg
import pytest
import urllib3

from approval_svc.jobs.catch_up import CatchUp
from tests.support.alter_media import with_edits
from tests.support.approval import delete, ids, intercept
from tests.support.make_media import clip
from waybill.v1 import media_approval_pb2 as pb

WHOLE = clip(seconds=2, audio=None)
TRIMMED = with_edits(WHOLE, (0.5, 1))


@pytest.fixture
def catch_up(desk):
    return CatchUp(desk.parts.db, desk.settings, desk.jobs.reinspect)


def change(desk, media, assignments):
    desk.sql(f"UPDATE media SET {assignments} WHERE media_id = %s", media.media_id)


def give_old_preview(desk, media):
    key = desk.key("previews", media).rpartition(".")[0] + ".v1"
    desk.store.put(key, io.BytesIO(b"old"), 3, "video/mp4")
    preview = "preview_recipe, preview_extension, preview_expire_time"
    change(desk, media, f"({preview}) = (1, 'mp4', now() + '7 days')")
    return key


def stored_earlier(desk, content):
    media = desk.approved(content)
    change(desk, media, "trimmed = NULL, duration = '2 s'")
    desk.store.put(desk.key("posters", media), io.BytesIO(b"old"), 3, "image/jpeg")
    return desk.get(media)


def poster(desk, media):
    return urllib3.request("GET", desk.get(media).poster.url).data


def test_old_search_terms_are_rebuilt_around_a_locked_row_and_are_no_fault(desk, catch_up):
    locked, free = (desk.approved(title="Wi-Fi") for _ in range(2))
    for media in (locked, free):
        change(desk, media, "search_terms = 'w:1A wi:1A,2A f:1A fi:1A,2A'")

    def found(query):
        return ids(desk.viewer.SearchMedia(query=query).media)

    assert (found("wi-fi"), found("wifi")) == (ids([free, locked]), [])
    assert not desk.operator.Reconcile().findings
    with psycopg.connect(desk.parts.db.conninfo) as other:
        other.execute("SELECT FROM media WHERE media_id = %s FOR UPDATE", [locked.media_id])
        catch_up.rebuild_search_terms()
        assert found("wifi") == ids([free])
    assert [catch_up.rebuild_search_terms() for _ in range(2)] == [1, 0]
    assert found("wifi") == ids([free, locked])
    assert desk.get(free).version == free.version


def test_a_playback_of_an_old_recipe_is_made_again_and_removed(desk):
    media = desk.inspected()
    old = give_old_preview(desk, media)
    asked = desk.member.RetrieveMedia(media_id=media.media_id)
    assert asked.playback_state == pb.PLAYBACK_STATE_PENDING
    desk.run(desk.jobs.make_preview, media)
    assert desk.member.RetrieveMedia(media_id=media.media_id).playback.url
    assert desk.store.size(old) is None


def test_only_a_trimmed_video_is_corrected_and_only_once(desk, catch_up):
    trimmed, whole = stored_earlier(desk, TRIMMED), stored_earlier(desk, WHOLE)
    previews = [give_old_preview(desk, media) for media in (trimmed, whole)]
    assert not trimmed.HasField("trimmed")

    assert [catch_up.reinspect_one() for _ in range(3)] == [1, 1, 0]
    desk.run(desk.jobs.reinspect, trimmed)

    now = desk.get(trimmed)
    assert (now.trimmed, now.duration.ToMilliseconds()) == (True, 1000)
    assert (now.version, desk.trail(now)[-1]) == (trimmed.version + 1, "UPDATED")
    assert poster(desk, now).startswith(b"\xff\xd8")
    assert ids(desk.viewer.SearchMedia(query="silent").media) == ids([whole, trimmed])
    now = desk.get(whole)
    assert (now.HasField("trimmed"), now.trimmed, now.version) == (True, False, whole.version)
    assert poster(desk, now) == b"old"
    assert [desk.store.size(key) for key in previews] == [None, 3]
    assert not desk.operator.Reconcile().findings


def test_a_photo_whose_format_hides_nothing_is_not_read_again(desk, catch_up):
    media = desk.inspected()
    change(desk, media, "trimmed = NULL")
    assert desk.get(media).HasField("trimmed")
    assert catch_up.reinspect_one() == 0


def test_a_lost_original_holds_up_no_other_and_is_tried_again_later(desk, catch_up):
    lost, other = stored_earlier(desk, TRIMMED), stored_earlier(desk, TRIMMED)
    key = desk.key("originals", lost)
    desk.store.remove(key)
    assert [catch_up.reinspect_one() for _ in range(3)] == [1, 1, 0]
    assert (desk.get(lost).HasField("trimmed"), desk.get(other).trimmed) == (False, True)

    desk.store.put(key, io.BytesIO(TRIMMED), len(TRIMMED), "video/mp4")
    desk.let_pass("reinspect_time", lost)
    catch_up.reinspect_one()
    assert desk.get(lost).trimmed


def test_a_reinspection_that_outlasts_the_purge_leaves_nothing(desk, catch_up, monkeypatch):
    media = stored_earlier(desk, TRIMMED)

    def purge():
        delete(desk.librarian, media)
        desk.let_pass("purge_time", media)
        desk.sweep()

    intercept(monkeypatch, desk.jobs, "_store_poster", before=purge)
    catch_up.reinspect_one()
    assert (desk.trail(media)[-1], desk.remains(media)) == ("PURGED", [])
