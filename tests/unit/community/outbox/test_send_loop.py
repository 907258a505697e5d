"""A channel's running threads: which outcomes share a commit, and what if it fails."""

from contextlib import contextmanager
from datetime import timedelta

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


@pytest.fixture
def backlog(make_world, monkeypatch):
    """A world whose sends end in pairs, and what starts its worker."""
    background = Background()
    monkeypatch.setattr("community_svc.outbox.send_loop._GATHER_SECONDS", 30)
    world = make_world({"concurrency": 2})
    yield world, lambda: SendLoop(world.sender, world.service.wakeups, 0.05).start(background)
    background.stop(5)


def test_in_a_backlog_receipts_share_a_commit_with_the_next_attempts(backlog):
    world, start_sending = backlog
    posts = [world.post() for _ in range(6)]
    start_sending()
    for post in posts:
        wait_until(world, post, "SENT")

    commits = world.sql(
        """SELECT count(*) FROM post_events WHERE tenant_id = :tenant AND type <> 'SUBMITTED'
           GROUP BY xid ORDER BY xid""",
        tenant=world.tenant.id,
    )
    assert [events for (events,) in commits] == [2, 4, 4, 2]


@pytest.mark.parametrize("fault", ["check_violation", "io_error"])
def test_receipts_are_saved_although_the_claim_beside_them_fails(backlog, receiver, fault):
    world, start_sending = backlog
    *sent, unclaimable = (world.post() for _ in range(3))
    world.sql(f"""
        CREATE FUNCTION {fault}() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE {fault}; END $$;
        CREATE TRIGGER {fault} BEFORE INSERT ON attempts FOR EACH ROW
        WHEN (NEW.post_id = '{unclaimable.post_id}') EXECUTE FUNCTION {fault}()
    """)
    start_sending()

    for post in sent:
        wait_until(world, post, "SENT")
    assert delivery(world.read(unclaimable)) == "QUEUED"
    assert len(receiver.announcements()) == 2


@contextmanager
def sending_without_polls(world):
    """Gives the loop's rests, in seconds."""
    background, loop, rests = Background(), SendLoop(world.sender, world.service.wakeups, 3600), []
    rest = loop._wake.wait
    loop._wake.wait = lambda seconds: rests.append(seconds) or rest(seconds)
    loop.start(background)
    try:
        yield rests
    finally:
        background.stop(5)


@pytest.mark.parametrize("rate", ["rate_per_second", "room_rate_per_second"])
def test_a_backlog_behind_a_rate_waits_for_no_poll(make_world, rate):
    world = make_world({rate: 3})
    posts = [world.post() for _ in range(3)]
    with sending_without_polls(world):
        for post in posts:
            wait_until(world, post, "SENT")


def test_an_idle_channel_rests_until_a_post_comes_and_then_keeps_to_its_rate(make_world):
    world = make_world({"rate_per_second": 10})
    pay = "UPDATE channel_rates SET paid_until = now() + :ahead WHERE channel = :name"
    with sending_without_polls(world) as rests:
        eventually(lambda: rests)
        assert rests[0] == 3600
        world.sql(pay, ahead=timedelta(days=1), name=world.channel)
        post = world.post()
        eventually(lambda: 0.1 in rests)
        assert delivery(world.read(post)) == "QUEUED"
        world.sql(pay, ahead=timedelta(), name=world.channel)
        wait_until(world, post, "SENT")


def test_an_outcome_that_is_set_aside_waits_for_no_poll(world, monkeypatch):
    record = Sender.record

    def busy_once(*_):
        monkeypatch.setattr(Sender, "record", record)
        raise Contention("locked")

    monkeypatch.setattr(Sender, "record", busy_once)
    post = world.post()
    with sending_without_polls(world):
        wait_until(world, post, "SENT")
    assert Sender.record is record
