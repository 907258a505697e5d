"""A loopback HTTP server that serves bytes by range, counts them, and fails on request."""

import re
import socket
import struct
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from approval_svc.decoding import Source

SIGNATURE = "signature-that-must-not-leak"


@dataclass
class Served:
    """After `good_requests`, each request meets `fault`: a status, "reset", "short" or "hang"."""

    data: bytes
    source: Source
    fault: int | str | None = None
    good_requests: int = 0
    seconds_each: float = 0
    requests: int = 0
    bytes_sent: int = 0
    hanging: threading.Event = field(default_factory=threading.Event)


class RangeServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {}
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def add(self, data, **behaviour):
        path = f"/{uuid.uuid4()}?{SIGNATURE}"
        source = Source(f"http://127.0.0.1:{self.server_port}{path}", len(data))
        self.files[path] = Served(data, source, **behaviour)
        return self.files[path]

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        served = self.server.files[self.path]
        served.requests += 1
        self.server.closing.wait(served.seconds_each)
        fault = served.fault if served.requests > served.good_requests else None
        self.close_connection = fault is not None
        if fault == "hang":
            served.hanging.set()
            self.server.closing.wait()
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif isinstance(fault, int):
            self.send_error(fault)
        else:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            body = served.data[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(served.data)}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            served.bytes_sent += len(body)
            self.wfile.write(body[: len(body) // 2] if fault == "short" else body)

    def log_message(self, *_):
        pass
