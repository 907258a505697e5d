import base64
import json
import zlib
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from community_svc.channels.adapters import tencent as adapter
from community_svc.domain.outcomes import Delivered, Refused, Uncertain
from tests.support.fault_proxy import FaultProxy, Refuse, any_request
from tests.support.tencent_server import DUPLICATE_ANSWERS, SECOND_RECALL_CODES


@pytest.fixture
def group(tencent):
    return tencent.create_group()


@pytest.fixture
def channel(tencent, adapter_from):
    return adapter_from(tencent.toml("chat"))


@pytest.fixture
def envelope(channel, announcement, group):
    return channel.prepare(announcement(group, serial=77))


@pytest.fixture(params=[False, True], ids=["as RetCode", "as ErrorCode"])
def either_place(request, tencent):
    tencent.recall_fails_whole = request.param


def find(channel, envelope):
    return channel.look_up(envelope.label, datetime.now(UTC))


def test_the_user_sig_matches_the_test_vector():
    packed = adapter.user_sig(1400000000, "test-secret-key", "administrator", 1700000000, 86400)
    unpacked = zlib.decompress(base64.b64decode(packed.translate(str.maketrans("*-_", "+/="))))
    assert json.loads(unpacked) == {
        "TLS.ver": "2.0",
        "TLS.identifier": "administrator",
        "TLS.sdkappid": 1400000000,
        "TLS.time": 1700000000,
        "TLS.expire": 86400,
        "TLS.sig": "XWlzAVufCDf/xBqHPaqKD4IaA/yjced5hDMnZsloN7I=",
    }


def test_the_message_is_plain_text_from_the_chosen_account(
    tencent, adapter_from, announcement, group
):
    channel = adapter_from(tencent.toml("chat", from_account="news desk"))
    envelope = channel.prepare(announcement(group, text="@all look", serial=2**32 - 1))
    assert channel.send(envelope) == find(channel, envelope) == Delivered("1")
    [message] = tencent.messages(group)
    assert (message.sender, message.random) == ("news desk", 2**32 - 1)
    assert message.text == "@all look\nhttps://example.com/posts/1"
    assert not {"GroupAtInfo", "OnlineOnlyFlag"} & set(message.request)


@pytest.mark.parametrize("character", ["🪶", "x", "\x01", '"'])
def test_a_caption_that_does_not_fit_is_cut_and_keeps_its_link(
    tencent, channel, announcement, group, character
):
    envelope = channel.prepare(announcement(group, text=character * 13_000))
    assert 11_994 < len(envelope.body) <= 12_000
    assert channel.send(envelope) == Delivered("1")
    assert tencent.messages(group)[0].text.lstrip(character) == "…\nhttps://example.com/posts/1"


def test_a_link_that_does_not_fit_is_refused(channel, announcement, group):
    outcome = channel.prepare(announcement(group, post_url="x" * 13_000))
    assert outcome == Refused("the message exceeds 12 KB without its caption", retryable=False)


@pytest.mark.parametrize("drop_uses_random", [False, True])
def test_ok_with_a_drop_reason_is_a_refusal_and_a_new_serial_gets_through(
    tencent, channel, announcement, group, drop_uses_random
):
    tencent.drop_uses_random = drop_uses_random
    tencent.drop_next()
    post = announcement(group)
    outcome = channel.send(channel.prepare(post))
    assert outcome == Refused(outcome.detail, retryable=True, rate_limited=True)
    assert tencent.messages(group) == []
    assert channel.send(channel.prepare(replace(post, serial=500))) == Delivered("1")


def test_a_resend_whose_random_a_drop_used_up_is_not_a_receipt(tencent, channel, envelope, group):
    tencent.drop_uses_random = True
    tencent.drop_next()
    channel.send(envelope)
    assert channel.send(envelope) == Uncertain("OK without a MsgSeq")
    assert tencent.messages(group) == []


@pytest.mark.parametrize("answer", DUPLICATE_ANSWERS)
def test_however_a_duplicate_is_answered_the_one_message_is_found(
    tencent, channel, envelope, group, answer
):
    tencent.duplicate_answer = answer
    channel.send(envelope)
    assert isinstance(channel.send(envelope), Delivered) == (answer == "original_sequence")
    assert find(channel, envelope) == Delivered("1")
    assert len(tencent.messages(group)) == 1


def test_each_error_code_has_its_documented_meaning(tencent, channel, envelope):
    permanent = [10004, 10007, 10010, 10011, *range(10015, 10018), 10019, *range(60002, 60007)]
    permanent += [60009, 60010, 60012, *range(60015, 60018), 60020, 60021, *range(60025, 60029)]
    permanent += [70003, 70009, 70013, 70014, 70016, 70020, 70050, 70051]
    permanent += [80001, 80002, 80004, 80005, 93000]
    permanent += [10003, 10005, 10012, 10026, 70002, 70005, 70107, 70402, 70403]
    permanent += [10100, 10150, 10200]
    meanings = [
        ([10006, 10023], lambda text: Refused(text, True, True)),
        ([60007, 60011, 60018, 60019], lambda text: Refused(text, True, True, None, True, True)),
        ([10008, 70001, 70052, 80003], lambda text: Refused(text, True)),
        (permanent, lambda text: Refused(text, False)),
        ([10002, 10018, 10099, 10201, 60008, 60013, 60014, 70169, 70500, 90994, -1], Uncertain),
    ]
    for codes, outcome in meanings:
        for code in codes:
            tencent.fail_next(code)
            assert channel.send(envelope) == outcome(f"error code {code}")


@pytest.mark.parametrize(
    "fault",
    [
        Refuse(429),
        Refuse(404, {"ErrorCode": 10004}),
        Refuse(200, {"MsgSeq": 1}),
        Refuse(200, {"ErrorCode": False, "MsgSeq": 1}),
        Refuse(200, {"ErrorCode": 0, "MsgSeq": -1}),
        Refuse(200, {"ErrorCode": 0, "MsgSeq": True}),
    ],
)
def test_a_reply_outside_the_protocol_is_uncertain(tencent, adapter_from, envelope, fault):
    with FaultProxy(tencent.url) as proxy:
        proxy.inject(fault, when=any_request)
        channel = adapter_from(tencent.toml("chat", url=proxy.url))
        assert isinstance(channel.send(envelope), Uncertain)


@pytest.mark.parametrize("later_messages", [19, 20, 21, 105])
def test_a_look_up_pages_past_is_finished(tencent, channel, envelope, group, later_messages):
    channel.send(envelope)
    for _ in range(later_messages):
        tencent.say(group, "chatter")
    assert find(channel, envelope) == Delivered("1")


def test_a_look_up_stops_at_older_messages(tencent, channel, envelope, group):
    for _ in range(100):
        tencent.say(group, "old", sender=tencent.identifier, random=77, age_seconds=3600)
    assert find(channel, envelope) == Uncertain("not found in the group's history")
    assert len(tencent.requests) == 1


def test_a_look_up_reads_a_bounded_number_of_pages(tencent, channel, envelope, group, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_PAGES", 3)
    for _ in range(100):
        tencent.say(group, "chatter")
    assert "newest 3 pages" in find(channel, envelope).detail
    assert len(tencent.requests) == 3


def test_the_same_random_from_another_sender_or_post_is_not_a_receipt(
    tencent, channel, announcement, envelope, group
):
    tencent.say(group, "coincidence", random=77)
    assert channel.send(channel.prepare(announcement(group, serial=77))) == Delivered("2")
    assert isinstance(find(channel, envelope), Uncertain)


def test_a_group_without_history_leaves_the_doubt(tencent, channel, announcement):
    envelope = channel.prepare(announcement(tencent.create_group(has_history=False)))
    assert channel.send(envelope) == Delivered("1")
    assert find(channel, envelope) == Uncertain("look-up failed: error code 10007")


@pytest.mark.parametrize("erases", [False, True])
@pytest.mark.parametrize("code", SECOND_RECALL_CODES)
def test_a_recalled_message_is_found_and_can_be_recalled_again(
    tencent, channel, envelope, group, code, erases, either_place
):
    tencent.second_recall_code, tencent.recall_erases_custom_data = code, erases
    channel.send(envelope)
    assert [channel.retract(envelope.label, "1") for _ in range(2)] == [Delivered("1")] * 2
    assert tencent.messages(group) == []
    assert find(channel, envelope) == Delivered("1")


@pytest.mark.parametrize("code", [10031, 10032, 10033, 10041])
def test_a_recall_that_tencent_rules_out_is_refused_for_good(
    tencent, channel, envelope, group, code, either_place
):
    channel.send(envelope)
    tencent.recall_refusal = code
    outcome = channel.retract(envelope.label, "1")
    assert outcome == Refused(outcome.detail, retryable=False)
    assert outcome.detail.startswith(f"error code {code}: ")
    assert len(tencent.messages(group)) == 1


@pytest.mark.parametrize("message_id", ["1", "2"], ids=["expired", "never sent"])
def test_no_such_message_is_no_proof_of_a_recall(
    tencent, channel, envelope, group, message_id, either_place
):
    channel.send(envelope)
    tencent.messages(group)[0].expired = True
    outcome = channel.retract(envelope.label, message_id)
    assert outcome == Refused(outcome.detail, retryable=False)
    assert outcome.detail.startswith("error code 10030: ")


def test_no_such_message_is_tried_again_while_the_history_shows_it(tencent, channel, envelope):
    channel.send(envelope)
    tencent.recall_refusal = 10030
    assert isinstance(channel.retract(envelope.label, "1"), Uncertain)


def test_the_recall_of_a_neighbour_is_no_proof(tencent, channel, envelope):
    channel.send(envelope)
    channel.retract(envelope.label, "1")
    assert channel.retract(envelope.label, "2").retryable is False


@pytest.mark.parametrize("fault", [Refuse(502), Refuse(200, {"ErrorCode": 60007})])
@pytest.mark.parametrize("code", [10030, 10032])
def test_a_second_recall_waits_for_a_history_that_cannot_be_read_just_now(
    tencent, adapter_from, envelope, code, fault
):
    tencent.second_recall_code = code
    with FaultProxy(tencent.url) as proxy:
        channel = adapter_from(tencent.toml("chat", url=proxy.url))
        channel.send(envelope)
        channel.retract(envelope.label, "1")
        proxy.inject(fault, when=lambda request: "_get_simple?" in request.target)
        outcome = channel.retract(envelope.label, "1")
        assert isinstance(outcome, Uncertain) or outcome.retryable
        assert channel.retract(envelope.label, "1") == Delivered("1")


def test_a_group_without_history_cannot_prove_a_recall(tencent, channel, announcement):
    envelope = channel.prepare(announcement(tencent.create_group(has_history=False)))
    channel.send(envelope)
    tencent.recall_refusal = 10030
    assert channel.retract(envelope.label, "1").detail.startswith("error code 10030: ")


def test_a_result_for_another_message_is_no_proof(tencent, adapter_from, envelope):
    reply = {"ErrorCode": 0, "RecallRetList": [{"MsgSeq": 2, "RetCode": 0}]}
    with FaultProxy(tencent.url) as proxy:
        channel = adapter_from(tencent.toml("chat", url=proxy.url))
        channel.send(envelope)
        proxy.inject(Refuse(200, reply), when=any_request)
        assert isinstance(channel.retract(envelope.label, "1"), Uncertain)


def test_a_message_sent_in_another_application_is_not_recalled_by_its_number_in_this_one(
    tencent, channel, envelope, group
):
    tencent.say(group, "a member's own")
    label = replace(envelope.label, sender="1400000001 administrator")
    assert channel.retract(label, "1").retryable is False
    assert len(tencent.messages(group)) == 1


@pytest.mark.parametrize("typed", ["the third one", "-1", "²", "9" * 5000], ids=range(4))
def test_a_message_id_that_is_no_sequence_number_is_refused(tencent, channel, envelope, typed):
    assert channel.retract(envelope.label, typed).retryable is False
    assert tencent.requests == []


def test_several_files_are_counted(tencent, channel, announcement, group):
    channel.send(channel.prepare(announcement(group, files=announcement(group).files * 3)))
    assert tencent.messages(group)[0].text.splitlines()[1] == "3 files"


def test_an_update_never_rewrites_a_members_message(
    tencent, channel, announcement, envelope, group
):
    tencent.say(group, "a member's own")
    assert channel.update(envelope.label, "1", announcement(group)).retryable is False
    assert tencent.messages(group)[0].text == "a member's own"
