"""Opening a video's container, and reading its packets."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Stream

from approval_svc.decoding.blame import ffmpeg_parsing
from approval_svc.decoding.edit_lists import Movie
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format

# PyAV 19 always treats tags that are not UTF-8 so, and has no such argument.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


class Margins(NamedTuple):
    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


def open_container(file: io.IOBase, found: Format, *, to_convert: bool = False) -> InputContainer:
    # On opening, FFmpeg decodes several frames to learn what a muxer will want to know. That is
    # most of the cost of a poster, and an MP4's header says enough for one.
    header_is_enough = found.parser == "mov" and not to_convert
    # No protocol has this name, so a demuxer can open nothing beside `file`.
    options = {"protocol_whitelist": "none"}
    if found.parser == "mov" and isinstance(file, RangeFile) and not Movie(file).ffmpeg_can_edit:
        options["advanced_editlist"] = "0"
    file.seek(0)
    with ffmpeg_parsing():
        container: InputContainer = av.open(
            file,
            "r",
            format=found.parser,
            container_options=options,
            options={"codec_whitelist": "none", "probesize": "32"} if header_is_enough else None,
            **LENIENT_TAGS,
        )
    return container


def packets(container: InputContainer, *streams: Stream) -> Iterator["av.Packet[Any]"]:
    """Those of `streams`, or of all, without the part of one that an interruption left."""
    # MPEG-TS also marks whole packets so, where two recordings meet.
    corrupt_is_partial = container.format.name != "mpegts"
    with ffmpeg_parsing():
        for packet in container.demux(*streams):
            if packet.size and not (packet.is_corrupt and corrupt_is_partial):
                yield packet
            elif not packet.size and packet.pts is None and packet.dts is None:
                # PyAV's mark of the end. Going on, it trips over streams that began mid-file.
                return


def crop_of(container: InputContainer, video: av.VideoStream) -> Margins:
    """What the container says to cut off each picture. FFmpeg leaves that to its caller."""
    if (side_data := getattr(video.codec_context, "coded_side_data", None)) is not None:
        return Margins(*struct.unpack("<4I", side_data.get("frame_cropping", bytes(16))))
    # PyAV 18 shows a stream's side data only in FFmpeg's description of the file.
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        description = container.dumps_format()  # type: ignore[attr-defined]
    finally:
        av.logging.set_level(level)
    found = re.search(
        rf"^  Stream #0:{video.index}\b.*\n(?:   .*\n)*?"
        r" +Frame Cropping: (?P<left>\d+)/(?P<right>\d+)/(?P<top>\d+)/(?P<bottom>\d+)$",
        description,
        re.MULTILINE | re.IGNORECASE,
    )
    return Margins(*(int(found[side]) for side in Margins._fields)) if found else Margins()
