"""Words that are said or shown at a moment of a media, and the same as captions."""

import html
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

MAX_LENGTH = 500


class Passage(NamedTuple):
    """A cue, or some lines of a picture. These fields are in UpdateTranscript's fingerprint."""

    # None in a photo.
    offset: timedelta | None
    # Only a cue has one.
    end_offset: timedelta | None
    text: str


def as_webvtt(cues: Iterable[Passage]) -> bytes:
    blocks = ["WEBVTT"]
    for offset, end_offset, text in cues:
        # An empty line would end the cue, and escaping ">" also takes care of "-->".
        lines = (html.escape(line, quote=False) for line in text.splitlines() if line.strip())
        blocks.append("\n".join([f"{_clock(offset)} --> {_clock(end_offset)}", *lines]))
    return ("\n\n".join(blocks) + "\n").encode()


def _clock(offset: timedelta | None) -> str:
    seconds, milliseconds = divmod((offset or timedelta()) // timedelta(milliseconds=1), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
