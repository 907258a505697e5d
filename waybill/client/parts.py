"""Sends an upload's parts to the object store, several at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

import urllib3

from waybill.client.cancelling import Cancelled, stop_if_cancelled
from waybill.client.sources import Source
from waybill.v1.media_approval_pb2 import UploadPart

_CANCEL_CHECK_SECONDS = 0.1


class _AbandonedError(Exception):
    """Ends a request in mid-body."""


def send_parts(
    parts: Sequence[UploadPart],
    source: Source,
    *,
    parallel: int,
    timeout: float,
    on_sent: Callable[[int], None],
) -> str | None:
    """Try each part once, and start no more after a fault. Returns what that fault was.

    `on_sent` is given the size of each chunk that has left, on the caller's thread.
    """
    news: SimpleQueue[int | Future[None]] = SimpleQueue()
    faults: list[str] = []
    abandoned = threading.Event()

    def body(part: UploadPart) -> Iterator[bytes]:
        for chunk in source.chunks(part.offset, part.size_bytes):
            if abandoned.is_set():
                raise _AbandonedError
            yield chunk
            news.put(len(chunk))

    def put(part: UploadPart) -> None:
        if faults or abandoned.is_set():
            return
        # The rest of a link is a credential, and urllib3's messages can quote it.
        store = f"the object store at {urllib3.util.parse_url(part.link.url).netloc}"
        headers = {"Content-Length": str(part.size_bytes)}
        try:
            reply = http.request("PUT", part.link.url, body=body(part), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            faults.append(f"{store} did not answer ({type(error).__name__})")
        else:
            if reply.status != 200:
                faults.append(f"{store} answered HTTP {reply.status}")

    threads, wait_for_threads = ThreadPoolExecutor(parallel, "upload"), True
    with urllib3.PoolManager(maxsize=parallel, retries=False, timeout=timeout) as http:
        try:
            for part in parts:
                threads.submit(put, part).add_done_callback(news.put)
            unfinished = len(parts)
            while unfinished:
                item = _next_of(news)
                if isinstance(item, int):
                    on_sent(item)
                else:
                    item.result()
                    unfinished -= 1
        except Cancelled:
            # A store that hangs would hold up the task until `timeout`.
            wait_for_threads = False
            raise
        finally:
            abandoned.set()
            threads.shutdown(wait_for_threads)
    return faults[0] if faults else None


def _next_of(news: SimpleQueue[int | Future[None]]) -> int | Future[None]:
    while True:
        stop_if_cancelled()
        with suppress(Empty):
            return news.get(timeout=_CANCEL_CHECK_SECONDS)
