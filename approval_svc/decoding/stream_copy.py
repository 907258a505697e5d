"""Copying a stream that fits a playback as it is."""

from fractions import Fraction
from typing import Any

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.stream import Stream

from approval_svc.decoding import timestamps
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.edit_lists import HOLD_SECONDS

# Slices and parameter sets. Cameras write their make and position into the other units (SEI).
PICTURE_UNITS_ONLY = "filter_units=pass_types=1|5|7|8"
SEQUENCE_PARAMETERS_ONLY = "filter_units=pass_types=7"


class CannotCopy(Exception):
    """The video changes on the way, in a manner that only an encode can smooth over."""


def picture_fits(clip: Clip, video: av.VideoStream) -> bool:
    return (
        video.codec_context.name == "h264"
        and video.profile in ("Baseline", "Constrained Baseline", "Main", "High")
        and clip.first_frame.format.name in ("yuv420p", "yuvj420p")
        and clip.size == clip.playback_size
        and clip.pixel_aspect == 1
        and not any(clip.crop)
        and not clip.first_frame.interlaced_frame
        and not clip.colours.need_mapping
        # Every player honours a rotation, but not a mirror.
        and not clip.orientation.is_mirrored
    )


def sound_fits(clip: Clip, sound: av.AudioStream) -> bool:
    codec = sound.codec_context
    return codec.name == "aac" and bool(codec.extradata) and sound.index not in clip.cut_indexes


class StreamCopy:
    def __init__(
        self, source: Stream, output: OutputContainer, start: Fraction, cleaner: str, tag: str
    ) -> None:
        self._output = output
        self._stream = output.add_stream_from_template(source, opaque=True)
        self._time_base = timestamps.time_base(source)
        self._offset = round(start / self._time_base)
        self._filter = BitStreamFilterContext(cleaner, source, self._stream)
        # The filter has just copied the original container's name for the codec.
        self._stream.codec_context.codec_tag = tag
        # Held back, since the duration of the very last may change.
        self._last: av.Packet[Any] | None = None

    def write(self, packet: "av.Packet[Any]") -> None:
        for clean in self._filter.filter(packet):
            if clean.pts is not None:
                clean.pts -= self._offset
            if clean.dts is not None:
                clean.dts -= self._offset
            clean.stream, clean.time_base = self._stream, self._time_base
            if self._last is not None:
                self._output.mux_one(self._last)
            self._last = clean

    def finish(self) -> None:
        if self._last is not None:
            self._output.mux_one(self._last)


class PictureCopy(StreamCopy):
    def __init__(
        self, source: av.VideoStream, output: OutputContainer, start: Fraction, clip: Clip
    ) -> None:
        super().__init__(source, output, start, PICTURE_UNITS_ONLY, "avc1")
        self._clip, self._start = clip, start
        self._header = source.codec_context.extradata or b""
        self._parameters = BitStreamFilterContext(SEQUENCE_PARAMETERS_ONLY, source)
        self._end = 0
        self._delay: int | None = None
        assert isinstance(self._stream, av.VideoStream)
        if clip.first_frame.rotation:
            self._stream.set_display_rotation(clip.first_frame.rotation)

    def write(self, packet: "av.Packet[Any]") -> None:
        if packet.is_keyframe and self._changes_format(packet):
            raise CannotCopy
        if self._delay is None and packet.pts is not None and packet.dts is not None:
            self._delay = max(0, packet.pts - packet.dts)
        self._end = max(self._end, (packet.pts or 0) + (packet.duration or 0) - self._offset)
        super().write(packet)

    def finish(self) -> None:
        last = self._last
        if last is not None and last.pts is not None and last.dts is not None:
            tick = self._time_base
            end = round(self._clip.end_of_picture(self._start, self._end * tick) / tick)
            # An MP4's length is that of its decoding times, so the last packet must make it up.
            missing = end - (last.dts + (self._delay or 0) + (last.duration or 0))
            if end > last.pts and abs(missing) * tick > HOLD_SECONDS:
                last.dts = max(last.dts, last.pts - (self._delay or 0))
                last.duration = end - last.pts
        super().finish()

    def _changes_format(self, packet: "av.Packet[Any]") -> bool:
        if packet.has_sidedata("new_extradata"):
            return bytes(packet.get_sidedata("new_extradata")) != self._header
        # Each begins with four bytes of length or start code.
        units = self._parameters.filter(av.Packet(bytes(packet)))
        return any(bytes(each)[4:] not in self._header for each in units)
