"""What a video's header and first packets say about it."""

import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from approval_svc.decoding import containers, durations, tracks
from approval_svc.decoding.colour import Colours
from approval_svc.decoding.containers import Margins
from approval_svc.decoding.edit_lists import Edits, Movie
from approval_svc.decoding.frames import FrameDecoder, colour_marks, fill_colour_marks
from approval_svc.decoding.model import Flaw, Unusable
from approval_svc.decoding.posters import POSTER_BOX, fit
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.domain.limits import Limits

LANDSCAPE_BOX, PORTRAIT_BOX = (1920, 1080), (1080, 1920)
# A recording may begin in the middle of a group of pictures, which cannot be decoded.
OPENING_PACKETS = 2000
AUDIO_PACKETS_TRIED = 20
# How much further to read for the first sound, once there is a picture.
AUDIO_SEARCH_PACKETS = 120


@dataclass(frozen=True)
class Orientation:
    """What makes a frame upright: first a swap of rows and columns, then the flips."""

    transpose: bool = False
    hflip: bool = False
    vflip: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The matrix takes (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        if abs(b) > abs(a):
            return cls(transpose=True, hflip=c < 0, vflip=b < 0)
        return cls(hflip=a < 0, vflip=d < 0)

    @property
    def is_mirrored(self) -> bool:
        return self.transpose ^ self.hflip ^ self.vflip


@dataclass(frozen=True)
class Clip:
    video_index: int
    # The tracks that are heard together.
    audio_indexes: list[int]
    first_frame: av.VideoFrame
    orientation: Orientation
    pixel_aspect: Fraction
    crop: Margins
    edits: Edits
    # The tracks of which an edit list hides a part.
    cut_indexes: set[int]
    stated_seconds: float | None
    may_be_transparent: bool

    @property
    def size(self) -> tuple[int, int]:
        """As displayed."""
        width, height = self.cropped_size(self.first_frame)
        width = max(1, round(width * self.pixel_aspect))
        return (height, width) if self.orientation.transpose else (width, height)

    @property
    def playback_size(self) -> tuple[int, int]:
        width, height = fit(
            self.size, LANDSCAPE_BOX if self.size[0] >= self.size[1] else PORTRAIT_BOX
        )
        return max(2, width - width % 2), max(2, height - height % 2)

    @property
    def colours(self) -> Colours:
        return Colours(self.first_frame.color_primaries, self.first_frame.color_trc)

    def mark_colours(self, frame: av.VideoFrame) -> None:
        fill_colour_marks(frame, colour_marks(self.first_frame))

    @property
    def is_trimmed(self) -> bool:
        return bool(self.cut_indexes) or any(self.crop)

    def end_of_picture(self, start: Fraction, end_of_last_frame: Fraction) -> Fraction:
        """The last frame stays until the clip ends, which often only the header knows."""
        if self.stated_seconds is None:
            return end_of_last_frame
        stated = Fraction(self.stated_seconds)
        # Some muxers count the duration from zero, and some from the start.
        return min(max(end_of_last_frame, stated - max(start, Fraction(0))), stated)

    def cropped_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        """A crop that would leave nothing is damage, and is ignored."""
        top, bottom, left, right = self.crop
        size = frame.width - left - right, frame.height - top - bottom
        return size if min(size) > 0 else (frame.width, frame.height)

    def is_transparent(self, frame: av.VideoFrame) -> bool:
        has_alpha = any(each.is_alpha for each in frame.format.components)
        return self.may_be_transparent and (has_alpha or frame.format.has_palette)


@contextmanager
def probe(file: RangeFile, found: Format, limits: Limits) -> Iterator[tuple[Clip, InputContainer]]:
    """Finds the footage and the sound. The container's opening has been consumed."""
    with containers.open_container(file, found) as container:
        video, *others = tracks.videos(container)
        if not others:
            yield _describe(container, video, file, found, limits), container
            return
        index = tracks.first_that_moves(container)
    with containers.open_container(file, found) as container:
        yield _describe(container, video_stream(container, index), file, found, limits), container


def video_stream(container: InputContainer, index: int) -> av.VideoStream:
    video = container.streams[index]
    assert isinstance(video, av.VideoStream)
    return video


def check_size(size: tuple[int, int], limits: Limits) -> None:
    if max(size) > limits.max_video_side_pixels:
        raise Unusable(Flaw.PICTURE_TOO_LARGE)


def _describe(
    container: InputContainer, video: av.VideoStream, file: RangeFile, found: Format, limits: Limits
) -> Clip:
    codec = video.codec_context
    check_size((codec.width, codec.height), limits)
    edits = Movie(file).edits(container) if found.parser == "mov" else Edits()
    if durations.is_cut_off(container, file, found, edits):
        raise Unusable(Flaw.CORRUPT_FILE)
    stated_seconds = durations.stated_seconds(container, file, found, video, edits)

    if max(codec.width, codec.height) >= 3 * max(POSTER_BOX):
        # Deblocking is a third of the work, and shrinking to a poster hides the blocks anyway.
        codec.options = {"skip_loop_filter": "all"}
    marks = colour_marks(codec)
    frame, sounds = _decode_opening(container, video, edits)
    fill_colour_marks(frame, marks)
    sounds = tracks.heard_together(sounds)
    clip = Clip(
        video_index=video.index,
        audio_indexes=[each.index for each in sounds],
        first_frame=frame,
        orientation=Orientation.of(frame),
        # The container's word counts first. The codec's is known now that it has decoded a frame.
        pixel_aspect=Fraction(video.sample_aspect_ratio or codec.sample_aspect_ratio or 1),
        crop=containers.crop_of(container, video),
        edits=edits,
        cut_indexes={each.index for each in (video, *sounds) if edits.cuts(each)},
        stated_seconds=stated_seconds,
        # Screen recorders leave the fourth byte of an AVI's raw pixels at zero.
        may_be_transparent=(found.parser, codec.name) != ("avi", "rawvideo"),
    )
    check_size(clip.size, limits)
    return clip


def _decode_opening(
    container: InputContainer, video: av.VideoStream, edits: Edits
) -> tuple[av.VideoFrame, list[av.AudioStream]]:
    """The first picture that is shown, and the sounds that decode."""
    sounds = [
        each
        for each in container.streams.audio
        if each.codec_context and each.codec_context.sample_rate
    ]
    decoders = {each.index: FrameDecoder(each, edits) for each in (video, *sounds)}
    pictures: list[av.VideoFrame] = []
    heard: set[int] = set()
    failures: Counter[int] = Counter()
    count = 0
    for packet in containers.packets(container, video, *sounds):
        index = packet.stream.index
        is_hidden = packet.is_discard or edits.shift(packet.stream, packet.pts) is None
        count += not is_hidden
        if index == video.index:
            # In other containers a packet may be half an interlaced frame.
            stands_alone = packet.is_keyframe and not is_hidden and "mov" in container.format.name
            pictures = pictures or _decode_at_once(packet, decoders[index], stands_alone)
        elif index not in heard:
            if decoders[index].decode(packet):
                heard.add(index)
            elif not is_hidden:
                failures[index] += 1
        sounds = [each for each in sounds if failures[each.index] < AUDIO_PACKETS_TRIED]
        is_settled = count > AUDIO_SEARCH_PACKETS or all(each.index in heard for each in sounds)
        if (pictures and is_settled) or count > OPENING_PACKETS:
            break
    if not (pictures := pictures or decoders[video.index].decode(None)):
        raise Unusable(Flaw.CORRUPT_FILE)
    # A track that has not been reached yet starts late, and is taken on trust.
    return pictures[0], [each for each in sounds if each.index in heard or not failures[each.index]]


def _decode_at_once(
    packet: "av.Packet[Any]", decoder: FrameDecoder, stands_alone: bool
) -> list[av.VideoFrame]:
    """A decoder holds a key frame back while it decodes the next few, in case one of them is shown
    first. Told that the stream ends here, it does not."""
    if (pictures := decoder.decode(packet)) or not stands_alone:
        return pictures
    pictures = decoder.decode(None)
    decoder.codec.flush_buffers()
    # If it gave no picture by itself, later frames may still build on it.
    return pictures or decoder.decode(packet)
