"""Search in what is said and shown, its matches, and questions."""

import pytest

from approval_svc.domain import search_terms
from approval_svc.library import content_search, questions
from tests.support.approval import delete, ids, pages
from tests.support.transcripts import CLIP, cue, show
from waybill.v1 import media_approval_pb2 as pb


def saying(desk, *texts, **fields):
    """An approved video with a cue of four seconds every five."""
    media = desk.approved(CLIP, **fields)
    cues = [cue(5 * n, text, seconds=4) for n, text in enumerate(texts)]
    desk.reviewer.UpdateTranscript(media_id=media.media_id, cues=cues)
    return media


def found(desk, query, **fields):
    return ids(desk.viewer.SearchMedia(query=query, **fields).media)


def matches(desk, query, **fields):
    return [
        (
            pb.MatchSource.Name(match.source).removeprefix("MATCH_SOURCE_"),
            match.snippet,
            round(match.offset.ToMilliseconds() / 1000) if match.HasField("offset") else None,
        )
        for match in desk.viewer.SearchMedia(query=query, **fields).matches
    ]


def all_pages(desk, query, **fields):
    replies = pages(desk.viewer.SearchMedia, query=query, **fields)
    return [each for reply in replies for each in ids(reply.media)]


@pytest.fixture
def small_samples(monkeypatch):
    """So that a few media are a large library."""
    for module in content_search, questions:
        monkeypatch.setattr(module, "SAMPLE_ROWS", 4)
        monkeypatch.setattr(module, "COMMON_MATCHES", 2)
    monkeypatch.setattr(content_search, "RANKED_TOGETHER", 3)


def test_a_match_names_the_moment_at_which_the_words_stand_together(desk):
    filler = ["Open the settings.", "The password is on a label.", "Do not reset it yet."]
    saying(desk, *filler * 3, "When you are ready, reset the", "Wi-Fi password and wait.")
    assert matches(desk, "reset the wifi password") == [
        ("SPEECH", "When you are ready, reset the Wi-Fi password and wait.", 48)
    ]


def test_each_source_has_its_match_and_a_stray_word_has_none(desk):
    media = saying(desk, "If it fails", "you get an error", title="Router error", tags=["routers"])
    show(desk, media, "Error E-4012: no route to host", seconds=31)
    assert matches(desk, "router") == [("TITLE", "Router error", None), ("TAG", "routers", None)]
    assert matches(desk, "e4012") == [("PICTURE", "Error E-4012: no route to host", 31)]
    assert [source for source, *_ in matches(desk, "error E4012")] == ["TITLE", "PICTURE", "SPEECH"]
    assert [source for source, *_ in matches(desk, "it E4012 host")] == ["PICTURE"]


def test_text_in_a_photo_has_no_moment_and_a_long_one_is_cut_around_the_match(desk):
    show(desk, desk.approved(), "word " * 40 + "needle " + "word " * 40)
    [(_, snippet, offset)] = matches(desk, "needle")
    assert (snippet[:5], snippet[-5:], offset) == ("…word", "word…", None)
    assert "needle" in snippet
    assert len(snippet) < 170


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Les mots de passe réinitialisés", "REINITIALISE"),
        ("Internationalisations", "internationalisation"),
        ("请先重置路由器的密码", "路由器"),
        ("It's a \\ 'quoted' & odd:* text", "its quoted odd:*"),
    ],
)
def test_speech_is_matched_as_titles_are(desk, said, query):
    saying(desk, said)
    assert [match[:2] for match in matches(desk, query)] == [("SPEECH", said)]


def test_titles_come_first_then_part_of_a_title_then_a_phrase_then_scattered_words(desk):
    titled = saying(desk, "paper jam", title="Paper jam")
    partly = saying(desk, "a jam", title="Paper")
    phrase = saying(desk, "clear the paper jam")
    scattered = saying(desk, "paper is " + "very " * 20 + "good with jam")
    saying(desk, "paper only")
    expected = ids([titled, partly, phrase, scattered])
    assert found(desk, "paper jam") == all_pages(desk, "paper jam", page_size=1) == expected


@pytest.mark.parametrize("match_any", [False, True])
def test_filters_cuts_and_states_hold_for_speech(desk, match_any):
    first = saying(desk, "toner", tags=["Printers"], collection="help")
    other = saying(desk, "toner")
    assert found(desk, "toner", tags=["printers"], match_any=match_any) == [first.media_id]
    assert found(desk, "toner", collection="help", match_any=match_any) == [first.media_id]
    second = saying(desk, "toner", replaces_media_id=first.media_id)
    delete(desk.librarian, other)
    assert found(desk, "toner", match_any=match_any) == [second.media_id]
    desk.librarian.ReopenReview(media_id=second.media_id, expected_version=second.version)
    assert found(desk, "toner", match_any=match_any) == [first.media_id]
    assert found(desk.neighbour(), "toner", match_any=match_any) == []


def test_paging_gives_each_match_once_whether_its_word_is_common_or_rare(desk, small_samples):
    media = [desk.approved() for _ in range(12)]
    for number, each in enumerate(media):
        show(desk, each, "common" + " rare" * (number < 5 or number == 10))
    for size in 1, 2, 20:
        assert all_pages(desk, "common", page_size=size) == ids(media)[::-1]
        assert all_pages(desk, "rare", page_size=size) == ids([media[10], *media[4::-1]])


def test_a_question_is_answered_by_its_rare_words(desk):
    answer = saying(desk, "Hello.", "To reset your Wi-Fi password, hold the button.")
    titled = saying(desk, "How do I know? The answer is here.", title="How do I export the report")
    other = saying(desk, "How do I change the password of my account?")
    desk.approved(title="Unrelated")
    question = "how do I reset the wifi password"
    assert found(desk, question) == []
    ranked = found(desk, question, match_any=True)
    assert ranked[0] == answer.media_id
    assert set(ranked) == set(ids([answer, titled, other]))
    assert all_pages(desk, question, match_any=True, page_size=1) == ranked
    assert matches(desk, question, match_any=True)[0][::2] == ("SPEECH", 5)


def test_in_a_question_a_word_counts_more_in_the_title(desk):
    titled, spoken = desk.approved(title="Toner"), saying(desk, "toner")
    assert found(desk, "which toner", match_any=True) == ids([titled, spoken])


def test_a_question_in_chinese_needs_only_some_of_its_words(desk):
    answer = saying(desk, "请先重置路由器的密码")
    assert found(desk, "我怎么重置密码", match_any=True) == [answer.media_id]


def test_a_question_finds_old_media_by_a_rare_word_or_a_rare_pair(desk, small_samples):
    pair, rare = saying(desk, "printer driver"), desk.approved(title="Duplex")
    for title in "printer", "printer", "driver", "driver":
        desk.approved(title=title)
    assert set(found(desk, "duplex printer driver", match_any=True)[:2]) == set(ids([pair, rare]))


def test_the_terms_of_any_amount_of_text_fit_a_row(desk):
    terms = search_terms.of_content(f"{n:x}{n * 7919:012}" for n in range(200_000))
    assert desk.sql("SELECT length(%s::tsvector) > 10000", terms) == [(True,)]
