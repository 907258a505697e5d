from dataclasses import replace

import pytest

from community_svc.channels import Poster
from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.channel_journey import LONGEST_LINK, files, jpeg
from tests.support.fault_proxy import FaultProxy, Refuse
from tests.support.telegram_server import failure


@pytest.fixture
def room(telegram):
    return telegram.create_room()


@pytest.fixture
def proxy(telegram):
    with FaultProxy(telegram.url) as server:
        yield server


@pytest.fixture
def channel(telegram, proxy, adapter_from):
    return adapter_from(telegram.toml("chat", url=proxy.url))


@pytest.fixture
def post(announcement, room):
    return lambda **fields: announcement(room, **{"files": files(1, posters=1)} | fields)


def test_a_photo_has_its_caption_alt_text_count_and_link(telegram, channel, post, room):
    message = post(files=files(3, posters=1))
    channel.send(channel.prepare(message))
    [shown] = telegram.messages(room)
    assert shown.posters == [(message.files[0].poster.jpeg, "")]
    assert (
        shown.text == "A heron at dawn\nPhoto: Heron0\n+2 more files\nhttps://example.com/posts/1"
    )


def test_a_photo_keeps_its_own_alt_text_when_the_files_are_reordered(telegram, channel, post, room):
    message = post(files=files(2, posters=1), post_url="")
    envelope = channel.prepare(message)
    edit = replace(message, revision=2, files=files(2, 0, "Egret")[::-1])
    channel.update(envelope.label, channel.send(envelope).message_id, edit)
    assert telegram.messages(room)[0].text == "A heron at dawn\nPhoto: Egret0\n+1 more file"


def test_a_name_is_no_mention_and_an_address_still_works(telegram, channel, post, room):
    text = "@some_one me@example.com https://example.com/@some_one"
    channel.send(channel.prepare(post(text=text, files=(), post_url="")))
    sent = telegram.messages(room)[0].raw["text"]
    assert sent == "@\u2060some_one me@example.com https://example.com/%40some_one"


@pytest.mark.parametrize(
    ("size", "link"),
    [
        ((10, 201), "https://example.com"),
        ((500, 9600), "https://example.com"),
        ((32, 24), LONGEST_LINK),
    ],
    ids=["too narrow", "too large", "a link longer than a caption"],
)
def test_a_post_that_cannot_be_a_photo_goes_as_text(
    telegram, channel, post, announcement, room, size, link
):
    channel.send(channel.prepare(announcement(room, poster=Poster(jpeg(size=size)), post_url=link)))
    [shown] = telegram.messages(room)
    assert (shown.posters, shown.text) == ([], f"A heron at dawn\n{link}")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (failure(429, "Too Many Requests", retry_after=9), Refused("HTTP 429", True, True, 9)),
        (failure(400, "Bad Request: something"), Refused("HTTP 400", False)),
        (failure(400, "Logged out"), Uncertain("HTTP 400")),
        (failure(500, "Internal Server Error"), Uncertain("HTTP 500")),
        (
            failure(400, "Bad Request: upgraded", migrate_to_chat_id=-100123),
            Refused("the group has a new id; make -100123 the destination", False),
        ),
    ],
)
def test_a_reply_means_what_telegram_documents(proxy, channel, post, response, expected):
    proxy.inject(Refuse(response.status, response.body))
    assert channel.send(channel.prepare(post())) == expected


@pytest.mark.parametrize("count", [0, 1], ids=["text", "photo"])
def test_a_message_too_old_to_delete_is_blanked_and_reported(
    telegram, proxy, channel, post, room, count
):
    message = post(files=files(count, posters=1))
    envelope = channel.prepare(message)
    message_id = channel.send(envelope).message_id
    [shown] = telegram.messages(room)
    shown.time -= 49 * 3600

    proxy.inject(Refuse(502), when=lambda request: "/edit" in request.target)
    assert isinstance(channel.retract(envelope.label, message_id), Uncertain)
    cause = "a bot cannot delete a message after 48 hours; it was blanked; delete it by hand"
    assert [channel.retract(envelope.label, message_id) for _ in range(2)] == [
        Refused(cause, False)
    ] * 2
    assert shown.text == "[removed]"
    assert not any((file.poster.jpeg, "") in shown.posters for file in message.files)

    telegram.rooms[room].clear()
    assert channel.retract(envelope.label, message_id) == Delivered(message_id)


def test_another_bots_number_is_not_deleted(telegram, channel, post, room):
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    assert not channel.retract(
        replace(envelope.label, sender="9 photo"), receipt.message_id
    ).retryable
    assert len(telegram.messages(room)) == 1


@pytest.mark.parametrize(
    ("member", "chat", "failing"),
    [
        ({"status": "left"}, {}, ["membership"]),
        ({"status": "member"}, {"permissions": {"can_send_photos": False}}, ["permissions"]),
        ({"status": "administrator"}, {"permissions": {"can_send_photos": False}}, []),
        ({"status": "restricted", "can_send_messages": False}, {}, ["permissions"]),
        ({"status": "administrator"}, {"type": "channel"}, ["permissions"]),
        ({"status": "administrator", "can_post_messages": True}, {"type": "channel"}, []),
    ],
)
def test_a_check_reads_the_bots_rights(telegram, channel, room, member, chat, failing):
    telegram.member, telegram.chat = member, telegram.chat | chat
    assert [check.name for check in channel.check(room) if not check.ok] == failing
