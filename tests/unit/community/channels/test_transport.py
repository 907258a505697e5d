import ipaddress
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from community_svc.channels import transport
from community_svc.channels.transport import Endpoint, Reply
from community_svc.domain.outcomes import Refused, Uncertain
from tests.support.waiting import eventually

OK = b'HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n{"a": 1}'
OK_REPLY = Reply(200, {"a": 1}, None)
STATUS_ONLY = Reply(200, {}, None)


class RawServer:
    """Calls `behave(connection)` after each request's head, until it returns something falsy."""

    def __init__(self, behave, tls=None):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.listener.getsockname()[1]}"
        self.heads = []
        self.opened = self.closed = 0
        threading.Thread(target=self._accept, args=(behave, tls), daemon=True).start()

    def _accept(self, behave, tls):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.opened += 1
                arguments = (connection, behave, tls)
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, connection, behave, tls):
        with suppress(OSError):
            connection = tls.wrap_socket(connection, server_side=True) if tls else connection
            while head := connection.recv(4096):
                self.heads.append(head)
                if not behave(connection):
                    break
        connection.close()
        self.closed += 1


@pytest.fixture
def finished():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def serve():
    servers = []

    def start(behave, tls=None):
        servers.append(RawServer(behave, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.listener.shutdown(socket.SHUT_RDWR)
        server.listener.close()


@pytest.fixture
def long_idle_limit(monkeypatch):
    monkeypatch.setattr(transport, "MAX_IDLE_SECONDS", 600)


@pytest.fixture
def tls(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    return context


def answering(data, *, keep_open=True):
    return lambda connection: connection.sendall(data) or keep_open


def get(endpoint):
    return endpoint.request("GET", "", {})


@pytest.mark.usefixtures("long_idle_limit")
def test_requests_share_a_connection(serve):
    server = serve(answering(OK))
    endpoint = Endpoint(server.url, 60)
    assert [get(endpoint) for _ in range(5)] == [OK_REPLY] * 5
    assert (server.opened, len(server.heads)) == (1, 5)


@pytest.mark.usefixtures("long_idle_limit")
def test_an_idle_connection_that_the_peer_closed_causes_no_doubt(serve):
    server = serve(answering(OK, keep_open=False))
    endpoint = Endpoint(server.url, 60)
    get(endpoint)
    eventually(lambda: server.closed)
    assert get(endpoint) == OK_REPLY
    assert len(server.heads) == 2


def test_a_connection_that_was_idle_for_long_is_not_used(serve, monkeypatch):
    monkeypatch.setattr(transport, "MAX_IDLE_SECONDS", 0)
    server = serve(answering(OK))
    endpoint = Endpoint(server.url, 60)
    assert [get(endpoint), get(endpoint)] == [OK_REPLY] * 2
    assert server.opened == 2


@pytest.mark.usefixtures("long_idle_limit")
def test_a_hang_up_on_a_reused_connection_is_not_retried(serve):
    server = serve(lambda connection: len(server.heads) == 1 and answering(OK)(connection))
    endpoint = Endpoint(server.url, 60)
    assert [get(endpoint), get(endpoint)] == [
        OK_REPLY,
        Uncertain("no reply: the connection was lost"),
    ]
    assert (server.opened, len(server.heads)) == (1, 2)


@pytest.mark.usefixtures("long_idle_limit")
@pytest.mark.parametrize("first", [b"", b"HTTP/1.1 103 Early Hints\r\n\r\n", OK[:-3]])
def test_an_unfinished_reply_never_answers_the_next_request(serve, first):
    server = serve(lambda connection: answering(OK if server.heads[1:] else first)(connection))
    endpoint = Endpoint(server.url, 2)
    assert get(endpoint) != OK_REPLY
    assert get(endpoint) == OK_REPLY
    assert server.opened == 2


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", Uncertain("no reply: timed out")),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n", STATUS_ONLY),
    ],
    ids=["headers", "body"],
)
def test_a_reply_that_trickles_for_ever_is_cut_off(serve, finished, start, expected):
    def trickle(connection):
        connection.sendall(start)
        while not finished.wait(0.05):
            connection.sendall(b"x")

    assert get(Endpoint(serve(trickle).url, 2)) == expected


def test_a_server_that_never_reads_is_cut_off(serve, finished):
    endpoint = Endpoint(serve(lambda _: finished.wait()).url, 2)
    assert endpoint.request("POST", "", {}, bytes(32 << 20)) == Uncertain("no reply: timed out")


def test_a_refusal_before_the_body_was_read_is_heard(serve):
    server = serve(answering(b"HTTP/1.1 413 -\r\nContent-Length: 0\r\n\r\n", keep_open=False))
    assert Endpoint(server.url, 60).request("POST", "", {}, bytes(32 << 20)).status == 413


@pytest.mark.parametrize(
    ("start", "repeated", "expected"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b" ", STATUS_ONLY),
        (b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n{}" % 10**30, b" ", STATUS_ONLY),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\n \r\n", STATUS_ONLY),
        (
            b"",
            b"HTTP/1.1 100 Continue\r\n\r\n",
            Uncertain("no reply: the HTTP exchange was malformed or too large"),
        ),
    ],
    ids=["unframed", "declared", "chunked", "interim"],
)
def test_an_endless_reply_is_cut_off_by_its_size(serve, start, repeated, expected):
    def flood(connection):
        connection.sendall(start)
        while True:
            connection.sendall(repeated * 4096)

    assert get(Endpoint(serve(flood).url, 3600)) == expected


@pytest.mark.parametrize(
    "data",
    [
        b'HTTP/1.0 200 OK\r\n\r\n{"a": 1}',
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n8\r\n{"a": 1}\r\n0\r\n\r\n',
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        OK.replace(b"\r\n\r\n", b"\r\nnot a header\r\n\r\n"),
    ],
    ids=["unframed", "chunked", "interim", "malformed-header"],
)
def test_every_framing_is_read_and_nothing_is_logged(serve, data, caplog):
    caplog.set_level("DEBUG")
    assert get(Endpoint(serve(answering(data, keep_open=False)).url, 60)) == OK_REPLY
    assert caplog.text == ""


def test_a_name_that_does_not_resolve_is_a_refusal(monkeypatch):
    def fail(*arguments):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    expected = Refused("not sent: the host name did not resolve", True, unreachable=True)
    assert get(Endpoint("http://chat.invalid", 60)) == expected


def test_a_process_that_cannot_start_a_thread_refuses(serve, monkeypatch):
    def fail(thread):
        raise RuntimeError("can't start new thread")

    endpoint = Endpoint(serve(answering(OK)).url, 60)
    monkeypatch.setattr(threading.Thread, "start", fail)
    assert get(endpoint) == Refused("not sent: no thread to connect on", True, unreachable=True)


def test_a_resolver_that_hangs_is_a_refusal_and_nothing_is_sent_later(serve, monkeypatch, finished):
    server, resolve = serve(answering(OK)), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a: finished.wait() and resolve(*a))
    assert get(Endpoint(server.url, 1)) == Refused("not sent: timed out", True, unreachable=True)
    finished.set()
    eventually(lambda: server.closed)
    assert server.heads == []


@pytest.mark.usefixtures("long_idle_limit")
def test_tls_needs_a_trusted_certificate_and_keeps_its_connection(
    serve, tls, tmp_path, monkeypatch
):
    server = serve(answering(OK), tls)
    refusal = Refused("not sent: the TLS certificate was not accepted", True, unreachable=True)
    assert get(Endpoint(server.url, 60)) == refusal
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    assert get(Endpoint(server.url.replace("127.0.0.1", "localhost"), 60)) == refusal
    endpoint = Endpoint(server.url, 60)
    assert [get(endpoint), get(endpoint)] == [OK_REPLY] * 2
    assert (server.opened, len(server.heads)) == (3, 2)


def test_a_tls_handshake_that_hangs_is_a_refusal(serve, finished):
    url = serve(lambda _: finished.wait()).url.replace("http:", "https:")
    assert get(Endpoint(url, 1)) == Refused("not sent: timed out", True, unreachable=True)


@pytest.mark.parametrize(
    ("suffix", "path", "target"),
    [("", "", "/"), ("/hook/?k=é", "", "/hook/?k=%C3%A9"), ("/base/", "/v4", "/base/v4")],
)
def test_a_path_goes_below_the_url(serve, suffix, path, target):
    server = serve(answering(OK))
    Endpoint(server.url + suffix, 60).request("GET", path, {})
    assert server.heads[0].split()[1].decode() == target


def retry_after(serve, value):
    data = f"HTTP/1.1 429 -\r\nRetry-After: {value}\r\nContent-Length: 0\r\n\r\n".encode()
    return get(Endpoint(serve(answering(data)).url, 60)).retry_after_seconds


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        ("0.5", 0.5),
        ("-3", 0),
        ("inf", 3600),
        ("9" * 400, 3600),
        ("nan", None),
        ("soon", None),
        ("", None),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        ("Sun Nov  6 08:49:37 1994", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3600),
        ("Fri, 31 Dec 99999999999999999999 23:59:59 GMT", None),
    ],
)
def test_retry_after_is_read_and_bounded(serve, value, seconds):
    assert retry_after(serve, value) == seconds


def test_retry_after_may_be_a_date(serve):
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    assert 1500 < retry_after(serve, date) <= 1800
