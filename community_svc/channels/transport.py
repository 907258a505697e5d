"""HTTP for adapters: one request per call, bounded in time and size, honest about what left."""

import http.client
import io
import json
import math
import socket
import ssl
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NameResolutionError
from urllib3.exceptions import NewConnectionError as ConnectionFailedError
from urllib3.util import parse_url

from community_svc.domain.outcomes import Refused, Uncertain

MAX_RETRY_AFTER_SECONDS = 3600.0
# A request that crosses the peer's close of an idle connection can be neither proved lost nor
# repeated. So we give a connection up sooner than common servers do (two seconds and more).
MAX_IDLE_SECONDS = 1.0
_MAX_CONNECTING = 64
_FAULTS = (OSError, ValueError, http.client.HTTPException, HTTPError)


@dataclass(frozen=True)
class Reply:
    status: int
    # The body, if it arrived whole and is a JSON object; else empty.
    json: dict[str, Any]
    retry_after_seconds: float | None
    # The body, if it is a JSON array.
    array: list[Any] | None = None
    # Names are in lower case.
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)


class Endpoint:
    """The server at one URL, with its idle connections. Thread-safe.

    It uses urllib3's connections but not its pool, which logs URLs, times each read instead of
    the whole exchange, and does not say whether a fault came before or after the first byte.
    """

    def __init__(self, url: str, timeout_seconds: float, *, max_reply_bytes: int = 256 * 1024):
        parts = parse_url(url)
        self._host = (parts.host or "").strip("[]")
        self._port = parts.port
        self._target = parts.request_uri
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._timeout_seconds = timeout_seconds
        self._max_reply_bytes = max_reply_bytes
        self._idle: deque[tuple[HTTPConnection, float]] = deque()
        # Name resolution has no timeout of its own, so connecting happens on these threads.
        self._connector = ThreadPoolExecutor(_MAX_CONNECTING, thread_name_prefix="connect")

    def deadline(self) -> float:
        """For several requests that are to share one timeout."""
        return time.monotonic() + self._timeout_seconds

    def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        deadline: float | None = None,
    ) -> Reply | Refused | Uncertain:
        """Request `path` below the URL. Refused means that the request never left."""
        deadline = deadline or self.deadline()
        if time.monotonic() >= deadline:
            return Refused("not sent: out of time", retryable=True)
        try:
            connection = self._take_idle() or self._connect(deadline)
        except _FAULTS as fault:
            return Refused(f"not sent: {_describe(fault)}", retryable=True, unreachable=True)
        except RuntimeError:
            return Refused("not sent: no thread to connect on", retryable=True, unreachable=True)

        target = self._target.rstrip("/") + path if path else self._target
        sock = connection.sock
        assert isinstance(sock, socket.socket)
        connection.sock = bounded = _BoundedSocket(sock, deadline, self._max_reply_bytes)
        reusable = False
        try:
            connection.request(method, target, body, {"User-Agent": "waybill", **headers})
            # A server may answer and hang up without reading the whole body.
            with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                bounded.send_request()
            # urllib3's override logs the URL, which may hold a secret, if a header is malformed.
            with http.client.HTTPConnection.getresponse(connection) as response:
                content = self._read_body(response)
                # After a 1xx the real reply is still to come, and would answer the next request.
                reusable = (
                    content is not None and not response.will_close and response.status >= 200
                )
                return _reply(response, content)
        except _FAULTS as fault:
            return Uncertain(f"no reply: {_describe(fault)}")
        finally:
            connection.sock = sock
            if reusable:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def _take_idle(self) -> HTTPConnection | None:
        while True:
            try:
                connection, idle_since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - idle_since < MAX_IDLE_SECONDS and connection.is_connected:
                return connection
            connection.close()

    def _connect(self, deadline: float) -> HTTPConnection:
        # A third for each of two addresses. The rest is kept for the exchange, because running
        # out of time here is a plain refusal and running out there is a doubt.
        third = (deadline - time.monotonic()) / 3
        connection = (
            HTTPSConnection(self._host, self._port, timeout=third, ssl_context=self._tls)
            if self._tls
            else HTTPConnection(self._host, self._port, timeout=third)
        )
        connecting = self._connector.submit(connection.connect)
        try:
            connecting.result(timeout=2 * third)
        except _FAULTS:
            connecting.cancel()
            connecting.add_done_callback(lambda _: connection.close())
            raise
        return connection

    def _read_body(self, response: http.client.HTTPResponse) -> bytes | None:
        try:
            content = response.read(self._max_reply_bytes)
        except _FAULTS:
            return None
        bytes_missing = response.length
        return None if bytes_missing else content


class _BoundedSocket(io.RawIOBase):
    """Stands in for a socket during one exchange: all its reads and writes share one deadline."""

    def __init__(self, sock: socket.socket, deadline: float, max_read_bytes: int):
        self._sock = sock
        self._deadline = deadline
        self._bytes_left = max_read_bytes
        self._request = b""

    def sendall(self, data: bytes) -> None:
        """Headers and body come apart, and each write would let another thread take the GIL."""
        self._request += data

    def send_request(self) -> None:
        rest = memoryview(self._request)
        while rest:
            self._arm()
            rest = rest[self._sock.send(rest) :]

    def readinto(self, buffer: Any) -> int:
        self._arm()
        count = self._sock.recv_into(buffer)
        self._bytes_left -= count
        if self._bytes_left < 0:
            raise http.client.HTTPException("the reply is too large")
        return count

    def readable(self) -> bool:
        return True

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def settimeout(self, seconds: float | None) -> None:
        """The deadline alone decides."""

    def close(self) -> None:
        """The real socket outlives the exchange; `Endpoint` closes it."""

    def _arm(self) -> None:
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0:
            raise TimeoutError
        self._sock.settimeout(seconds_left)


def bounded_delay(seconds: object) -> float | None:
    """A delay that a receiver asked for, if it is a number, cut to what we will honour."""
    if not isinstance(seconds, int | float) or (isinstance(seconds, float) and math.isnan(seconds)):
        return None
    return float(min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS))


def _parse_retry_after(header: str | None) -> float | None:
    if header is None:
        return None
    with suppress(ValueError):
        return bounded_delay(float(header))
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        wait = date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)
        return bounded_delay(wait.total_seconds())
    return None


def _reply(response: http.client.HTTPResponse, content: bytes | None) -> Reply:
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(content or b"")
    return Reply(
        response.status,
        value if isinstance(value, dict) else {},
        _parse_retry_after(response.getheader("Retry-After")),
        value if isinstance(value, list) else None,
        {name.lower(): text for name, text in response.getheaders()},
    )


def _describe(fault: Exception) -> str:
    """Our own words: an exception's text can quote the address or the peer."""
    match fault:
        case NameResolutionError():
            return "the host name did not resolve"
        case ConnectionFailedError():
            return "could not connect"
        case TimeoutError() | ConnectTimeoutError():
            return "timed out"
        case ssl.CertificateError():
            return "the TLS certificate was not accepted"
        case ssl.SSLError():
            return "TLS failed"
        case OSError():
            return "the connection was lost"
        case _:
            return "the HTTP exchange was malformed or too large"
