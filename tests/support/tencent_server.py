"""A local stand-in for Tencent Cloud Chat's group API, written from its public documentation.

with TencentServer(duplicate_answer="no_sequence") as tencent:
    group = tencent.create_group()
    config.write_text(tencent.toml("chat"))
    ...
    assert [message.text for message in tencent.messages(group)] == [...]

Where the documentation is silent, an attribute chooses the behaviour, also while running.
"""

import base64
import hashlib
import hmac
import json
import secrets
import time
import zlib
from collections import deque
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback_http import LoopbackServer, Response, channel_toml

DUPLICATE_ANSWERS = ("original_sequence", "no_sequence", "dropped", "error")
SECOND_RECALL_CODES = (0, 10030, 10032)


@dataclass
class Message:
    sequence: int
    random: int
    sender: str
    text: str
    time: float
    # The whole send_group_msg body.
    request: dict
    recalled: bool = False
    # Past the history's retention. Members who have received it still have it.
    expired: bool = False


@dataclass
class _Group:
    has_history: bool
    messages: list = field(default_factory=list)
    # Random -> (when it was used, the sequence that it got)
    used: dict = field(default_factory=dict)


class _Failure(Exception):
    pass


class TencentServer(LoopbackServer):
    sdk_app_id = 1400000000
    identifier = "administrator"

    def __init__(
        self,
        *,
        duplicate_answer="original_sequence",
        drop_uses_random=False,
        second_recall_code=0,
        recall_erases_custom_data=False,
        dedupe_seconds=300,
        messages_per_second=40,
        port=0,
    ):
        assert duplicate_answer in DUPLICATE_ANSWERS
        self.duplicate_answer = duplicate_answer
        self.drop_uses_random = drop_uses_random
        self.second_recall_code = second_recall_code
        self.recall_erases_custom_data = recall_erases_custom_data
        self.dedupe_seconds = dedupe_seconds
        self.messages_per_second = messages_per_second
        # The code that every recall fails with, and whether a failure is the whole reply's.
        self.recall_refusal = 0
        self.recall_fails_whole = False
        self.secret = secrets.token_hex(32)
        self.requests = []
        self._groups = {}
        self._failures = deque()
        self._drops = 0
        super().__init__(port)

    def toml(self, name, **keys):
        defaults = {
            "kind": "tencent",
            "url": self.url,
            "sdk_app_id": self.sdk_app_id,
            "identifier": self.identifier,
            "secret": self.secret,
        }
        return channel_toml(name, **defaults | keys)

    def create_group(self, *, has_history=True):
        """Returns its id. An AVChatRoom is a group without history."""
        group_id = f"@TGS#{secrets.token_hex(5)}"
        self._groups[group_id] = _Group(has_history)
        return group_id

    def messages(self, group_id, *, with_recalled=False):
        """Oldest first."""
        with self.lock:
            return [m for m in self._groups[group_id].messages if with_recalled or not m.recalled]

    def say(self, group_id, text, *, sender="member-1", random=0, age_seconds=0):
        """Add a message that did not come through the API."""
        with self.lock:
            history = self._groups[group_id].messages
            sent = time.time() - age_seconds
            history.append(Message(len(history) + 1, random, sender, text, sent, {}))

    def fail_next(self, code, *, times=1):
        self._failures.extend([code] * times)

    def drop_next(self, times=1):
        """Answer OK to the next sends, and drop them as if over the group's rate."""
        with self.lock:
            self._drops += times

    def answer(self, request):
        address = urlsplit(request.target)
        command = {
            "/v4/group_open_http_svc/send_group_msg": self._send,
            "/v4/group_open_http_svc/group_msg_get_simple": self._history,
            "/v4/group_open_http_svc/group_msg_recall": self._recall,
            "/v4/openim/modify_group_msg": self._modify,
            "/v4/group_open_http_svc/get_appid_group_list": self._list_groups,
        }.get(address.path)
        with self.lock:
            self.requests.append(request)
            try:
                _require(command and request.method == "POST", 60009)
                self._authenticate(dict(parse_qsl(address.query)))
                if self._failures:
                    raise _Failure(self._failures.popleft())
                _require(len(request.body) <= 12_000, 93000)
                try:
                    body = json.loads(request.body.decode())
                except ValueError:
                    raise _Failure(60003) from None
                group = self._groups.get(body.get("GroupId"))
                _require(group or command == self._list_groups, 10010)
                result = command(group, body)
            except _Failure as failure:
                # The worst that free text can be: it quotes the credential and cannot be stored.
                info = f"failed \0\ud800 {request.target}"
                result = {"ActionStatus": "FAIL", "ErrorCode": failure.args[0], "ErrorInfo": info}
        return Response(200, {"ActionStatus": "OK", "ErrorCode": 0, "ErrorInfo": ""} | result)

    def _authenticate(self, query):
        _require(query.get("contenttype") == "json", 60002)
        _require(query.get("random", "").isdigit() and int(query["random"]) < 2**32, 60002)
        _require(query.get("sdkappid") == str(self.sdk_app_id), 60006)
        _require(query.get("identifier") and query.get("usersig"), 60004)
        _require(not set(query["usersig"]) & set("+/="), 70003)
        try:
            packed = query["usersig"].translate(str.maketrans("*-_", "+/="))
            ticket = json.loads(zlib.decompress(base64.b64decode(packed, validate=True)))
        except (ValueError, zlib.error):
            raise _Failure(70003) from None
        _require(ticket.get("TLS.ver") == "2.0", 70003)
        mac = hmac.new(self.secret.encode(), digestmod=hashlib.sha256)
        for name in ("identifier", "sdkappid", "time", "expire"):
            mac.update(f"TLS.{name}:{ticket.get('TLS.' + name)}\n".encode())
        _require(base64.b64encode(mac.digest()).decode() == ticket.get("TLS.sig"), 70009)
        _require(ticket["TLS.identifier"] == query["identifier"], 70013)
        _require(ticket["TLS.sdkappid"] == self.sdk_app_id, 70014)
        _require(ticket["TLS.time"] + ticket["TLS.expire"] > time.time(), 70001)
        _require(query["identifier"] == self.identifier, 60010)

    def _send(self, group, body):
        random, now = body.get("Random"), time.time()
        _require(isinstance(random, int) and 0 <= random < 2**32, 10004)
        text = _text_of(body, or_fail=10004)
        dropped = {"MsgSeq": 0, "MsgTime": int(now), "MsgDropReason": "MsgFreqCtrl"}

        used_at, sequence = group.used.get(random, (0, 0))
        if now - used_at < self.dedupe_seconds:
            _require(self.duplicate_answer != "error", 10002)
            if self.duplicate_answer == "dropped":
                return dropped
            known = self.duplicate_answer == "original_sequence"
            return {"MsgSeq": sequence if known else 0, "MsgTime": int(used_at)}

        latest = group.messages[-self.messages_per_second :]
        if self._drops or (len(latest) == self.messages_per_second and now - latest[0].time < 1):
            self._drops = max(self._drops - 1, 0)
            if self.drop_uses_random:
                group.used[random] = (now, 0)
            return dropped

        sender = body.get("From_Account", self.identifier)
        message = Message(len(group.messages) + 1, random, sender, text, now, body)
        group.messages.append(message)
        group.used[random] = (now, message.sequence)
        return {"MsgSeq": message.sequence, "MsgTime": int(now), "MsgDropReason": ""}

    def _history(self, group, body):
        _require(group.has_history, 10007)
        _require(1 <= body.get("ReqMsgNumber", 0) <= 20, 10004)
        page = group.messages[: body.get("ReqMsgSeq")][-body["ReqMsgNumber"] :]
        shown = [m for m in reversed(page) if body.get("WithRecalledMsg") == 1 or not m.recalled]
        return {"IsFinished": 1, "RspMsgList": [self._history_entry(m) for m in shown]}

    def _history_entry(self, message):
        if message.expired:
            return {"IsPlaceMsg": 1, "MsgBody": [], "MsgSeq": message.sequence}
        erased = message.recalled and self.recall_erases_custom_data
        return {
            "From_Account": message.sender,
            "IsPlaceMsg": 2 if message.recalled else 0,
            "MsgBody": [{"MsgType": "TIMTextElem", "MsgContent": {"Text": message.text}}],
            "CloudCustomData": "" if erased else message.request.get("CloudCustomData", ""),
            "MsgRandom": message.random,
            "MsgSeq": message.sequence,
            "MsgTimeStamp": int(message.time),
        }

    def _list_groups(self, group, body):
        return {"GroupIdList": [{"GroupId": id_} for id_ in list(self._groups)[: body["Limit"]]]}

    def _modify(self, group, body):
        _require(group.has_history and 1 <= body.get("MsgSeq", 0) <= len(group.messages), 20001)
        group.messages[body["MsgSeq"] - 1].text = _text_of(body, or_fail=90002)
        return {}

    def _recall(self, group, body):
        results = []
        for sequence in (entry["MsgSeq"] for entry in body["MsgSeqList"]):
            message = next((m for m in group.messages if m.sequence == sequence), None)
            if not message or message.expired:
                code = 10030
            elif message.recalled:
                code = self.second_recall_code
            else:
                code = self.recall_refusal
                message.recalled = not code
            _require(not (code and self.recall_fails_whole), code)
            results.append({"MsgSeq": sequence, "RetCode": code})
        return {"RecallRetList": results}


def _text_of(body, or_fail):
    match body.get("MsgBody"):
        case [{"MsgType": "TIMTextElem", "MsgContent": {"Text": str(text)}}]:
            return text
    raise _Failure(or_fail)


def _require(condition, code):
    if not condition:
        raise _Failure(code)
