import pytest

from community_svc.channels import captions


@pytest.mark.parametrize(
    "character",
    [
        "x",
        "e\u0301",
        "👩🏽‍🚒",
        "🇳🇿",
        "🏴\U000e0067\U000e0062\U000e007f",
        "1️⃣",
        "\u1112\u1161\u11ab",
        "कि",
    ],
)
def test_a_text_is_cut_between_whole_characters(character):
    for limit in range(1, 20):
        shown = captions.shorten(character * 30, lambda text, limit=limit: len(text) <= limit, "…")
        assert shown == character * ((limit - 1) // len(character)) + "…"


@pytest.mark.parametrize(
    ("files", "shown", "expected"),
    [
        (0, 0, ""),
        (1, 0, ""),
        (2, 0, "2 files"),
        (2, 1, "+1 more file"),
        (10, 4, "+6 more files"),
        (4, 4, ""),
    ],
)
def test_the_files_that_are_not_shown_are_counted(announcement, files, shown, expected):
    message = announcement("lobby", files=announcement("lobby").files * files)
    assert captions.more_files(message, shown) == expected
