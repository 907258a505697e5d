"""The adapters, and our stand-ins, against accounts of each API that were written elsewhere."""

import json
import re
from pathlib import Path

import pytest
import urllib3

from community_svc.channels import load_channels
from tests.support import outside
from tests.support.channel_journey import MARKUP, files, travel
from tests.support.discord_server import too_many_requests
from tests.support.loopback_http import channel_toml
from tests.support.slack_server import as_read
from tests.support.stand_in import fields_of

pytestmark = pytest.mark.slow


@pytest.fixture
def configured(tmp_path):
    def load(toml):
        (tmp_path / "channels.toml").write_text(toml)
        return load_channels(tmp_path / "channels.toml", 60)["c"]

    return load


def assert_all_pass(vendor, cases, *, but):
    """`but` are cases that must fail, which shows that the check can."""
    verdicts = outside.objections(vendor, [*cases, *but])
    assert cases
    assert [verdict for verdict in verdicts[: len(cases)] if verdict] == []
    assert all(verdicts[len(cases) :])


def test_slacks_emulator_takes_every_call_with_the_documented_scopes(configured, announcement):
    page = (Path(__file__).parents[4] / "docs" / "channels.md").read_text()
    [scopes] = re.findall(r"bot: \[(.*)\]", page)
    tokens = [
        {"token": "xoxb-bot", "user": "admin", "scopes": scopes.split(", ")},
        {"token": "xoxp-reader", "user": "admin", "scopes": ["channels:read", "channels:history"]},
    ]
    with outside.slack_emulator({"strict_scopes": True, "tokens": tokens}) as url:

        def read(method, **fields):
            headers = {"Authorization": "Bearer xoxp-reader"}
            return urllib3.request(
                "POST", f"{url}/api/{method}", json=fields, headers=headers
            ).json()

        room = read("conversations.list")["channels"][0]["id"]
        channel = configured(
            channel_toml("c", kind="slack", url=f"{url}/api", access_token="xoxb-bot")
        )
        travel(channel, room)
        assert read("conversations.history", channel=room)["messages"] == []

        post = announcement(room, text=MARKUP, files=files(3, posters=3))
        receipt = channel.adapter.send(channel.adapter.prepare(post))
        [message] = read("conversations.history", channel=room)["messages"]
        assert message["ts"] == receipt.message_id
        assert as_read(message["blocks"]) == f"{MARKUP}\n{post.post_url}"
        assert [block["type"] for block in message["blocks"]].count("image") == 3


def test_slacks_sdk_knows_every_argument_and_block(slack, configured):
    travel(configured(slack.toml("c")), slack.create_room())
    cases = [
        {"method": request.target.removeprefix("/api/"), "arguments": fields_of(request)}
        for request, _ in slack.exchanges
        if request.target.startswith("/api/")
    ]
    too_long = {"type": "section", "text": {"type": "plain_text", "text": "x" * 3001}}
    wrong = [
        {"method": "chat.update", "arguments": a} for a in ({"blocks": [too_long]}, {"txt": ""})
    ]
    assert_all_pass("slack", cases, but=wrong)


def test_discords_description_has_every_route_request_and_message(discord, configured):
    room = discord.create_room()
    travel(configured(discord.toml("c")), room)
    travel(configured(discord.webhook_toml("c", room)), room)
    requests = {
        ("POST", "channels"): "MessageCreateRequest",
        ("PATCH", "channels"): "MessageEditRequestPartial",
        ("POST", "webhooks"): "IncomingWebhookRequestPartial",
        ("PATCH", "webhooks"): "IncomingWebhookUpdateRequestPartial",
    }
    cases = [{"schema": "RatelimitedResponse", "value": too_many_requests(1.5).body}]
    for request, response in discord.exchanges:
        path = request.target.removeprefix("/api/v10").partition("?")[0]
        cases.append({"method": request.method, "path": path})
        if request.body:
            fields = fields_of(request)
            payload = json.loads(fields["payload_json"]) if "payload_json" in fields else fields
            cases.append({"schema": requests[request.method, path.split("/")[1]], "value": payload})
            cases.append({"schema": "MessageResponse", "value": response.body})
    wrong = [
        {"schema": "MessageCreateRequest", "value": v} for v in ({"nonce": "n" * 26}, {"txt": ""})
    ]
    assert_all_pass("discord", cases, but=[*wrong, {"method": "PUT", "path": "/users/@me"}])


def test_the_bot_apis_models_know_every_call_and_message(telegram, configured, announcement):
    channel, room = configured(telegram.toml("c")), telegram.create_room()
    travel(channel, room)
    envelope = channel.adapter.prepare(announcement(room, files=files(1, posters=1)))
    message_id = channel.adapter.send(envelope).message_id
    telegram.messages(room)[0].time = 0
    assert "was blanked" in channel.adapter.retract(envelope.label, message_id).detail

    cases = []
    for request, response in telegram.exchanges:
        method, fields = request.target.rpartition("/")[2], fields_of(request)
        fields.pop("grey", None)  # The part that `attach://` names.
        fields |= {"photo": "a file"} if "photo" in fields else {}
        fields |= {"media": json.loads(fields["media"])} if "media" in fields else {}
        # The stand-in's chat has only the fields that the adapter reads.
        reply = None if method == "getChat" else response.body
        cases.append({"method": method, "arguments": fields, "reply": reply})
    wrong = [
        {"method": "sendMessage", "arguments": a}
        for a in ({}, {"chat_id": 1, "text": "", "txt": ""})
    ]
    assert_all_pass("telegram", cases, but=wrong)
