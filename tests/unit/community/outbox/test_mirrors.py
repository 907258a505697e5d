"""One post in several rooms, where each announcement has a fate of its own."""

from datetime import UTC, datetime

import psycopg
import pytest
import sqlalchemy as sa

from tests.support.calls import new_id, refused
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture
def world(make_world):
    """Posts go to "hikers" and "annex" on the world's channel, and to "hikers" on another."""
    world = make_world()
    world.other = f"{world.channel}-other"
    world.mirrors = [
        {"channel": world.other, "destination": "hikers"},
        {"channel": world.channel, "destination": "annex"},
    ]
    world.community("hikers", 1, mirrors=world.mirrors)
    return world


def send_other(world):
    sender = world.service.sender(world.other)
    sender.record([sender.perform(each) for each in sender.claim(16)])


def deliveries(world, post):
    names = (pb.DeliveryState.Name(each.state) for each in world.read(post).announcements)
    return [name.removeprefix("DELIVERY_STATE_") for name in names]


def test_each_room_gets_one_message_under_a_key_of_its_own(world, receiver):
    post = world.post()
    assert (world.send(), deliveries(world, post)) == (2, ["SENT", "QUEUED", "SENT"])
    send_other(world)

    rooms = sorted(each.data["destination"] for each in receiver.announcements())
    assert rooms == ["annex", "hikers", "hikers"]
    assert len({each.webhook_id for each in receiver.announcements()}) == 3
    now = world.read(post)
    assert now.announcement == now.announcements[0]
    assert [(a.channel, a.destination) for a in now.announcements[1:]] == [
        tuple(mirror.values()) for mirror in world.mirrors
    ]
    events = world.moderator.ListPostEvents(post_id=post.post_id).events
    assert [event.sequence for event in events] == list(range(1, 8))
    ended = [e.announcement_id for e in events if e.type == pb.POST_EVENT_TYPE_ATTEMPT_ENDED]
    assert sorted(ended) == sorted(each.announcement_id for each in now.announcements)
    assert not world.member.GetPost(post_id=post.post_id).post.announcements


def test_a_doubt_in_one_room_is_shown_found_and_settled_alone(world, receiver):
    post = world.post()
    world.send()
    receiver.script(Response(502))
    send_other(world)
    doubted = {"post_id": post.post_id, "announcement_id": post.announcements[1].announcement_id}

    receipt = world.read(post).receipt
    assert receipt.next_action == pb.NEXT_ACTION_CHECK_CHANNEL
    assert receipt.announcement_id == doubted["announcement_id"]
    for channel, count in (("", 1), (world.other, 1), (world.channel, 0)):
        unknown = {"delivery_states": ["DELIVERY_STATE_UNKNOWN"], "channel": channel}
        assert len(world.moderator.ListPosts(**unknown).posts) == count
    (attempt,) = world.moderator.ListAnnouncementAttempts(**doubted).attempts
    assert (attempt.channel, attempt.detail) == (world.other, "HTTP 502")
    with refused("DELIVERY_UNKNOWN"):
        world.author.RetryAnnouncement(**doubted)
    decision = {"expected_attempts": 1, "resolution": "RESOLUTION_NOT_FOUND"}
    with refused("INVALID_TRANSITION"):
        world.moderator.ResolveAnnouncement(post_id=post.post_id, **decision)
    with refused("ANNOUNCEMENT_NOT_FOUND"):
        world.moderator.ResolveAnnouncement(**doubted | {"announcement_id": new_id()}, **decision)

    world.moderator.ResolveAnnouncement(**doubted, **decision)

    assert (deliveries(world, post), world.send()) == (["SENT", "QUEUED", "SENT"], 0)


def test_a_batch_counts_and_queues_announcements(world, receiver):
    post = world.post()
    receiver.script(Response(403), times=3)
    world.send()
    send_other(world)
    batch = {"channel": world.channel, "end_time": datetime.now(UTC)}
    assert world.operator.BatchRetryAnnouncements(**batch).failed_count == 2
    assert deliveries(world, post) == ["QUEUED", "FAILED", "QUEUED"]


def test_hiding_retracts_what_is_out_and_restoring_sends_only_what_was_not(world, receiver):
    post = world.post()
    world.send()
    world.moderate(post, "HIDE")
    assert (deliveries(world, post), world.retract()) == (["SENT", "CANCELLED", "SENT"], 2)
    assert {each.data["announcement_id"] for each in receiver.retractions()} == {
        each.webhook_id for each in receiver.announcements()
    }
    world.moderate(post, "RESTORE")
    assert (deliveries(world, post), world.send()) == (["SENT", "QUEUED", "SENT"], 0)


def test_new_mirrors_are_for_later_posts_and_a_move_never_doubles_a_room(world, receiver):
    earlier = world.post()
    world.community("hikers", 2, destination="annex")
    later = world.post()
    world.send()
    for post, rooms in ((earlier, ["annex", "hikers"]), (later, ["annex"])):
        arrived = receiver.announcements(post_id=post.post_id)
        assert sorted(each.data["destination"] for each in arrived) == rooms


def test_mirrors_are_checked(world):
    def put(*mirrors):
        with refused("INVALID_ARGUMENT") as error:
            world.community("new", mirrors=mirrors)
        return list(error.value.violations)

    own = {"channel": world.channel, "destination": "new"}
    many = [own | {"destination": str(number)} for number in range(10)]
    assert put(own) == put(many[0], many[0]) == put(*many) == ["community.mirrors"]
    assert put(many[0], own | {"channel": "typo"}) == ["community.mirrors[1].channel"]
    assert len(world.community("new", mirrors=many[:9]).mirrors) == 9
    assert world.community("new", mirrors=many[:9]).version == 1


def test_postgres_itself_refuses_a_due_announcement_of_a_post_that_is_not_visible(world):
    hide = "UPDATE posts SET content_state = 'PENDING_APPROVAL' WHERE post_id = :id"
    with pytest.raises(sa.exc.IntegrityError) as error:
        world.sql(hide, id=world.post().post_id)
    assert isinstance(error.value.orig, psycopg.errors.ForeignKeyViolation)
