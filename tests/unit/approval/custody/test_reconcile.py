import io
from types import SimpleNamespace

from approval_svc import wiring
from approval_svc.custody import reconcile
from tests.support.approval import (
    PHOTO,
    approval_settings,
    delete,
    ids,
    intercept,
    open_desk,
    pages,
)
from tests.support.calls import new_id
from tests.support.deployment import send_file
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb


def findings(desk, **fields):
    return {
        (pb.FindingKind.Name(f.kind).removeprefix("FINDING_KIND_"), f.media_id, f.repaired)
        for reply in pages(desk.operator.Reconcile, **fields)
        for f in reply.findings
    }


def plant_orphan(desk, area="originals"):
    stray = SimpleNamespace(media_id=new_id())
    desk.store.put(desk.key(area, stray), io.BytesIO(b"x"), 1, "text/plain")
    return stray


def test_repair_finds_nothing_in_a_healthy_tenant_and_removes_nothing(desk):
    sealed = send_file(desk.member, PHOTO)
    key, upload_id = desk.key("originals", sealed), desk.row(sealed).upload_id
    desk.store.seal(key, upload_id, desk.store.parts(key, upload_id))
    approved = desk.approved(title="東京 café")
    desk.run(desk.jobs.make_preview, approved)
    everything = [
        sealed,
        approved,
        send_file(desk.member, PHOTO),
        desk.uploaded(),
        desk.uploaded(b""),
        desk.inspected(b"plain text"),
        delete(desk.member, desk.inspected()).media,
    ]
    before = [desk.remains(media) for media in everything]

    assert findings(desk, repair=True) == set()
    assert [desk.remains(media) for media in everything] == before


def test_it_reports_by_default_and_repairs_when_asked(desk):
    unfound, no_original, no_poster, no_preview = (desk.approved(title="fox") for _ in range(4))
    desk.sql("UPDATE media SET search_terms = NULL WHERE media_id = %s", unfound.media_id)
    desk.run(desk.jobs.make_preview, no_preview)
    for area, media in (
        ("originals", no_original),
        ("posters", no_poster),
        ("previews", no_preview),
    ):
        desk.store.remove(desk.key(area, media))
    stray, unknown_upload = plant_orphan(desk), desk.inspected()
    desk.store.start_upload(desk.key("originals", unknown_upload))
    beyond_repair = ("ORIGINAL_MISSING", no_original.media_id, False)
    repairable = [
        ("NOT_SEARCHABLE", unfound.media_id),
        ("POSTER_MISSING", no_poster.media_id),
        ("PREVIEW_MISSING", no_preview.media_id),
        ("ORPHAN_OBJECT", stray.media_id),
        ("ORPHAN_OBJECT", unknown_upload.media_id),
    ]

    assert findings(desk) == {beyond_repair, *((*f, False) for f in repairable)}
    assert findings(desk.neighbour(), repair=True) == set()
    assert findings(desk, repair=True) == {beyond_repair, *((*f, True) for f in repairable)}

    assert desk.remains(no_poster) == ["job", "originals", "thumbnail"]
    desk.run(desk.jobs.inspect, no_poster)
    assert findings(desk) == {beyond_repair}
    assert unfound.media_id in ids(desk.viewer.SearchMedia(query="fox").media)
    assert desk.get(no_poster).version == no_poster.version
    assert desk.remains(unknown_upload) == ["originals", "posters", "thumbnail"]


def test_a_missing_thumbnail_is_made_again_unless_there_never_was_one(desk):
    lost, released = desk.inspected(), desk.inspected()
    desk.sql("UPDATE media SET trimmed = NULL WHERE media_id = %s", released.media_id)
    for media in (lost, released):
        desk.store.remove(desk.key("thumbnail", media))

    assert findings(desk, repair=True) == {("POSTER_MISSING", lost.media_id, True)}
    desk.run(desk.jobs.inspect, lost)
    assert findings(desk) == set()
    shown = desk.get(released)
    assert shown.thumbnail.url.partition("?")[0] == shown.poster.url.partition("?")[0]


def test_it_works_in_bounded_batches_that_miss_nothing(desk):
    for _ in range(3):
        desk.inspected()
    strays = [plant_orphan(desk, area) for area in ("originals", "posters", "previews", "previews")]

    replies = pages(desk.operator.Reconcile, page_size=2, repair=True)

    assert [reply.examined for reply in replies] == [2] * 8 + [0]
    assert sorted(f.media_id for reply in replies for f in reply.findings) == sorted(ids(strays))


def test_a_replay_repairs_nothing(desk):
    desk.operator.Reconcile(repair=True, operation_id="op")
    stray = plant_orphan(desk)
    assert desk.operator.Reconcile(repair=True, operation_id="op").replayed
    assert desk.remains(stray) == ["originals"]


def test_the_periodic_pass_keeps_an_object_that_has_no_row_unless_set_to_repair(desk_with):
    for repair, left in ((False, ["originals"]), (True, [])):
        desk = desk_with(reconcile_repair=repair)
        stray = plant_orphan(desk)
        desk.reconcile_periodically()
        assert desk.remains(stray) == left


def test_the_periodic_pass_visits_every_tenant_and_then_rests(servers, monkeypatch):
    monkeypatch.setattr(reconcile, "_PERIODIC_BATCH", 2)
    own = servers.fresh()
    wiring.migrate(approval_settings(own))
    with open_desk(own, None, reconcile_repair=True, poll_seconds=0.1) as first:
        desks = [first, first.neighbour()]
        for desk in desks:
            desk.uploaded()
        strays = [plant_orphan(desk, "previews") for desk in desks]

        examined = [eventually(first.parts.reconciler.run_once) for _ in range(4)]

        assert examined == [2, 1, 2, 1]
        assert first.sql("SELECT 1 AS one FROM reconcile_progress WHERE due_time > now() + '23 h'")
        assert first.parts.reconciler.run_once() == 0
        assert [desk.remains(stray) for desk, stray in zip(desks, strays, strict=True)] == [[], []]


def test_a_periodic_batch_that_outlasts_its_lease_still_counts(servers, monkeypatch):
    monkeypatch.setattr(reconcile, "_PERIODIC_BATCH", 1)
    own = servers.fresh()
    wiring.migrate(approval_settings(own))
    with open_desk(own, None) as desk:
        media = desk.uploaded()
        take_over = "UPDATE reconcile_progress SET due_time = now() + '1 h' RETURNING area"
        intercept(monkeypatch, desk.store, "size", before=lambda: desk.sql(take_over))

        desk.parts.reconciler.run_once()

        done = f"SELECT 1 AS one FROM reconcile_progress WHERE after = '{media.media_id}'"
        assert desk.sql(done)
