"""Takes a file from the store to the code for its kind, and gives each failure its reason."""

import errno
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from approval_svc.decoding import photos, video_playback, videos
from approval_svc.decoding.footage import Footage
from approval_svc.decoding.model import DecoderFault, Flaw, Inspection, Playback, Source, Unusable
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.request_timer import RequestTimer
from approval_svc.decoding.signatures import HEAD_BYTES, Format, recognise
from approval_svc.domain.limits import Limits

DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOENT}


class Dispatcher:
    def __init__(self, limits: Limits, request_timer: RequestTimer) -> None:
        self._limits = limits
        self._request_timer = request_timer
        self._http = urllib3.PoolManager(retries=False, timeout=limits.read_timeout_seconds)
        photos.configure_pillow(limits)
        # What is loaded by now stays, so the collection after each file need not look at it.
        gc.freeze()

    def inspect(self, source: Source, filename: str) -> Inspection:
        with self._open(source) as (file, found):
            if found.kind == "photo":
                return photos.inspect(file, found, filename)
            return videos.inspect(file, found, filename, self._limits)

    def make_playback(self, source: Source, target: Path) -> Playback:
        with self._open(source) as (file, found):
            if found.kind == "photo":
                return photos.make_playback(file, found, target)
            return video_playback.make(file, found, target, self._limits)

    @contextmanager
    def footage(self, source: Source) -> Iterator[Footage]:
        with self._open(source) as (file, found):
            yield Footage(file, found, self._limits)

    @contextmanager
    def _open(self, source: Source) -> Iterator[tuple[RangeFile, Format]]:
        if source.size_bytes == 0:
            raise Unusable(Flaw.EMPTY_FILE)
        file = RangeFile(source, self._http, self._request_timer)
        try:
            found = recognise(file.read_at(0, HEAD_BYTES))
            limits = self._limits
            most = limits.max_photo_bytes if found.kind == "photo" else limits.max_video_bytes
            if source.size_bytes > most:
                raise Unusable(Flaw.FILE_TOO_LARGE)
            yield file, found
        except Unusable:
            raise
        except MemoryError:
            raise Unusable(Flaw.PICTURE_TOO_LARGE) from None
        except Exception as error:
            if isinstance(error, OSError) and error.errno in DISK_ERRORS:
                raise OSError(error.errno, error.strerror) from None
            raise DecoderFault.of(error) from None
        finally:
            file.close()
            # PyAV's objects form cycles, which hold frames and decoders until they are collected.
            gc.collect()
            # Whatever was made of a file that could not be read, result or verdict, is void.
            if file.failure:
                raise file.failure from None
