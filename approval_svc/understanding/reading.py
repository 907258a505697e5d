"""Text in pictures, by PP-OCR."""

import textwrap
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

import numpy as np
from PIL import Image, ImageDraw
from rapidocr import RapidOCR

from approval_svc.decoding import posters
from approval_svc.decoding.footage import Footage
from approval_svc.domain.passages import MAX_LENGTH, Passage
from approval_svc.settings import ModelSettings
from approval_svc.understanding import scenes

FILES = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
# Below this, leaves and fences are read as letters.
_LEAST_CONFIDENCE = 0.8
_MOST_PASSAGES = 5000


class Reader:
    def __init__(self, settings: ModelSettings) -> None:
        self._most = settings.understand_max_pictures
        folder = settings.text_model
        given = {f"{part}.model_path": str(folder / name) for part, name in FILES.items() if folder}
        self._read = RapidOCR(
            params=given
            | {
                # RapidOCR fetches what it is not given, and pins revision and checksum itself.
                "Global.model_root_dir": str(settings.models_dir.expanduser()),
                "Global.use_cls": False,
                "Global.text_score": _LEAST_CONFIDENCE,
                "Global.log_level": "error",
                # A batch is padded to its longest line, which costs more than it saves.
                "Rec.rec_batch_num": 1,
                "EngineConfig.onnxruntime.intra_op_num_threads": settings.understand_threads,
                "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            }
        )
        # It loads each part on first use, where a fault would pass for one of a file.
        sample = Image.new("RGB", (200, 200), "white")
        ImageDraw.Draw(sample).text((20, 70), "Ready", "black", font_size=40)
        if not self._lines(sample):
            raise ValueError("it reads nothing in a sample")

    def read(self, footage: Footage) -> list[Passage]:
        """Each line once, where it first appears."""
        found: dict[str, timedelta | None] = {}
        for scene in scenes.choose(footage.pictures(), self._most):
            offset = timedelta(milliseconds=round(1000 * scene.start)) if footage.is_video else None
            for part in islice(_parts(scene.last.picture()), self._most):
                for line in self._lines(part):
                    found.setdefault(line, offset)
        return [Passage(offset, None, line) for line, offset in found.items()][:_MOST_PASSAGES]

    def _lines(self, picture: Image.Image) -> list[str]:
        texts = self._read(np.asarray(picture)[..., ::-1]).txts or ()
        lines = (line for text in texts for line in textwrap.wrap(text, MAX_LENGTH))
        return [line for line in lines if sum(map(str.isalnum, line)) > 1]


def _parts(picture: Image.Image) -> Iterator[Image.Image]:
    """A scrolling screenshot in overlapping parts, since shrunk as a whole it is unreadable."""
    if not posters.is_long(picture.size):
        yield picture
        return
    short, long = sorted(picture.size)
    length = max(2 * short, 1000)
    for start in range(0, long - length // 10, length * 9 // 10) or [0]:
        end = min(start + length, long)
        part = picture.crop(
            (start, 0, end, short) if picture.width == long else (0, start, short, end)
        )
        # The model enlarges a picture until its short side is 736, so a sliver gets a margin.
        page = Image.new("RGB", [max(side, max(part.size) // 2) for side in part.size], "white")
        page.paste(part)
        yield page
