"""A stored object as a seekable file."""

import io
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

import urllib3

from approval_svc.decoding.model import Source, SourceUnavailable
from approval_svc.decoding.request_timer import RequestTimer

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SMALLEST_WINDOW = 256 * 2**10
LARGEST_WINDOW = 4 * 2**20
# A demuxer alternates between places when sound and picture are stored apart.
WINDOWS_KEPT = 4


class _Window(NamedTuple):
    start: int
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class RangeFile(io.RawIOBase):
    """Reads a little after a seek, and further ahead for as long as the reading is sequential.

    Codecs swallow or rename the errors of a file object. So a failed request looks to them like the
    end of the file, and is kept in `failure`, which the owner must check when they are done.
    """

    def __init__(self, source: Source, http: urllib3.PoolManager, timer: RequestTimer) -> None:
        self.size = source.size_bytes
        self.failure: SourceUnavailable | None = None
        self._url = source.url
        self._http = http
        self._timer = timer
        self._position = 0
        self._windows: deque[_Window] = deque(maxlen=WINDOWS_KEPT)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self.read_at(self._position, self.size if size < 0 else size)
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def read_at(self, start: int, size: int) -> bytes:
        end = min(start + size, self.size)
        pieces = []
        while start < end and not self.failure:
            try:
                window = self._window_at(start, end - start)
            except SourceUnavailable as failure:
                self.failure = failure
            else:
                pieces.append(window.data[start - window.start : end - window.start])
                start = window.end
        return b"".join(pieces)

    def close(self) -> None:
        self._windows.clear()
        super().close()

    def _window_at(self, start: int, wanted: int) -> _Window:
        size = max(wanted, SMALLEST_WINDOW)
        for window in reversed(self._windows):
            if window.start <= start < window.end:
                return window
            if window.end == start:
                size = max(size, 2 * len(window.data))
        window = _Window(start, self._fetch(start, min(size, LARGEST_WINDOW, self.size - start)))
        self._windows.append(window)
        return window

    def _fetch(self, start: int, size: int) -> bytes:
        span = f"{start}-{start + size - 1}"
        try:
            with (
                self._timer.waiting(),
                # Not preloaded: a server that ignores Range would send the whole video.
                self._http.request(
                    "GET", self._url, headers={"Range": f"bytes={span}"}, preload_content=False
                ) as response,
            ):
                if response.status != 206:
                    raise SourceUnavailable(f"the store answered {response.status}, not 206")
                if response.headers.get("Content-Range") != f"bytes {span}/{self.size}":
                    raise SourceUnavailable("the store sent another range or size than expected")
                data = response.read(size)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            # The error's own text holds the link.
            raise SourceUnavailable(f"reading the store failed: {type(error).__name__}") from None
        if len(data) != size:
            raise SourceUnavailable("the store's answer was cut short")
        return data
