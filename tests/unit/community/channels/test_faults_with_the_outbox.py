"""The faults in which an adapter has a part, on every kind, with the real outbox and Postgres."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from community_svc.channels.config import KINDS
from tests.support.calls import Refusal, new_id
from tests.support.chat_systems import SYSTEMS
from tests.support.community_world import delivery, running_world
from tests.support.fault_proxy import BadGateway, FaultProxy, HangUp, Hold, Refuse, Swallow
from waybill.v1 import community_post_pb2 as pb

UNPACED = {"rate_per_second": 1e6, "room_rate_per_second": 1e6}
A_DAY = 86_400


@pytest.fixture(params=KINDS)
def system(request):
    return SYSTEMS[request.param](request)


@pytest.fixture
def proxy(system):
    with FaultProxy(system.url) as server:
        yield server


@pytest.fixture
def world(migrated, system, proxy, tmp_path):
    name, config = f"chat-{new_id()[:8]}", tmp_path / "channels.toml"
    config.write_text(system.toml(name, url=proxy.url, **UNPACED))
    with running_world(migrated, name, config) as world:
        terms = {"allow_text_only": True, "update_messages": True}
        world.community("hikers", 1, destination=system.destination, **terms)
        world.can_look_up = world.sender.channel.adapter.can_look_up
        yield world


def tried(world, proxy, fault):
    """A post whose first attempt met the fault."""
    proxy.inject(fault)
    post = world.post_of([])
    assert world.send() == 1
    return post


def texts(system):
    return [text for _, text in system.visible()]


def accept_the_risk(actor, post):
    actor.RetryAnnouncement(post_id=post.post_id, accept_duplicate_risk=True, expected_attempts=1)


@pytest.mark.parametrize("fault", [HangUp, BadGateway])
def test_a_lost_receipt_is_never_resent_once_the_window_has_closed(world, system, proxy, fault):
    post = tried(world, proxy, fault())
    assert delivery(world.read(post)) == "UNKNOWN"
    world.pass_time(A_DAY)
    world.send()
    world.look_up()
    assert delivery(world.read(post)) == ("SENT" if world.can_look_up else "UNKNOWN")
    assert (len(proxy.sends), texts(system)) == (1, ["On the summit"])


def test_a_receipt_that_comes_after_the_lease_and_a_look_up_still_counts(world, system, proxy):
    hold, post = proxy.inject(Hold()), world.post_of([])
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(world.send)
        hold.wait_until_reached()
        world.pass_time(A_DAY)
        world.service.recover_lapsed()
        world.look_up()
        world.send()
        assert delivery(world.read(post)) == "UNKNOWN"
        hold.release()
        sending.result()
    assert delivery(world.read(post)) == "SENT"
    assert (len(proxy.sends), texts(system)) == (1, ["On the summit"])


def test_a_rate_limit_on_the_resend_leaves_the_doubt(world, system, proxy):
    post = tried(world, proxy, HangUp())
    proxy.inject(system.slow_down)
    accept_the_risk(world.moderator, post)
    world.send()
    assert (delivery(world.read(post)), len(proxy.sends)) == ("UNKNOWN", 2)


def test_two_moderators_who_accept_the_risk_cause_one_resend(world, system, proxy):
    post = tried(world, proxy, Swallow())
    for moderator in (world.moderator, world.tenant.actor("moderator")):
        with suppress(Refusal):
            accept_the_risk(moderator, post)
        world.send()
    assert (len(proxy.sends), texts(system)) == (2, ["On the summit"])


def test_a_post_deleted_in_doubt_is_retracted_once_its_message_is_known(world, system, proxy):
    post = tried(world, proxy, HangUp())
    [(message_id, _)] = system.visible()
    world.delete(post)
    if world.can_look_up:
        world.look_up()
    else:
        world.moderator.ResolveAnnouncement(
            post_id=post.post_id,
            expected_attempts=1,
            resolution="RESOLUTION_FOUND",
            message_id=message_id,
        )
    world.retract()
    assert world.read(post).announcement.retraction_state == pb.RETRACTION_STATE_RETRACTED
    assert system.visible() == []


def test_the_retry_after_a_refusal_carries_the_edited_caption(world, system, proxy):
    post = tried(world, proxy, system.slow_down)
    world.edit(post, text="In the valley")
    world.pass_time(A_DAY)
    world.send()
    assert texts(system) == ["In the valley"]


def test_an_edit_whose_reply_is_lost_still_ends_on_the_newest_caption(world, system, proxy):
    post = world.post_of([])
    world.send()
    proxy.inject(HangUp(), when=lambda request: b"valley" in request.body)
    for text in ("In the valley", "At the hut"):
        world.edit(post, text=text)
        world.update()
        world.pass_time(A_DAY)
    world.update()
    assert texts(system) == ["At the hut"]


def test_an_error_text_that_cannot_be_stored_does_not_lose_the_outcome(world, proxy):
    words = dict.fromkeys(["error", "errcode", "description", "message", "ErrorInfo"], "\0\ud800")
    post = tried(world, proxy, Refuse(400, words | {"ok": False, "code": 0}))
    [attempt] = world.attempts(post)
    assert attempt.HasField("end_time")
    assert attempt.detail in ("HTTP 400", "HTTP 400 code 0")
