"""What an MP4's or MOV's edit lists show.

FFmpeg applies most edits itself: it leaves packets out, or marks them so that decoders drop their
frames. But it fills a pause between edits with the start of the track, skips a held frame in which
an edit starts, and cannot edit fragments. In such a file it only shifts the times to the first
edit, and the rest is done here.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from av.container import InputContainer
from av.stream import Stream

from approval_svc.decoding.ranges import RangeFile

PAUSE = -1
MOST_BOXES = MOST_EDITS = 1000
# Packets at each end of a track: more than any codec reorders.
EDGE = 32
# Encoders of sound put up to this much before the start, which is nobody's cut.
PRIMING_PACKETS, PRIMING_SECONDS = 4, 0.1
# Edits are rounded to the movie's time scale, and frames to the track's.
ROUNDING_SECONDS = 0.001
# A frame that lasts longer than this is a still that is meant to be seen.
HOLD_SECONDS = Fraction(1, 4)


class _Edit(NamedTuple):
    seconds: float
    # In the track's time scale, or PAUSE.
    start: int


class _Span(NamedTuple):
    """In seconds: the frames that FFmpeg puts from `start` to `end` show `shift` later."""

    start: float
    end: float
    shift: float


@dataclass(frozen=True)
class Edits:
    is_fragmented: bool = False
    # These two are by stream index. Only edits that FFmpeg does not apply have spans.
    seconds: dict[int, float] = field(default_factory=dict)
    spans: dict[int, list[_Span]] = field(default_factory=dict)
    # The indexes of the streams that show several pieces of footage.
    spliced: set[int] = field(default_factory=set)

    def shift(self, stream: Stream, timestamp: int | None) -> int | None:
        """What to add to a frame's timestamp, or None if the frame must not show."""
        spans = self.spans.get(stream.index)
        if not spans or timestamp is None or not stream.time_base:
            return 0
        time = timestamp * float(stream.time_base) + ROUNDING_SECONDS
        shifts = (each.shift for each in spans if each.start <= time < each.end)
        return next((round(each / float(stream.time_base)) for each in shifts), None)

    def resumes(self, stream: Stream, timestamp: int, until: int) -> int | None:
        """When a frame from before an edit shows after all, since it is held well into it."""
        tick = float(stream.time_base or 0)
        for span in self.spans.get(stream.index, ()):
            if timestamp * tick < span.start < until * tick - HOLD_SECONDS:
                return round((span.start + span.shift) / tick)
        return None

    def end(self, stream: Stream, end_of_footage: float) -> float:
        if not (spans := self.spans.get(stream.index)):
            return end_of_footage
        reached = (each for each in spans if each.start < end_of_footage)
        return max((min(each.end, end_of_footage) + each.shift for each in reached), default=0)

    def cuts(self, stream: Stream) -> bool:
        """Whether the file holds more of this stream than it shows."""
        if stream.index not in self.seconds or not (index := stream.index_entries):
            return False
        is_sound = stream.type == "audio"
        # One edit can only cut the ends, and a long clip's index takes longer than its poster.
        places = range(len(index))
        whole = stream.index in self.spliced
        entries = [index[n] for n in (places if whole else {*places[:EDGE], *places[-EDGE:]})]
        if stream.index not in self.spans:
            dropped = sum(entry.is_discard for entry in entries)
            return (
                dropped > PRIMING_PACKETS if is_sound else dropped > 0 or len(index) < stream.frames
            )
        start = stream.start_time or 0
        allowance = PRIMING_SECONDS if is_sound else ROUNDING_SECONDS
        if start * float(stream.time_base or 0) < -allowance:
            return True
        # The index has decoding times, which begin earlier.
        times = (entry.timestamp - index[0].timestamp + start for entry in entries)
        return any(self.shift(stream, time) != 0 for time in times if time >= 0)


class Movie:
    """The part of a file's header that FFmpeg does not pass on."""

    def __init__(self, file: RangeFile) -> None:
        movie = _find(file, (0, file.size), b"moov")
        header, _ = _find(file, movie, b"mvhd")
        times = struct.Struct(">20xIQ" if file.read_at(header, 1) == b"\1" else ">12xII")
        scale, ticks = times.unpack(file.read_at(header, times.size).ljust(times.size, b"\0"))
        scale = scale or 1
        self._seconds = ticks / scale
        self._is_fragmented = any(_boxes(file, movie, b"mvex"))
        tracks = list(_boxes(file, movie, b"trak"))
        self._tracks = [
            [_Edit(ticks / scale, start) for ticks, start in _entries(file, track)]
            for track in tracks
        ]
        self.ffmpeg_can_edit = not (
            self._is_fragmented
            or any(each.start == PAUSE for edits in self._tracks for each in edits[1:])
            or any(map(partial(_starts_in_a_still, file), tracks, self._tracks))
        )

    def edits(self, container: InputContainer) -> Edits:
        found = Edits(self._is_fragmented)
        # Cover art is a stream too, but no track.
        streams = (each for each in container.streams if each.id)
        for stream, edits in zip(streams, self._tracks, strict=False):
            if edits:
                found.seconds[stream.index] = min(self._seconds, sum(e.seconds for e in edits))
                if sum(each.start != PAUSE for each in edits) > 1:
                    found.spliced.add(stream.index)
                if not self.ffmpeg_can_edit:
                    found.spans[stream.index] = _spans(edits, float(stream.time_base or 0))
        return found


def _spans(edits: list[_Edit], tick: float) -> list[_Span]:
    # FFmpeg has put the first footage in its place, which is after any opening pause.
    is_delayed = edits[0].start == PAUSE and len(edits) > 1
    delay, first = (edits[0].seconds, edits[1]) if is_delayed else (0, edits[0])
    spans, now = [], 0.0
    for edit in edits:
        if edit.start != PAUSE:
            start = delay + (edit.start - max(0, first.start)) * tick
            # A recorder that cannot know the length yet writes zero.
            spans.append(_Span(start, start + (edit.seconds or math.inf), now - start))
        now += edit.seconds
    return spans


def _starts_in_a_still(file: RangeFile, track: tuple[int, int], edits: list[_Edit]) -> bool:
    """As when a screen recording is cut at a moment when nothing moves."""
    media = _find(file, track, b"mdia")
    if not edits or file.read_at(_find(file, media, b"hdlr")[0] + 8, 4) != b"vide":
        return False
    header, _ = _find(file, media, b"mdhd")
    scale = file.read_at(header + (20 if file.read_at(header, 1) == b"\1" else 12), 4)
    hold = int(int.from_bytes(scale) * HOLD_SECONDS)
    starts = sorted((each.start for each in edits), reverse=True)
    time = 0
    for count, ticks in _frame_runs(file, media):
        while starts and starts[-1] < time + count * ticks:
            into_run = starts.pop() - time
            if into_run > 0 and 0 < into_run % ticks < ticks - hold:
                return True
        if not starts:
            break
        time += count * ticks
    return False


def _frame_runs(file: RangeFile, media: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Each number of frames in a row that have one length, and that length."""
    start, end = _find(file, _find(file, _find(file, media, b"minf"), b"stbl"), b"stts")
    for position in range(start + 8, end - 7, 4096):
        yield from struct.iter_unpack(">II", file.read_at(position, min(4096, end - position) & ~7))


def _entries(file: RangeFile, track: tuple[int, int]) -> list[tuple[int, int]]:
    """Each edit's length in the movie's time scale, and its start in the track's."""
    start, end = _find(file, _find(file, track, b"edts"), b"elst")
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
