"""What an MP4's or MOV's edit lists hide.

FFmpeg applies most edits itself: it leaves packets out, or marks them so that decoders drop their
frames. It misses two kinds, for which the lists are read here. It fills an empty edit after the
first footage with the start of the track, and in a fragmented file it only shifts the times.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from av.container import InputContainer
from av.stream import Stream

from approval_svc.decoding.ranges import RangeFile

Span = tuple[float, float]

EMPTY_EDIT = -1
MOST_BOXES = MOST_EDITS = 1000
# Encoders of sound put up to this much before the start, which is nobody's cut.
PRIMING_PACKETS, PRIMING_SECONDS = 4, 0.1
# Edits are rounded to the movie's time scale, and frames to the track's.
ROUNDING_SECONDS = 0.001


@dataclass(frozen=True)
class Edits:
    is_fragmented: bool = False
    # By stream index: the times, in seconds, at which FFmpeg gives frames that must not show.
    gaps: dict[int, list[Span]] = field(default_factory=dict)

    def hides(self, stream: Stream, timestamp: int | None) -> bool:
        gaps = self.gaps.get(stream.index)
        if not gaps or timestamp is None or not stream.time_base:
            return False
        seconds = float(timestamp * stream.time_base) + ROUNDING_SECONDS
        return any(start <= seconds < end for start, end in gaps)

    def cuts(self, stream: Stream) -> bool:
        """Whether the file holds more of this stream than it shows."""
        if stream.index not in self.gaps or not (index := stream.index_entries):
            return False
        is_sound = stream.type == "audio"
        if sum(entry.is_discard for entry in index) > (PRIMING_PACKETS if is_sound else 0):
            return True
        if not is_sound and len(index) < stream.frames:
            return True
        if not self.gaps[stream.index]:
            return False
        start = float((stream.start_time or 0) * (stream.time_base or 0))
        return start < -(PRIMING_SECONDS if is_sound else ROUNDING_SECONDS) or any(
            entry.timestamp >= 0 and self.hides(stream, entry.timestamp) for entry in index
        )


def read(container: InputContainer, file: RangeFile) -> Edits:
    movie = _find(file, (0, file.size), b"moov")
    header = _find(file, movie, b"mvhd")
    is_long = file.read_at(header[0], 1) == b"\1"
    ticks_a_second = int.from_bytes(file.read_at(header[0] + (20 if is_long else 12), 4)) or 1
    is_fragmented = any(_boxes(file, movie, b"mvex"))
    gaps = {}
    # Cover art is a stream too, but no track.
    streams = (each for each in container.streams if each.id)
    for stream, track in zip(streams, _boxes(file, movie, b"trak"), strict=False):
        entries = _entries(file, _find(file, _find(file, track, b"edts"), b"elst"))
        if edits := [(ticks / ticks_a_second, media_time) for ticks, media_time in entries]:
            only_shifted = is_fragmented and not stream.frames
            gaps[stream.index] = _unshown(edits, stream) if only_shifted else _pauses(edits)
    return Edits(is_fragmented, gaps)


def _pauses(edits: list[tuple[float, int]]) -> list[Span]:
    pauses, now, has_begun = [], 0.0, False
    for seconds, media_time in edits:
        if media_time != EMPTY_EDIT:
            has_begun = True
        elif has_begun:
            pauses.append((now, now + seconds))
        now += seconds
    return pauses


def _unshown(edits: list[tuple[float, int]], stream: Stream) -> list[Span]:
    """All that lies outside the edits, where the first edit's footage has its proper time."""
    shown = [(media_time, seconds) for seconds, media_time in edits if media_time != EMPTY_EDIT]
    if not shown:
        return []
    delay = edits[0][0] if edits[0][1] == EMPTY_EDIT else 0
    gaps, end = [], -math.inf
    for media_time, seconds in sorted(shown):
        start = delay + float((media_time - shown[0][0]) * (stream.time_base or 0))
        gaps.append((end, start))
        # A recorder that cannot know the length yet writes zero.
        end = max(end, start + (seconds or math.inf))
    return [*gaps, (end, math.inf)]


def _entries(file: RangeFile, box: tuple[int, int]) -> list[tuple[int, int]]:
    """Each edit's length in the movie's time scale, and its start in the track's."""
    start, end = box
    entry = struct.Struct(">Qq4x" if file.read_at(start, 1) == b"\1" else ">Ii4x")
    count = min(MOST_EDITS, max(0, end - start - 8) // entry.size)
    return list(entry.iter_unpack(file.read_at(start + 8, count * entry.size)))


def _find(file: RangeFile, within: tuple[int, int], name: bytes) -> tuple[int, int]:
    return next(_boxes(file, within, name), (within[0], within[0]))


def _boxes(file: RangeFile, within: tuple[int, int], name: bytes) -> Iterator[tuple[int, int]]:
    """Where the content of each box of this name starts and ends."""
    position, end = within
    for _ in range(MOST_BOXES):
        if position + 8 > end:
            return
        head = file.read_at(position, 16)
        size, content = int.from_bytes(head[:4]) or end - position, position + 8
        if size == 1:
            size, content = int.from_bytes(head[8:]), position + 16
        if head[4:8] == name:
            yield content, min(end, position + size)
        position += max(size, 8)
