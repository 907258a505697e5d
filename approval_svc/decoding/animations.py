"""Writing an animated WebP. FFmpeg takes one frame at a time, where Pillow wants them all."""

import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

MILLISECOND = Fraction(1, 1000)
LONGEST_FRAME_MILLISECONDS = 2**24 - 1


def save(frames: Iterable[tuple[Image.Image, int]], size: tuple[int, int], target: Path) -> None:
    """Each frame comes with its milliseconds."""
    with av.open(str(target), "w", format="webp", container_options={"loop": "0"}) as output:
        stream = output.add_stream("libwebp_anim", options={"quality": "80"})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt, encoder.time_base = "bgra", MILLISECOND
        elapsed = 0
        for picture, milliseconds in frames:
            frame = av.VideoFrame.from_bytes(picture.convert("RGBA").tobytes(), *picture.size)
            frame.pts, frame.time_base = elapsed, MILLISECOND
            output.mux(stream.encode(frame))
            elapsed += min(milliseconds, LONGEST_FRAME_MILLISECONDS)
        output.mux(stream.encode())
    _end_at(elapsed, target)


def _end_at(milliseconds: int, target: Path) -> None:
    """The encoder cannot be told how long the last frame lasts, and guesses."""
    with target.open("r+b") as file:
        file.seek(12)
        durations = {}
        while head := file.read(8):
            content, size = file.tell(), int.from_bytes(head[4:], "little")
            if head[:4] == b"ANMF":
                place = file.seek(12, io.SEEK_CUR)
                durations[place] = int.from_bytes(file.read(3), "little")
            file.seek(content + size + size % 2)
        # Frames that are all alike have become a still.
        if durations:
            file.seek(durations.popitem()[0])
            rest = milliseconds - sum(durations.values())
            file.write(min(rest, LONGEST_FRAME_MILLISECONDS).to_bytes(3, "little"))
