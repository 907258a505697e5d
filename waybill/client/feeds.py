"""Follows a feed from a stored cursor, through restarts of its reader and of the service."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from waybill.client.errors import WaybillError
from waybill.client.paging import Request, is_feed, listed
from waybill.client.private_files import Save, store
from waybill.client.retries import Backoff, may_pass, sleep

logger = logging.getLogger(__name__)

_WAIT = timedelta(seconds=10)
_IDLE_PAUSE_SECONDS = 0.25


def follow(
    rpc: Callable[[Request], Message], request: Request, *, save: Save | None = None
) -> Iterator[Any]:
    """Every event of a feed, without end. An outage is waited out; other errors are raised.

    `save` is a path, from whose cursor the reading resumes, or a function that stores the cursor
    it is given, which you pass as the request's `after` next time. A cursor is saved once the loop
    has asked for more than its page had, so after a stop the events of that page come again.
    """
    position = Position(request, save)
    while True:
        try:
            reply: Any = rpc(position.request)
        except WaybillError as error:
            sleep(position.pause_after(error))
            continue
        yield from listed(reply)
        if reply.cursor != position.request.after:
            store(save, reply.cursor)
        sleep(position.advance(reply))


class Position:
    """What a follower asks for next, and when."""

    def __init__(self, request: Any, save: Save | None) -> None:
        if not is_feed(request):
            raise TypeError(f"A {request.DESCRIPTOR.name} is no request for a feed.")
        self.request = copy.deepcopy(request)
        if "wait" in request.DESCRIPTOR.fields_by_name and not request.HasField("wait"):
            self.request.wait.FromTimedelta(_WAIT)
        if isinstance(save, str | PathLike) and Path(save).exists():
            self.request.after = Path(save).read_text("utf-8-sig").strip()
        self._backoff = Backoff(math.inf)

    def pause_after(self, error: WaybillError) -> float:
        """Raises the error, unless it may pass."""
        if not may_pass(error):
            raise error
        logger.warning("The feed cannot be read, and will be tried again: %s", error)
        return self._backoff.next_pause(error.retry_delay) or 0

    def advance(self, reply: Any) -> float:
        """Move past the reply. Returns the seconds until the next call."""
        self.request.after = reply.cursor
        self._backoff = Backoff(math.inf)
        # A busy server answers before the wait is up.
        return 0 if listed(reply) else _IDLE_PAUSE_SECONDS
