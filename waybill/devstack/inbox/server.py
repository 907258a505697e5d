"""The inbox's HTTP interface. docs/local-stack.md lists the routes."""

import json
import socket
import socketserver
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, unquote

from pydantic import BaseModel, ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from waybill.devstack.inbox import page
from waybill.devstack.inbox.faults import Fault, Faults
from waybill.devstack.inbox.record import Record

MAX_BODY_BYTES = 1024 * 1024


class _Event(BaseModel):
    type: str
    data: dict[str, Any]


class InboxServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: tuple[str, int], webhook: Webhook, record: Record) -> None:
        self.webhook = webhook
        self.record = record
        self.faults = Faults()
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # Headers and body leave in one packet.
    server: InboxServer

    def handle(self) -> None:
        # Senders that time out or are killed are what the inbox is for.
        with suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def log_message(self, format: str, *args: object) -> None:
        """The record is the log."""

    def _serve(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self._reply(411, {"error": "send a Content-Length"}, {"Connection": "close"})
        elif len(length) > 20 or int(length) > MAX_BODY_BYTES:
            problem = f"a body may have {MAX_BODY_BYTES} bytes at most"
            self._reply(413, {"error": problem}, {"Connection": "close"})
        else:
            try:
                self._route(self.rfile.read(int(length)))
            except ValidationError as error:
                problems = (
                    f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"
                    for problem in error.errors()
                )
                self._reply(400, {"error": "; ".join(problems)})

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _route(self, body: bytes) -> None:
        path, _, query = self.path.partition("?")
        match [self.command, *map(unquote, path.split("/", 2)[1:])]:
            case ["POST", "announce"]:
                self._receive(body)
            case ["GET", "messages"]:
                filters = dict(parse_qsl(query, keep_blank_values=True))
                if filters.keys() <= {"destination", "post_id", "type"}:
                    self._reply(200, self.server.record.find(**filters))
                else:
                    self._reply(400, {"error": "the filters are destination, post_id and type"})
            case ["PUT", "faults", destination]:
                self.server.faults.set(destination, Fault.model_validate_json(body))
                self._reply(200, {})
            case ["DELETE", "faults", destination]:
                self.server.faults.clear(destination)
                self._reply(200, {})
            case ["GET", "health"]:
                self._reply(200, {"status": "ok"})
            case ["GET", ""]:
                html = page.render(self.server.record.find())
                self._send(200, html.encode(), {"Content-Type": "text/html; charset=utf-8"})
            case _:
                self._reply(404, {"error": "no such route"})

    def _receive(self, body: bytes) -> None:
        try:
            self.server.webhook.verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError as error:
            self._reply(401, {"error": str(error)})
            return
        event = _Event.model_validate_json(body)
        rehearsal = self.server.faults.take(str(event.data.get("destination")))
        if rehearsal is None:
            self._reply(200, {"message_id": self._store(event)})
            return
        fault, cleared = rehearsal
        match fault.behaviour:
            case "refuse":
                self._fail(fault, usual_status=403)
            case "error":
                self._store(event)
                self._fail(fault, usual_status=502)
            case "hang_up":
                self._store(event)
                self.close_connection = True
            case "stall":
                message_id = self._store(event)
                cleared.wait(fault.seconds)
                self._reply(200, {"message_id": message_id})

    def _store(self, event: _Event) -> str:
        return self.server.record.add(event.type, self.headers["webhook-id"], event.data)

    def _fail(self, fault: Fault, usual_status: int) -> None:
        headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
        self._reply(fault.status or usual_status, {"error": "a rehearsed fault"}, headers)

    def _reply(self, status: int, value: object, headers: Mapping[str, str] | None = None) -> None:
        all_headers = {"Content-Type": "application/json", **(headers or {})}
        self._send(status, json.dumps(value).encode(), all_headers)

    def _send(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
