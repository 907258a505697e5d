"""An HTTP proxy on loopback that spoils chosen requests to a chat system.

with FaultProxy(synapse.url) as proxy:
    config.write_text(synapse.toml("room", bot, url=proxy.url))
    stall = proxy.inject(Stall())
    ...
    stall.wait_until_accepted()  # The room has the message; the worker has no receipt.
    worker.kill()
    stall.release()

Faults wait in line, and by default only a request that sends a message takes one.
"""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import urllib3

from tests.support.loopback_http import LoopbackServer, Response

_PATIENCE_SECONDS = 120
_OWN_HEADERS = {"connection", "content-length", "host", "transfer-encoding"}
_SENDS = re.compile(
    r"/send/m\.room\.message/msg_|/send_group_msg\?|/chat\.postMessage$"
    r"|/channels/\d+/messages$|\?wait=true$|/send(Message|Photo)$"
)


def is_send(request):
    """Whether this request would show a new message, on any kind of channel."""
    if "webhook-id" in request.headers:
        return request.body.startswith(b'{"type":"post.announced"')
    return request.method in ("POST", "PUT") and bool(_SENDS.search(request.target))


def any_request(request):
    return True


class Fault:
    """Forwards the request and its reply unharmed. Subclasses do worse.

    `on_accepted(request)` runs once the upstream has answered 2xx, before the client hears of it.
    """

    def __init__(self, on_accepted=None):
        self.reached = threading.Event()
        self.accepted = threading.Event()
        self._released = threading.Event()
        self._on_accepted = on_accepted

    def wait_until_reached(self):
        assert self.reached.wait(_PATIENCE_SECONDS), "no request reached the fault"

    def wait_until_accepted(self):
        assert self.accepted.wait(_PATIENCE_SECONDS), "the upstream accepted no request"

    def release(self):
        self._released.set()

    def apply(self, request, forward):
        response = forward(request)
        if 200 <= response.status < 300:
            if self._on_accepted:
                self._on_accepted(request)
            self.accepted.set()
        return response


class Stall(Fault):
    """Forwards, and keeps the reply until released."""

    def apply(self, request, forward):
        response = super().apply(request, forward)
        self._released.wait()
        return response


class HangUp(Fault):
    """Forwards, and closes the connection without a reply."""

    def apply(self, request, forward):
        super().apply(request, forward)


class BadGateway(Fault):
    """Forwards, and answers 502."""

    def apply(self, request, forward):
        super().apply(request, forward)
        return Response(502, b"Bad Gateway")


class Hold(Fault):
    """Forwards only when released, even if the client has gone by then."""

    def apply(self, request, forward):
        self._released.wait()
        return super().apply(request, forward)


class Refuse(Fault):
    """Answers in the upstream's place; the upstream sees nothing."""

    def __init__(self, status, body=b"", headers=None):
        super().__init__()
        self._response = Response(status, body, headers or {})

    def apply(self, request, forward):
        return self._response


class Swallow(Fault):
    """Hangs up without forwarding: a doubt about a message that never landed."""

    def apply(self, request, forward):
        return None


@dataclass
class _Rule:
    fault: Fault
    when: Callable
    times: int | None


class FaultProxy(LoopbackServer):
    def __init__(self, upstream_url, port=0):
        upstream = urlsplit(upstream_url)
        assert upstream.hostname == "127.0.0.1", "the proxy is for local servers"
        self._upstream = urllib3.HTTPConnectionPool(
            upstream.hostname, upstream.port, maxsize=64, retries=False, timeout=_PATIENCE_SECONDS
        )
        self.requests = []
        self._rules = []
        super().__init__(port)

    @property
    def sends(self):
        return list(filter(is_send, self.requests))

    def inject(self, fault, *, times=1, when=is_send):
        """Apply `fault` to the next `times` matching requests (None: until `heal`). Returns it."""
        with self.lock:
            self._rules.append(_Rule(fault, when, times))
        return fault

    def heal(self):
        """Drop the faults still in line, and release whatever is stalled or held."""
        with self.lock:
            for rule in self._rules:
                rule.fault.release()
            self._rules.clear()

    def close(self):
        super().close()
        self.heal()

    def answer(self, request):
        fault = self._take_fault(request)
        if fault is None:
            return self._forward(request)
        fault.reached.set()
        return fault.apply(request, self._forward)

    def _take_fault(self, request):
        with self.lock:
            self.requests.append(request)
            for rule in self._rules:
                if rule.times != 0 and rule.when(request):
                    if rule.times is not None:
                        rule.times -= 1
                    return rule.fault
        return None

    def _forward(self, request):
        headers = {name: v for name, v in request.headers.items() if name not in _OWN_HEADERS}
        try:
            reply = self._upstream.urlopen(
                request.method, request.target, request.body or None, headers, redirect=False
            )
        except urllib3.exceptions.HTTPError:
            return Response(502, b"Bad Gateway")
        kept = {name.title(): v for name, v in reply.headers.items()}
        kept = {name: v for name, v in kept.items() if name.lower() not in _OWN_HEADERS}
        return Response(reply.status, reply.data, kept)
