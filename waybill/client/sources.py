"""A path or stream whose parts several threads can read, and read again."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from waybill.client.cancelling import Cancelled, stop_if_cancelled
from waybill.client.errors import TransferError

PathOrStream = str | os.PathLike[str] | IO[bytes]

_CHUNK_BYTES = 1024 * 1024
_CHANGED = "The file changed while it was being uploaded. Start a new upload."


class Source:
    def __init__(self, stream: IO[bytes], name: str, *, is_file: bool) -> None:
        self.name = name
        self._stream = stream
        self._is_file = is_file
        self._lock = threading.Lock()
        self._is_released = False
        self._stamp = self._current_stamp()
        self.size_bytes = self._stamp[0]

    def chunks(self, offset: int, size_bytes: int) -> Iterator[bytes]:
        end = offset + size_bytes
        while offset < end:
            stop_if_cancelled()
            try:
                with self._lock:
                    if self._is_released:
                        raise Cancelled
                    self._stream.seek(offset)
                    chunk = self._stream.read(min(_CHUNK_BYTES, end - offset))
            except OSError as error:
                # As an OSError it would pass for a fault of the network.
                raise TransferError(f"The file cannot be read: {error}") from error
            if not chunk:
                raise TransferError(_CHANGED)
            offset += len(chunk)
            yield chunk

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks(0, self.size_bytes):
            digest.update(chunk)
        return digest.hexdigest()

    def ensure_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise TransferError(_CHANGED)

    def release(self) -> None:
        """A part that is still in transit may no longer move the stream, which its owner reuses."""
        with self._lock:
            self._is_released = True

    def _current_stamp(self) -> tuple[int, int]:
        self._stream.seek(0, os.SEEK_END)
        modified = os.fstat(self._stream.fileno()).st_mtime_ns if self._is_file else 0
        return self._stream.tell(), modified


@contextmanager
def opened(source: PathOrStream | Source) -> Iterator[Source]:
    """A stream is left open. One that cannot seek is first copied to a temporary file, because
    its size must be known beforehand and any part may have to be sent again."""
    if isinstance(source, Source):
        yield source
        return
    with ExitStack() as cleanup:
        stream: IO[bytes]
        if isinstance(source, str | os.PathLike):
            stream = cleanup.enter_context(Path(source).open("rb"))
        else:
            stream = source
        if not isinstance(stream.read(0), bytes):
            raise TypeError("Open the stream in binary mode.")
        name = _base_name(stream)
        if not stream.seekable():
            copy = cleanup.enter_context(tempfile.TemporaryFile())
            while chunk := stream.read(_CHUNK_BYTES):
                stop_if_cancelled()
                copy.write(chunk)
            stream = copy
        readable = Source(stream, name, is_file=stream is not source)
        cleanup.callback(readable.release)
        yield readable


def _base_name(stream: IO[bytes]) -> str:
    name = getattr(stream, "name", None)
    if not isinstance(name, str) or not name:
        return "upload"
    # A name on disk need not be valid UTF-8, and one in a request must.
    return os.fsencode(Path(name).name).decode(errors="replace")
