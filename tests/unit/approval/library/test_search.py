import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from approval_svc.library import search
from tests.support.approval import delete, ids, open_desk, pages
from tests.support.calls import refused
from tests.support.deployment import review

TITLES = [
    "Crème Brûlée at the CAFÉ",
    "Große Straße in Łódź",
    "東京タワーの夜景",
    "我的猫在睡觉",
    "서울타워 야경",
    "ΆΓΙΟΣ Νικόλαος",
    "iPhone15拍摄 🎉",
    "Internationalization workshop",
    "हिन्दी गाना",
]


@pytest.fixture(scope="module")
def library(approval_servers, approval_jobs):
    with open_desk(approval_servers, approval_jobs) as desk:
        for title in TITLES:
            desk.approved(title=title)
        yield desk


def found(desk, query="", **filters):
    replies = pages(desk.viewer.SearchMedia, query=query, **filters)
    return [media_id for reply in replies for media_id in ids(reply.media)]


@pytest.mark.parametrize(
    ("title", "queries"),
    [
        (0, ["creme", "BRULEE café", "bru", "cafe\u0301", "ｃａｆｅ", "'creme' & (brulee:*)!"]),
        (1, ["grosse strasse", "lodz", "STRAß"]),
        (2, ["東京", "タワー", "京", "の夜景", "ﾀﾜｰ", "夜景 東京"]),
        (3, ["猫", "睡觉", "猫在睡"]),
        (4, ["타워", "서울"]),
        (5, ["αγιος", "νικολαοσ"]),
        (6, ["iphone", "拍摄", "🎉", "iphone15拍"]),
        (7, ["internationa", "international", "internationalization"]),
        (8, ["हिन्दी", "गा"]),
        (None, ["reme", "creme lodz", "京東", "internationalisation", "&|!", "%", "creme OR x"]),
    ],
)
def test_search_ignores_case_and_accents_and_matches_starts_and_unspaced_text(
    library, title, queries
):
    for query in queries:
        titles = [media.title for media in library.viewer.SearchMedia(query=query).media]
        assert titles == ([] if title is None else [TITLES[title]]), query


@settings(max_examples=60)
@given(st.text(st.characters(min_codepoint=1, codec="utf-8"), min_size=1, max_size=64))
@example("'; DROP TABLE media; --")
@example("a\\ \\' ＇ ＼ :* <-> \u0301")
@example("\ufdfa" * 64)
def test_any_text_is_safe_and_finds_the_media_that_it_tags(library, text):
    [media] = library.viewer.SearchMedia(query="workshop internationalization").media[:1]
    library.tagger.UpdateMedia(media_id=media.media_id, expected_version=media.version, tags=[text])
    assert found(library, tags=[text]) == [media.media_id]
    assert media.media_id in found(library, f"{text} workshop")


def test_the_longest_query_is_answered_and_a_longer_one_refused(library):
    assert found(library, "".join(map(chr, range(0x4E00, 0x4E00 + 1000)))) == []
    with refused("INVALID_ARGUMENT"):
        found(library, "x" * 1001)


def test_a_title_outranks_a_tag_a_file_name_and_a_suggestion_and_a_word_its_start(desk):
    best_first = [
        desk.approved(title="Landscape"),
        desk.approved(title="Landscapers"),
        desk.approved(tags=["landscape"]),
        desk.approved(filename="my_landscape.jpg"),
        desk.approved(),
    ]
    assert found(desk, "landscape") == found(desk, "landscape", page_size=2) == ids(best_first)


def test_every_tag_and_the_collection_must_match(desk):
    both = desk.approved(title="cat", tags=["Pets", "new york"], collection="support")
    one = desk.approved(title="cat new york", tags=["pets"])
    assert found(desk, tags=["pets"]) == found(desk) == ids([one, both])
    assert found(desk, "cat", tags=["pets", "New York"]) == ids([both])
    assert found(desk, "cat", collection="support") == ids([both])
    assert found(desk, tags=["pet"]) == []


def test_search_follows_every_change_at_once(desk):
    desk.neighbour().approved(title="otter")
    review(desk.reviewer, desk.inspected(title="otter"), "REJECT")
    media = desk.inspected(title="otter")
    assert found(desk, "otter") == []

    media = review(desk.reviewer, media)
    assert found(desk, "otter") == ids([media])

    desk.tagger.UpdateMedia(media_id=media.media_id, expected_version=media.version, title="seal")
    assert (found(desk, "otter"), found(desk, "seal")) == ([], ids([media]))

    delete(desk.librarian, media)
    assert found(desk, "seal") == []


@pytest.mark.parametrize("page_size", [1, 2, 3, 50])
def test_a_common_word_is_ranked_window_by_window_and_paged_to_the_end(
    desk, monkeypatch, page_size
):
    monkeypatch.setattr(search, "WINDOW_ROWS", 3)
    monkeypatch.setattr(search, "COMMON_MATCHES", 2)
    strong, weak = {"title": "fox"}, {"tags": ["fox"]}
    made = [desk.approved(**texts) for texts in (strong, {}, {}, weak, strong, {}, weak)]
    assert found(desk, "fox", page_size=page_size) == ids(made[n] for n in (4, 6, 0, 3))
