"""A channel's running threads, when one outcome cannot be saved."""

import pytest

from community_svc.outbox.send_loop import SendLoop
from community_svc.outbox.sender import Sender
from shared.errors import Contention
from shared.process.background import Background
from tests.support.approval import intercept
from tests.support.community_world import delivery
from tests.support.loopback_http import Response
from tests.support.waiting import eventually


@pytest.fixture
def world(make_world):
    """With a single slot, so that an outcome which kept it would stop everything."""
    return make_world({"concurrency": 1})


@pytest.fixture
def start_sending(world):
    background = Background()
    yield lambda: SendLoop(world.sender, world.service.wakeups, 0.05).start(background)
    background.stop(5)


def wait_until(world, post, state):
    eventually(lambda: delivery(world.read(post)) == state)


def test_an_outcome_that_postgres_refuses_costs_only_its_own_post(world, receiver, start_sending):
    bad = world.post()
    check = f"CHECK (post_id <> '{bad.post_id}' OR outcome IS NULL)"
    world.sql(f"ALTER TABLE attempts ADD {check}")
    start_sending()
    eventually(receiver.announcements)

    wait_until(world, world.post(), "SENT")

    world.pass_time(31)
    world.service.recover_lapsed()
    assert delivery(world.read(bad)) == "UNKNOWN"
    assert len(receiver.announcements(post_id=bad.post_id)) == 1


def test_an_outcome_waits_for_a_locked_post_while_others_go_on(world, start_sending, monkeypatch):
    stuck = world.post()
    with world.service.db.open() as other_session, other_session.transaction():
        other_session.execute("SET LOCAL idle_in_transaction_session_timeout = 0")

        def lock_it():
            other_session.execute(
                "SELECT FROM posts WHERE post_id = %s FOR UPDATE", [stuck.post_id]
            )

        intercept(monkeypatch, world.sender.channel.adapter, "send", after=lock_it)
        start_sending()
        wait_until(world, stuck, "SENDING")

        wait_until(world, world.post(), "SENT")

    wait_until(world, stuck, "SENT")


def test_a_doubt_that_waits_to_be_saved_keeps_its_slot(world, receiver, start_sending, monkeypatch):
    tries, record = [], Sender.record

    def busy_at_first(sender, ended):
        tries.append(len(receiver.requests))
        if len(tries) <= 2:
            raise Contention("lock timeout")
        record(sender, ended)

    monkeypatch.setattr(Sender, "record", busy_at_first)
    receiver.script(Response(502))
    doubted, later = world.post(), world.post()
    start_sending()

    wait_until(world, later, "SENT")
    assert (tries[:3], delivery(world.read(doubted))) == ([1, 1, 1], "UNKNOWN")
