"""What every kind of channel must do. Messages are counted at the receiving end."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from community_svc.channels import ConfigError, Poster, captions, load_channels
from community_svc.channels.config import KINDS
from community_svc.domain.outcomes import Delivered, Envelope, Refused, Uncertain
from tests.support import channel_journey as journey
from tests.support.chat_systems import SYSTEMS
from tests.support.fault_proxy import (
    BadGateway,
    FaultProxy,
    HangUp,
    Hold,
    Refuse,
    Stall,
    Swallow,
    any_request,
)

DEDUPLICATING = ["discord", "matrix", "tencent", "webhook"]


@pytest.fixture(params=KINDS)
def system(request):
    return SYSTEMS[request.param](request)


@pytest.fixture
def proxy(system):
    with FaultProxy(system.url) as server:
        yield server


@pytest.fixture
def start(system, proxy, adapter_from):
    return lambda timeout=60, **keys: adapter_from(system.toml("c", url=proxy.url, **keys), timeout)


@pytest.fixture
def channel(start):
    return start()


@pytest.fixture
def post(system, channel, announcement):
    """With a poster, but no alt text unless asked: Telegram adds that to the caption."""
    poster = Poster(journey.jpeg()) if channel.max_posters else None
    return lambda **fields: announcement(system.destination, "", poster, **fields)


@pytest.fixture
def envelope(channel, post):
    prepared = channel.prepare(post())
    assert isinstance(prepared, Envelope)
    return prepared


def look_up(channel, envelope):
    return channel.look_up(envelope.label, datetime.now(UTC))


def assert_found_if_searchable(channel, envelope, system):
    [(message_id, _)] = system.visible()
    if channel.can_look_up:
        assert look_up(channel, envelope) == Delivered(message_id)
    else:
        assert isinstance(look_up(channel, envelope), Uncertain)


def test_preparing_shows_nothing(system, envelope):
    assert system.visible() == []
    assert "heron" not in repr(envelope.label)


def test_a_send_shows_one_message_and_returns_its_id(system, proxy, channel, envelope):
    before = len(proxy.requests)
    outcome = channel.send(envelope)
    [(message_id, text)] = system.visible()
    assert outcome == Delivered(message_id)
    assert text.startswith("A heron at dawn")
    assert len(proxy.requests) == before + 1


@pytest.mark.parametrize(
    "caption",
    [
        '@room @all <b>&amp;</b> **x** "\\ %s {0}\r\nX-Header: 1',
        journey.MARKUP + "\n# a\n- b\n> c\n1. d ||e|| ~~f~~ :smile: https://example.com/a_b_c.",
        "鷺 🪶 مرحبا \u2028",
        "🪶" * 500,
    ],
    ids=["markup", "more markup", "scripts", "long"],
)
def test_a_caption_arrives_as_it_was_written(system, channel, post, caption):
    channel.send(channel.prepare(post(text=caption, post_url="")))
    assert [text for _, text in system.visible()] == [caption]


@pytest.mark.parametrize("character", ["🪶", "&", "*", "👩🏽‍🚒"])
def test_the_longest_post_is_whole_or_says_that_it_was_cut(system, channel, post, character):
    text = character * (2000 // len(character))
    files = journey.files(10, channel.max_posters, "🪶" * 1499)
    message = post(text=text, files=files)
    assert isinstance(channel.send(channel.prepare(message)), Delivered)
    [(_, shown)] = system.visible()
    if not shown.startswith(text):
        kept, mark, rest = shown.partition(captions.CUT_MARK)
        assert (mark, kept.replace(character, "")) == (captions.CUT_MARK, "")
        assert len(kept) > 400
        assert rest.endswith("\n" + message.post_url)


def test_every_call_succeeds_for_posts_of_every_shape(system, tmp_path):
    (tmp_path / "c.toml").write_text(system.toml("c"))
    journey.travel(load_channels(tmp_path / "c.toml", 60)["c"], system.destination)
    assert system.visible() == []


@pytest.mark.parametrize("system", ["slack", "discord", "discord_webhook"], indirect=True)
def test_each_poster_keeps_its_own_alt_text_when_files_are_lost_or_added(system, channel, post):
    first, lost, last = journey.files(3, posters=3)
    message = post(files=(first, replace(lost, poster=None), last), post_url="")
    envelope = channel.prepare(message)
    message_id = channel.send(envelope).message_id
    assert system.posters() == [[(first.poster.jpeg, "Heron0"), (last.poster.jpeg, "Heron2")]]

    *renamed, added = journey.files(4, 0, "Egret")
    edit = replace(message, revision=2, text="Egrets", files=(added, *renamed))
    channel.update(envelope.label, message_id, edit)
    assert system.posters() == [[(first.poster.jpeg, "Egret0"), (last.poster.jpeg, "Egret2")]]
    assert system.visible() == [(message_id, "Egrets\n+2 more files")]


def test_an_unchanged_post_is_prepared_the_same(channel, post):
    unchanged = post()
    assert channel.prepare(unchanged) == channel.prepare(unchanged)


def test_a_new_revision_is_not_taken_for_a_duplicate(system, channel, post):
    first = post(post_url="")
    for revision in (first, replace(first, revision=2, serial=first.serial + 1, text="Edited")):
        channel.send(channel.prepare(revision))
    assert [text for _, text in system.visible()] == ["A heron at dawn", "Edited"]


def test_a_posts_second_announcement_in_a_room_is_not_taken_for_a_duplicate(system, channel, post):
    first = post()
    for each in (first, replace(first, position=1, serial=first.serial + 1)):
        channel.send(channel.prepare(each))
    assert len(system.visible()) == 2


@pytest.mark.parametrize("count", [0, 1, 3, 10])
def test_a_post_is_one_message_however_many_files_it_has(system, channel, post, count):
    message = post(files=journey.files(count, channel.max_posters))
    outcome = channel.send(channel.prepare(message))
    [(message_id, text)] = system.visible()
    assert outcome == Delivered(message_id)
    assert text.startswith("A heron at dawn")


def test_an_update_changes_only_that_message_and_may_be_repeated(system, channel, post):
    kept, edited = post(post_url=""), post(post_url="")
    kept_id = channel.send(channel.prepare(kept)).message_id
    envelope = channel.prepare(edited)
    edited_id = channel.send(envelope).message_id
    for serial in (101, 102):
        edit = replace(edited, revision=2, serial=serial, text="An egret, @all")
        assert isinstance(channel.update(envelope.label, edited_id, edit), Delivered)
        assert system.visible() == [(kept_id, "A heron at dawn"), (edited_id, "An egret, @all")]


def test_an_update_that_straggles_in_is_undone_by_repeating_the_newest(system, channel, post):
    first = post(post_url="")
    envelope = channel.prepare(first)
    message_id = channel.send(envelope).message_id
    for serial, revision in enumerate([3, 2, 3], start=100):
        edit = replace(first, revision=revision, serial=serial, text=f"Revision {revision}")
        channel.update(envelope.label, message_id, edit)
    assert system.visible() == [(message_id, "Revision 3")]


def test_an_update_does_not_bring_a_retracted_message_back(system, channel, post):
    first = post()
    envelope = channel.prepare(first)
    message_id = channel.send(envelope).message_id
    channel.retract(envelope.label, message_id)
    channel.update(envelope.label, message_id, replace(first, revision=2, text="Back"))
    assert system.visible() == []


def test_simultaneous_sends_each_get_their_own_receipt(system, channel, post):
    captions = [f"Post {number}" for number in range(12)]

    def announce(caption):
        return channel.send(channel.prepare(post(text=caption, post_url=""))).message_id, caption

    with ThreadPoolExecutor(6) as pool:
        receipts = list(pool.map(announce, captions))
    assert sorted(receipts) == sorted(system.visible())


@pytest.mark.parametrize("kind", [Stall, HangUp, BadGateway])
def test_a_lost_receipt_is_uncertain_after_one_request(system, proxy, start, envelope, kind):
    fault = proxy.inject(kind())
    outcome = start(timeout=2 if kind is Stall else 60).send(envelope)
    fault.wait_until_accepted()
    assert isinstance(outcome, Uncertain)
    assert len(proxy.sends) == 1
    assert_found_if_searchable(start(), envelope, system)


def test_a_message_that_lands_late_is_found_by_a_later_look_up(system, proxy, start, envelope):
    hold = proxy.inject(Hold())
    assert isinstance(start(timeout=2).send(envelope), Uncertain)
    assert isinstance(look_up(start(), envelope), Uncertain)
    hold.release()
    hold.wait_until_accepted()
    assert_found_if_searchable(start(), envelope, system)


@pytest.mark.parametrize("system", sorted(set(KINDS) - set(DEDUPLICATING)), indirect=True)
def test_a_system_that_knows_no_duplicates_cannot_be_given_a_window(start, channel, envelope):
    assert not channel.can_deduplicate(envelope.label)
    with pytest.raises(ConfigError, match="a resend would be a second message"):
        start(dedupe_window_seconds=60)


@pytest.mark.parametrize("system", DEDUPLICATING, indirect=True)
@pytest.mark.parametrize("kind", [HangUp, Swallow])
def test_a_resend_by_another_worker_leaves_one_message(system, proxy, start, envelope, kind):
    proxy.inject(kind())
    assert isinstance(start().send(envelope), Uncertain)
    successor = start()
    assert successor.can_deduplicate(envelope.label)
    outcome = successor.send(envelope)
    [(message_id, _)] = system.visible()
    assert outcome == Delivered(message_id)
    first, second = proxy.sends
    assert (first.target.partition("?")[0], first.body) == (
        second.target.partition("?")[0],
        second.body,
    )


def test_another_sender_cannot_count_on_deduplication(channel, envelope):
    assert not channel.can_deduplicate(replace(envelope.label, sender="another sender"))


def test_a_look_up_does_not_take_another_post_for_ours(channel, post, envelope):
    assert isinstance(channel.send(channel.prepare(post())), Delivered)
    assert isinstance(look_up(channel, envelope), Uncertain)


def test_a_server_that_is_down_is_a_retryable_refusal(system, proxy, start, envelope):
    message_id = start().send(envelope).message_id
    proxy.close()
    channel = start()
    assert channel.send(envelope) == Refused("not sent: could not connect", True, unreachable=True)
    assert isinstance(look_up(channel, envelope), Uncertain)
    assert channel.retract(envelope.label, message_id).unreachable
    assert len(system.visible()) == 1


def test_being_told_to_slow_down_is_a_rate_limit(system, proxy, channel, envelope):
    proxy.inject(system.slow_down)
    outcome = channel.send(envelope)
    assert (outcome.retryable, outcome.rate_limited, outcome.unreachable) == (True, True, False)
    assert len(proxy.sends) == 1


@pytest.mark.parametrize("system", ["discord", "matrix", "slack", "tencent"], indirect=True)
def test_a_look_up_passes_a_rate_limit_on(system, proxy, channel, envelope):
    proxy.inject(system.slow_down, when=any_request)
    assert look_up(channel, envelope).rate_limited


@pytest.mark.parametrize("system", ["discord", "matrix", "slack"], indirect=True)
@pytest.mark.parametrize("kind", [Swallow, BadGateway])
def test_a_preparation_that_gets_no_answer_finds_the_system_unreachable(proxy, channel, post, kind):
    proxy.inject(kind(), when=any_request)
    outcome = channel.prepare(post())
    assert outcome == Refused(outcome.detail, retryable=True, unreachable=True)


def test_a_probe_and_a_check_show_nothing_and_find_nothing_wrong(system, proxy, channel):
    assert channel.probe() is True
    verdicts = {check.ok for check in channel.check(system.destination)}
    assert verdicts - {None} == {True}
    assert (proxy.sends, system.visible()) == ([], [])


@pytest.mark.parametrize("fault", ["502", "503", "hang-up", "stall", "refused connection"])
def test_a_probe_knows_a_dead_proxy(system, proxy, start, fault):
    faults = {"502": Refuse(502), "503": Refuse(503), "hang-up": Swallow(), "stall": Hold()}
    if fault in faults:
        proxy.inject(faults[fault], times=None, when=any_request)
    else:
        proxy.close()
    channel = start(timeout=0.2 if fault == "stall" else 60)
    assert channel.probe() is False
    assert not any(check.ok for check in channel.check(system.destination))


@pytest.mark.parametrize("system", sorted(set(KINDS) - {"webhook"}), indirect=True)
def test_wrong_credentials_fail_the_check_but_not_the_probe(system, start):
    channel = start(**system.wrong_credentials)
    assert [(c.name, c.ok) for c in channel.check(system.destination)] == [("credentials", False)]
    assert channel.probe() is True


@pytest.mark.parametrize(
    "system", sorted(set(KINDS) - {"webhook", "discord_webhook"}), indirect=True
)
def test_a_room_that_does_not_exist_fails_the_check(system, channel):
    for destination in (system.destination[:-1] + "00", "../general?\n"):
        verdicts = {check.name: check.ok for check in channel.check(destination)}
        assert (verdicts["credentials"], verdicts["membership"]) == (True, False)


def test_wrong_credentials_are_a_permanent_refusal(system, start, envelope):
    outcome = start(**system.wrong_credentials).send(envelope)
    assert outcome == Refused(outcome.detail, retryable=False)
    assert system.visible() == []


def test_a_redirect_is_not_followed(system, proxy, channel, envelope):
    proxy.inject(Refuse(307, headers={"Location": proxy.url + "/moved"}))
    before = len(proxy.requests)
    assert not isinstance(channel.send(envelope), Delivered)
    assert len(proxy.requests) == before + 1


def test_retracting_removes_only_that_message_and_may_be_repeated(system, channel, post, envelope):
    kept = channel.send(channel.prepare(post()))
    message_id = channel.send(envelope).message_id
    for _ in range(2):
        assert isinstance(channel.retract(envelope.label, message_id), Delivered)
        assert [shown for shown, _ in system.visible()] == [kept.message_id]


def test_a_retraction_with_a_lost_reply_is_uncertain(system, proxy, channel, envelope):
    message_id = channel.send(envelope).message_id
    proxy.inject(Swallow(), when=any_request)
    assert isinstance(channel.retract(envelope.label, message_id), Uncertain)
    assert len(system.visible()) == 1


def test_retracting_without_an_id_works_where_it_is_promised(system, channel, envelope):
    channel.send(envelope)
    outcome = channel.retract(envelope.label, None)
    assert isinstance(outcome, Delivered if channel.retracts_on_doubt else Refused)
    assert len(system.visible()) == (0 if channel.retracts_on_doubt else 1)


@pytest.mark.parametrize("status", [200, 403, 429, 500])
def test_no_reply_makes_a_call_raise_or_report_the_receivers_words(
    proxy, start, post, envelope, status, caplog
):
    caplog.set_level("DEBUG")
    text = "heron \0\ud800 http://127.0.0.1/?usersig=x"
    fields = ["errcode", "error", "ErrorCode", "ErrorInfo", "MsgSeq", "RspMsgList", "chunk"]
    fields += ["retry_after_ms", "RecallRetList", "content_uri", "id", "ts", "code", "retry_after"]
    fields += ["description", "parameters", "result", "messages", "upload_url", "attachments"]
    bodies = [dict.fromkeys(fields, value) for value in (text, [text, {}], None, 10**400)]
    bodies += [body | {"ok": ok, "user_id": "U1"} for body in bodies for ok in (True, False)]
    for body in [*bodies, {"ErrorCode": 0, "end": text}, bodies, b"\xff", b"[" * 50_000, b"[]"]:
        proxy.heal()
        proxy.inject(Refuse(status, body, {"Retry-After": "heron"}), times=None, when=any_request)
        channel = start()
        outcomes = [
            channel.prepare(post()),
            channel.send(envelope),
            look_up(channel, envelope),
            channel.update(envelope.label, "1", post()),
            channel.retract(envelope.label, "1"),
            channel.retract(envelope.label, "1.1"),
            channel.probe(),
            *channel.check(envelope.label.destination),
        ]
        for detail in (outcome.detail for outcome in outcomes if hasattr(outcome, "detail")):
            assert detail.isascii()
            assert detail.isprintable()
            assert len(detail) < 100
            assert not any(word in detail for word in ("heron", "127.0.0.1", "usersig"))
    assert "127.0.0.1" not in caplog.text
