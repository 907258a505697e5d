"""Tencent Cloud Chat groups, through the REST API."""

import base64
import hmac
import json
import re
import secrets
import time
import zlib
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import urlencode

from pydantic import Field

from community_svc.channels import captions, checks, messages
from community_svc.channels.adapters import tencent_codes
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.messages import Answer
from community_svc.channels.settings import BaseUrl, ChannelSettings, Name, Positive, Token
from community_svc.channels.transport import Endpoint, Reply
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

# The limit is "12 KB"; this is the smaller reading of it.
MAX_BODY_BYTES = 12_000
PAGE_SIZE = 20
MAX_PAGES = 250
_USER_SIG_SECONDS = 3600
_GROUPS = "group_open_http_svc"
# Values of a history entry's `IsPlaceMsg`. 1 is a message that was deleted or has expired.
_SHOWN, _RECALLED = 0, 2


class TencentSettings(ChannelSettings):
    url: BaseUrl
    sdk_app_id: int = Field(gt=0)
    identifier: Name
    secret: Token
    from_account: Name | None = None
    # Tencent compares `Random` for five minutes.
    dedupe_window_seconds: Positive | None = Field(default=None, le=300)
    # A group drops what exceeds 40 messages a second, and its members write too.
    rate_per_second: Positive | None = 20

    def build(self, send_timeout_seconds: float) -> Channel:
        return TencentChannel(self, send_timeout_seconds)


class TencentChannel:
    """A label's key is the message's `Random`; its sender is the app id, a space, the account."""

    max_posters: ClassVar[int] = 0
    prepares_offline: ClassVar[bool] = True
    can_look_up: ClassVar[bool] = True
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: TencentSettings, timeout_seconds: float):
        self._settings = settings
        self._endpoint = Endpoint(
            settings.url.get_secret_value(), timeout_seconds, max_reply_bytes=1024 * 1024
        )
        self._account = settings.from_account or settings.identifier
        self._sender = f"{settings.sdk_app_id} {self._account}"

    def prepare(self, announcement: Message) -> Envelope | Refused:
        label = messages.label_for(announcement, key=str(announcement.serial), sender=self._sender)
        request = {
            "GroupId": announcement.destination,
            "Random": announcement.serial,
            # Always named, so that a resend has the same sender under any identifier.
            "From_Account": self._account,
            "CloudCustomData": _marker(label),
        }
        body = _with_text(request, announcement)
        return body if isinstance(body, Refused) else Envelope(label, body)

    def send(self, envelope: Envelope) -> Outcome:
        reply = self._call(f"{_GROUPS}/send_group_msg", envelope.body)
        if not isinstance(reply, dict):
            return reply
        if reply.get("MsgDropReason"):
            return Refused("dropped by the group's rate limit", retryable=True, rate_limited=True)
        sequence = _sequence(reply)
        return Delivered(str(sequence)) if sequence else Uncertain("OK without a MsgSeq")

    def can_deduplicate(self, label: Label) -> bool:
        return label.sender == self._sender

    def look_up(self, label: Label, since: datetime) -> Outcome:
        oldest = (since - messages.CLOCK_SKEW).timestamp()
        deadline = self._endpoint.deadline()
        newest_sequence = None
        for _page in range(MAX_PAGES):
            page = self._history(label, newest_sequence, deadline)
            if not isinstance(page, list):
                return messages.failed_look_up(page)
            # A placeholder for a deleted message may have no time.
            recent = [
                message
                for message in page
                if (messages.integer(message.get("MsgTimeStamp")) or oldest) >= oldest
            ]
            for message in recent:
                if _is_labelled(message, label):
                    return Delivered(str(_sequence(message)))
            # `IsFinished` speaks only of this page, so the history ends where the numbers do.
            newest_sequence = min(map(_sequence, page), default=1) - 1
            if newest_sequence < 1 or len(recent) < len(page):
                return Uncertain("not found in the group's history")
        return Uncertain(f"not found in the newest {MAX_PAGES} pages of the group's history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        sequence = self._sequence_in(label, message_id) if message_id else messages.NO_ID_TO_UPDATE
        if isinstance(sequence, Refused):
            return sequence
        body = _with_text({"GroupId": label.destination, "MsgSeq": sequence}, message)
        if isinstance(body, Refused):
            return body
        # An administrator can rewrite anyone's message, and a person may have typed this number.
        deadline = self._endpoint.deadline()
        page = self._history(label, sequence, deadline)
        if not isinstance(page, list):
            return page
        entry = next((entry for entry in page if _sequence(entry) == sequence), {})
        if entry.get("IsPlaceMsg") != _SHOWN or not _is_labelled(entry, label):
            return messages.GONE
        reply = self._call("openim/modify_group_msg", body, deadline)
        return Delivered(str(sequence)) if isinstance(reply, dict) else reply

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        sequence = self._sequence_in(label, message_id) if message_id else messages.NO_MESSAGE_ID
        if isinstance(sequence, Refused):
            return sequence
        deadline = self._endpoint.deadline()
        request = {"GroupId": label.destination, "MsgSeqList": [{"MsgSeq": sequence}]}
        reply = self._post(f"{_GROUPS}/group_msg_recall", messages.encode(request), deadline)
        if not isinstance(reply, dict):
            return reply
        code = _recall_code(reply, sequence)
        if code == 0:
            return Delivered(str(sequence))
        return self._judge_failed_recall(label, sequence, code, deadline)

    def check(self, destination: str) -> list[Check]:
        deadline = self._endpoint.deadline()
        credentials = checks.of_credentials(self._list_a_group(deadline))
        if not credentials.ok:
            return [credentials]
        request = messages.encode({"GroupId": destination, "ReqMsgNumber": 1})
        reply = self._call(f"{_GROUPS}/group_msg_get_simple", request, deadline)
        if reply == tencent_codes.failure(tencent_codes.NOT_PERMITTED):
            return [credentials, Check("membership", None, "the group has no history to read")]
        return [credentials, checks.of_answer("membership", reply, "an administrator needs none")]

    def probe(self) -> bool | None:
        return checks.is_up(self._list_a_group(self._endpoint.deadline()))

    def _list_a_group(self, deadline: float) -> Answer:
        return self._call(f"{_GROUPS}/get_appid_group_list", b'{"Limit":1}', deadline)

    def _sequence_in(self, label: Label, message_id: str) -> int | Refused:
        if not re.fullmatch(r"[0-9]{1,19}", message_id):
            return Refused("the message id is not a MsgSeq", retryable=False)
        if label.sender.partition(" ")[0] != str(self._settings.sdk_app_id):
            # Here the same group id and number would be someone else's message.
            return Refused("the message was sent under another sdk_app_id", retryable=False)
        return int(message_id)

    def _judge_failed_recall(
        self, label: Label, sequence: int, code: int | None, deadline: float
    ) -> Outcome:
        """The answer to a second recall is not documented, but the history shows the first."""
        failure = tencent_codes.recall_failure(code)
        if isinstance(failure, Refused) and failure.retryable:
            return failure
        page = self._history(label, sequence, deadline)
        if not isinstance(page, list):
            return failure if messages.is_final(page) else page
        places = [entry.get("IsPlaceMsg") for entry in page if _sequence(entry) == sequence]
        if _RECALLED in places:
            return Delivered(str(sequence))
        if _SHOWN in places and code == tencent_codes.NO_SUCH_MESSAGE:
            return Uncertain(f"error code {code}, yet the history shows the message")
        return failure

    def _history(
        self, label: Label, newest_sequence: int | None, deadline: float
    ) -> list[dict[str, Any]] | Refused | Uncertain:
        request = {"GroupId": label.destination, "ReqMsgNumber": PAGE_SIZE, "WithRecalledMsg": 1}
        if newest_sequence is not None:
            request["ReqMsgSeq"] = newest_sequence
        reply = self._call(f"{_GROUPS}/group_msg_get_simple", messages.encode(request), deadline)
        if not isinstance(reply, dict):
            return reply
        return list(filter(_sequence, messages.objects(reply.get("RspMsgList"))))

    def _call(self, command: str, body: bytes, deadline: float | None = None) -> Answer:
        reply = self._post(command, body, deadline)
        if not isinstance(reply, dict):
            return reply
        code = messages.integer(reply.get("ErrorCode"))
        return reply if code == 0 else tencent_codes.failure(code)

    def _post(self, command: str, body: bytes, deadline: float | None) -> Answer:
        app, identifier = self._settings.sdk_app_id, self._settings.identifier
        secret = self._settings.secret.get_secret_value()
        query = {
            "sdkappid": app,
            "identifier": identifier,
            "usersig": user_sig(app, secret, identifier, int(time.time()), _USER_SIG_SECONDS),
            "random": secrets.randbits(32),
            "contenttype": "json",
        }
        path = f"/v4/{command}?{urlencode(query, safe='*')}"
        headers = {"Content-Type": "application/json"}
        reply = self._endpoint.request("POST", path, headers, body, deadline)
        if not isinstance(reply, Reply):
            return reply
        return reply.json if reply.status == 200 else Uncertain(f"HTTP {reply.status}")


def user_sig(sdk_app_id: int, secret: str, identifier: str, now: int, life_seconds: int) -> str:
    """Tencent's credential, version 2."""
    claims = {
        "TLS.identifier": identifier,
        "TLS.sdkappid": sdk_app_id,
        "TLS.time": now,
        "TLS.expire": life_seconds,
    }
    signed = "".join(f"{name}:{value}\n" for name, value in claims.items())
    signature = base64.b64encode(hmac.digest(secret.encode(), signed.encode(), "sha256")).decode()
    document = json.dumps({"TLS.ver": "2.0", **claims, "TLS.sig": signature})
    return base64.b64encode(zlib.compress(document.encode()), b"*-").decode().replace("=", "_")


def _with_text(request: dict[str, Any], message: Message) -> bytes | Refused:
    def render(text: str) -> bytes:
        element = {"MsgType": "TIMTextElem", "MsgContent": {"Text": text}}
        return messages.encode(request | {"MsgBody": [element]})

    text = captions.plain(message, 0, lambda text: len(render(text)) <= MAX_BODY_BYTES, mark="…")
    if text is None:
        return Refused("the message exceeds 12 KB without its caption", retryable=False)
    return render(text)


def _recall_code(reply: dict[str, Any], sequence: int) -> int | None:
    """The whole request can fail, or one message in it."""
    results = messages.objects(reply.get("RecallRetList"))
    ours = next((result for result in results if _sequence(result) == sequence), {})
    return messages.integer(reply.get("ErrorCode")) or messages.integer(ours.get("RetCode"))


def _sequence(message: dict[str, Any]) -> int:
    return max(messages.integer(message.get("MsgSeq")) or 0, 0)


def _marker(label: Label) -> str:
    return json.dumps({"waybill.post_id": str(label.post_id)})


def _is_labelled(message: dict[str, Any], label: Label) -> bool:
    _, _, account = label.sender.partition(" ")
    return (
        str(message.get("MsgRandom")) == label.key
        and message.get("From_Account") == account
        # Another installation may use the same account and numbers. A recall may erase the marker.
        and message.get("CloudCustomData") in (None, "", _marker(label))
    )
