"""A running stack announces one post in several rooms, and each room has a fate of its own."""

import pytest

from tests.support.calls import new_id
from tests.support.deployment import upload
from tests.support.fault_proxy import FaultProxy, Hold, Stall, is_send
from tests.support.loopback_http import Response
from tests.support.make_media import photo
from tests.support.posting import CAPTION, Club, drill_stack, states
from tests.support.stack import run_waybill
from tests.support.synapse import Synapse
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.client import Client, DeliveryUnknownError, Draft, VersionConflictError
from waybill.v1 import community_post_pb2 as pb

WORKER = "community_worker"
ALT_TEXTS = ["A cairn", "A ridge", "A hut"]
EDITED = "Back in the valley"
# A send that hangs must outlast what the other rooms do meanwhile.
PATIENT = {"WAYBILL_SEND_TIMEOUT_SECONDS": 12, "WAYBILL_LEASE_SECONDS": 13}


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as running:
        running.bot, running.member = running.create_user(), running.create_user()
        with FaultProxy(running.url) as running.proxy:
            yield running


@pytest.fixture(scope="module")
def steady():
    with WebhookReceiver() as running:
        yield running


@pytest.fixture(scope="module")
def hanging():
    with WebhookReceiver() as running, FaultProxy(running.url) as running.proxy:
        yield running


@pytest.fixture(scope="module")
def running(synapse, steady, hanging):
    config = [
        synapse.toml("matrix", user=synapse.bot, url=synapse.proxy.url),
        steady.toml("steady"),
        hanging.toml("hanging", url=hanging.proxy.url),
    ]
    with drill_stack("".join(config), **PATIENT) as stack:
        yield stack


@pytest.fixture
def stack(running, synapse, hanging):
    yield running
    synapse.proxy.heal()
    hanging.proxy.heal()


def until_rooms(club, post, field, *wanted):
    """The post, once this field of its announcements has these values, in order."""
    names = pb.Announcement.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number

    def rooms():
        found = (names[getattr(each, field)].name for each in club.read(post).announcements)
        return tuple(name.partition("_STATE_")[2] for name in found)

    try:
        eventually(lambda: rooms() == wanted, timeout=60, interval=0.1)
    except AssertionError:
        raise AssertionError(f"never {wanted}:\n{club.read(post)}") from None
    return club.read(post)


def told(receiver, post):
    """All that a receiver was told of a post. It drops no duplicates."""
    return [
        (event.type, event.data.get("text"))
        for event in receiver.events
        if event.data["post_id"] == post.post_id
    ]


def test_each_room_ends_with_what_it_should_through_a_hang_a_kill_an_edit_and_a_rejection(
    stack, synapse, steady, hanging
):
    room = synapse.create_room(synapse.bot, synapse.member)
    mirrors = [{"channel": name, "destination": "photos"} for name in ("steady", "hanging")]
    club = Club(stack.tenant(), "matrix", room, mirrors=mirrors, update_messages=True)
    files = [upload(club.author, photo((64 + number, 48))) for number in range(3)]
    stalls = [system.proxy.inject(Stall()) for system in (synapse, hanging)]

    post = club.author.SubmitPost(
        operation_id=new_id(),
        community_id=club.id,
        text=CAPTION,
        has_posting_rights=True,
        attachments=[
            {"media_id": media.media_id, "alt_text": alt_text}
            for media, alt_text in zip(files, ALT_TEXTS, strict=True)
        ],
    ).post

    # Two rooms have the message, and the worker dies without their receipts.
    for stall in stalls:
        stall.wait_until_accepted()
    until_rooms(club, post, "state", "SENDING", "SENT", "SENDING")
    stack.restart(WORKER)
    post = until_rooms(club, post, "state", "SENT", "SENT", "UNKNOWN")
    in_matrix, _, in_doubt = post.announcements
    assert post.receipt.announcement_id == in_doubt.announcement_id
    ((event_id, first),) = synapse.shown(room, synapse.member).items()
    assert (event_id, first["msgtype"]) == (in_matrix.message_id, "m.image")
    assert first["body"].startswith(CAPTION)
    assert "2 more" in first["body"]

    # The edit reaches the room in doubt only when someone has seen the message there.
    club.author.EditPost(
        operation_id=new_id(), post_id=post.post_id, expected_version=post.version, text=EDITED
    )
    until_rooms(club, post, "update_state", "UPDATED", "UPDATED", "PENDING")
    edited = first | {"body": first["body"].replace(CAPTION, EDITED)}
    assert synapse.shown(room, synapse.member) == {event_id: edited}
    assert told(hanging, post) == [("post.announced", CAPTION)]
    club.moderator.ResolveAnnouncement(
        post_id=post.post_id,
        announcement_id=in_doubt.announcement_id,
        expected_attempts=in_doubt.attempts,
        resolution="RESOLUTION_FOUND",
        message_id=hanging.announcements(post_id=post.post_id)[0].message_id,
    )
    until_rooms(club, post, "update_state", "UPDATED", "UPDATED", "UPDATED")

    club.take_media_away(files[1], "MEDIA_REJECTED")
    post = until_rooms(club, post, "retraction_state", "RETRACTED", "RETRACTED", "RETRACTED")
    assert states(post) >= {"BLOCKED", "MEDIA_REJECTED"}
    assert [each.attempts for each in post.announcements] == [1, 1, 1]

    later = club.post(text="A later post")
    later = until_rooms(club, later, "state", "SENT", "SENT", "SENT")
    *redacted, last = synapse.messages(room, synapse.member, with_redacted=True)
    assert [event["content"] for event in redacted] == [{}, {}], "the message and its one edit"
    assert last["event_id"] == later.announcement.message_id
    assert sum(post.post_id.encode() in request.body for request in synapse.proxy.sends) == 1
    for receiver in (steady, hanging):
        assert told(receiver, post) == [
            ("post.announced", CAPTION),
            ("post.updated", EDITED),
            ("post.retracted", None),
        ]
        announced, updated, retracted = (
            event for event in receiver.events if event.data["post_id"] == post.post_id
        )
        assert [file["alt_text"] for file in announced.data["attachments"]] == ALT_TEXTS
        assert updated.data["revision"] == 2
        assert updated.data["message_id"] == retracted.data["message_id"] == announced.message_id


@pytest.mark.parametrize("channel", ["steady", "hanging"], ids=["another channel", "the same one"])
def test_a_dead_room_holds_up_no_other(stack, steady, hanging, channel):
    dead, alive = new_id(), new_id()
    mirrors = [{"channel": channel, "destination": alive}]
    steady = steady if channel == "steady" else hanging
    club = Club(stack.tenant(), "hanging", dead, mirrors=mirrors, allow_text_only=True)
    hold = hanging.proxy.inject(
        Hold(), times=None, when=lambda request: is_send(request) and dead.encode() in request.body
    )

    # More than a worker sends to one channel at a time.
    posts = [
        club.author.SubmitPost(operation_id=new_id(), community_id=club.id, text=CAPTION).post
        for _ in range(40)
    ]

    hold.wait_until_reached()
    eventually(lambda: len(steady.announcements(destination=alive)) >= len(posts), timeout=120)
    # Had the other room waited for even one send to time out, that one would be UNKNOWN.
    assert not club.moderator.ListPosts(delivery_states=["DELIVERY_STATE_UNKNOWN"]).posts
    assert not hanging.announcements(destination=dead)

    hold.release()
    for post in posts:
        until_rooms(club, post, "state", "SENT", "SENT")
    for where, room in ((hanging, dead), (steady, alive)):
        received = [event.data["post_id"] for event in where.announcements(destination=room)]
        assert sorted(received) == sorted(post.post_id for post in posts)


def test_a_draft_sends_again_to_one_room_and_accepts_only_the_risk_that_it_saw(
    stack, steady, hanging
):
    mirrors = [{"channel": "hanging", "destination": "photos"}]
    club = Club(stack.tenant(), "steady", mirrors=mirrors, allow_text_only=True)
    steady.script(Response(403))
    hanging.script(Response(502), times=2)
    draft = Draft(club.id, text=CAPTION, attachments=[])

    with Client(community=stack.community, token=club.author.token) as client:
        post = draft.submit(client, wait=30)
        refused, _ = until_rooms(club, post, "state", "FAILED", "UNKNOWN").announcements
        outdated = Draft.from_json(draft.to_json())

        draft.retry_announcement(client, refused.announcement_id, wait=30)
        until_rooms(club, post, "state", "SENT", "UNKNOWN")
        with pytest.raises(DeliveryUnknownError):
            draft.retry_announcement(client)
        draft.retry_announcement(client, accept_duplicate_risk=True, wait=30)
        with pytest.raises(VersionConflictError):
            outdated.retry_announcement(
                client, post.announcements[1].announcement_id, accept_duplicate_risk=True
            )
        draft.retry_announcement(client, accept_duplicate_risk=True, wait=30)

    assert [each.attempts for each in draft.post.announcements] == [2, 3]
    assert told(steady, post) == told(hanging, post) == [("post.announced", CAPTION)]


def test_the_command_names_the_room_that_refused_and_sends_there_again(stack, steady, hanging):
    mirrors = [{"channel": "hanging", "destination": "photos"}]
    club = Club(stack.tenant(), "steady", mirrors=mirrors, allow_text_only=True)
    command = ("upload", "--data-dir", stack.data_dir, "--post", club.id, "--text", CAPTION)
    hanging.script(Response(403))

    failed = run_waybill(*command, WAYBILL_TOKEN=club.author.token)
    announcement_id, *outcome = failed.stdout.splitlines()[-1].split("  ")
    retried = run_waybill(*command, "--retry", announcement_id, WAYBILL_TOKEN=club.author.token)

    assert (failed.returncode, outcome) == (1, ["FAILED", "hanging photos"])
    assert retried.returncode == 0
    (post,) = club.author.ListPosts().posts
    assert told(steady, post) == told(hanging, post) == [("post.announced", CAPTION)]
