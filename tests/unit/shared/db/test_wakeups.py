"""Wake-ups between processes, on real Postgres. Polling is an hour apart, so it never helps."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Event
from uuid import uuid4

import pytest

from community_svc.db.post_writer import wakeup_key
from community_svc.domain.routes import Route
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.process.background import Background
from tests.support.community_world import community_settings
from tests.support.waiting import eventually

PATIENCE = 60


@pytest.fixture
def process(servers):
    """Each call gives the wake-ups of one more process, once it listens."""
    settings = community_settings(servers).model_copy(update={"poll_seconds": 3600})

    def start():
        wakeups = Wakeups(
            cleanup.enter_context(closing(Database(settings, "community"))), "community", settings
        )
        background = Background()
        cleanup.callback(background.stop, PATIENCE)
        wakeups.start(background)
        eventually(lambda: wakeups._listener._bell)
        return wakeups

    with ExitStack() as cleanup:
        yield start


def woken(event):
    was_set = event.wait(PATIENCE)
    event.clear()
    return was_set


def test_a_process_hears_only_what_it_waits_for(process, monkeypatch):
    sender, waiter, changed = process(), process(), Event()
    own, heard, wake = uuid4(), [], waiter._listener._wake
    with waiter.subscribe(own, changed):
        assert woken(changed)
        monkeypatch.setattr(waiter._listener, "_wake", lambda it: (heard.extend(it), wake(it)))
        sender.send(*(uuid4() for _ in range(500)))
        eventually(lambda: not sender._unsent)
        sender.send(own)
        assert woken(changed)

    assert heard == [f"community:{own}"]


@pytest.mark.parametrize("route", Route)
def test_a_channel_with_the_longest_name_is_woken(process, route):
    wakeups, changed, key = process(), Event(), wakeup_key(route, "频道" * 50)
    with wakeups.subscribe(key, changed):
        assert woken(changed)
        wakeups.send(key)
        assert woken(changed)


def test_what_nobody_waits_for_any_more_is_no_longer_listened_to(process):
    wakeups = process()
    for key in range(20):
        with wakeups.subscribe(key, changed := Event()):
            assert woken(changed)

    assert wakeups._listener._heard == {"community:19"}


def test_no_change_slips_between_a_read_and_the_start_of_listening(process):
    sender, waiter, changed = process(), process(), set()

    def change(key):
        changed.add(key)
        sender.send(key)

    def wait(number):
        def read():
            found = key in changed
            change(key)
            return found

        key = f"key-{number}"
        return waiter.wait_for(key, False, read, bool, 3600)

    with ThreadPoolExecutor(8) as pool:
        try:
            assert all(pool.map(wait, range(100), timeout=PATIENCE))
        finally:
            waiter.end_waits()


def test_listening_goes_on_after_the_connection_is_lost(process):
    wakeups, changed = process(), Event()
    with wakeups.subscribe(key := uuid4(), changed):
        assert woken(changed)
        ended = wakeups._db.fetch(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = %(query)s",
            {"query": f'LISTEN "community:{key}"'},
        )
        assert len(ended) == 1
        assert woken(changed)
        eventually(lambda: wakeups._listener._heard)
        changed.clear()
        wakeups.send(key)
        assert woken(changed)
