"""The parent's side: hands work to child processes and says whose fault a failure is."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from queue import LifoQueue
from typing import Self, TypeVar

from pebble import ProcessExpired, ProcessPool

from approval_svc.decoding import child
from approval_svc.decoding.model import (
    DecoderClosed,
    DecoderFault,
    Flaw,
    Inspection,
    Playback,
    Source,
    SourceUnavailable,
    TooManyReads,
    Unusable,
)
from approval_svc.decoding.request_timer import RequestTimer
from approval_svc.domain.limits import Limits

T = TypeVar("T")

START_SECONDS = 60


class Decoder:
    """A thread-safe pool of up to `processes` long-lived children, each started on first need.

    Its methods raise Unusable when the file is at fault. Any other exception, such as
    SourceUnavailable, DecoderFault or a full disk's OSError, is no verdict on the file.
    """

    def __init__(self, limits: Limits, processes: int = 1) -> None:
        self._limits = limits
        self._children = [_Child(limits) for _ in range(processes)]
        # Last in, first out: a child that is running is used before another is started.
        self._idle: LifoQueue[_Child] = LifoQueue()
        for each in self._children:
            self._idle.put(each)

    def inspect(self, source: Source, filename: str) -> Inspection:
        """Recognise the file by its content. `filename` only suggests tags."""
        return self.run(child.inspect, self._limits.inspect_seconds, source, filename)

    def make_playback(self, source: Source, target: Path, timeout_seconds: float) -> Playback:
        """Write a rendition for browsers to `target`, which is removed on failure.

        The child stays at a low CPU priority afterwards, so inspect with another Decoder.
        """
        try:
            return self.run(child.make_playback, timeout_seconds, source, target.absolute())
        except BaseException:
            target.unlink(missing_ok=True)
            raise

    def close(self) -> None:
        """End the children now. Calls under way, and later ones, raise DecoderClosed."""
        for each in self._children:
            each.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, task: Callable[..., T], seconds: float, *arguments: object) -> T:
        """Call a module's function in a child, where `child.footage` opens a file for it."""
        chosen = self._idle.get()
        try:
            try:
                return chosen.run(task, seconds, arguments)
            except (ProcessExpired, BrokenProcessPool):
                pass  # It may have been ended from outside, so one death proves nothing.
            try:
                return chosen.run(task, seconds, arguments)
            except ProcessExpired as death:
                if chosen.request_timer.is_waiting:
                    raise SourceUnavailable("the decoder ended waiting for the store") from death
                raise Unusable(Flaw.DECODER_CRASHED) from death
            except BrokenProcessPool as error:
                raise DecoderFault("the decoder does not start") from error
        finally:
            self._idle.put(chosen)


class _Child:
    """One process in a Pebble pool of its own.

    The workers of a Pebble pool share a pipe and its lock, and the death of an idle one can break
    the pool. Kept apart, one file's crash cannot fail the work on another.
    """

    def __init__(self, limits: Limits) -> None:
        self.request_timer = RequestTimer()
        self._limits = limits
        self._lock = threading.Lock()
        self._pool: ProcessPool | None = None
        self._future: Future[object] = Future()
        self._closed = False

    def run(self, task: Callable[..., T], seconds: float, arguments: tuple[object, ...]) -> T:
        try:
            future = self._schedule(task, seconds, arguments)
            # Pebble's time limit starts once the child has the task, which may never happen.
            return future.result(seconds + START_SECONDS)
        except CancelledError:
            raise DecoderClosed from None
        except TimeoutError:
            started = future.done()
            timer = self.request_timer
            mostly_waited = timer.total > seconds / 2
            self._discard_pool()
            if not started:
                raise BrokenProcessPool("the decoder did not start") from None
            if mostly_waited and timer.answered_promptly:
                raise TooManyReads from None
            if mostly_waited or timer.is_waiting:
                raise SourceUnavailable("the time ran out waiting for the store") from None
            raise Unusable(Flaw.DECODER_TIMEOUT) from None
        except (ProcessExpired, BrokenProcessPool):
            self._discard_pool()
            raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._future.cancel()
        self._discard_pool()

    def _schedule(
        self, task: Callable[..., T], seconds: float, arguments: tuple[object, ...]
    ) -> Future[T]:
        with self._lock:
            if self._closed:
                raise DecoderClosed
            if self._pool is None:
                self._pool = ProcessPool(
                    max_workers=1,
                    initializer=child.start,
                    initargs=(self._limits, self.request_timer),
                    # A fork of a process that uses gRPC is not safe.
                    context=multiprocessing.get_context("spawn"),
                )
            self.request_timer.reset()
            try:
                future = self._pool.schedule(child.run, (task, seconds, arguments), timeout=seconds)
            except RuntimeError as error:
                raise BrokenProcessPool("the decoder ended while idle") from error
            self._future = future
            return future

    def _discard_pool(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.stop()  # type: ignore[no-untyped-call]
                self._pool.join()
                self._pool = None
