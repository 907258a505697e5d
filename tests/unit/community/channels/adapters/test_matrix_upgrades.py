"""An upgrade replaces a room by another, and lets only moderators write in the old one."""

from datetime import UTC, datetime

import pytest

from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.fault_proxy import FaultProxy, Refuse


@pytest.fixture
def owner(synapse):
    return synapse.create_user()


@pytest.fixture
def bot(synapse):
    return synapse.create_user()


@pytest.fixture
def room(synapse, owner, bot):
    return synapse.create_room(owner, bot)


@pytest.fixture
def channel(synapse, adapter_from, bot):
    return adapter_from(synapse.toml("room", bot))


@pytest.fixture
def envelope(channel, announcement, room):
    return channel.prepare(announcement(room))


@pytest.mark.parametrize("remedy", ["promote the account", "allow redactions", "remove by hand"])
def test_a_blocked_retraction_says_what_to_do_and_succeeds_once_that_is_done(
    synapse, channel, envelope, room, owner, bot, remedy
):
    message_id = channel.send(envelope).message_id
    synapse.upgrade_room(room, owner)

    outcome = channel.retract(envelope.label, message_id)
    assert outcome == Refused(outcome.detail, retryable=False)
    assert "was upgraded; make the account a moderator" in outcome.detail
    assert len(synapse.messages(room, owner)) == 1

    if remedy == "promote the account":
        synapse.set_power_level(room, owner, 50, of=bot)
    elif remedy == "allow redactions":
        synapse.set_power_level(room, owner, 0, for_event="m.room.redaction")
    else:
        synapse.redact(room, owner, message_id)
    assert isinstance(channel.retract(envelope.label, message_id), Delivered)
    assert synapse.messages(room, owner) == []


def test_a_room_that_allowed_redactions_before_its_upgrade_still_does(
    synapse, channel, envelope, room, owner
):
    synapse.set_power_level(room, owner, 0, for_event="m.room.redaction")
    message_id = channel.send(envelope).message_id
    synapse.upgrade_room(room, owner)
    assert isinstance(channel.retract(envelope.label, message_id), Delivered)
    assert synapse.messages(room, owner) == []


def test_a_room_that_forbids_redactions_is_not_called_upgraded(
    synapse, channel, envelope, room, owner
):
    synapse.set_power_level(room, owner, 50, for_event="m.room.redaction")
    outcome = channel.retract(envelope.label, channel.send(envelope).message_id)
    assert outcome == Refused(outcome.detail, retryable=False)
    assert "may not redact" in outcome.detail


def test_a_blocked_retraction_waits_for_a_message_that_cannot_be_read_just_now(
    synapse, adapter_from, envelope, room, owner, bot
):
    with FaultProxy(synapse.url) as proxy:
        channel = adapter_from(synapse.toml("room", bot, url=proxy.url))
        message_id = channel.send(envelope).message_id
        synapse.upgrade_room(room, owner)
        proxy.inject(Refuse(502), when=lambda request: "/event/" in request.target)
        assert isinstance(channel.retract(envelope.label, message_id), Uncertain)


@pytest.mark.parametrize("level", [0, 50], ids=["a member", "a moderator"])
def test_nothing_new_is_announced_in_a_room_that_its_members_have_left_behind(
    synapse, channel, announcement, room, owner, bot, level
):
    synapse.set_power_level(room, owner, level, of=bot)
    synapse.upgrade_room(room, owner)
    outcome = channel.prepare(announcement(room))
    assert isinstance(outcome, Refused)
    assert not outcome.retryable
    assert "was upgraded; join the account to the new room" in outcome.detail


@pytest.mark.parametrize("landed", [True, False], ids=["landed", "lost"])
def test_a_resend_and_a_look_up_stay_in_the_room_of_the_first_attempt(
    synapse, channel, envelope, room, owner, landed
):
    receipt = channel.send(envelope) if landed else None
    new_room = synapse.upgrade_room(room, owner)

    assert channel.send(envelope) == (receipt or Refused("HTTP 403 M_FORBIDDEN", False))
    found = channel.look_up(envelope.label, datetime.now(UTC))
    assert found == (receipt or Uncertain("not found in the room's history"))
    assert len(synapse.messages(room, owner)) == landed
    assert synapse.messages(new_room, owner) == []
