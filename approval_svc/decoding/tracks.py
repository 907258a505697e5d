"""Which of a video's tracks are played."""

from collections import Counter
from itertools import islice

import av
from av.container import InputContainer
from av.stream import Disposition

from approval_svc.decoding import containers
from approval_svc.decoding.model import Flaw, Unusable

NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
ALTERNATIVE_SOUND = (
    Disposition.dub
    | Disposition.comment
    | Disposition.hearing_impaired
    | Disposition.visual_impaired
)
COUNTED_PACKETS = 100
MOST_MIXED = 8


def videos(container: InputContainer) -> list[av.VideoStream]:
    """Those that can be decoded and are not marked as cover art."""
    footage = [each for each in container.streams.video if not each.disposition & NOT_FOOTAGE]
    if not footage:
        raise Unusable(Flaw.NO_VIDEO_STREAM if container.streams else Flaw.CORRUPT_FILE)
    if known := [each for each in footage if each.codec_context]:
        return known
    raise Unusable(Flaw.UNSUPPORTED_FORMAT)


def first_that_moves(container: InputContainer) -> int:
    """Its index. Cover art that is not marked is a track of one picture. Consumes the opening."""
    candidates = videos(container)
    opening = islice(containers.packets(container, *candidates), COUNTED_PACKETS)
    counts: Counter[int] = Counter()
    for packet in opening:
        counts[packet.stream.index] += 1
        if counts[candidates[0].index] > 1:
            break
    return next((each for each in candidates if counts[each.index] > 1), candidates[0]).index


def heard_together(sounds: list[av.AudioStream]) -> list[av.AudioStream]:
    """The first, and those that add to it as a microphone does, rather than stand in for it."""
    if not sounds:
        return []
    first, *others = sounds
    others = [each for each in others if not _is_alternative(each, first)]
    language = next(filter(None, map(_language, [first, *others])), None)
    return [first, *(each for each in others if _language(each) in (language, None))][:MOST_MIXED]


def _language(sound: av.AudioStream) -> str | None:
    return None if sound.language in ("", "und", "unk", "zxx") else sound.language


def _is_alternative(sound: av.AudioStream, first: av.AudioStream) -> bool:
    # Beside surround sound in another codec, stereo is the same sound for simpler players.
    one, other = sound.codec_context, first.codec_context
    fewer, more = sorted((one.channels, other.channels))
    is_fallback = one.name != other.name and fewer > 1 and more > 2
    return is_fallback or bool(sound.disposition & ALTERNATIVE_SOUND)
