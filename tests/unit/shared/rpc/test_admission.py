"""Who gets a place and when, on a clock that moves only as calls compute or are held back."""

from contextlib import ExitStack, suppress

import pytest

from shared.errors import ApiError
from shared.process import deadline
from shared.rpc import admission
from shared.rpc.admission import Admission
from shared.rpc.identity import Caller, Role


class Clock:
    def __init__(self):
        self.now = self.cpu = self.cpu_elsewhere = 0

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.cpu

    def process_time(self):
        return self.cpu + self.cpu_elsewhere

    def sleep(self, seconds):
        self.now += seconds

    def compute(self, seconds):
        self.now += seconds
        self.cpu += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    for module in (admission, deadline):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def server():
    return Admission(16, pool_size=10)


def call(server, tenant, role=Role.MEMBER, is_list=False):
    return server.admit(Caller(tenant, "someone", frozenset({role})), "AnRpc", is_list=is_list)


def take_places(calls, server, tenant, **kind):
    """Begins calls until one is refused, and says how many were not."""
    taken = 0
    with suppress(ApiError):
        while taken < 1000:
            calls.enter_context(call(server, tenant, **kind))
            taken += 1
    return taken


def calls_in_ten_seconds(server, clock, tenant):
    end, count = clock.now + 10, 0
    while clock.now < end:
        with call(server, tenant):
            clock.compute(1 / 32)
        count += 1
    return count


def test_a_tenant_may_fill_the_server_and_others_still_find_room(server):
    for _ in range(2):
        with ExitStack() as calls:
            taken = [take_places(calls, server, tenant) for tenant in "abcdefa"]
        assert taken == [16, 4, 2, 1, 1, 0, 0]


def test_the_reserve_is_not_for_a_server_that_is_evenly_full(server):
    with ExitStack() as calls:
        for tenant in range(16):
            calls.enter_context(call(server, str(tenant)))
        assert take_places(calls, server, "one more") == 0


def test_a_tenant_reads_a_list_for_each_connection_alone_and_two_beside_a_neighbour(server):
    for tenants, lists in (("a", [10]), ("ba", [2, 2])):
        with deadline.within(0), ExitStack() as calls:
            assert [take_places(calls, server, each, is_list=True) for each in tenants] == lists
            assert take_places(calls, server, "a") == 16 - sum(lists)


def test_a_tenant_has_the_whole_processor_alone_and_half_beside_a_neighbour(server, clock):
    with call(server, "*", Role.SERVICE):
        pass
    assert calls_in_ten_seconds(server, clock, "loud") == 320
    with call(server, "quiet"):
        pass
    assert calls_in_ten_seconds(server, clock, "loud") == pytest.approx(160, abs=5)
    clock.sleep(60)
    assert calls_in_ten_seconds(server, clock, "loud") == 320


def test_what_calls_cost_in_other_threads_counts_too(server, clock):
    with call(server, "quiet"):
        pass
    while clock.now < 10:
        with call(server, "loud"):
            clock.compute(0.001)
        clock.now += 0.002
        clock.cpu_elsewhere += 0.002
    assert clock.process_time() == pytest.approx(5, abs=0.3)


def test_a_flood_holds_back_no_call_of_another_tenant(server, clock):
    with call(server, "quiet"):
        pass
    calls_in_ten_seconds(server, clock, "loud")
    before = clock.now
    with ExitStack() as calls:
        for _ in range(8):
            calls.enter_context(call(server, "quiet"))
    assert clock.now == before


def test_a_call_whose_turn_would_come_too_late_is_overloaded_in_time(server, clock):
    with call(server, "quiet"), call(server, "loud"):
        clock.compute(5)
    with deadline.within(2):
        with pytest.raises(ApiError) as error, call(server, "loud"):
            pass
        assert (error.value.reason, deadline.remaining()) == ("OVERLOADED", 1)
    with ExitStack() as calls:
        assert take_places(calls, server, "loud") == 16
