"""A video's playback: one faststart H.264/AAC MP4, copied where the streams fit, else encoded."""

from collections import deque
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.stream import Stream

from approval_svc.decoding import clips, containers, durations, filters, posters, timestamps
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.frames import FrameDecoder
from approval_svc.decoding.model import Playback
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.decoding.sound_playback import SoundEncode
from approval_svc.domain.limits import Limits

LANDSCAPE_BOX, PORTRAIT_BOX = (1920, 1080), (1080, 1920)
X264_OPTIONS = {"preset": "veryfast", "crf": "23"}
BT709, LIMITED_RANGE = 1, 1
# Slices and parameter sets. Cameras write their make and position into the other units (SEI).
PICTURE_UNITS_ONLY = "filter_units=pass_types=1|5|7|8"
SEQUENCE_PARAMETERS_ONLY = "filter_units=pass_types=7"
# The others do not give every frame a presentation time, which an MP4 needs.
COPIED_PARSERS = ("mov", "matroska", "mpegts", "flv")
# A last frame that lasts longer than this is a still that is meant to be seen.
HOLD_SECONDS = Fraction(1, 4)
# One more than x264 reorders.
TAIL_FRAMES = 3


class _CannotCopy(Exception):
    """The video changes on the way, in a manner that only an encode can smooth over."""


class _Track(Protocol):
    def write(self, packet: "av.Packet[Any]") -> None: ...

    def finish(self) -> None: ...


def make(file: RangeFile, found: Format, target: Path, limits: Limits) -> Playback:
    with clips.probe(file, found, limits) as (clip, _):
        pass
    if found.parser in COPIED_PARSERS:
        # The muxer refuses timestamps that run backwards.
        with suppress(_CannotCopy, av.ArgumentError, av.InvalidDataError):
            return _write(clip, file, found, target, limits, may_copy=True)
    return _write(clip, file, found, target, limits, may_copy=False)


def _write(
    clip: Clip, file: RangeFile, found: Format, target: Path, limits: Limits, *, may_copy: bool
) -> Playback:
    with (
        containers.open_container(file, found, to_convert=True) as source,
        av.open(str(target), "w", "mp4", container_options={"movflags": "+faststart"}) as output,
    ):
        start = durations.start_seconds(source, found)
        tracks = _tracks(clip, source, output, Fraction(start), limits, may_copy=may_copy)
        copies = any(isinstance(each, _Copy) for each in tracks.values())
        clock = timestamps.JumpRemover(start)
        for packet in containers.packets(source, *(source.streams[index] for index in tracks)):
            if found.parser in timestamps.CLOCKED_PARSERS:
                clock.mend(packet)
                if clock.has_jumped and copies:
                    raise _CannotCopy
            tracks[packet.stream.index].write(packet)
        for track in dict.fromkeys(tracks.values()):
            track.finish()
    return Playback("video/mp4", "mp4")


def _tracks(
    clip: Clip,
    source: InputContainer,
    output: OutputContainer,
    start: Fraction,
    limits: Limits,
    *,
    may_copy: bool,
) -> dict[int, _Track]:
    """By the index of the stream that feeds them."""
    # A copy would carry what was cut, for any player that ignores edit lists to show.
    may_copy &= clip.video_index not in clip.cut_indexes
    video = clips.video_stream(source, clip.video_index)
    tracks: dict[int, _Track] = {}
    if may_copy and _picture_fits(clip, video):
        tracks[video.index] = _PictureCopy(video, output, start, clip)
    else:
        tracks[video.index] = _PictureEncode(video, output, start, clip, limits)
    sounds = [each for each in source.streams.audio if each.index in clip.audio_indexes]
    if may_copy and len(sounds) == 1 and _sound_fits(clip, sounds[0]):
        tracks[sounds[0].index] = _Copy(sounds[0], output, start, "null", "mp4a")
    elif sounds:
        tracks |= dict.fromkeys(clip.audio_indexes, SoundEncode(sounds, output, start, clip.edits))
    return tracks


def _playback_size(clip: Clip) -> tuple[int, int]:
    box = LANDSCAPE_BOX if clip.size[0] >= clip.size[1] else PORTRAIT_BOX
    width, height = posters.fit(clip.size, box)
    return max(2, width - width % 2), max(2, height - height % 2)


def _picture_fits(clip: Clip, video: av.VideoStream) -> bool:
    return (
        video.codec_context.name == "h264"
        and video.profile in ("Baseline", "Constrained Baseline", "Main", "High")
        and clip.first_frame.format.name in ("yuv420p", "yuvj420p")
        and clip.size == _playback_size(clip)
        and clip.pixel_aspect == 1
        and not any(clip.crop)
        and not clip.first_frame.interlaced_frame
        and not clip.colours.need_mapping
        # Every player honours a rotation, but not a mirror.
        and not clip.orientation.is_mirrored
    )


def _sound_fits(clip: Clip, sound: av.AudioStream) -> bool:
    codec = sound.codec_context
    return codec.name == "aac" and bool(codec.extradata) and sound.index not in clip.cut_indexes


def _end_of_picture(clip: Clip, start: Fraction, end_of_last_frame: Fraction) -> Fraction:
    """The last frame stays until the clip ends, which often only the header knows."""
    if clip.stated_seconds is None:
        return end_of_last_frame
    stated = Fraction(clip.stated_seconds)
    # Some muxers count the duration from zero, and some from the start.
    return min(max(end_of_last_frame, stated - max(start, Fraction(0))), stated)


class _Copy:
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


class _PictureCopy(_Copy):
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
            raise _CannotCopy
        if self._delay is None and packet.pts is not None and packet.dts is not None:
            self._delay = max(0, packet.pts - packet.dts)
        self._end = max(self._end, (packet.pts or 0) + (packet.duration or 0) - self._offset)
        super().write(packet)

    def finish(self) -> None:
        last = self._last
        if last is not None and last.pts is not None and last.dts is not None:
            tick = self._time_base
            end = round(_end_of_picture(self._clip, self._start, self._end * tick) / tick)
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


class _PictureEncode:
    def __init__(
        self,
        source: av.VideoStream,
        output: OutputContainer,
        start: Fraction,
        clip: Clip,
        limits: Limits,
    ) -> None:
        self._output, self._start, self._clip, self._limits = output, start, clip, limits
        self._decoder = FrameDecoder(source, clip.edits, with_alpha=True)
        self._time_base = timestamps.time_base(source)
        self._size = _playback_size(clip)
        # For these FFmpeg guesses presentation times, and gets reordered frames wrong.
        self._go_by_decoding_time = source.container.format.name in ("avi", "asf")
        rate = source.guessed_rate or Fraction(30)
        self._timeline = timestamps.Timeline(start, self._time_base)
        self._usual_duration = max(1, round(1 / (rate * self._time_base)))
        self._graph: Graph | None = None
        self._shape: object = None
        self._first_aspect: Fraction | None = None
        self._aspect = clip.pixel_aspect
        self._tail: deque[av.VideoFrame] = deque(maxlen=TAIL_FRAMES)

        self._stream = output.add_stream("libx264", rate, X264_OPTIONS)
        encoder = self._stream.codec_context
        encoder.width, encoder.height = self._size
        encoder.pix_fmt, encoder.color_range = "yuv420p", LIMITED_RANGE
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
        encoder.time_base = self._time_base
        self._decoder.codec.thread_type = encoder.thread_type = "AUTO"

    def write(self, packet: "av.Packet[Any] | None") -> None:
        for frame in self._decoder.decode(packet):
            self._clip.mark_colours(frame)
            # A recording of a call or a screen changes its size on the way.
            if frame.key_frame or self._first_aspect is None:
                self._aspect = self._pixel_aspect()
            aspect = self._aspect
            shape = frame.width, frame.height, aspect, frame.format.name, frame.color_trc
            if self._graph is None or shape != self._shape:
                clips.check_size(shape[:2], self._limits)
                self._filter(None)
                self._shape = shape
                self._graph = filters.picture_graph(
                    self._clip, frame, aspect, self._time_base, self._size, for_poster=False
                )
            frame.duration = frame.duration or self._usual_duration
            time = frame.dts if self._go_by_decoding_time else frame.pts
            frame.pts = self._timeline.place(time, frame.duration)
            self._filter(frame)

    def finish(self) -> None:
        self.write(None)
        self._filter(None)
        if self._tail:
            self._hold_last_frame()
        self._encode(None)

    def _hold_last_frame(self) -> None:
        """An MP4's length is that of its decoding times, which lag behind by the frames that are
        reordered. So a frame that is held is repeated until they have caught up."""
        first, last = self._tail[0], self._tail[-1]
        tick = last.time_base or self._time_base
        end = _end_of_picture(self._clip, self._start, self._timeline.end * self._time_base) / tick
        usual = min(self._usual_duration * self._time_base, HOLD_SECONDS) / tick
        step = int(min(usual, (end - (last.pts or 0)) / (TAIL_FRAMES + 1)))
        if step > 0 and end - (first.pts or 0) > TAIL_FRAMES * usual + HOLD_SECONDS / tick:
            for left in range(TAIL_FRAMES, 0, -1):
                last.pts, last.duration = round(end) - left * step, step
                self._encode(last)

    def _pixel_aspect(self) -> Fraction:
        """The container's word holds until the codec changes its own, as broadcasts do."""
        now = Fraction(self._decoder.codec.sample_aspect_ratio or 1)
        self._first_aspect = self._first_aspect or now
        return self._clip.pixel_aspect if now == self._first_aspect else now

    def _filter(self, frame: av.VideoFrame | None) -> None:
        if self._graph:
            for upright in filters.run(self._graph, frame):
                # Left as decoded, the original's frame types would bind the encoder.
                upright.pict_type = av.video.frame.PictureType.NONE
                self._tail.append(upright)
                self._encode(upright)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        self._output.mux(self._stream.encode(frame))
