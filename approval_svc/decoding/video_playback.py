"""A video's playback: one faststart H.264/AAC MP4, copied where the streams fit, else encoded."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
from av.container import InputContainer, OutputContainer

from approval_svc.decoding import clips, containers, durations, timestamps
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.model import Playback
from approval_svc.decoding.picture_playback import PictureEncode
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.decoding.sound_playback import SoundEncode
from approval_svc.decoding.stream_copy import (
    CannotCopy,
    PictureCopy,
    StreamCopy,
    picture_fits,
    sound_fits,
)
from approval_svc.domain.limits import Limits

# The others do not give every frame a presentation time, which an MP4 needs.
COPIED_PARSERS = ("mov", "matroska", "mpegts", "flv")


class _Track(Protocol):
    def write(self, packet: "av.Packet[Any]") -> None: ...

    def finish(self) -> None: ...


def make(file: RangeFile, found: Format, target: Path, limits: Limits) -> Playback:
    with clips.probe(file, found, limits) as (clip, _):
        pass
    if found.parser in COPIED_PARSERS:
        # The muxer refuses timestamps that run backwards.
        with suppress(CannotCopy, av.ArgumentError, av.InvalidDataError):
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
        copies = any(isinstance(each, StreamCopy) for each in tracks.values())
        clock = timestamps.JumpRemover(start)
        for packet in containers.packets(source, *(source.streams[index] for index in tracks)):
            if found.parser in timestamps.CLOCKED_PARSERS:
                clock.mend(packet)
                if clock.has_jumped and copies:
                    raise CannotCopy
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
    if may_copy and picture_fits(clip, video):
        tracks[video.index] = PictureCopy(video, output, start, clip)
    else:
        tracks[video.index] = PictureEncode(video, output, start, clip, limits)
    sounds = [each for each in source.streams.audio if each.index in clip.audio_indexes]
    if may_copy and len(sounds) == 1 and sound_fits(clip, sounds[0]):
        tracks[sounds[0].index] = StreamCopy(sounds[0], output, start, "null", "mp4a")
    elif sounds:
        tracks |= dict.fromkeys(clip.audio_indexes, SoundEncode(sounds, output, start, clip.edits))
    return tracks
