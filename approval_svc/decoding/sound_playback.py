"""Encoding the one sound track of a video's playback, from one or several of the original's."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer
from av.filter import Graph

from approval_svc.decoding import filters, timestamps
from approval_svc.decoding.edit_lists import Edits
from approval_svc.decoding.frames import FrameDecoder

RATE, BITS_PER_CHANNEL = 48_000, 64_000
# A mix waits for all of its tracks. One that is this many samples behind has fallen silent.
LONGEST_LAG = 30 * RATE


class SoundEncode:
    def __init__(
        self, sources: list[av.AudioStream], output: OutputContainer, start: Fraction, edits: Edits
    ) -> None:
        channels = 1 if all(each.codec_context.channels == 1 for each in sources) else 2
        layout = "mono" if channels == 1 else "stereo"
        self._output = output
        self._stream = output.add_stream("aac", RATE, layout=layout)
        self._stream.codec_context.bit_rate = channels * BITS_PER_CHANNEL
        self._mix = SoundMix(sources, start, edits, layout)

    def write(self, packet: "av.Packet[Any]") -> None:
        self._encode(self._mix.add(packet))

    def finish(self) -> None:
        self._encode(self._mix.finish())
        self._encode([None])

    def _encode(self, frames: Iterable[av.AudioFrame | None]) -> None:
        for frame in frames:
            self._output.mux(self._stream.encode(frame))


class SoundMix:
    """The tracks as they are heard together, in frames of floats at RATE."""

    def __init__(
        self, sources: list[av.AudioStream], start: Fraction, edits: Edits, layout: str
    ) -> None:
        self._resamplers = {each.index: _Resampler(each, start, edits, layout) for each in sources}
        self._mixer = _Mixer(list(self._resamplers), layout) if len(sources) > 1 else None

    def add(self, packet: "av.Packet[Any]") -> Iterator[av.AudioFrame]:
        return self._convert(packet.stream.index, packet)

    def finish(self) -> Iterator[av.AudioFrame]:
        for index in self._resamplers:
            yield from self._convert(index, None)
        if self._mixer:
            yield from self._mixer.finish()

    def _convert(self, index: int, packet: "av.Packet[Any] | None") -> Iterator[av.AudioFrame]:
        for frame in self._resamplers[index].convert(packet):
            yield from self._mixer.add(index, frame) if self._mixer else [frame]


class _Resampler:
    """One track as frames of one format, whose times count samples from the playback's start."""

    def __init__(self, source: av.AudioStream, start: Fraction, edits: Edits, layout: str) -> None:
        self._decoder = FrameDecoder(source, edits)
        self._time_base = timestamps.time_base(source)
        self._timeline = timestamps.Timeline(start, self._time_base)
        self._layout = layout
        self._graph: Graph | None = None
        self._shape: object = None

    def convert(self, packet: "av.Packet[Any] | None") -> Iterator[av.AudioFrame]:
        for frame in self._decoder.decode(packet):
            shape = frame.sample_rate, frame.layout.name, frame.format.name
            if self._graph is None or shape != self._shape:
                yield from self._drain()
                self._shape = shape
                self._graph = filters.sound_graph(frame, self._time_base, RATE, self._layout)
            duration = round(Fraction(frame.samples, frame.sample_rate) / self._time_base)
            frame.pts = self._timeline.place(frame.pts, duration)
            yield from filters.run(self._graph, frame)
        if packet is None:
            yield from self._drain()

    def _drain(self) -> Iterable[av.AudioFrame]:
        return filters.run(self._graph, None) if self._graph else ()


class _Mixer:
    """FFmpeg's mix counts samples and ignores their times, so silence keeps the tracks in step."""

    def __init__(self, indexes: list[int], layout: str) -> None:
        self._graph, inputs = filters.mixing_graph(len(indexes), RATE, layout)
        self._inputs = dict(zip(indexes, inputs, strict=True))
        self._samples = dict.fromkeys(indexes, 0)
        self._layout = layout

    def add(self, index: int, frame: av.AudioFrame) -> Iterator[av.AudioFrame]:
        time = frame.pts or 0
        while behind := [
            (each, missing)
            for each, samples in self._samples.items()
            if (missing := time - samples - (0 if each == index else LONGEST_LAG)) > 0
        ]:
            for each, missing in behind:
                self._push(each, self._silence(min(missing, RATE)))
            yield from filters.ready(self._graph)
        # Otherwise silence has taken its place already.
        if time + frame.samples // 2 >= self._samples[index]:
            self._push(index, frame)
        yield from filters.ready(self._graph)

    def finish(self) -> Iterator[av.AudioFrame]:
        return filters.run(self._graph, None)

    def _push(self, index: int, frame: av.AudioFrame) -> None:
        frame.pts = self._samples[index]
        self._samples[index] += frame.samples
        self._inputs[index].push(frame)

    def _silence(self, samples: int) -> av.AudioFrame:
        frame = av.AudioFrame("fltp", self._layout, samples)
        frame.sample_rate = RATE
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        return frame
