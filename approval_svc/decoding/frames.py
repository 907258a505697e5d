"""Decoding a stream into the frames that its container shows."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from approval_svc.decoding import containers
from approval_svc.decoding.colour import UNSPECIFIED
from approval_svc.decoding.edit_lists import Edits

# WebM keeps an alpha channel beside the picture, where FFmpeg's own decoders do not look.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
COLOUR_MARKS = ("color_primaries", "color_trc", "colorspace")


class FrameDecoder:
    def __init__(self, stream: Stream, edits: Edits, *, with_alpha: bool = False) -> None:
        self._stream, self._edits = stream, edits
        self.codec: Any = stream.codec_context
        # The latest picture, if an edit list hides its start.
        self._hidden: Any = None
        if with_alpha and has_separate_alpha(stream):
            self.codec = av.CodecContext.create(ALPHA_DECODERS[self.codec.name], "r")
            for name in *COLOUR_MARKS, "color_range":
                setattr(self.codec, name, getattr(stream.codec_context, name))

    def decode(self, packet: "av.Packet[Any] | None") -> list[Any]:
        """Like a player, step over a damaged packet. None ends the stream."""
        try:
            frames = self.codec.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            return []
        shown = []
        for frame in frames:
            shown += self._still_until(frame.pts)
            if (shift := self._edits.shift(self._stream, frame.pts)) is not None:
                if shift:
                    frame.pts += shift
                shown.append(frame)
            elif self._stream.type == "video":
                self._hidden = frame
        if packet is None and self._hidden:
            shown += self._still_until(self._hidden.pts + (self._hidden.duration or 0))
        return shown

    def _still_until(self, timestamp: int | None) -> list[Any]:
        frame, self._hidden = self._hidden, None
        if frame is None or timestamp is None:
            return []
        frame.pts, frame.duration = self._edits.resumes(self._stream, frame.pts, timestamp), 0
        return [] if frame.pts is None else [frame]

    def read(self, container: InputContainer) -> Iterator[Any]:
        """From where the container stands."""
        self.codec.flush_buffers()
        self._hidden = None
        for packet in containers.packets(container, self._stream):
            yield from self.decode(packet)
        yield from self.decode(None)


def colour_marks(marked: av.VideoFrame | av.VideoCodecContext) -> dict[str, int]:
    return {name: getattr(marked, name) for name in COLOUR_MARKS}


def fill_colour_marks(frame: av.VideoFrame, marks: dict[str, int]) -> None:
    """Some decoders take their stream's silence over the container's word."""
    for name, value in marks.items():
        if getattr(frame, name) == UNSPECIFIED:
            setattr(frame, name, value)


def has_separate_alpha(stream: Stream) -> bool:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    return tags.get("alpha_mode") == "1" and stream.codec_context.name in ALPHA_DECODERS
