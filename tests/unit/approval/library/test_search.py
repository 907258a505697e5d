import itertools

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


@pytest.mark.parametrize(
    ("title", "queries", "newer_title"),
    [
        ("Wi-Fi router", ["wifi", "wi-fi", "wi fi", "wif", "wifi-router"], "Wind fire"),
        ("Tshirt", ["t-shirt", "T\u2011Shirt"], "The shirt"),
        ("usb-wi\u2013fi-stick", ["wifi", "usbwifistick", "wifi stick"], "Wifis stick"),
        ("Mother-in-law's e-mail", ["motherinlaw", "motherinlaws email", "law"], "Mother"),
        ("Donau\u00addampfer", ["donaudampfer", "dampfer"], "Donau"),
        ("Don't stack", ["dont", "don't", "don\u2019t", "don\u00b4t", "don`t"], "Don Tom"),
        ("Dont stack", ["don't", "don\u02bct"], "Don Tom"),
        ("L\u2019école d\u2019aujourd\u2019hui", ["ecole", "lecole", "aujourdhui"], "Lecoles"),
        ("Hawai\u02bbi", ["hawaii", "hawai'i", "hawai\u02bbi"], "Hawaiian"),
        ("OBrien Smith", ["o'brien-smith"], "Smith"),
        ("Made in the U.S.A.", ["usa", "u.s.a."], "Usable u s a"),
        ("Firmware v2.1", ["v2.1", "V2.1.", "2.1", "firmware (v2.1)"], "Firmware v2.3 step 1"),
        ("Firmware v2.1", ["v2.1", "2.1"], "Firmware v2.10"),
        ("Firmware v2.1", ["v2.1", "2.1"], "Firmware v2.1.4"),
        ("Firmware 2.1", ["v2.1", "2.1"], "Firmware 1.2 of 21"),
        ("app_v10.4.2-beta.apk", ["10.4.2", "v10.4", "v10.4.2-beta"], "app v10.2.4 beta"),
        ("کیف چرم", ["كيف", "کیف", "كي"], "چرم"),
        ("كتاب علي", ["کتاب علی", "على"], "قلم"),
        ("بسته\u200cها", ["بستهها", "بسته\u200cها", "بسته ها"], "بسته"),
        ("كتابهاي", ["کتاب\u200cهای"], "کتاب"),
        ("جديــد", ["جديد", "جـديد", "جدید"], "قديم"),
        ("مدرسة ٱلرحمٰن", ["مدرسه", "الرحمن", "مدرسۃ"], "مدرس"),
        ("خانۀ أحمد", ["خانه احمد", "خانہ"], "خان"),
        ("مدل ۱۲۳ نسخه ٢٫٥", ["123", "١٢٣", "2.5"], "مدل ۵ نسخه ۲"),
    ],
)
def test_a_title_is_found_first_by_its_other_spellings(desk, title, queries, newer_title):
    media = desk.approved(title=title)
    desk.approved(title=newer_title)
    assert [query for query in queries if found(desk, query)[:1] != ids([media])] == []


def test_a_version_is_not_the_number_without_its_dot(desk):
    desk.approved(title="Firmware v2.1")
    assert found(desk, "v21") == found(desk, "21") == []


def test_a_tag_matches_from_another_keyboard(desk):
    media = desk.approved(tags=["کیف\u200cها"])
    assert found(desk, tags=["كيفها"]) == found(desk, tags=["کیف\u200cها"]) == ids([media])


def test_the_most_compounds_that_fit_a_media_are_indexed(desk):
    letters = itertools.cycle(map(chr, range(0x10428, 0x1044F)))
    tags = [f"{n:02}" + "".join(f"-{next(letters)}'{n % 10}" for _ in range(15)) for n in range(50)]
    media = desk.approved(tags=tags)
    assert found(desk, tags[-1].replace("-", "")) == ids([media])


@settings(max_examples=60)
@given(st.text(st.characters(min_codepoint=1, codec="utf-8"), min_size=1, max_size=64))
@example("'; DROP TABLE media; --")
@example("a\\ \\' ＇ ＼ :* <-> \u0301")
@example("\ufdfa" * 64)
@example("1.' .2 a.b. -.- \u0640 \u2024 v1.\u200c2")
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
