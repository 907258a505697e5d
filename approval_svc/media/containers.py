"""What a video's container says, or fails to say, about its length."""

import io
import re
from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from approval_svc.media.blame import ffmpeg_parsing
from approval_svc.media.model import Flaw, Unusable
from approval_svc.media.ranges import RangeFile
from approval_svc.media.signatures import HEAD_BYTES, Format

MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
# A cluster's id and size, perhaps a checksum, and then the id of its timestamp.
MATROSKA_CLUSTER = re.compile(rb"\x1f\x43\xb6\x75.{1,14}\xe7", re.DOTALL)
MATROSKA_HEADER_BYTES = 256 * 2**10
TAIL_BYTES = (2**20, 32 * 2**20)
# More than this is damage, and could be more than a protobuf Duration holds.
LONGEST_SECONDS = 366 * 24 * 3600
# PyAV 19 always treats tags that are not UTF-8 so, and has no such argument.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


@ffmpeg_parsing()
def open_container(file: io.IOBase, found: Format, *, to_convert: bool = False) -> InputContainer:
    # On opening, FFmpeg decodes several frames to learn what a muxer will want to know. That is
    # most of the cost of a poster, and an MP4's header says enough for one.
    header_is_enough = found.parser == "mov" and not to_convert
    file.seek(0)
    container: InputContainer = av.open(
        file,
        "r",
        format=found.parser,
        # No protocol has this name, so a demuxer can open nothing beside `file`.
        container_options={"protocol_whitelist": "none"},
        options={"codec_whitelist": "none", "probesize": "32"} if header_is_enough else None,
        **LENIENT_TAGS,
    )
    return container


def packets(container: InputContainer, *streams: Stream) -> Iterator["av.Packet[Any]"]:
    """Those of `streams`, or of all. Each stream's last packet is empty."""
    with ffmpeg_parsing():
        yield from container.demux(*streams)


def is_cut_off(container: InputContainer, file: RangeFile, found: Format) -> bool:
    """Whether the header promises more bytes than there are. MPEG-TS makes no such promise."""
    head = file.read_at(0, HEAD_BYTES)
    match found.parser:
        case "mov":
            indexes = (stream.index_entries for stream in container.streams)
            return any(index[-1].pos + index[-1].size > file.size for index in indexes if index)
        case "avi":
            return file.size < int.from_bytes(head[4:8], "little") < 0xFFFFFFFF
        case "matroska":
            return _segment_end(head) > file.size
    return False


def duration_seconds(container: InputContainer, file: RangeFile, found: Format) -> float:
    if 0 < (seconds := (container.duration or 0) / av.time_base) <= LONGEST_SECONDS:
        return seconds
    # A browser writes its recording as a stream, and never goes back to fill in the duration.
    if (seconds := _duration_of_packets(container, file, found)) > LONGEST_SECONDS:
        raise Unusable(Flaw.CORRUPT_FILE)
    return seconds


def _duration_of_packets(container: InputContainer, file: RangeFile, found: Format) -> float:
    start = (container.start_time or 0) / av.time_base
    header = file.read_at(0, MATROSKA_HEADER_BYTES)
    if found.parser == "matroska" and (first := MATROSKA_CLUSTER.search(header)):
        # Clusters carry absolute times, so the header and the last few make a file that ends alike.
        for size in TAIL_BYTES:
            tail = file.read_at(max(0, file.size - size), size)
            if cluster := MATROSKA_CLUSTER.search(tail):
                ending = io.BytesIO(header[: first.start()] + tail[cluster.start() :])
                return max(0, _end_of_packets(ending, found) - start)
    return max(0, _end_of_packets(file, found) - start)


def _end_of_packets(file: io.IOBase, found: Format) -> float:
    with open_container(file, found) as container:
        ends = (
            float((packet.pts + (packet.duration or 0)) * packet.time_base)
            for packet in packets(container)
            if packet.pts is not None
        )
        return max(ends, default=0)


def _segment_end(head: bytes) -> int:
    """Where a Matroska file says that it ends, or 0 if it does not know."""
    before, _, rest = head.partition(MATROSKA_SEGMENT)
    if not rest:
        return 0
    # The position of the first set bit gives the number's width. All ones after it mean "unknown".
    width = 9 - rest[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(rest[:width]) & unknown
    return 0 if size == unknown else len(before) + len(MATROSKA_SEGMENT) + width + size
