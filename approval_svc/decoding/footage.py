"""A file's sound and pictures, one after the other, at the times that its playback gives them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from approval_svc.decoding import clips, containers, durations, photos, posters, timestamps, videos
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.frames import FrameDecoder
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.decoding.sound_playback import SoundMix
from approval_svc.domain.limits import Limits

Size = tuple[int, int]

_PICTURE_BOX = (2000, 2000)


class Shown(NamedTuple):
    """A picture, from and until these seconds. It is converted only when asked for."""

    start: float
    end: float
    picture: Callable[[], Image.Image]
    # Upright, and squeezed to exactly this size.
    grey: Callable[[Size], Image.Image]

    def ticks(self, per_second: int) -> range:
        """Those of a clock at which it is shown."""
        return range(*(math.ceil(each * per_second - 1e-3) for each in (self.start, self.end)))


class Footage:
    def __init__(self, file: RangeFile, found: Format, limits: Limits) -> None:
        self._file, self._found, self._limits = file, found, limits
        self.is_video = found.kind == "video"

    def pictures(self) -> Iterator[Shown]:
        """A still is one picture, which ends when it starts."""
        if self.is_video:
            yield from self._frames()
            return
        start = 0.0
        for picture, milliseconds in photos.timed_pictures(self._file, self._found):
            end, opaque = start + milliseconds / 1000, posters.on_white(picture)
            yield Shown(start, end, partial(opaque.convert, "RGB"), partial(_squeezed, opaque))
            start = end

    def sound(self, rate: int) -> Iterator[tuple[float, av.AudioFrame]]:
        """Mono floats, each frame with its second."""
        with self._opened() as (clip, container, start):
            tracks = [each for each in container.streams.audio if each.index in clip.audio_indexes]
            if not tracks:
                return
            mix = SoundMix(tracks, start, clip.edits, "mono")
            packets = self._packets(container, start, clip)
            heard = (mix.add(each) for each in packets if each.stream.index != clip.video_index)
            resampler = av.AudioResampler("flt", "mono", rate)
            for mixed in chain(chain.from_iterable(heard), mix.finish(), [None]):
                yield from ((frame.time or 0, frame) for frame in resampler.resample(mixed))

    def _frames(self) -> Iterator[Shown]:
        with self._opened() as (clip, container, start):
            video = clips.video_stream(container, clip.video_index)
            decoder, tick = FrameDecoder(video, clip.edits), timestamps.time_base(video)
            decoder.codec.thread_count = 1
            timeline, scaler = timestamps.Timeline(start, tick), VideoReformatter()
            usual = max(1, round(1 / ((video.guessed_rate or 30) * tick)))
            # As in the playback: for these, FFmpeg only guesses presentation times.
            by_decoding_time = container.format.name in ("avi", "asf")
            own = (each for each in self._packets(container, start, clip) if each.stream is video)
            last: Shown | None = None
            for frame in chain.from_iterable(map(decoder.decode, chain(own, [None]))):
                clips.check_size((frame.width, frame.height), self._limits)
                stamp = frame.dts if by_decoding_time else frame.pts
                second = max(0.0, float(timeline.place(stamp, frame.duration or usual) * tick))
                if last:
                    yield last._replace(end=second)
                picture = partial(videos.render, clip, frame, _PICTURE_BOX)
                last = Shown(second, second, picture, partial(_grey, clip, scaler, frame))
            if last:
                yield last._replace(end=float(clip.end_of_picture(start, timeline.end * tick)))

    @contextmanager
    def _opened(self) -> Iterator[tuple[Clip, InputContainer, Fraction]]:
        with clips.probe(self._file, self._found, self._limits) as (clip, _):
            pass
        with containers.open_container(self._file, self._found, to_convert=True) as container:
            yield clip, container, Fraction(durations.start_seconds(container, self._found))

    def _packets(
        self, container: InputContainer, start: Fraction, clip: Clip
    ) -> Iterator["av.Packet[Any]"]:
        """Of sound and picture alike, since a jump of the clock is told from a pause by both."""
        clock = timestamps.JumpRemover(float(start))
        streams = (container.streams[index] for index in (clip.video_index, *clip.audio_indexes))
        for packet in containers.packets(container, *streams):
            if self._found.parser in timestamps.CLOCKED_PARSERS:
                clock.mend(packet)
            yield packet


def _squeezed(picture: Image.Image, size: Size) -> Image.Image:
    return picture.convert("L").resize(size, Image.Resampling.BILINEAR)


def _grey(clip: Clip, scaler: VideoReformatter, frame: av.VideoFrame, size: Size) -> Image.Image:
    if any(clip.crop):
        return _squeezed(videos.render(clip, frame), size)
    turn = clip.orientation
    stored = size[::-1] if turn.transpose else size
    plane = scaler.reformat(frame, *stored, "gray", interpolation="BILINEAR", threads=1).planes[0]
    grey = Image.frombytes("L", stored, bytes(plane), "raw", "L", plane.line_size)
    for wanted, step in (
        (turn.transpose, Image.Transpose.TRANSPOSE),
        (turn.hflip, Image.Transpose.FLIP_LEFT_RIGHT),
        (turn.vflip, Image.Transpose.FLIP_TOP_BOTTOM),
    ):
        grey = grey.transpose(step) if wanted else grey
    return grey
