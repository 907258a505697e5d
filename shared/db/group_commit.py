"""Group commit: callers who arrive while one statement runs share the next."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

from shared.db.connections import Database
from shared.errors import Outage
from shared.process import deadline, tenancy

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_REST_SECONDS = 0.02


class _Waiting(NamedTuple, Generic[T, R]):
    item: T
    result: Future[R]
    gives_up_at: float
    tenant_id: str


class GroupCommit(Generic[T, R]):
    """A caller who comes alone is a batch of one, and does not wait for company.

    `run` returns a result for each item. It has a thread of its own, so that one caller's short
    deadline ends only that caller's wait.
    """

    def __init__(self, run: Callable[[Sequence[T]], Sequence[R]], db: Database) -> None:
        self._run = run
        self._db = db
        self._thread = ThreadPoolExecutor(1, "batches")
        self._lock = threading.Lock()
        self._next: list[_Waiting[T, R]] = []
        self._arrival = threading.Condition(self._lock)
        # The tenant with most items in the last batch. Only its calls wait for the next to fill.
        self._crowd = ""

    def submit(self, item: T) -> R:
        seconds = deadline.remaining(self._db.timeout_seconds)
        result: Future[R] = Future()
        tenant_id = tenancy.current().tenant_id
        with self._lock:
            if not self._next:
                self._thread.submit(self._run_next)
            self._next.append(_Waiting(item, result, time.monotonic() + seconds, tenant_id))
            if tenant_id != self._crowd:
                self._arrival.notify()
        try:
            return result.result(seconds)
        except TimeoutError:
            never_ran = result.cancel()
            raise (self._db.out_of_time() if never_ran else Outage("database")) from None

    def _run_next(self) -> None:
        with self._lock:
            taken, self._next = self._next, []
        started = time.monotonic()
        if batch := [each for each in taken if each.result.set_running_or_notify_cancel()]:
            self._answer(batch)
        if len(batch) > 1:
            # A run's fixed cost is most of it, so in a crowd it pays to let the next batch fill.
            rest = (time.monotonic() - started) * max(2, len(batch) / 2)
            with self._arrival:
                [(self._crowd, _)] = Counter(each.tenant_id for each in batch).most_common(1)
                self._arrival.wait_for(self._another_waits, min(rest, _LONGEST_REST_SECONDS))

    def _another_waits(self) -> bool:
        return any(each.tenant_id != self._crowd for each in self._next)

    def _answer(self, batch: list[_Waiting[T, R]]) -> None:
        try:
            with deadline.within(max(each.gives_up_at for each in batch) - time.monotonic()):
                results = self._run([each.item for each in batch])
        except Exception as error:
            for each in batch:
                if len(batch) == 1 or isinstance(error, Outage):
                    each.result.set_exception(error)
                else:
                    # An item that Postgres refuses must not fail the others.
                    self._answer([each])
        else:
            for each, result in zip(batch, results, strict=True):
                each.result.set_result(result)
