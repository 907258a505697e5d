from datetime import timedelta

import pytest
import urllib3

from approval_svc.db.content import write_transcript
from approval_svc.domain.passages import Passage
from tests.support.approval import delete, intercept, together
from tests.support.calls import new_id, refused
from tests.support.transcripts import CLIP, cue, words_left
from waybill.v1.media_approval_pb2 import FINDING_KIND_NOT_SEARCHABLE


def correct(desk, media, *texts, **fields):
    cues = [cue(2 * n, text) for n, text in enumerate(texts)]
    return desk.reviewer.UpdateTranscript(media_id=media.media_id, cues=cues, **fields)


def model_writes(desk, media, text):
    row = desk.parts.records.read(desk.tenant.id, desk.row(media).media_id)
    with desk.parts.db.transaction() as conn:
        cues = [Passage(timedelta(), timedelta(seconds=1), text)]
        write_transcript(conn, row, "en", cues, corrected=False)


def captions(actor, media):
    link = actor.RetrieveMedia(media_id=media.media_id).captions
    return urllib3.request("GET", link.url) if link.url else None


def test_a_correction_replaces_a_models_words_and_no_model_replaces_it(desk):
    media = desk.approved(CLIP)
    model_writes(desk, media, "Reset the rooter")
    first = desk.viewer.GetTranscript(media_id=media.media_id).transcript
    assert (first.corrected, first.version, first.language) == (False, 1, "en")

    second = correct(desk, media, "Reset the router", expected_version=1).transcript
    model_writes(desk, media, "Reset the rooter")

    assert (second.corrected, second.version, second.language) == (True, 2, "en")
    assert [each.text for each in second.cues] == ["Reset the router"]
    assert desk.viewer.GetTranscript(media_id=media.media_id).transcript == second
    assert not desk.viewer.SearchMedia(query="rooter").media
    assert desk.viewer.SearchMedia(query="router").media
    assert desk.get(media).version == media.version
    assert desk.trail(media)[-1] == "TRANSCRIPT_UPDATED"


def test_a_persons_words_are_replaced_only_by_someone_who_has_read_them(desk):
    media = desk.inspected(CLIP)
    outcomes = together(4, lambda: correct(desk, media, "Mine"))
    assert outcomes.count("VERSION_CONFLICT") == 3
    with refused("VERSION_CONFLICT"):
        correct(desk, media, "Mine", expected_version=2)
    assert correct(desk, media, expected_version=1).transcript.cues == []
    assert captions(desk.reviewer, media) is None


def test_a_repeated_correction_is_a_replay(desk):
    media, operation_id = desk.inspected(CLIP), new_id()
    first, again = (correct(desk, media, "Hi", operation_id=operation_id) for _ in range(2))
    assert (first.replayed, again.replayed, again.transcript) == (False, True, first.transcript)
    with refused("OPERATION_ID_REUSED"):
        correct(desk, media, "Ho", operation_id=operation_id)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cues": [cue(0, " \n")]}, "cues[0].text"),
        ({"cues": [cue(0, "x" * 501)]}, "cues[0].text"),
        ({"cues": [cue(1, "a", seconds=0)]}, "cues[0].end_offset"),
        ({"cues": [cue(-1, "a")]}, "cues[0].offset"),
        ({"cues": [cue(2, "a"), cue(1, "b")]}, "cues[1].offset"),
        ({"cues": [cue(2, "a"), cue(61, "b")]}, "cues[1].offset"),
        ({"language": "en\nKind: x"}, "language"),
    ],
)
def test_a_bad_transcript_is_refused_with_its_field(desk, fields, named):
    media = desk.inspected(CLIP)
    with refused("INVALID_ARGUMENT") as error:
        desk.reviewer.UpdateTranscript(media_id=media.media_id, **fields)
    assert named in str(error.value)


def test_only_an_inspected_video_takes_a_transcript(desk):
    with refused("MEDIA_NOT_READY"):
        correct(desk, desk.uploaded(CLIP), "Hi")
    with refused("INVALID_ARGUMENT"):
        correct(desk, desk.inspected(), "Hi")


def test_a_transcript_is_visible_as_its_media_is(desk):
    media = desk.inspected(CLIP)
    correct(desk, media, "Not for everyone")
    assert desk.member.GetTranscript(media_id=media.media_id).transcript.cues
    assert captions(desk.service, media) is None
    assert not desk.librarian.SearchMedia(query="everyone").media
    for stranger in desk.viewer, desk.tenant.actor("member", name="another"):
        with refused("MEDIA_NOT_FOUND"):
            stranger.GetTranscript(media_id=media.media_id)
    delete(desk.librarian, media)
    with refused("MEDIA_NOT_FOUND"):
        desk.librarian.GetTranscript(media_id=media.media_id)


def test_captions_are_webvtt_in_which_text_stays_text(desk):
    media = desk.approved(CLIP)
    assert captions(desk.viewer, media) is None
    correct(desk, media, "<b>R&D</b>\r\n\r\n00:09.000 --> 00:10.000", "Grüße")
    reply = captions(desk.viewer, media)
    assert reply.headers["Content-Type"] == "text/vtt; charset=utf-8"
    assert reply.data.decode().split("\n\n") == [
        "WEBVTT",
        "00:00:00.000 --> 00:00:02.000\n&lt;b&gt;R&amp;D&lt;/b&gt;\n00:09.000 --&gt; 00:10.000",
        "00:00:02.000 --> 00:00:04.000\nGrüße\n",
    ]


def test_captions_follow_a_correction_and_come_back_if_the_store_loses_them(desk):
    media = desk.approved(CLIP)
    correct(desk, media, "Before")
    old = desk.viewer.RetrieveMedia(media_id=media.media_id).captions.url
    correct(desk, media, "After", expected_version=1)
    assert b"After" in captions(desk.viewer, media).data
    assert urllib3.request("GET", old).status == 404
    desk.store.remove_captions(desk.row(media))
    assert b"After" in captions(desk.viewer, media).data
    assert desk.operator.Reconcile().findings == []


def test_captions_that_are_written_during_the_purge_do_not_outlive_it(desk_with, monkeypatch):
    desk = desk_with(retention_seconds=0)
    media = desk.approved(CLIP)
    correct(desk, media, "Xylophone")

    def purge():
        delete(desk.librarian, media)
        desk.sweep()

    intercept(monkeypatch, desk.store, "put", before=purge)
    with refused("MEDIA_NOT_FOUND"):
        captions(desk.viewer, media)
    assert desk.remains(media) == []
    assert words_left(desk, "xylo") == []


def test_reconciliation_removes_a_transcript_that_an_earlier_releases_purge_left(desk):
    media = desk.approved(CLIP)
    correct(desk, media, "Glockenspiel")
    captions(desk.viewer, media)
    delete(desk.librarian, media)
    as_released = "purged = true, filename = '', suggested_tags = '{}'"
    desk.sql(f"UPDATE media SET {as_released} WHERE media_id = %s", media.media_id)
    assert words_left(desk, "glocken") == ["media", "passages", "posters"]
    desk.reconcile_periodically()
    assert words_left(desk, "glocken") == []


def test_reconciliation_makes_a_transcript_searchable_again(desk):
    media = desk.approved(CLIP)
    correct(desk, media, "Glockenspiel")
    desk.sql("UPDATE media SET content_terms = NULL WHERE media_id = %s", media.media_id)
    for repair in False, True:
        assert not desk.viewer.SearchMedia(query="glockenspiel").media
        [finding] = desk.operator.Reconcile(repair=repair).findings
        assert (finding.kind, finding.repaired) == (FINDING_KIND_NOT_SEARCHABLE, repair)
    assert desk.viewer.SearchMedia(query="glockenspiel").media
    assert desk.operator.Reconcile().findings == []
