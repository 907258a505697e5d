"""A video's playback: one faststart H.264/AAC MP4, copied where the streams fit, else encoded."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.filter import Graph
from av.stream import Stream

from approval_svc.media import clips, containers, filters, posters
from approval_svc.media.clips import Clip
from approval_svc.media.model import Flaw, Limits, Playback, Unusable
from approval_svc.media.ranges import RangeFile
from approval_svc.media.signatures import Format

LANDSCAPE_BOX, PORTRAIT_BOX = (1920, 1080), (1080, 1920)
X264_OPTIONS = {"preset": "veryfast", "crf": "23"}
AUDIO_RATE, AUDIO_BITS_PER_CHANNEL = 48_000, 64_000
BT709, LIMITED_RANGE = 1, 1
# Slices and parameter sets. Cameras write their make and position into the other units (SEI).
PICTURE_UNITS_ONLY = "filter_units=pass_types=1|5|7|8"


def make(file: RangeFile, found: Format, target: Path, limits: Limits) -> Playback:
    with containers.open_container(file, found) as container:
        clip = clips.probe(container, file, found, limits)
    # AVI stores no presentation times, which an MP4 needs.
    if found.parser != "avi":
        # The muxer refuses timestamps that run backwards, which only an encode can mend.
        with suppress(av.ArgumentError, av.InvalidDataError):
            return _write(clip, file, found, target, limits, may_copy=True)
    return _write(clip, file, found, target, limits, may_copy=False)


class _Track(Protocol):
    def convert(self, packet: "av.Packet[Any]") -> Iterator["av.Packet[Any]"]:
        """Output for one packet of input. The stream's last packet is empty."""


def _write(
    clip: Clip, file: RangeFile, found: Format, target: Path, limits: Limits, *, may_copy: bool
) -> Playback:
    with (
        containers.open_container(file, found, to_convert=True) as source,
        av.open(str(target), "w", "mp4", container_options={"movflags": "+faststart"}) as output,
    ):
        start = Fraction(source.start_time or 0, av.time_base)
        video = source.streams[clip.video_index]
        assert isinstance(video, av.VideoStream)
        tracks: dict[int, _Track] = {}
        if may_copy and _picture_fits(clip, video):
            tracks[video.index] = _Copy(video, output, start, clip)
        else:
            tracks[video.index] = _PictureEncode(video, output, start, clip, limits)
        if clip.audio_index is not None:
            audio = source.streams[clip.audio_index]
            assert isinstance(audio, av.AudioStream)
            if may_copy and audio.codec_context.name == "aac" and audio.codec_context.extradata:
                tracks[audio.index] = _Copy(audio, output, start, clip)
            else:
                tracks[audio.index] = _SoundEncode(audio, output, start)
        for packet in containers.packets(source, *(source.streams[index] for index in tracks)):
            for converted in tracks[packet.stream.index].convert(packet):
                output.mux_one(converted)
    return Playback("video/mp4", "mp4")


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
        and not clip.first_frame.interlaced_frame
        and not clip.colours.need_mapping
        # Every player honours a rotation, but not a mirror.
        and not clip.orientation.is_mirrored
    )


def _time_base(stream: Stream) -> Fraction:
    if not stream.time_base:
        raise Unusable(Flaw.CORRUPT_FILE)
    return Fraction(stream.time_base.numerator, stream.time_base.denominator)


class _Copy:
    def __init__(
        self, source: Stream, output: OutputContainer, start: Fraction, clip: Clip
    ) -> None:
        self._stream = output.add_stream_from_template(source, opaque=True)
        self._offset = round(start / _time_base(source))
        is_video = source.type == "video"
        self._filter = BitStreamFilterContext(
            PICTURE_UNITS_ONLY if is_video else "null", source, self._stream
        )
        # The filter has just copied the original container's name for the codec.
        self._stream.codec_context.codec_tag = "avc1" if is_video else "mp4a"
        if isinstance(self._stream, av.VideoStream) and clip.first_frame.rotation:
            self._stream.set_display_rotation(clip.first_frame.rotation)

    def convert(self, packet: "av.Packet[Any]") -> Iterator["av.Packet[Any]"]:
        time_base = packet.time_base
        for clean in self._filter.filter(packet if packet.size else None):
            if clean.pts is not None:
                clean.pts -= self._offset
            if clean.dts is not None:
                clean.dts -= self._offset
            clean.stream, clean.time_base = self._stream, time_base
            yield clean


class _PictureEncode:
    def __init__(
        self,
        source: av.VideoStream,
        output: OutputContainer,
        start: Fraction,
        clip: Clip,
        limits: Limits,
    ) -> None:
        self._clip, self._limits = clip, limits
        self._time_base = _time_base(source)
        self._size = _playback_size(clip)
        # For AVI, FFmpeg guesses presentation times, and gets reordered frames wrong.
        self._go_by_decoding_time = source.container.format.name == "avi"
        rate = source.guessed_rate or Fraction(30)
        self._timeline = _Timeline(round(start / self._time_base), self._time_base)
        self._usual_duration = max(1, round(1 / (rate * self._time_base)))
        self._graph: Graph | None = None
        self._shape: object = None

        self._stream = stream = output.add_stream("libx264", rate, X264_OPTIONS)
        stream.width, stream.height = self._size
        stream.pix_fmt, stream.color_range = "yuv420p", LIMITED_RANGE
        stream.colorspace = stream.color_primaries = stream.color_trc = BT709
        stream.codec_context.time_base = self._time_base
        source.thread_type = stream.thread_type = "AUTO"

    def convert(self, packet: "av.Packet[Any]") -> Iterator["av.Packet[Any]"]:
        for frame in clips.decode(packet):
            # A recording of a call or a screen changes its size on the way.
            shape = frame.width, frame.height, frame.format.name
            if self._graph is None or shape != self._shape:
                clips.check_size(shape[:2], self._limits)
                yield from self._encode(None)
                self._shape = shape
                self._graph = filters.picture_graph(
                    self._clip, frame, self._time_base, self._size, for_poster=False
                )
            frame.duration = frame.duration or self._usual_duration
            time = frame.dts if self._go_by_decoding_time else frame.pts
            frame.pts = self._timeline.place(time, frame.duration)
            yield from self._encode(frame)
        if not packet.size:
            yield from self._encode(None)
            yield from self._stream.encode()

    def _encode(self, frame: av.VideoFrame | None) -> Iterator["av.Packet[Any]"]:
        if self._graph:
            for upright in filters.run(self._graph, frame):
                # Left as decoded, the original's frame types would bind the encoder.
                upright.pict_type = av.video.frame.PictureType.NONE
                yield from self._stream.encode(upright)


class _SoundEncode:
    def __init__(self, source: av.AudioStream, output: OutputContainer, start: Fraction) -> None:
        self._time_base = _time_base(source)
        self._timeline = _Timeline(round(start / self._time_base), self._time_base)
        self._graph: Graph | None = None
        self._shape: object = None
        channels = min(source.channels, 2)
        self._stream = output.add_stream(
            "aac", AUDIO_RATE, layout="mono" if channels == 1 else "stereo"
        )
        self._stream.bit_rate = channels * AUDIO_BITS_PER_CHANNEL

    def convert(self, packet: "av.Packet[Any]") -> Iterator["av.Packet[Any]"]:
        for frame in clips.decode(packet):
            shape = frame.sample_rate, frame.layout.name, frame.format.name
            if self._graph is None or shape != self._shape:
                yield from self._encode(None)
                self._shape = shape
                self._graph = filters.sound_graph(frame, self._time_base, self._stream)
            duration = round(Fraction(frame.samples, frame.sample_rate) / self._time_base)
            frame.pts = self._timeline.place(frame.pts, duration)
            yield from self._encode(frame)
        if not packet.size:
            yield from self._encode(None)
            yield from self._stream.encode()

    def _encode(self, frame: av.AudioFrame | None) -> Iterator["av.Packet[Any]"]:
        if self._graph:
            for resampled in filters.run(self._graph, frame):
                yield from self._stream.encode(resampled)


class _Timeline:
    """Gives frames rising times from zero, so that none is lost to a missing or repeated time."""

    def __init__(self, start: int, time_base: Fraction) -> None:
        self._offset = start
        self._one_second = 1 / time_base
        self._last: int | None = None
        self._expected = 0

    def place(self, pts: int | None, duration: int) -> int:
        time = self._expected if pts is None else pts - self._offset
        if self._last is not None and time <= self._last:
            if self._last - time > self._one_second:
                # The clock was reset, as where two recordings are joined: go on from here.
                self._offset += time - self._expected
                time = self._expected
            time = max(time, self._last + 1)
        self._last, self._expected = time, time + duration
        return time
