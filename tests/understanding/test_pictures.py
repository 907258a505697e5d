import pytest
from PIL import Image

from approval_svc.understanding import tasks
from tests.support.alter_media import with_edits
from tests.support.make_media import noise, photo
from tests.understanding.child import is_hint
from tests.understanding.recordings import copy, notice, page, screen_recording, tour


def read(child, data, **settings):
    lines = child.run(tasks.read_text, data, child.models.model_copy(update=settings))
    return {line.text: line.offset and line.offset.total_seconds() for line in lines}


def test_a_photo_is_read_upright_and_one_without_words_gives_none(child):
    sideways = notice("Error E4012").transpose(Image.Transpose.ROTATE_90)
    assert read(child, photo(picture=sideways, orientation=6)) == {"Error E4012": None}
    assert read(child, photo(picture=noise())) == {}


def test_a_scrolling_screenshot_is_read_to_its_end(child):
    long = Image.new("RGB", (640, 2800), "white")
    long.paste(notice("The last line"), (0, 2440))
    assert read(child, photo(format="PNG", picture=long)) == {"The last line": None}


def test_of_a_video_a_few_pictures_are_read_and_rather_those_that_stay(child):
    steps = [("First page", 3), ("Loading", 0.5), ("Error E4012", 3), ("First page", 3)]
    recording = screen_recording([(notice(text), seconds) for text, seconds in steps])
    lines = read(child, recording, understand_max_pictures=2)
    assert list(lines) == ["First page", "Error E4012"]
    assert lines["Error E4012"] == pytest.approx(3.5, abs=0.5)


def test_what_was_trimmed_away_is_not_read_and_times_are_the_playbacks(child):
    steps = [(notice(text), 3) for text in ("Secret 7731", "First page", "Error E4012")]
    lines = read(child, with_edits(screen_recording(steps), (3, 6)))
    assert list(lines) == ["First page", "Error E4012"]
    assert lines["Error E4012"] == pytest.approx(3, abs=0.5)


def test_a_recordings_copy_is_alike_and_another_walk_through_the_same_pages_is_not(child):
    stored = child.run(tasks.sketch, original := tour(1, same_way=True))
    worse = copy(original, scale=0.5, quality=28, keep=(0.2, 0.9))
    assert is_hint(child.run(tasks.sketch, worse), stored)
    assert not is_hint(child.run(tasks.sketch, tour(3, same_way=True)), stored)


def test_a_screenshots_copy_is_alike_and_the_same_page_with_other_rows_is_not(child):
    def sketch(picture, **options):
        return child.run(tasks.sketch, photo(picture=picture, **options))

    stored = sketch(page("Billing"), format="PNG")
    assert is_hint(sketch(page("Billing").resize((800, 450)), quality=60), stored)
    assert not is_hint(sketch(page("Billing", data=1), format="PNG"), stored)
    blank = Image.new("RGB", (64, 64), "white")
    assert not is_hint(sketch(blank), sketch(blank, format="PNG"))
