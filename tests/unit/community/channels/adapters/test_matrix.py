import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image

from community_svc.channels import Check, Poster
from community_svc.channels.adapters import matrix
from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.fault_proxy import BadGateway, FaultProxy, HangUp, Hold, Refuse, any_request
from tests.support.synapse import UNLIMITED, Synapse


@pytest.fixture
def bot(synapse):
    return synapse.create_user()


@pytest.fixture
def member(synapse):
    return synapse.create_user()


@pytest.fixture
def room(synapse, bot, member):
    return synapse.create_room(bot, member)


@pytest.fixture
def proxy(synapse):
    with FaultProxy(synapse.url) as server:
        yield server


@pytest.fixture
def channel_as(synapse, proxy, adapter_from):
    return lambda user: adapter_from(synapse.toml("room", user, url=proxy.url))


@pytest.fixture
def channel(channel_as, bot):
    return channel_as(bot)


@pytest.fixture
def post(announcement, room):
    jpeg = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(jpeg, "JPEG")
    return lambda **fields: announcement(room, **{"poster": Poster(jpeg.getvalue())} | fields)


def is_upload(request):
    return request.target.endswith("/upload")


def find(channel, envelope, since=None):
    return channel.look_up(envelope.label, since or datetime.now(UTC))


def test_a_member_sees_the_poster_with_its_caption(synapse, channel, post, room, member):
    heron = post()
    channel.send(channel.prepare(heron))
    [event] = synapse.messages(room, member)
    content = event["content"]
    assert (content["msgtype"], content["filename"]) == ("m.image", "poster.jpg")
    assert content["body"] == "A heron at dawn\nhttps://example.com/posts/1"
    size = len(heron.files[0].poster.jpeg)
    assert content["info"] == {"mimetype": "image/jpeg", "size": size, "w": 64, "h": 48}
    assert synapse.download(content["url"], member) == heron.files[0].poster.jpeg


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"text": "poster.jpg"}, ("m.image", "poster.jpg", "poster.jpeg")),
        ({"text": ""}, ("m.image", "A grey heron in shallow water", "poster.jpg")),
        ({"poster": None}, ("m.text", "A heron at dawn", None)),
    ],
)
def test_an_unusual_post_still_has_a_caption(synapse, channel, post, room, bot, fields, expected):
    channel.send(channel.prepare(post(post_url="", **fields)))
    [content] = [event["content"] for event in synapse.messages(room, bot)]
    assert (content["msgtype"], content["body"], content.get("filename")) == expected


def test_mentions_and_markup_stay_text(synapse, channel, post, room, member):
    caption = f"@room {member.user_id} <b>now</b>"
    channel.send(channel.prepare(post(text=caption, post_url="")))
    [content] = [event["content"] for event in synapse.messages(room, member)]
    assert (content["body"], content["m.mentions"]) == (caption, {})
    assert "formatted_body" not in content


def test_a_post_prepared_again_uploads_its_poster_once(proxy, channel, post):
    heron = post()
    channel.prepare(heron)
    channel.prepare(heron)
    assert len(list(filter(is_upload, proxy.requests))) == 1


@pytest.mark.parametrize(
    ("fault", "retryable"),
    [
        (HangUp(), True),
        (BadGateway(), True),
        (Refuse(200, {}), True),
        (Refuse(413, {"errcode": "M_TOO_LARGE"}), False),
    ],
)
def test_a_failed_upload_is_a_plain_refusal(proxy, channel, post, fault, retryable):
    proxy.inject(fault, when=is_upload)
    outcome = channel.prepare(post())
    assert outcome == Refused(outcome.detail, retryable, unreachable=retryable)
    assert outcome.detail.startswith("poster upload: ")


def test_a_room_alias_is_refused_with_the_reason(channel, announcement):
    assert "room id" in channel.prepare(announcement("#birds:waybill.test")).detail


def test_a_room_that_we_have_not_joined_is_a_permanent_refusal(synapse, channel_as, post):
    outsider = channel_as(synapse.create_user())
    assert outsider.send(outsider.prepare(post())) == Refused("HTTP 403 M_FORBIDDEN", False)


def test_the_homeservers_rate_limit_says_how_long_to_wait(tmp_path, adapter_from, announcement):
    with Synapse(tmp_path, rc_message={"per_second": 0.001, "burst_count": 3}) as strict:
        bot = strict.create_user()
        room = strict.create_room(bot)
        channel = adapter_from(strict.toml("room", bot))
        envelopes = [channel.prepare(announcement(room)) for _ in range(4)]
        *_, last = [channel.send(envelope) for envelope in envelopes]
        assert last == Refused(
            "HTTP 429 M_LIMIT_EXCEEDED", True, True, last.retry_after_seconds, True
        )
        assert 0 < last.retry_after_seconds <= 1000
        shown = len(strict.messages(room, bot))

        strict.limit(bot, **UNLIMITED)
        assert isinstance(channel.send(envelopes[-1]), Delivered)
        assert len(strict.messages(room, bot)) == shown + 1


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (
            Refuse(429, {"retry_after_ms": 1500}),
            Refused("HTTP 429", True, True, 1.5, all_rooms=True),
        ),
        (
            Refuse(429, {"retry_after_ms": 1500}, {"Retry-After": "2"}),
            Refused("HTTP 429", True, True, 2, all_rooms=True),
        ),
        (Refuse(404, b"<h1>Not found</h1>"), Uncertain("HTTP 404")),
        (Refuse(500, {"errcode": "M_UNKNOWN"}), Uncertain("HTTP 500 M_UNKNOWN")),
        (Refuse(200, {}), Uncertain("HTTP 200 without an event id")),
    ],
)
def test_only_the_homeservers_own_refusal_is_proof(proxy, channel, post, fault, expected):
    proxy.inject(fault)
    assert channel.send(channel.prepare(post())) == expected


def test_a_look_up_pages_back_within_its_bounds(proxy, channel, post, monkeypatch):
    monkeypatch.setattr(matrix, "PAGE_SIZE", 2)
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    for _ in range(5):
        channel.send(channel.prepare(post(poster=None)))
    now = datetime.now(UTC)
    assert find(channel, envelope, now + timedelta(minutes=1)) == receipt

    proxy.requests.clear()
    assert isinstance(find(channel, envelope, now + timedelta(hours=1)), Uncertain)
    assert len(proxy.requests) == 1

    monkeypatch.setattr(matrix, "MAX_PAGES", 2)
    assert "newest 2 pages" in find(channel, envelope).detail


def test_a_members_copy_of_our_message_is_not_a_receipt(synapse, channel, post, room, member):
    envelope = channel.prepare(post())
    synapse.say(room, member, {"body": "copy", "waybill.announcement": {"key": envelope.label.key}})
    assert find(channel, envelope) == Uncertain("not found in the room's history")


def test_a_redacted_message_is_empty_and_still_found(synapse, channel, post, room, member):
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    channel.retract(envelope.label, receipt.message_id)
    [event] = synapse.messages(room, member, with_redacted=True)
    assert (event["event_id"], event["content"]) == (receipt.message_id, {})
    assert find(channel, envelope) == receipt


def test_another_device_finds_the_message_but_would_duplicate_it(
    synapse, channel, channel_as, post, room, bot
):
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    other_device = channel_as(synapse.log_in(bot))
    assert find(other_device, envelope) == receipt
    assert not other_device.can_deduplicate(envelope.label)
    other_device.send(envelope)
    assert len(synapse.messages(room, bot)) == 2


def test_a_token_without_a_device_sends_but_cannot_deduplicate(synapse, channel_as, post, bot):
    channel = channel_as(synapse.log_in_without_device(bot))
    envelope = channel.prepare(post())
    assert channel.send(envelope) == find(channel, envelope)
    assert not channel.can_deduplicate(envelope.label)


def test_no_resend_is_safe_until_the_device_is_known(proxy, channel, channel_as, post, bot):
    label = channel.prepare(post()).label
    restarted = channel_as(bot)
    proxy.inject(Refuse(503), when=any_request)
    assert [restarted.can_deduplicate(label) for _ in range(2)] == [False, True]


def test_a_transaction_id_outlives_a_killed_homeserver(
    synapse, adapter_from, channel, post, room, bot
):
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    synapse.kill()
    synapse.start()
    assert adapter_from(synapse.toml("room", bot)).send(envelope) == receipt
    assert len(synapse.messages(room, bot)) == 1


def test_the_first_poster_is_shown_and_the_other_files_are_counted(
    synapse, channel, post, room, bot
):
    channel.send(channel.prepare(post(files=post().files * 3)))
    [content] = synapse.shown(room, bot).values()
    assert content["body"] == "A heron at dawn\n+2 more files\nhttps://example.com/posts/1"


@pytest.fixture
def sent(channel, post):
    """A message's label and id, and a function that edits it."""
    first = post()
    envelope = channel.prepare(first)
    message_id = channel.send(envelope).message_id

    def edit(text, by=channel):
        message = replace(first, revision=2, text=text, serial=post().serial)
        return by.update(envelope.label, message_id, message)

    return envelope.label, message_id, edit


def test_an_edit_keeps_the_poster_and_pings_nobody(synapse, channel, sent, room, member):
    label, message_id, edit = sent
    before = synapse.shown(room, member)[message_id]
    edit(f"@room {member.user_id}")
    body = f"@room {member.user_id}\nhttps://example.com/posts/1"
    assert synapse.shown(room, member) == {message_id: before | {"body": body}}
    assert [event["content"]["m.mentions"] for event in synapse.messages(room, member)] == [{}] * 2
    assert channel.look_up(label, datetime.now(UTC)) == Delivered(message_id)


@pytest.mark.parametrize("character", ["🪶", "\x01"])
def test_an_edit_too_long_for_an_event_is_cut(synapse, sent, room, bot, character):
    _, message_id, edit = sent
    assert edit(character * 20_000) == Delivered(message_id)
    body = synapse.shown(room, bot)[message_id]["body"]
    assert body.lstrip(character) == "… [shortened]\nhttps://example.com/posts/1"


def test_another_account_does_not_pretend_to_edit(synapse, channel_as, sent, room, member):
    *_, edit = sent
    assert "only the account" in edit("Mine", by=channel_as(member)).detail
    assert len(synapse.messages(room, member)) == 1


@pytest.mark.parametrize("moderated", [False, True], ids=["still up", "redacted by a moderator"])
def test_a_retraction_leaves_no_edit(
    synapse, channel, sent, room, bot, member, moderated, monkeypatch
):
    monkeypatch.setattr(matrix, "PAGE_SIZE", 2)
    label, message_id, edit = sent
    for number in range(3):
        edit(f"Edit {number}")
    if moderated:
        synapse.set_power_level(room, bot, 50, of=member)
        synapse.redact(room, member, message_id)
    assert channel.retract(label, message_id) == Delivered(message_id)
    assert synapse.messages(room, member) == []


def test_an_edit_that_lands_after_the_retraction_goes_with_the_next(
    synapse, proxy, channel, sent, room, member
):
    label, message_id, edit = sent
    hold = proxy.inject(Hold(), when=lambda request: "/edit_" in request.target)
    with ThreadPoolExecutor() as pool:
        pool.submit(edit, "Late")
        hold.wait_until_reached()
        channel.retract(label, message_id)
        hold.release()
    assert len(synapse.messages(room, member)) == 1
    assert channel.retract(label, message_id) == Delivered(message_id)
    assert synapse.messages(room, member) == []


@pytest.mark.parametrize("version", ["11", "12"])
def test_a_check_names_what_the_power_levels_forbid(synapse, channel_as, bot, member, version):
    room = synapse.create_room(bot, member, room_version=version)
    synapse.set_power_level(room, bot, 50, for_event="m.room.redaction")
    assert channel_as(member).check(room)[-1] == Check(
        "permissions", False, "missing: m.room.redaction"
    )
    assert channel_as(bot).check(room)[-1].ok
