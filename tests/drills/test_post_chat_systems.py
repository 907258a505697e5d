"""A running stack announces in a real Synapse and in the stand-in for Tencent Cloud Chat."""

import json
from functools import partial
from urllib.parse import parse_qs, quote, urlsplit

import psycopg
import pytest
import urllib3

from tests.support.fault_proxy import BadGateway, FaultProxy, HangUp, Hold, Refuse, Swallow, is_send
from tests.support.posting import ALT_TEXT, CAPTION, Club, drill_stack, states
from tests.support.synapse import Synapse
from tests.support.tencent_server import DUPLICATE_ANSWERS, SECOND_RECALL_CODES, TencentServer
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.v1 import community_post_pb2 as pb

WORKER = "community_worker"
LINK = "https://club.example/posts/{post_id}"


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as running:
        running.bot, running.member = running.create_user(), running.create_user()
        with FaultProxy(running.url) as running.proxy:
            yield running


@pytest.fixture(scope="module")
def tencent():
    with TencentServer() as running, FaultProxy(running.url) as running.proxy:
        yield running


@pytest.fixture(scope="module")
def receiver():
    with WebhookReceiver() as running, FaultProxy(running.url) as running.proxy:
        yield running


@pytest.fixture(scope="module")
def running(synapse, tencent, receiver):
    matrix = {"user": synapse.bot, "url": synapse.proxy.url}
    config = [
        synapse.toml("matrix", **matrix),
        synapse.toml("matrix-with-window", **matrix, dedupe_window_seconds=86400),
        tencent.toml("tencent", url=tencent.proxy.url),
        tencent.toml("tencent-with-window", url=tencent.proxy.url, dedupe_window_seconds=300),
        receiver.toml("hook", url=receiver.proxy.url),
    ]
    with drill_stack("".join(config), WAYBILL_LOG_LEVEL="DEBUG") as stack:
        yield stack


@pytest.fixture
def stack(running, synapse, tencent, receiver):
    yield running
    for system in (synapse, tencent, receiver):
        system.proxy.heal()


@pytest.fixture
def in_room(stack, synapse):
    def club(channel="matrix"):
        room = synapse.create_room(synapse.bot, synapse.member)
        return Club(stack.tenant(), channel, room, post_url_template=LINK)

    return club


@pytest.fixture
def in_group(stack, tencent, monkeypatch):
    """Takes the side that the server is on in what Tencent does not document."""

    def club(channel="tencent", **behaviour):
        for name, value in behaviour.items():
            monkeypatch.setattr(tencent, name, value)
        return Club(stack.tenant(), channel, tencent.create_group(), post_url_template=LINK)

    return club


def in_the_room(synapse, club, **options):
    return synapse.messages(club.destination, synapse.member, **options)


def send_of(post):
    return lambda request: is_send(request) and post.post_id.encode() in request.body


def sends(system, post):
    return list(filter(send_of(post), system.proxy.requests))


def look_up_in(club):
    return lambda request: (
        f"{quote(club.destination, safe='')}/messages?" in request.target
        or (
            "/group_msg_get_simple?" in request.target and club.destination.encode() in request.body
        )
    )


def has_ended_an_attempt(club, post):
    return any(attempt.HasField("end_time") for attempt in club.attempts(post))


def people_in(trail):
    return {event.actor_id for event in trail[1:]} - {""}


def test_the_poster_and_caption_appear_in_the_room_and_are_redacted_with_the_post(synapse, in_room):
    club = in_room()
    post = club.until(club.post(text="@room <b>On</b> the *summit*"), "SENT")

    (event,) = in_the_room(synapse, club)
    content = event["content"]
    assert event["event_id"] == post.announcement.message_id
    assert (content["msgtype"], content["m.mentions"]) == ("m.image", {})
    assert content["body"] == f"{post.text}\n{LINK.format(post_id=post.post_id)}"
    assert "formatted_body" not in content
    poster = urllib3.request("GET", club.read(post).attachment.poster.url).data
    assert synapse.download(content["url"], synapse.member) == poster

    club.delete(post)
    club.until(post, "RETRACTED")
    assert [left["content"] for left in in_the_room(synapse, club, with_redacted=True)] == [{}]


@pytest.mark.parametrize("fault", [HangUp, BadGateway])
def test_a_lost_receipt_is_made_up_for_by_a_look_up(synapse, in_room, fault):
    club = in_room()
    synapse.proxy.inject(fault())

    post = club.until(club.post(), "SENT")

    (event,) = in_the_room(synapse, club)
    evidence = club.attempts(post)[-1]
    assert evidence.outcome == pb.ATTEMPT_OUTCOME_UNCERTAIN
    assert evidence.found_message_id == post.announcement.message_id == event["event_id"]
    assert len(sends(synapse, post)) == 1


@pytest.mark.parametrize("deleted", [False, True], ids=["kept", "deleted while unknown"])
def test_a_message_that_lands_after_our_timeout_and_first_look_up_is_found(
    synapse, in_room, deleted
):
    club = in_room("matrix")
    hold = synapse.proxy.inject(Hold())
    post = club.until(club.post(), "UNKNOWN")
    eventually(lambda: club.attempts(post)[-1].look_ups)
    assert not in_the_room(synapse, club)
    if deleted:
        club.delete(post)

    hold.release()

    post = club.until(post, "RETRACTED" if deleted else "SENT")
    (event,) = in_the_room(synapse, club, with_redacted=True)
    assert event["event_id"] == post.announcement.message_id
    assert bool(event["content"]) != deleted
    assert len(sends(synapse, post)) == 1


def test_a_resend_inside_the_window_and_its_late_original_make_one_event(synapse, in_room):
    club = in_room("matrix-with-window")
    hold = synapse.proxy.inject(Hold())

    post = club.until(club.post(), "SENT")
    hold.release()
    hold.wait_until_accepted()

    original, resend = sends(synapse, post)
    assert (original.target, original.body) == (resend.target, resend.body)
    assert club.attempts(post)[-1].cause == pb.ATTEMPT_CAUSE_DEDUPE_WINDOW
    assert [e["event_id"] for e in in_the_room(synapse, club)] == [post.announcement.message_id]


def test_a_community_that_moves_during_the_poster_upload_is_announced_where_it_went(
    synapse, tencent, in_room
):
    club, group = in_room(), tencent.create_group()
    upload = synapse.proxy.inject(Hold(), when=lambda request: request.target.endswith("/upload"))
    post = club.post()
    upload.wait_until_reached()

    club.point_at("tencent", group)
    eventually(lambda: not club.operator.ListJobs(kind="apply_community_terms").jobs)
    upload.release()

    club.until(post, "SENT")
    assert [message.text for message in tencent.messages(group)] == [CAPTION]
    assert not in_the_room(synapse, club)


def test_after_a_room_upgrade_the_operator_can_finish_a_retraction_and_move_on(stack, synapse):
    owner = synapse.member
    club = Club(stack.tenant(), "matrix", synapse.create_room(owner, synapse.bot))
    old_room, deleted = club.destination, club.until(club.post(), "SENT")
    new_room = synapse.upgrade_room(old_room, owner)

    club.delete(deleted)
    failed = pb.RETRACTION_STATE_FAILED
    eventually(lambda: club.read(deleted).announcement.retraction_state == failed)
    waiting = club.until(club.post(), "FAILED")
    assert "the room was upgraded" in club.attempts(waiting)[0].detail

    synapse.set_power_level(old_room, owner, 50, of=synapse.bot)
    club.operator.RetryRetraction(post_id=deleted.post_id)
    club.until(deleted, "RETRACTED")
    synapse.join(new_room, synapse.bot)
    club.point_at("matrix", new_room)
    club.operator.RetryAnnouncement(post_id=waiting.post_id)
    club.until(waiting, "SENT")
    assert [len(synapse.messages(room, owner)) for room in (old_room, new_room)] == [0, 1]


def test_a_post_appears_in_the_group_and_is_recalled_when_hidden(tencent, in_group):
    club = in_group()
    post = club.until(club.post(text="@all 山顶 <b>"), "SENT")

    (message,) = tencent.messages(club.destination)
    assert message.text == f"{post.text}\n{LINK.format(post_id=post.post_id)}"
    assert str(message.sequence) == post.announcement.message_id
    assert "GroupAtInfo" not in message.request

    club.moderator.ModeratePost(post_id=post.post_id, action="MODERATION_ACTION_HIDE")
    club.until(post, "RETRACTED")
    assert message.recalled


@pytest.mark.parametrize("answer", DUPLICATE_ANSWERS)
def test_however_tencent_answers_a_duplicate_the_post_ends_sent_once(tencent, in_group, answer):
    club = in_group("tencent-with-window", duplicate_answer=answer)
    tencent.proxy.inject(HangUp())
    tencent.proxy.inject(Swallow(), times=None, when=look_up_in(club))
    post = club.post()

    eventually(lambda: sum(a.HasField("end_time") for a in club.attempts(post)) >= 2)
    assert "FAILED" not in states(club.read(post))
    tencent.proxy.heal()

    post = club.until(post, "SENT")
    (message,) = tencent.messages(club.destination)
    assert post.announcement.message_id == str(message.sequence)
    assert len({request.body for request in sends(tencent, post)}) == 1
    assert not people_in(club.trail(post))


@pytest.mark.parametrize("uses_random", [False, True])
def test_a_dropped_message_goes_again_under_a_new_random(tencent, in_group, uses_random):
    club = in_group(drop_uses_random=uses_random)
    tencent.drop_next()

    post = club.until(club.post(), "SENT")

    dropped, kept = (json.loads(request.body)["Random"] for request in sends(tencent, post))
    assert dropped != kept
    assert [message.random for message in tencent.messages(club.destination)] == [kept]


@pytest.mark.parametrize(("uses_random", "end"), [(False, "SENT"), (True, "UNKNOWN")])
def test_a_drop_that_we_never_heard_of_is_not_taken_for_a_delivery(
    tencent, in_group, uses_random, end
):
    club = in_group(drop_uses_random=uses_random)
    tencent.drop_next()
    tencent.proxy.inject(HangUp())
    post = club.until(club.post(), "UNKNOWN")

    club.moderator.ResolveAnnouncement(
        post_id=post.post_id,
        expected_attempts=post.announcement.attempts,
        resolution="RESOLUTION_NOT_FOUND",
    )

    club.until(post, end)
    assert len(sends(tencent, post)) == 2
    assert len(tencent.messages(club.destination)) == (end == "SENT")


@pytest.mark.parametrize("code", SECOND_RECALL_CODES)
def test_a_post_deleted_while_unknown_is_recalled_however_a_second_recall_is_answered(
    tencent, in_group, code
):
    club = in_group(second_recall_code=code, recall_erases_custom_data=bool(code))
    tencent.proxy.inject(HangUp())
    tencent.proxy.inject(Swallow(), times=None, when=look_up_in(club))
    post = club.until(club.post(), "UNKNOWN")
    club.delete(post)

    tencent.proxy.heal()
    lost = tencent.proxy.inject(HangUp(), when=lambda request: "_recall?" in request.target)

    club.until(post, "RETRACTED")
    assert lost.accepted.is_set()
    assert [m.recalled for m in tencent.messages(club.destination, with_recalled=True)] == [True]


def test_an_error_text_with_nul_and_a_lone_surrogate_does_not_lose_the_outcome(stack):
    club = Club(stack.tenant(), "tencent", "no-such-group")

    post = club.until(club.post(), "VISIBLE", "FAILED")

    assert club.attempts(post)[-1].detail == "error code 10010"


# It waits for twenty starts of a worker.
@pytest.mark.timeout(1200)
def test_twenty_kills_between_synapses_acceptance_and_our_receipt_leave_one_message_each(
    stack, synapse, in_room
):
    clubs = [in_room("matrix"), in_room("matrix-with-window")]
    posts, killed = {club: [] for club in clubs}, []
    for number in range(20):
        club, caption = clubs[number % 2], f"Summit number {number:02}"
        kill = synapse.proxy.inject(
            HangUp(on_accepted=lambda _: killed.append(stack.kill(WORKER))),
            when=lambda request, text=caption: is_send(request) and text.encode() in request.body,
        )
        posts[club].append(club.post(text=caption))
        kill.wait_until_accepted()
        stack.wait_for_restart(WORKER, killed[-1])

    assert len(set(killed)) == 20
    for club in clubs:
        sent = [club.until(post, "VISIBLE", "SENT") for post in posts[club]]
        shown = [
            (event["content"]["waybill.announcement"]["post_id"], event["event_id"])
            for event in in_the_room(synapse, club)
        ]
        assert shown == [(post.post_id, post.announcement.message_id) for post in sent]
        for trail in map(club.trail, sent):
            assert pb.POST_EVENT_TYPE_LEASE_EXPIRED in {event.type for event in trail}
            assert not people_in(trail)


def test_no_log_line_or_stored_error_holds_a_secret_a_url_or_a_caption(
    stack, synapse, tencent, receiver, in_room, in_group
):
    """Last in the module, so that it also reads what the other drills have left."""
    secrets = [synapse.bot.access_token, tencent.secret, receiver.secret, stack.jwt_secret]
    words = [CAPTION, ALT_TEXT, "Summit number", "://", "club.example", "usersig", "X-Amz"]
    echo = " ".join(secrets + words)
    hooked = Club(stack.tenant(), "hook", post_url_template=LINK)
    for system, club in ((synapse, in_room()), (tencent, in_group()), (receiver, hooked)):
        for status in (403, 500):
            reply = {"errcode": echo, "error": echo, "ErrorInfo": echo}
            system.proxy.inject(Refuse(status, reply))
            system.proxy.inject(Refuse(status, reply), when=look_up_in(club))
            post = club.post()
            eventually(partial(has_ended_an_attempt, club, post))
        secrets.append(club.author.token)
    secrets += {parse_qs(urlsplit(r.target).query)["usersig"][0] for r in tencent.requests}

    with psycopg.connect(stack.database_url) as database:
        evidence = {
            table: str(database.execute(f"SELECT t::text FROM community.{table} AS t").fetchall())
            for table in ("attempts", "retractions", "post_events", "procrastinate_jobs")
        }
    assert "HTTP 500" in evidence["attempts"]
    assert "HTTP 500" in stack.log(WORKER)
    for name in (WORKER, "community_api", "approval_api", "approval_worker"):
        evidence[name] = stack.log(name)
    leaks = [(name, s) for name, text in evidence.items() for s in secrets + words if s in text]
    assert not leaks
