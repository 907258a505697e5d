"""The child's side of the pool.

The parent imports this module to name its functions, so the codecs are imported inside them.
"""

import logging
import math
import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from approval_svc.decoding.model import DecoderFault, Inspection, Playback, Source
from approval_svc.decoding.request_timer import RequestTimer
from approval_svc.domain.limits import Limits

if TYPE_CHECKING:
    from approval_svc.decoding.dispatch import Dispatcher
    from approval_svc.decoding.footage import Footage

T = TypeVar("T")

ENCODE_NICENESS = 10
ALARM_GRACE_SECONDS = 10

# Pebble has no other way to pass what an initializer made to a task.
_dispatcher: "Dispatcher"
_start_fault: DecoderFault | None = None


def start(limits: Limits, request_timer: RequestTimer) -> None:
    # Pebble ignores SIGINT for us, but its SIGTERM handler would wait for a stuck codec to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # urllib3 would log links, and Pillow the file's metadata.
    logging.captureWarnings(True)
    logging.disable()
    # libtiff would write a line into the worker's log for each damaged row.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    global _dispatcher, _start_fault
    try:
        from approval_svc.decoding.dispatch import Dispatcher

        _dispatcher = Dispatcher(limits, request_timer)
    except Exception as error:
        # Raised here, it would end the child and tell the parent nothing.
        _start_fault = DecoderFault.of(error)
    _lower_limit(resource.RLIMIT_DATA, limits.memory_bytes)
    _lower_limit(resource.RLIMIT_CORE, 0)


def run(task: Callable[..., T], seconds: float, arguments: tuple[object, ...]) -> T:
    if _start_fault:
        raise _start_fault
    # Ends an orphan whose codec is stuck holding the GIL, where _exit_with_parent cannot run.
    signal.alarm(math.ceil(seconds) + ALARM_GRACE_SECONDS)
    try:
        return task(*arguments)
    finally:
        signal.alarm(0)


def inspect(source: Source, filename: str) -> Inspection:
    return _dispatcher.inspect(source, filename)


def make_playback(source: Source, target: Path) -> Playback:
    if os.getpriority(os.PRIO_PROCESS, 0) < ENCODE_NICENESS:
        os.setpriority(os.PRIO_PROCESS, 0, ENCODE_NICENESS)
    return _dispatcher.make_playback(source, target)


def footage(source: Source) -> AbstractContextManager["Footage"]:
    return _dispatcher.footage(source)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _lower_limit(which: int, value: int) -> None:
    _, hard = resource.getrlimit(which)
    resource.setrlimit(which, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))
