"""Which calls a server takes, and when they start, so that one tenant cannot use it up.

A tenant that has the server to itself may use all of it. The database's pool and the places for
waiting calls are shared out where they are kept, by `tenancy`.
"""

import math
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from shared.db.fair_semaphore import FairSemaphore
from shared.errors import ApiError, ErrorReason
from shared.process import deadline, tenancy
from shared.rpc.identity import Caller, Role

# A tenant is the others' neighbour for this long after its last call began.
_NEIGHBOUR_SECONDS = 60
# How far a tenant may run ahead of its share of the processor.
_BURST_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 10
_FIRST_GUESS_CPU_SECONDS = 0.002
_CALLS_PER_SAMPLE = 100
# A page can cost a hundred times as much as the last, so pacing alone would let a crowd through.
_LISTS_BESIDE_NEIGHBOURS = 2
# After each read or write, a short call waits this long for a thread that is computing.
# Switching often costs throughput, which a lone tenant need not pay.
_SWITCH_BESIDE_NEIGHBOURS_SECONDS = 0.0005
_SWITCH_SECONDS = sys.getswitchinterval()


def most_calls(max_concurrent_calls: int) -> int:
    """With the reserve, which is for other tenants while one has filled the server."""
    return max_concurrent_calls + max_concurrent_calls // 2


def overloaded() -> ApiError:
    return ApiError(ErrorReason.OVERLOADED, "The server is busy. Repeat the call shortly.")


def _until(moment: float) -> float:
    return max(0, moment - time.monotonic())


class _Overhead:
    """The processor time that a call costs in other threads: gRPC's, and shared statements'."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._begin_sample()

    def count_call(self) -> None:
        self._calls += 1
        if self._calls == _CALLS_PER_SAMPLE:
            elsewhere = time.process_time() - self._accounted_for
            # Between calls that are far apart, the process spends its time on other things.
            crowded = time.monotonic() - self._began < 1
            self.seconds = max(0, elsewhere) / self._calls if crowded else 0
            self._begin_sample()

    def account_for(self, cpu_seconds: float) -> None:
        self._accounted_for += cpu_seconds

    def _begin_sample(self) -> None:
        self._calls, self._began, self._accounted_for = 0, time.monotonic(), time.process_time()


class _Pace:
    """Spaces out one tenant's calls by the processor time that they take.

    Python runs one thread at a time, so every call that is computing slows all the others. A limit
    on calls at once would also hold back those that only wait for Postgres or the object store.
    """

    def __init__(self) -> None:
        self._line = FairSemaphore(1)
        self._lock = threading.Lock()
        self._cpu_seconds: dict[str, float] = {}
        # When the tenant's share will have paid for the calls that have started.
        self._paid_at = -math.inf

    def is_ahead(self) -> bool:
        return self._paid_at > time.monotonic() + _BURST_SECONDS / 2

    @contextmanager
    def turn(self, rpc: str, share: float, overhead: float, start_by: float) -> Iterator[None]:
        if not self._line.acquire(_until(start_by)):
            raise overloaded()
        try:
            if (delay := self._paid_at - _BURST_SECONDS - time.monotonic()) > 0:
                left = _until(start_by)
                time.sleep(min(delay, left))
                if delay > left:
                    raise overloaded()
            # Paid in advance, or a whole crowd would start before the first bill came.
            expected = self._cpu_seconds.get(rpc, _FIRST_GUESS_CPU_SECONDS)
            self._charge((expected + overhead) / share)
        finally:
            self._line.release()
        started = time.thread_time()
        try:
            yield
        finally:
            used = time.thread_time() - started
            self._cpu_seconds[rpc] = (expected + used) / 2
            self._charge((used - expected) / share)

    def _charge(self, seconds: float) -> None:
        with self._lock:
            self._paid_at = max(self._paid_at, time.monotonic()) + seconds


class Admission:
    def __init__(self, max_concurrent_calls: int, pool_size: int) -> None:
        self._limit = max_concurrent_calls
        # More than can be at the database would only slow each other, until none ends in time.
        self._lists = FairSemaphore(pool_size)
        self._lock = threading.Lock()
        self._calls: Counter[str] = Counter()
        self._overhead = _Overhead()
        # The tenants that have called lately, and when, with the latest last.
        self._recent: dict[str, tuple[float, _Pace]] = {}

    @contextmanager
    def admit(self, caller: Caller, rpc: str, *, is_list: bool) -> Iterator[None]:
        """Take a place, wait for the tenant's turn and run the block, or raise OVERLOADED."""
        tenant_id = caller.tenant_id
        # Half of the call's time is kept for its work.
        start_by = time.monotonic() + min(deadline.remaining() / 2, _LONGEST_DELAY_SECONDS)
        with self._lock:
            self._overhead.count_call()
            # The community service calls in every deployment, and is nobody's neighbour.
            pace = None if caller.has(Role.SERVICE) else self._note_call(tenant_id)
            if not self._has_room(tenant_id):
                raise overloaded()
            self._calls[tenant_id] += 1
            has_neighbours = len(self._recent) > 1
            share = self._share(tenant_id)
        sys.setswitchinterval(
            _SWITCH_BESIDE_NEIGHBOURS_SECONDS if has_neighbours else _SWITCH_SECONDS
        )
        with ExitStack() as held:
            held.callback(self._leave, tenant_id, time.thread_time())
            held.enter_context(tenancy.acting_for(tenant_id, has_neighbours=has_neighbours))
            if is_list:
                at_most = _LISTS_BESIDE_NEIGHBOURS if has_neighbours else math.inf
                if not self._lists.acquire(_until(start_by), tenant_id, at_most):
                    raise overloaded()
                held.callback(self._lists.release, tenant_id)
            if pace and has_neighbours:
                held.enter_context(pace.turn(rpc, share, self._overhead.seconds, start_by))
            yield

    def _leave(self, tenant_id: str, thread_time_at_start: float) -> None:
        with self._lock:
            self._overhead.account_for(time.thread_time() - thread_time_at_start)
            self._calls[tenant_id] -= 1
            if not self._calls[tenant_id]:
                del self._calls[tenant_id]

    def _note_call(self, tenant_id: str) -> _Pace:
        now = time.monotonic()
        pace = self._recent.pop(tenant_id)[1] if tenant_id in self._recent else _Pace()
        self._recent[tenant_id] = now, pace
        while self._recent[oldest := next(iter(self._recent))][0] < now - _NEIGHBOUR_SECONDS:
            del self._recent[oldest]
        return pace

    def _has_room(self, tenant_id: str) -> bool:
        total, own = self._calls.total(), self._calls[tenant_id]
        if total < self._limit:
            return True
        # Each leaves about as much of the reserve as it takes, so a second flood cannot fill it.
        return own + 1 < max(self._calls.values()) and own < most_calls(self._limit) - total

    def _share(self, tenant_id: str) -> float:
        """Equal parts for the busy tenants, and one part for all the quiet ones."""
        others = (self._calls.keys() & self._recent.keys()) - {tenant_id}
        return 1 / (2 + sum(self._recent[other][1].is_ahead() for other in others))
