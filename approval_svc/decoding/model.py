"""What goes into a decoder and what comes out."""

import traceback
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

Kind = Literal["photo", "video"]


@dataclass(frozen=True)
class Source:
    """A stored file, behind a GET link that honours Range and outlasts the work."""

    url: str = field(repr=False)
    size_bytes: int


@dataclass(frozen=True)
class Inspection:
    """Width and height are as displayed. The poster is a JPEG."""

    kind: Kind
    content_type: str
    width: int
    height: int
    duration_seconds: float | None
    poster: bytes = field(repr=False)
    suggested_tags: list[str] = field(repr=False)
    # The file holds footage that its container hides, by an edit list or a crop.
    trimmed: bool = False


@dataclass(frozen=True)
class Playback:
    """The type of the file that was written. The extension has no dot."""

    content_type: str
    extension: str


class Flaw(StrEnum):
    EMPTY_FILE = "EMPTY_FILE"
    UNSUPPORTED_FORMAT = "UNSUPPORTED_FORMAT"
    NO_VIDEO_STREAM = "NO_VIDEO_STREAM"
    CORRUPT_FILE = "CORRUPT_FILE"
    FILE_TOO_LARGE = "FILE_TOO_LARGE"
    PICTURE_TOO_LARGE = "PICTURE_TOO_LARGE"
    DECODER_TIMEOUT = "DECODER_TIMEOUT"
    DECODER_CRASHED = "DECODER_CRASHED"


class Unusable(Exception):
    """The file itself is at fault."""

    def __init__(self, reason: Flaw) -> None:
        super().__init__(reason)
        self.reason = reason


class SourceUnavailable(Exception):
    """The store could not be read. This says nothing about the file: try again later."""


class TooManyReads(Exception):
    """The time ran out on a healthy store. A fragmented MP4 takes a request for each fragment."""


class DecoderFault(Exception):
    """A fault in this code or its installation. This says nothing about the file."""

    @classmethod
    def of(cls, error: Exception) -> "DecoderFault":
        """Plain text, since not every library's errors survive the way out of a child."""
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        places = ", ".join(f"{Path(each.filename).name}:{each.lineno}" for each in frames)
        # The text of other errors could quote the file.
        names_only_code = isinstance(error, TypeError | AttributeError | ImportError | NameError)
        return cls(f"{type(error).__name__} at {places}" + f": {error}" * names_only_code)


class DecoderClosed(Exception):
    """The decoder was closed before the work was done. This says nothing about the file."""
