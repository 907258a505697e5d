"""What is added to every call: the token, a deadline, typed errors and the safe repeats."""

import math
import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message

from waybill.client.cancelling import stop_if_cancelled, stop_signal
from waybill.client.errors import OverloadedError, WaybillError, from_rpc_error, is_oversized

Token = str | Callable[[], str]

_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 2.0
# How gRPC itself reports a lost connection, a reset stream, silence and a full server.
_PASSING_CODES = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}


class Backoff:
    """Growing pauses, for `patience` seconds from the first one and never past `deadline`."""

    def __init__(self, patience: float, deadline: float = math.inf) -> None:
        self._patience = patience
        self._deadline = deadline
        self._delay = _FIRST_DELAY_SECONDS

    def next_pause(self, at_least: float | None = None) -> float | None:
        """The seconds until the next try, or None if there is no time for one."""
        now = time.monotonic()
        self._deadline = min(self._deadline, now + self._patience)
        seconds = (at_least or 0) + random.uniform(self._delay / 2, self._delay)
        if now + seconds >= self._deadline:
            return None
        self._delay = min(2 * self._delay, _LONGEST_DELAY_SECONDS)
        return seconds

    def pause(self) -> bool:
        """Sleep before the next try. False, at once, if there is no time for one."""
        seconds = self.next_pause()
        if seconds is not None:
            sleep(seconds)
        return seconds is not None


def sleep(seconds: float) -> None:
    if stop := stop_signal.get():
        stop.wait(seconds)
        stop_if_cancelled()
    else:
        time.sleep(seconds)


def is_safe_to_repeat(request: Message) -> bool:
    """Every mutating RPC has an operation_id field, so a request without the field is a read."""
    return bool(getattr(request, "operation_id", True))


def may_pass(error: WaybillError) -> bool:
    if error.reason is None:
        return error.code in _PASSING_CODES and not is_oversized(error)
    return isinstance(error, OverloadedError) or error.code is grpc.StatusCode.UNAVAILABLE


def authorization(token: str) -> tuple[str, str]:
    token = token.strip()
    # gRPC's own complaint would quote the token.
    if not (token.isascii() and token.isprintable()):
        raise ValueError("The token holds characters that no JWT has.")
    return "authorization", f"Bearer {token}"


class Attempts:
    """How long each attempt of one call may take, and whether another follows."""

    def __init__(
        self, request: Any, *, each: float, together: float | None, retry_for: float
    ) -> None:
        wait = max(request.wait.ToNanoseconds() / 1e9, 0) if hasattr(request, "wait") else 0
        self._each = each + wait
        self._deadline = math.inf if together is None else time.monotonic() + together
        self._backoff = Backoff(retry_for, self._deadline)
        self._is_safe_to_repeat = is_safe_to_repeat(request)

    def timeout(self) -> float:
        return self._each if self._deadline == math.inf else self._deadline - time.monotonic()

    def pause_after(self, failure: grpc.RpcError) -> float:
        """The seconds until the next attempt. Raises the typed error if there is to be none."""
        error = from_rpc_error(failure)
        repeat = self._is_safe_to_repeat and may_pass(error)
        seconds = self._backoff.next_pause(error.retry_delay) if repeat else None
        if seconds is None:
            raise error from None
        return seconds


class _Attempt(NamedTuple):
    method: str
    timeout: float
    metadata: tuple[tuple[str, str | bytes], ...]
    credentials: grpc.CallCredentials | None
    wait_for_ready: bool | None
    compression: grpc.Compression | None


class CallPolicy(grpc.UnaryUnaryClientInterceptor):
    def __init__(self, token: Token, timeout: float, retry_for: float) -> None:
        self._token = token
        self._timeout = timeout
        self._retry_for = retry_for

    def intercept_unary_unary(
        self,
        continuation: Callable[[Any, Any], Any],
        client_call_details: grpc.ClientCallDetails,
        request: Any,
    ) -> Any:
        details = client_call_details
        attempts = Attempts(
            request, each=self._timeout, together=details.timeout, retry_for=self._retry_for
        )
        while True:
            token = self._token() if callable(self._token) else self._token
            attempt = _Attempt(
                details.method,
                attempts.timeout(),
                (*(details.metadata or ()), authorization(token)),
                details.credentials,
                details.wait_for_ready,
                details.compression,
            )
            call = continuation(attempt, request)
            failure = call.exception()
            if not isinstance(failure, grpc.RpcError):
                return call
            sleep(attempts.pause_after(failure))
