import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from shared.db import group_commit
from shared.db.group_commit import GroupCommit
from shared.errors import Contention, Outage
from shared.process import deadline, tenancy
from tests.support.waiting import eventually

HEALTHY = SimpleNamespace(timeout_seconds=60, out_of_time=lambda: Contention("no free connection"))


class Doubler:
    """Its first batch lasts until `go` is set, so that later callers gather."""

    def __init__(self, pool):
        self.seen, self.go, self._pool = [], threading.Event(), pool
        self.batches = GroupCommit(self._run, HEALTHY)
        pool.submit(self.batches.submit, 0)
        eventually(lambda: self.seen)

    def _run(self, items):
        self.seen.append(items)
        self.go.wait()
        if "down" in items:
            raise Outage("database")
        return [item * 2 for item in items]

    def gather(self, *items):
        calls = []
        for item in items:
            calls.append(self._pool.submit(self.batches.submit, item))
            eventually(lambda: self.batches._next and self.batches._next[-1].item == item)  # noqa: B023
        self.go.set()
        return calls


@pytest.fixture
def doubler():
    with ThreadPoolExecutor(8) as pool:
        running = Doubler(pool)
        yield running
        running.go.set()


def test_callers_who_arrive_during_a_batch_share_the_next(doubler):
    assert [call.result() for call in doubler.gather(1, 2, 3)] == [2, 4, 6]
    assert doubler.seen == [[0], [1, 2, 3]]


def test_a_bad_item_fails_alone(doubler):
    first, bad, last = doubler.gather(1, None, 3)
    assert (first.result(), type(bad.exception()), last.result()) == (2, TypeError, 6)


def test_an_outage_fails_the_batch_and_nothing_is_run_again(doubler):
    assert [type(call.exception()) for call in doubler.gather(1, "down")] == [Outage, Outage]
    assert doubler.seen == [[0], [1, "down"]]


def test_an_item_whose_caller_gave_up_is_not_run_and_is_no_outage(doubler):
    with deadline.within(0.01), pytest.raises(Contention):
        doubler.batches.submit(1)
    assert [call.result() for call in doubler.gather(2)] == [4]
    assert doubler.seen == [[0], [2]]


def test_another_tenant_does_not_wait_for_a_crowds_batch_to_fill(doubler, monkeypatch):
    # Each run seems to take an hour, and so would the rest that follows it.
    clock = itertools.count(step=3600)
    monkeypatch.setattr(group_commit, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(group_commit, "_LONGEST_REST_SECONDS", 3600)
    assert [call.result() for call in doubler.gather(1, 2)] == [2, 4]
    (of_the_crowd,) = doubler.gather(3)

    with tenancy.acting_for("another", has_neighbours=True):
        assert doubler.batches.submit(4) == 8

    assert (of_the_crowd.result(), doubler.seen[-1]) == (6, [3, 4])
    with tenancy.acting_for("a third", has_neighbours=True):
        assert doubler.batches.submit(5) == 10
