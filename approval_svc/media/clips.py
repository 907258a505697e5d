"""Opening a video, and what its first packets say about it."""

import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from approval_svc.media import containers
from approval_svc.media.colour import Colours
from approval_svc.media.model import Flaw, Limits, Unusable
from approval_svc.media.posters import POSTER_BOX
from approval_svc.media.ranges import RangeFile
from approval_svc.media.signatures import Format

NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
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
    audio_index: int | None
    first_frame: av.VideoFrame
    orientation: Orientation
    pixel_aspect: Fraction

    @property
    def size(self) -> tuple[int, int]:
        """As displayed."""
        width = max(1, round(self.first_frame.width * self.pixel_aspect))
        height = self.first_frame.height
        return (height, width) if self.orientation.transpose else (width, height)

    @property
    def colours(self) -> Colours:
        return Colours(self.first_frame.color_primaries, self.first_frame.color_trc)


def probe(container: InputContainer, file: RangeFile, found: Format, limits: Limits) -> Clip:
    """Find the first real video and the first sound that decodes, consuming the opening."""
    footage = [each for each in container.streams.video if not each.disposition & NOT_FOOTAGE]
    if not footage:
        raise Unusable(Flaw.NO_VIDEO_STREAM if container.streams else Flaw.CORRUPT_FILE)
    video = next((each for each in footage if each.codec_context), None)
    if video is None:
        raise Unusable(Flaw.UNSUPPORTED_FORMAT)
    check_size((video.width, video.height), limits)
    if containers.is_cut_off(container, file, found):
        raise Unusable(Flaw.CORRUPT_FILE)

    if max(video.width, video.height) >= 3 * max(POSTER_BOX):
        # Deblocking is a third of the work, and shrinking to a poster hides the blocks anyway.
        video.codec_context.options = {"skip_loop_filter": "all"}
    frame, audio = _decode_opening(container, video)
    clip = Clip(
        video_index=video.index,
        audio_index=audio.index if audio else None,
        first_frame=frame,
        orientation=Orientation.of(frame),
        # The container's word counts first. The codec's is known now that it has decoded a frame.
        pixel_aspect=Fraction(
            video.sample_aspect_ratio or video.codec_context.sample_aspect_ratio or 1
        ),
    )
    check_size(clip.size, limits)
    return clip


def check_size(size: tuple[int, int], limits: Limits) -> None:
    if max(size) > limits.max_video_side_pixels:
        raise Unusable(Flaw.PICTURE_TOO_LARGE)


def decode(packet: "av.Packet[Any]") -> list[Any]:
    """The packet's frames. Like a player, step over a damaged one."""
    try:
        return list(packet.decode())
    except MemoryError:
        raise
    except av.FFmpegError:
        return []


def frames(container: InputContainer, video: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in containers.packets(container, video):
        yield from decode(packet)


def _decode_opening(
    container: InputContainer, video: av.VideoStream
) -> tuple[av.VideoFrame, av.AudioStream | None]:
    sounds = [each for each in container.streams.audio if each.codec_context and each.sample_rate]
    pictures: list[av.VideoFrame] = []
    heard: set[int] = set()
    failures: Counter[int] = Counter()
    for count, packet in enumerate(containers.packets(container, video, *sounds)):
        index = packet.stream.index
        if index == video.index:
            pictures = pictures or _decode_at_once(packet, video, container)
        elif index not in heard:
            if decode(packet):
                heard.add(index)
            elif not packet.is_discard:
                failures[index] += 1
        sounds = [each for each in sounds if failures[each.index] < AUDIO_PACKETS_TRIED]
        sound_is_settled = not sounds or sounds[0].index in heard or count > AUDIO_SEARCH_PACKETS
        if (pictures and sound_is_settled) or count > OPENING_PACKETS:
            break
    if not pictures:
        raise Unusable(Flaw.CORRUPT_FILE)
    # A track that has not been reached yet starts late, and is taken on trust.
    usable = (each for each in sounds if each.index in heard or not failures[each.index])
    return pictures[0], next(usable, None)


def _decode_at_once(
    packet: "av.Packet[Any]", video: av.VideoStream, container: InputContainer
) -> list[av.VideoFrame]:
    """A decoder holds a key frame back while it decodes the next few, in case one of them is shown
    first. Told that the stream ends here, it does not."""
    # In other containers a packet may be half an interlaced frame.
    stands_alone = packet.is_keyframe and not packet.is_discard and "mov" in container.format.name
    if (pictures := decode(packet)) or not stands_alone:
        return pictures
    with suppress(av.FFmpegError):
        pictures = video.codec_context.decode(None)
    video.codec_context.flush_buffers()
    # If it gave no picture by itself, later frames may still build on it.
    return pictures or decode(packet)
