"""The HTTP server under the local chat systems and the fault proxy."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    # Names are in lower case.
    headers: dict
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int = 200
    # Bytes are sent as they are, anything else as JSON.
    body: object = b""
    headers: dict = field(default_factory=dict)


def channel_toml(name, **keys):
    """A `[channels.NAME]` table. Keys set to None are left out."""
    keys = {"tenants": ["*"], **keys}
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
    return "\n".join([f"[channels.{name}]", *lines, ""])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LoopbackServer:
    """Serves from construction until `close`. Subclasses define `answer(request)`.

    `answer` returns a Response, or None to hang up. To script an outage, close the server and
    `start` it again: it keeps its port and its records.
    """

    def __init__(self, port=0):
        self.port = port
        self.lock = threading.RLock()
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.answer = self.answer
        self._server.connections = set()
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.connections.discard(request)
        super().shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Clients time out and are killed here on purpose.
        with suppress(ConnectionError):
            super().handle()

    def _exchange(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body)
        response = self.server.answer(request) if len(body) == length else None
        if response is None:
            self.close_connection = True
            return
        content = response.body
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        fields = {"Content-Type": "application/json", "Content-Length": len(content)}
        head = "".join(f"{key}: {value}\r\n" for key, value in (fields | response.headers).items())
        if self.command == "HEAD":
            content = b""
        self.wfile.write(f"HTTP/1.1 {response.status} -\r\n{head}\r\n".encode() + content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _exchange
