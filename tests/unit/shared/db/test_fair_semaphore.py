from concurrent.futures import ThreadPoolExecutor

from shared.db.fair_semaphore import FairSemaphore
from tests.support.waiting import eventually


def test_a_freed_slot_goes_to_the_longest_waiter_and_not_to_a_newcomer():
    slots = FairSemaphore(1)
    assert slots.acquire(0)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(slots.acquire, 120)
        eventually(lambda: len(slots._line) == 1)
        second = pool.submit(slots.acquire, 120)
        eventually(lambda: len(slots._line) == 2)
        slots.release()
        assert not slots.acquire(0)
        assert first.result()
        assert not second.done()
        slots.release()
        assert second.result()


def test_a_waiter_that_gave_up_takes_no_slot_with_it():
    slots = FairSemaphore(1)
    assert slots.acquire(0)
    assert not slots.acquire(0.01)
    slots.release()
    assert slots.acquire(0)
    assert not slots.acquire(0)
