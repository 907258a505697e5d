import json
from datetime import UTC, datetime

import pytest

from community_svc.channels import Check
from community_svc.channels.adapters import slack_codes
from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.channel_journey import files
from tests.support.fault_proxy import FaultProxy, HangUp, Refuse


@pytest.fixture
def room(slack):
    return slack.create_room()


@pytest.fixture
def proxy(slack):
    with FaultProxy(slack.url) as server:
        yield server


@pytest.fixture
def channel(slack, proxy, adapter_from):
    return adapter_from(slack.toml("chat", url=proxy.url))


@pytest.fixture
def post(announcement, room):
    return lambda **fields: announcement(room, **{"files": files(1, posters=1)} | fields)


def error(code, status=200, **more):
    return Refuse(status, {"ok": False, "error": code, **more}, {"Retry-After": "7"})


def calling(method):
    return lambda request: request.target.endswith(method)


def find(channel, envelope):
    return channel.look_up(envelope.label, datetime.now(UTC))


def test_each_error_code_has_its_documented_meaning(proxy, channel, post):
    envelope = channel.prepare(post())
    permanent = "channel_not_found not_in_channel is_archived invalid_auth not_authed token_revoked"
    permanent += " token_expired account_inactive missing_scope no_permission restricted_action"
    permanent += " restricted_action_read_only_channel invalid_blocks msg_blocks_too_long no_text"
    meanings = {
        permanent: lambda text: Refused(text, False),
        "request_timeout": lambda text: Refused(text, True),
        "ratelimited": lambda text: Refused(text, True, True, 7, this_route_only=True),
        "rate_limited": lambda text: Refused(text, True, True, 7, True, True),
        "fatal_error internal_error service_unavailable a_new_code": Uncertain,
    }
    for codes, outcome in meanings.items():
        for code in codes.split():
            proxy.inject(error(code))
            assert channel.send(envelope) == outcome(f"error {code}")


@pytest.mark.parametrize(
    "fault",
    [error("invalid_auth", 500), Refuse(200, {"ok": True, "ts": 1.5}), Refuse(200, {"ts": "1.5"})],
)
def test_a_reply_outside_the_protocol_is_uncertain(proxy, channel, post, fault):
    proxy.inject(fault)
    assert isinstance(channel.send(channel.prepare(post())), Uncertain)


def test_the_limit_on_reading_holds_for_that_method_in_every_channel(proxy, channel, post):
    proxy.inject(error("ratelimited", 429), when=calling("history"))
    outcome = find(channel, channel.prepare(post()))
    assert outcome == Refused(outcome.detail, True, True, 7, all_rooms=True, this_route_only=True)


@pytest.mark.parametrize("keeps_metadata", [True, False])
def test_a_look_up_follows_short_pages_past_a_members_copy(
    slack, channel, post, room, keeps_metadata
):
    slack.page_size, slack.keeps_metadata = 2, keeps_metadata
    envelope = channel.prepare(post())
    receipt = channel.send(envelope)
    for _ in range(5):
        slack.say(room, **json.loads(envelope.body))
    assert find(channel, envelope) == receipt


def test_a_channels_name_is_refused_with_the_reason(channel, announcement):
    assert "channel id" in channel.prepare(announcement("#general")).detail


def test_a_poster_that_is_still_being_processed_is_waited_for(slack, channel, post):
    slack.processing_polls = 2
    assert isinstance(channel.send(channel.prepare(post())), Delivered)


def test_a_poster_that_stays_unready_is_a_reason_to_try_again(slack, proxy, channel, post):
    proxy.inject(error("invalid_blocks", errors=["invalid slack file [json-pointer:/blocks/1]"]))
    assert channel.send(channel.prepare(post())) == slack_codes.STILL_PROCESSING


def test_a_preparation_that_was_cut_short_goes_on_from_there(slack, proxy, channel, post):
    message = post(files=files(3, posters=3))
    proxy.inject(error("ratelimited", 429), when=lambda r: "getUpload" in r.target and slack.files)
    assert channel.prepare(message).all_rooms
    assert isinstance(channel.send(channel.prepare(message)), Delivered)
    assert len(slack.files) == 3


def test_a_poster_that_was_deleted_is_uploaded_again(slack, channel, post):
    message = post()
    channel.prepare(message)
    slack.files.clear()
    assert channel.prepare(message).retryable
    assert isinstance(channel.send(channel.prepare(message)), Delivered)


def test_a_poster_goes_to_no_other_host(slack, proxy, channel, post):
    elsewhere = f"http://localhost:{slack.port}/upload/F1"
    slot = {"ok": True, "file_id": "F1", "upload_url": elsewhere}
    proxy.inject(Refuse(200, slot), when=calling("getUploadURLExternal"))
    assert channel.prepare(post()) == Refused(
        "poster upload: the address for it is not Slack's", False
    )


def test_a_retraction_is_not_done_until_the_posters_are_gone(slack, proxy, channel, post):
    envelope = channel.prepare(post(files=files(2, posters=2)))
    receipt = channel.send(envelope)
    proxy.inject(HangUp(), when=calling("files.delete"))
    assert isinstance(channel.retract(envelope.label, receipt.message_id), Uncertain)
    assert channel.retract(envelope.label, receipt.message_id) == receipt
    assert slack.files == {}


def test_a_mistyped_id_does_not_pass_for_a_deleted_message(channel, post):
    assert channel.retract(channel.prepare(post()).label, "p1700000000000100").retryable is False


def test_a_check_names_a_missing_invitation_and_scope(slack, channel):
    slack.scopes.remove("files:read")
    assert channel.check(slack.create_room(joined=False))[1:] == [
        Check("membership", False, "error not_in_channel"),
        Check("permissions", False, "missing: files:read"),
    ]
