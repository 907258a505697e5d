"""A poster's small size, for grids. Only our own JPEGs come here, never an uploaded file."""

import io

from PIL import Image, ImageOps

_LONG_SIDE = 320
# A scrolling screenshot or a panorama would otherwise shrink to a sliver.
_LONGEST_SHAPE = 2.4
_TOP_MIDDLE = (0.5, 0)


def thumbnail_of(poster: bytes) -> bytes:
    with Image.open(io.BytesIO(poster), formats=["JPEG"]) as picture:
        width, height = (min(side, min(picture.size) * _LONGEST_SHAPE) for side in picture.size)
        scale = min(1, _LONG_SIDE / max(width, height))
        # The decoder halves a picture at no cost, which is all that a usual poster needs.
        picture.draft(None, (round(picture.width * scale) or 1, round(picture.height * scale) or 1))
        small = ImageOps.fit(
            picture, (round(width * scale), round(height * scale)), centering=_TOP_MIDDLE
        )
    saved = io.BytesIO()
    small.save(saved, "JPEG", quality=82)
    return saved.getvalue()
