"""Makes the clients' calls, repeats each until it is answered, and records what they were told."""

import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from math import inf
from typing import NamedTuple

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from tests.support.calls import APPROVAL, COMMUNITY, REVIEW, Refusal
from waybill.client.tokens import mint_token
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub
from waybill.v1.media_review_pb2_grpc import MediaReviewServiceStub

# How the id of someone who is going to be erased begins, and how their pseudonyms do.
GUEST, PSEUDONYM = "guest-", "erased-"

# None is gRPC's own: a timeout or a broken connection. The checker objects to INTERNAL.
_SAYS_NOTHING = {None, "UNAVAILABLE", "OVERLOADED", "INTERNAL"}
_GIVE_UP_SECONDS = 300
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.enable_http_proxy", 0),
]
_SERVICES = [
    ("community", COMMUNITY, CommunityPostServiceStub),
    ("approval", APPROVAL, MediaApprovalServiceStub),
    ("approval", REVIEW, MediaReviewServiceStub),
]


class Abandoned(Exception):
    """Another thread of the drill has failed."""


class Person(NamedTuple):
    tenant_id: str
    actor_id: str
    role: str

    @property
    def is_guest(self):
        return self.actor_id.startswith(GUEST)


@dataclass(eq=False)
class Call:
    """One request, with every answer that any sending of it got."""

    person: Person
    service: str
    rpc: str
    request: Message
    before_the_upgrade: bool
    replies: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    refusals_after_a_reply: list = field(default_factory=list)
    # Sendings that got no answer, each of which may have had its effect, or may still have it.
    lost: int = 0
    # Of its first sending and its first reply.
    sent_at: float = inf
    answered_at: float = inf

    @property
    def operation_id(self):
        return getattr(self.request, "operation_id", "")

    @property
    def resource_id(self):
        """The post or media that it is about, if any."""
        reply = self.replies[0] if self.replies else None
        return resource_in(reply) or getattr(
            self.request, "post_id", getattr(self.request, "media_id", "")
        )

    def __str__(self):
        return f"{self.rpc} {self.operation_id} by {self.person.actor_id} on {self.resource_id}"


def resource_in(reply):
    if hasattr(reply, "post"):
        return reply.post.post_id
    return getattr(getattr(reply, "media", None), "media_id", "")


def name_of(message, field_name):
    """An enum field's value as the tables spell it; None if it is unspecified."""
    values = message.DESCRIPTOR.fields_by_name[field_name].enum_type.values_by_number
    number = getattr(message, field_name)
    prefix = values[0].name.removesuffix("UNSPECIFIED")
    return values[number].name.removeprefix(prefix) if number else None


class Journal:
    def __init__(self, rig):
        self.calls = []
        self.unanswered = Counter()
        self.abandoned = threading.Event()
        # Until then the clients use only what the release has.
        self.upgraded = False
        self._banished = set()
        self._secret = rig.stack.jwt_secret
        self.token = lru_cache(256)(self._mint)
        self._serials = count(1)
        self._preferred = threading.local()
        self._channels = {
            name: grpc.insecure_channel(rig.wires[name].address(), _CHANNEL_OPTIONS)
            for name in rig.stack.apis
        }
        self._methods = {
            (service, rpc): [getattr(stub, rpc) for stub in stubs]
            for service, descriptor, stub_class in _SERVICES
            for stubs in [[stub_class(self._channels[f"{service}_api{n}"]) for n in ("", "_2")]]
            for rpc in descriptor.methods_by_name
        }

    def banish(self, person):
        """From now on only their acknowledged operations are sent, as replays."""
        self._banished.add(person)

    def newcomer(self, tenant_id, role):
        """Someone who acts only once or twice, so that their events can be told from all others."""
        return Person(tenant_id, f"{role}-{next(self._serials)}", role)

    def prepare(self, person, rpc, service=None, **fields):
        """A call on the record, with an operation id if its request takes one."""
        call = self._call(person, rpc, fields, service)
        self.calls.append(call)
        return call

    def ask(self, person, rpc, **fields):
        return self.send(self.prepare(person, rpc, **fields))

    def read_page(self, person, rpc, **fields):
        """Lists and feeds are too bulky for the record, and are never refused."""
        call = self._call(person, rpc, fields)
        reply = self.send(call)
        assert reply is not None, f"{rpc} was refused with {call.refusals}"
        return reply

    def send(self, call):
        """The reply, or None if the call is refused or finds nothing to claim."""
        give_up = time.monotonic() + _GIVE_UP_SECONDS
        metadata = [("authorization", f"Bearer {self.token(call.person)}")]
        timeout = 2.0
        while not self.abandoned.is_set():
            if self._is_banished(call.person) and not call.replies:
                return None
            call.sent_at = min(call.sent_at, time.monotonic())
            refusals = call.refusals_after_a_reply if call.replies else call.refusals
            try:
                reply = self._method(call)(call.request, timeout, metadata)
            except grpc.RpcError as error:
                refusal = Refusal(error.code(), error.details(), error.trailing_metadata())
            else:
                if call.rpc == "ClaimNextReview" and not resource_in(reply):
                    # Like a refusal, this answer is not remembered.
                    refusals.append("NOTHING_WAITING")
                    return None
                if not self.upgraded:
                    _as_of_today(reply)
                call.answered_at = min(call.answered_at, time.monotonic())
                call.replies.append(reply)
                return reply
            if refusal.reason not in _SAYS_NOTHING:
                refusals.append(refusal.reason)
                return None
            call.lost += 1
            self.unanswered[refusal.reason or f"gRPC {refusal.code.name}"] += 1
            assert time.monotonic() < give_up, f"{call} is never answered: {refusal}"
            vars(self._preferred)[call.service] ^= 1
            if refusal.code is grpc.StatusCode.DEADLINE_EXCEEDED or refusal.reason:
                timeout = min(timeout * 1.3, 60)
            time.sleep(random.uniform(0.05, 0.3))
        raise Abandoned

    def settle_doubts(self):
        """A refusal is not remembered, so a lost sending can still succeed after it. Once no
        sending is under way any more, one more gives the operation's final result. If that one
        is lost too, the doubt is back: a review claim can lapse meanwhile, and be taken by it."""
        for call in self.calls:
            settled = 0
            while call.operation_id and call.lost > settled and not call.replies:
                settled = call.lost
                self.send(call)

    def replay_the_erased(self):
        for call in self.calls:
            if call.person.is_guest and call.replies:
                self.send(call)

    def close(self):
        for channel in self._channels.values():
            channel.close()

    def _is_banished(self, person):
        return person in self._banished or person.actor_id.startswith(PSEUDONYM)

    def _call(self, person, rpc, fields, service=None):
        service, method = next(
            (name, descriptor.methods_by_name[rpc])
            for name, descriptor, _ in _SERVICES
            if rpc in descriptor.methods_by_name and service in (None, name)
        )
        if "operation_id" in method.input_type.fields_by_name:
            fields["operation_id"] = f"operation-{next(self._serials)}"
        request = GetMessageClass(method.input_type)(**fields)
        return Call(person, service, rpc, request, before_the_upgrade=not self.upgraded)

    def _method(self, call):
        """A thread mostly stays with the process that last answered it."""
        preferred = vars(self._preferred)
        if call.service not in preferred or random.random() < 0.05:
            preferred[call.service] = random.randrange(2)
        return self._methods[call.service, call.rpc][preferred[call.service]]

    def _mint(self, person):
        tenant_id, actor_id, role = person
        return mint_token(
            self._secret, actor=actor_id, tenant=tenant_id, roles=[role], lifetime=24 * 3600
        )


def _as_of_today(reply):
    """The release tells of a post's one file and one announcement in other fields."""
    for post in [reply.post] if hasattr(reply, "post") else getattr(reply, "posts", ()):
        if not post.announcements:
            post.announcements.append(post.announcement)
            if post.media_id:
                post.attachments.add(media_id=post.media_id)
