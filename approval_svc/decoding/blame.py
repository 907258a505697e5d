"""Whose fault an error is. A file is blamed only for what a parser raises while it reads it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import av
from PIL import Image

from approval_svc.decoding.model import Flaw, Unusable


@contextmanager
def ffmpeg_parsing() -> Iterator[None]:
    try:
        yield
    except (MemoryError, av.error.LookupError):
        raise  # The second is a demuxer or an option that this FFmpeg lacks.
    except av.FFmpegError:
        raise Unusable(Flaw.CORRUPT_FILE) from None


@contextmanager
def pillow_parsing() -> Iterator[None]:
    """Pillow's parsers are Python, and a damaged file makes them raise nearly every type."""
    try:
        yield
    except (Unusable, MemoryError, ImportError, NameError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Unusable(Flaw.PICTURE_TOO_LARGE) from None
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        # A call that does not fit the library fails in the caller's frame.
        if frame.f_globals.get("__package__") == __package__:
            raise
        raise Unusable(Flaw.CORRUPT_FILE) from None
