"""Mending the times of packets and frames."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.stream import Stream

from approval_svc.decoding.model import Flaw, Unusable

# These hold a broadcaster's or recorder's running clock, and can be joined end to end.
CLOCKED_PARSERS = ("mpegts", "mpeg", "flv")
# A step beyond these is a jump of the clock. The first is the one that FFmpeg's own program uses.
LONGEST_PAUSE_SECONDS, LONGEST_OVERLAP_SECONDS = 10, 0.5


def time_base(stream: Stream) -> Fraction:
    if not stream.time_base:
        raise Unusable(Flaw.CORRUPT_FILE)
    return Fraction(stream.time_base.numerator, stream.time_base.denominator)


@dataclass
class _Progress:
    """In seconds: what is added to a stream's times, and with that its last packet's span."""

    offset: float
    last: float
    end: float


class JumpRemover:
    """Closes the jumps of a container's clock, by the same amount in all of its streams."""

    def __init__(self, start_seconds: float) -> None:
        self.has_jumped = False
        self._start = start_seconds
        self._streams: dict[int, _Progress] = {}

    @property
    def seconds(self) -> float:
        """The length of what has passed."""
        return max((each.end - self._start for each in self._streams.values()), default=0)

    def mend(self, packet: "av.Packet[Any]") -> None:
        tick = float(packet.time_base)
        if (
            packet.pts
            and packet.dts
            and abs(packet.pts - packet.dts) * tick > LONGEST_PAUSE_SECONDS
        ):
            # At a jump, FFmpeg may have inferred the decoding time from the frame before.
            packet.dts = packet.pts
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None:
            return
        time = stamp * tick
        if (own := self._streams.get(packet.stream.index)) is None:
            # The first packet may be decoded well before it is shown.
            own = _Progress(0, self._start - LONGEST_PAUSE_SECONDS, self._start)
            self._streams[packet.stream.index] = own
        if not self._follows(time + own.offset, own, own):
            offset = self._offset_after_jump(time, own)
            self.has_jumped |= offset != own.offset
            own.offset = offset
        shift = round(own.offset / tick)
        if packet.dts is not None:
            packet.dts += shift
        if packet.pts is not None:
            packet.pts += shift
        own.last = time + own.offset
        shown = own.last if packet.pts is None else packet.pts * tick
        own.end = max(own.end, shown + (packet.duration or 0) * tick)

    def _offset_after_jump(self, time: float, own: _Progress) -> float:
        # Another stream has met the jump first, or has gone on while this one was merely silent.
        for other in self._streams.values():
            if self._follows(time + other.offset, own, other):
                return other.offset
        return self._start + self.seconds - time

    @staticmethod
    def _follows(time: float, own: _Progress, other: _Progress) -> bool:
        earliest = own.last - LONGEST_OVERLAP_SECONDS
        return earliest <= time <= other.end + LONGEST_PAUSE_SECONDS


class Timeline:
    """Gives frames rising times from zero, so that none is lost to a missing or repeated time."""

    def __init__(self, start_seconds: Fraction, time_base: Fraction) -> None:
        self._offset = round(start_seconds / time_base)
        self._one_second = 1 / time_base
        self._last: int | None = None
        self.end = 0

    def place(self, pts: int | None, duration: int) -> int:
        time = self.end if pts is None else pts - self._offset
        if self._last is not None and time <= self._last:
            if self._last - time > self._one_second:
                # The clock was reset, as where two recordings are joined: go on from here.
                self._offset += time - self.end
                time = self.end
            time = max(time, self._last + 1)
        self._last, self.end = time, time + duration
        return time
