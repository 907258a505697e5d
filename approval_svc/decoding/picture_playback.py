"""Encoding the picture of a video's playback."""

from collections import deque
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer
from av.filter import Graph

from approval_svc.decoding import clips, filters, timestamps
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.edit_lists import HOLD_SECONDS
from approval_svc.decoding.frames import FrameDecoder
from approval_svc.domain.limits import Limits

X264_OPTIONS = {"preset": "veryfast", "crf": "23"}
BT709, LIMITED_RANGE = 1, 1
# One more than x264 reorders.
TAIL_FRAMES = 3


class PictureEncode:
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
        self._size = clip.playback_size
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
        end = self._clip.end_of_picture(self._start, self._timeline.end * self._time_base) / tick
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
