"""Edits that reach the sent message. The receiver's last update is what its room shows."""

import pytest

from tests.support.approval import intercept
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb

PAST_A_LEASE = 31


@pytest.fixture
def world(make_world):
    world = make_world(max_send_tries=3)
    world.community("hikers", 1, update_messages=True)
    return world


@pytest.fixture
def post(world):
    post = world.post()
    world.send()
    return post


def state(world, post):
    number = world.read(post).announcement.update_state
    return pb.UpdateState.Name(number).removeprefix("UPDATE_STATE_")


def texts(receiver):
    return [each.data["text"] for each in receiver.updates()]


def settle(world):
    for _ in range(4):
        world.pass_time(PAST_A_LEASE)
        world.update()
    assert world.update() == 0


def test_edits_in_a_row_make_one_update_with_the_newest_words(world, post, receiver):
    world.edit(post, text="Two")
    world.edit(post, text="Three")
    assert state(world, post) == "PENDING"
    settle(world)
    (update,) = receiver.updates()
    assert (update.data["text"], update.data["revision"]) == ("Three", 3)
    assert state(world, post) == "UPDATED"
    events = world.moderator.ListPostEvents(post_id=post.post_id).events
    assert events[-1].type == pb.POST_EVENT_TYPE_MESSAGE_UPDATED


def test_no_update_is_made_unless_asked_for_or_before_anything_is_out(world, post, receiver):
    unsent = world.edit(world.post(), text="In time")
    world.community("hikers", 2)
    world.edit(post, text="Left alone")
    world.send()
    settle(world)
    assert (texts(receiver), state(world, post), state(world, unsent)) == ([], *["UNSPECIFIED"] * 2)


def test_an_edit_during_the_send_follows_its_receipt(world, receiver):
    post = world.post()
    (attempt,) = world.sender.claim(1)
    world.edit(post, text="Meanwhile")
    assert world.update() == 0
    world.sender.record([world.sender.perform(attempt)])
    assert (world.update(), texts(receiver)) == (1, ["Meanwhile"])


def test_an_edit_during_an_update_waits_its_turn(world, post, receiver, monkeypatch):
    def edit_again():
        world.edit(post, text="Three")
        assert world.update() == 0

    world.edit(post, text="Two")
    intercept(monkeypatch, world.sender.channel.adapter, "update", before=edit_again)
    world.update()
    assert state(world, post) == "PENDING"
    settle(world)
    assert (texts(receiver), state(world, post)) == (["Two", "Three"], "UPDATED")


def test_a_frozen_workers_old_words_are_overwritten(world, post, receiver, monkeypatch):
    def another_worker_takes_over():
        world.edit(post, text="Three")
        settle(world)

    world.edit(post, text="Two")
    intercept(monkeypatch, world.sender.channel.adapter, "update", before=another_worker_takes_over)
    world.update()
    assert texts(receiver)[-1] == "Two"
    settle(world)
    assert texts(receiver)[-1] == "Three"


def test_the_newest_words_are_repeated_when_an_unanswered_update_can_land_no_more(
    world, post, receiver
):
    receiver.script(Response(504))
    world.edit(post, text="Two")
    world.update()
    world.edit(post, text="Three")
    assert (world.update(), world.update(), texts(receiver)) == (1, 0, ["Three"])
    settle(world)
    assert texts(receiver) == ["Three", "Three"]


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (408, 3)])
def test_an_update_that_gives_up_says_so_and_the_next_edit_tries_again(
    world, post, receiver, status, tries
):
    receiver.script(Response(status), times=tries)
    world.edit(post, text="Two")
    settle(world)
    assert (state(world, post), len(receiver.requests)) == ("FAILED", 1 + tries)
    world.edit(post, text="Three")
    assert (world.update(), state(world, post)) == (1, "UPDATED")


def test_a_deletion_calls_off_an_update(world, post, receiver):
    world.edit(post, text="Two")
    world.delete(post)
    settle(world)
    assert (texts(receiver), world.retract(), world.retract()) == ([], 1, 0)


def test_an_update_that_lands_after_the_retraction_is_retracted_too(
    world, post, receiver, monkeypatch
):
    def delete():
        world.delete(post)
        assert world.retract() == 1

    world.edit(post, text="Two")
    intercept(monkeypatch, world.sender.channel.adapter, "update", before=delete)
    world.update()
    settle(world)
    world.retract()
    kinds = [event.type.removeprefix("post.") for event in receiver.events]
    assert kinds == ["announced", "retracted", "updated", "retracted"]


def test_a_system_that_cannot_edit_says_so(world, post, monkeypatch):
    monkeypatch.setattr(world.sender.channel.adapter, "can_update", False)
    world.edit(post, text="Two")
    assert (state(world, post), world.update()) == ("UNSUPPORTED", 0)
