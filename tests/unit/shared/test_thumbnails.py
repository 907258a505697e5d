import io

import pytest
from PIL import Image

from shared.thumbnails import thumbnail_of


def shrunk(poster):
    saved = io.BytesIO()
    poster.save(saved, "JPEG")
    return Image.open(io.BytesIO(thumbnail_of(saved.getvalue())))


@pytest.mark.parametrize(
    ("poster", "thumbnail"),
    [
        ((640, 360), (320, 180)),
        ((427, 640), (214, 320)),
        ((100, 75), (100, 75)),
        ((1, 1), (1, 1)),
        ((1, 16_383), (1, 2)),
        ((16_383, 720), (320, 133)),
    ],
)
def test_a_thumbnail_fits_its_box_and_is_never_enlarged(poster, thumbnail):
    assert shrunk(Image.new("RGB", poster)).size == thumbnail


def test_a_scrolling_screenshot_shows_its_top():
    poster = Image.new("L", (360, 5000), "black")
    poster.paste("white", (0, 0, 360, 1000))

    small = shrunk(poster)

    assert (small.size, small.getextrema()) == ((133, 320), (255, 255))
