from dataclasses import replace
from datetime import datetime
from uuid import UUID

import pytest

from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.fault_proxy import FaultProxy, Refuse, any_request
from tests.support.loopback_http import Response


@pytest.fixture
def channel(receiver, adapter_from):
    return adapter_from(receiver.toml("team"))


@pytest.fixture
def envelope(channel, announcement):
    return channel.prepare(announcement("lobby"))


def test_the_event_has_the_documented_fields(receiver, channel, announcement):
    post = announcement("lobby", create_time=datetime.fromisoformat("2026-05-01T12:00:00+02:00"))
    channel.send(channel.prepare(post))
    [event] = receiver.announcements()
    assert event.timestamp == "2026-05-01T10:00:00Z"
    assert event.data == {
        "post_id": str(post.post_id),
        "community_id": "birds",
        "destination": "lobby",
        "author_id": "member-1",
        "text": "A heron at dawn",
        "alt_text": "A grey heron in shallow water",
        "post_url": "https://example.com/posts/1",
        "revision": 1,
        "attachments": [
            {
                "kind": "photo",
                "alt_text": "A grey heron in shallow water",
                "size_bytes": 900,
                "width": 40,
                "height": 30,
            }
        ],
    }


def test_an_update_names_its_announcement_and_has_one_id_for_each_revision(
    receiver, channel, announcement
):
    post = announcement("lobby", files=())
    envelope = channel.prepare(post)
    message_id = channel.send(envelope).message_id
    for serial, revision in enumerate([2, 2, 3]):
        edit = replace(post, revision=revision, serial=serial, text="An egret")
        channel.update(envelope.label, message_id, edit)
    [announced] = receiver.announcements()
    assert (announced.data["alt_text"], announced.data["attachments"]) == ("", [])
    changes = {
        "announcement_id": announced.webhook_id,
        "message_id": message_id,
        "text": "An egret",
    }
    assert [event.data for event in receiver.updates()] == [
        announced.data | changes | {"revision": revision} for revision in (2, 3)
    ]


def test_the_first_announcement_has_the_id_that_receivers_already_store(channel, announcement):
    post = announcement("lobby", post_id=UUID(int=1))
    assert channel.prepare(post).label.key == "msg_484100e0dd29278ee82745a093429b2a"


def test_the_id_follows_post_revision_and_destination_alone(channel, announcement):
    post = announcement("lobby")
    others = [announcement("lobby"), replace(post, revision=2), replace(post, destination="é\n.")]
    assert len({channel.prepare(each).label.key for each in [post, *others]}) == 4
    assert channel.prepare(replace(post, serial=99)) == channel.prepare(post)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (408, Refused("HTTP 408", retryable=True, retry_after_seconds=7)),
        (429, Refused("HTTP 429", retryable=True, rate_limited=True, retry_after_seconds=7)),
        *((n, Refused(f"HTTP {n}", retryable=False)) for n in (301, 400, 404, 409, 410)),
        *((n, Uncertain(f"HTTP {n}")) for n in (500, 502, 503, 504, 999)),
    ],
)
def test_a_status_means_what_the_contract_says(receiver, channel, envelope, status, expected):
    receiver.script(Response(status, headers={"Retry-After": "7"}))
    assert channel.send(envelope) == expected
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        Response(204),
        Response(202, b"thanks"),
        Response(200, b"\xff\xfe\xfd"),
        Response(200, {"message_id": {"a": 1}}),
        Response(200, {"message_id": True}),
        Response(200, {"message_id": "\0"}),
        Response(200, {"message_id": "m", "padding": "x" * 1_000_000}),
    ],
)
def test_a_success_without_a_readable_id_is_known_by_its_webhook_id(
    receiver, channel, envelope, response
):
    receiver.script(response)
    assert channel.send(envelope) == Delivered(envelope.label.key)


@pytest.mark.parametrize(
    ("given", "kept"), [(42, "42"), ("a\0b\ud800\n", "ab"), ("x" * 5000, "x" * 255)], ids=range(3)
)
def test_a_message_id_is_cleaned_and_bounded(receiver, channel, envelope, given, kept):
    receiver.script(Response(200, {"message_id": given}))
    assert channel.send(envelope) == Delivered(kept)


def test_a_retraction_that_overtook_its_message_does_not_mask_the_next(receiver, channel, envelope):
    channel.retract(envelope.label, None)
    message_id = channel.send(envelope).message_id
    channel.retract(envelope.label, message_id)
    channel.retract(envelope.label, message_id)
    subject = {
        "post_id": str(envelope.label.post_id),
        "community_id": "birds",
        "destination": "lobby",
        "announcement_id": envelope.label.key,
    }
    assert [event.data for event in receiver.retractions()] == [
        subject | {"message_id": None},
        subject | {"message_id": message_id},
    ]


def test_a_receiver_at_another_address_is_another_dedupe_scope(receiver, adapter_from, envelope):
    moved = adapter_from(receiver.toml("team", url=receiver.url + "/new"))
    assert not moved.can_deduplicate(envelope.label)


@pytest.mark.parametrize(
    ("status", "alive"),
    [
        *((n, True) for n in (200, 301, 401, 404, 405, 429, 501)),
        (500, None),
        (504, False),
        (521, False),
    ],
)
def test_a_probe_is_an_unsigned_head_that_any_answer_of_the_receivers_passes(
    receiver, adapter_from, status, alive
):
    with FaultProxy(receiver.url) as proxy:
        proxy.inject(Refuse(status, b"words"), times=None, when=any_request)
        assert (
            adapter_from(receiver.toml("c", url=proxy.url, probe_with_head=False)).probe() is None
        )
        assert adapter_from(receiver.toml("c", url=proxy.url)).probe() is alive
    [request] = proxy.requests
    assert (request.method, request.body) == ("HEAD", b"")
    assert not any(name.startswith("webhook-") for name in request.headers)


@pytest.mark.parametrize("source", ["secrets", "secrets_env"])
def test_two_secrets_satisfy_a_receiver_before_and_after_it_changes_over(
    receiver, adapter_from, announcement, monkeypatch, source
):
    secrets = {"NEW": "whsec_" + "n" * 32, "OLD": "whsec_" + "o" * 32}
    for name, secret in secrets.items():
        monkeypatch.setenv(name, secret)
    listed = list(secrets if source == "secrets_env" else secrets.values())
    channel = adapter_from(receiver.toml("team", secret=None, **{source: listed}))
    outcomes = []
    for secret in (*secrets.values(), "whsec_" + "x" * 32):
        receiver.secret = secret
        outcomes.append(type(channel.send(channel.prepare(announcement("lobby")))))
    assert outcomes == [Delivered, Delivered, Refused]
