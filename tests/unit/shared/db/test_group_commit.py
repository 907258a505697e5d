import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.db.group_commit import GroupCommit
from shared.errors import Outage
from shared.process import deadline
from tests.support.waiting import eventually


class Doubler:
    """Its first batch lasts until `go` is set, so that later callers gather."""

    def __init__(self, pool):
        self.seen, self.go, self._pool = [], threading.Event(), pool
        self.batches = GroupCommit(self._run, timeout_seconds=60)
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


def test_an_item_whose_caller_gave_up_is_not_run(doubler):
    with deadline.within(0.01), pytest.raises(Outage):
        doubler.batches.submit(1)
    assert [call.result() for call in doubler.gather(2)] == [4]
    assert doubler.seen == [[0], [2]]
