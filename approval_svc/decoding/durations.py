"""What a video's container says, or fails to say, about its length."""

import io
import re
import statistics
from itertools import pairwise
from uuid import UUID

import av
from av.container import InputContainer
from av.stream import Stream

from approval_svc.decoding import containers, timestamps
from approval_svc.decoding.edit_lists import Edits
from approval_svc.decoding.model import Flaw, Unusable
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import HEAD_BYTES, Format

MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
# A cluster's id and size, perhaps a checksum, and then the id of its timestamp.
MATROSKA_CLUSTER = re.compile(rb"\x1f\x43\xb6\x75.{1,14}\xe7", re.DOTALL)
MATROSKA_HEADER_BYTES = 256 * 2**10
TAIL_BYTES = (2**20, 32 * 2**20)
ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
# More than this is damage, and could be more than a protobuf Duration holds.
LONGEST_SECONDS = 366 * 24 * 3600
LATE_START_SECONDS = 0.25

# A file whose clock may jump is read through if it is small, or if samples of its clock disagree.
SMALL_BYTES = 8 * 2**20
CLOCK_SAMPLES = 8
# Past this, the rest is taken to have the same bit rate.
MOST_MEASURED_BYTES = 256 * 2**20


def is_cut_off(container: InputContainer, file: RangeFile, found: Format, edits: Edits) -> bool:
    """Whether the header promises more bytes than there are. An interrupted recording's makes no
    promise, since its recorder never came back to write one."""
    if found.parser == "mov":
        return not edits.is_fragmented and _index_passes_the_end(container, file)
    return _promised_bytes(file, found) > file.size


def start_seconds(container: InputContainer, found: Format) -> float:
    start = (container.start_time or 0) / av.time_base
    # Before zero lies what an edit list hides.
    return max(0, start) if found.parser == "mov" else start


def stated_seconds(
    container: InputContainer, file: RangeFile, found: Format, video: Stream, edits: Edits
) -> float | None:
    """The header's word, where it can be believed. FFmpeg guesses one from bit rates otherwise."""
    if found.parser != "mov" and not _promised_bytes(file, found):
        return None
    # Some muxers count the duration from zero, and some from the start.
    starts_late = start_seconds(container, found) > LATE_START_SECONDS
    if starts_late and found.parser != "mov":
        return None
    seconds = (container.duration or 0) / av.time_base
    is_interrupted = edits.is_fragmented and _index_passes_the_end(container, file)
    if starts_late or is_interrupted or (video.index in edits.spans and edits.cuts(video)):
        seconds = _seconds_in_index(file, video, edits)
    else:
        # FFmpeg goes by decoding times, which miss a held frame if frames are reordered.
        seconds = max(seconds, edits.seconds.get(video.index, 0))
    return seconds if 0 < seconds <= LONGEST_SECONDS else None


def measured_seconds(container: InputContainer, file: RangeFile, found: Format) -> float:
    stated = (container.duration or 0) / av.time_base
    if found.parser not in timestamps.CLOCKED_PARSERS:
        seconds = _end_of_recording(file, found) - start_seconds(container, found)
    elif stated > 0 and _clock_is_steady(container, file, found):
        seconds = stated
    else:
        seconds = _seconds_without_jumps(file, found)
    if seconds > LONGEST_SECONDS:
        raise Unusable(Flaw.CORRUPT_FILE)
    return max(0, seconds)


def _index_passes_the_end(container: InputContainer, file: RangeFile) -> bool:
    indexes = (stream.index_entries for stream in container.streams)
    return any(index[-1].pos + index[-1].size > file.size for index in indexes if index)


def _seconds_in_index(file: RangeFile, video: Stream, edits: Edits) -> float:
    times = [each.timestamp for each in video.index_entries if each.pos + each.size <= file.size]
    if len(times) < 2:
        return 0
    tick = float(timestamps.time_base(video))
    start = (video.start_time or 0) * tick
    end = start + (times[-1] - times[0] + times[1] - times[0]) * tick
    return edits.end(video, end) - max(0, start)


def _promised_bytes(file: RangeFile, found: Format) -> int:
    """The size that the header gives the file, or 0."""
    head = file.read_at(0, HEAD_BYTES)
    match found.parser:
        case "avi":
            return int.from_bytes(head[4:8], "little") % 0xFFFFFFFF
        case "asf":
            properties = head.partition(ASF_FILE_PROPERTIES)[2]
            is_live = int.from_bytes(properties[72:76], "little") & 1
            return 0 if is_live else int.from_bytes(properties[24:32], "little")
        case "matroska":
            return _segment_end(head)
    return 0


def _segment_end(head: bytes) -> int:
    before, _, rest = head.partition(MATROSKA_SEGMENT)
    if not rest or not rest[0]:
        return 0
    # The position of the first set bit gives the number's width. All ones after it mean "unknown".
    width = 9 - rest[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(rest[:width]) & unknown
    return 0 if size == unknown else len(before) + len(MATROSKA_SEGMENT) + width + size


def _end_of_recording(file: RangeFile, found: Format) -> float:
    header = file.read_at(0, MATROSKA_HEADER_BYTES)
    if found.parser == "matroska" and (first := MATROSKA_CLUSTER.search(header)):
        # Clusters carry absolute times, so the header and the last few make a file that ends alike.
        for size in TAIL_BYTES:
            tail = file.read_at(max(0, file.size - size), size)
            if cluster := MATROSKA_CLUSTER.search(tail):
                ending = io.BytesIO(header[: first.start()] + tail[cluster.start() :])
                if end := _end_of_packets(ending, found):
                    return end
    return _end_of_packets(file, found)


def _end_of_packets(file: io.IOBase, found: Format) -> float:
    with containers.open_container(file, found) as container:
        ends = (
            float((time + (packet.duration or 0)) * packet.time_base)
            for packet in containers.packets(container)
            if (time := packet.dts if packet.pts is None else packet.pts) is not None
        )
        return max(ends, default=0)


def _clock_is_steady(container: InputContainer, file: RangeFile, found: Format) -> bool:
    """Whether equal shares of the bytes take comparable times."""
    if found.parser == "flv":
        # It cannot be entered at any byte, so one that is too large to read is believed.
        return file.size > MOST_MEASURED_BYTES
    if file.size <= SMALL_BYTES:
        return False
    start = start_seconds(container, found)
    times = [start]
    for sample in range(1, CLOCK_SAMPLES):
        container.seek(file.size * sample // CLOCK_SAMPLES, unsupported_byte_offset=True)
        stamped = (each for each in containers.packets(container) if each.dts is not None)
        times.append(next((float(each.time_base * (each.dts or 0)) for each in stamped), start))
    times.append(start + (container.duration or 0) / av.time_base)
    steps = [later - earlier for earlier, later in pairwise(times)]
    longest = 2 * statistics.median(steps) + timestamps.LONGEST_PAUSE_SECONDS
    return all(0 < step < longest for step in steps)


def _seconds_without_jumps(file: RangeFile, found: Format) -> float:
    with containers.open_container(file, found) as container:
        clock = timestamps.JumpRemover(start_seconds(container, found))
        streams = *container.streams.video, *container.streams.audio
        for packet in containers.packets(container, *streams):
            clock.mend(packet)
            if file.tell() > MOST_MEASURED_BYTES:
                return clock.seconds * file.size / file.tell()
        return clock.seconds
