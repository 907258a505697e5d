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


def test_a_freed_slot_goes_to_the_tenant_that_holds_the_fewest():
    slots = FairSemaphore(2)
    assert slots.acquire(0, "loud")
    assert slots.acquire(0, "loud")
    with ThreadPoolExecutor(2) as pool:
        loud = pool.submit(slots.acquire, 120, "loud")
        eventually(lambda: len(slots._line) == 1)
        quiet = pool.submit(slots.acquire, 120, "quiet")
        eventually(lambda: len(slots._line) == 2)
        slots.release("loud")
        assert quiet.result()
        assert not loud.done()
        slots.release("quiet")
        assert loud.result()


def test_a_tenant_at_its_limit_waits_for_a_slot_of_its_own():
    slots = FairSemaphore(2)
    assert slots.acquire(0, "loud", at_most=1)
    with ThreadPoolExecutor(1) as pool:
        loud = pool.submit(slots.acquire, 120, "loud", at_most=1)
        eventually(lambda: slots._line)
        for _ in range(2):
            assert slots.acquire(0, "quiet")
            slots.release("quiet")
        slots.release("loud")
        assert loud.result()
