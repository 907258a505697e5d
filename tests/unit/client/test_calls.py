import datetime
import ipaddress
import itertools
import threading
from datetime import timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.message_factory import GetMessageClass

from shared.errors import ApiError, ErrorReason, Outage
from tests.support.calls import APPROVAL, COMMUNITY, REVIEW
from waybill.client import Tls, UnavailableError, WaybillError
from waybill.client.retries import is_safe_to_repeat
from waybill.v1.community_post_pb2 import DeletePostRequest, GetPostRequest, SubmitPostRequest

OVERLOADED = ApiError(ErrorReason.OVERLOADED, "Busy.")
PASSING_FAULTS = [
    OVERLOADED,
    Outage("database"),
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.CANCELLED,
]


@pytest.fixture(params=["blocking", "asyncio"])
def flavour(request):
    return request.param


def stay_silent(context):
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait(60)


@pytest.mark.parametrize("fault", PASSING_FAULTS, ids=str)
def test_a_read_and_a_named_mutation_are_repeated_unchanged(server, pauses, fault):
    with server.client() as client:
        server.script = [fault, fault]
        client.community.GetPost(GetPostRequest(post_id="p"))
        server.script = [fault]
        client.community.DeletePost(DeletePostRequest(post_id="p", operation_id="o"))

    read, deletion = server.calls[0].request, server.calls[-1].request
    assert [call.request for call in server.calls] == [read] * 3 + [deletion] * 2


@pytest.mark.parametrize("fault", PASSING_FAULTS, ids=str)
def test_a_mutation_without_an_operation_id_is_sent_once(server, pauses, fault):
    server.script = [fault]

    with server.client() as client, pytest.raises(WaybillError):
        client.community.DeletePost(DeletePostRequest(post_id="p"))

    assert len(server.calls) == 1


def test_only_reads_count_as_safe_without_an_operation_id():
    reading_verbs = ("Get", "List", "Search", "Retrieve", "Download", "Check")

    for method in (*APPROVAL.methods, *REVIEW.methods, *COMMUNITY.methods):
        unnamed = GetMessageClass(method.input_type)()
        assert is_safe_to_repeat(unnamed) == method.name.startswith(reading_verbs), method.name


@pytest.mark.parametrize(
    "reason", sorted(set(ErrorReason) - {ErrorReason.OVERLOADED, ErrorReason.UNAVAILABLE})
)
def test_a_refusal_is_not_repeated(server, pauses, reason):
    server.script = [ApiError(reason, "No.")]

    with server.client() as client, pytest.raises(WaybillError):
        client.community.GetPost(GetPostRequest())

    assert len(server.calls) == 1


def test_an_oversized_request_is_not_taken_for_overload(server, pauses):
    with server.client() as client, pytest.raises(WaybillError) as raised:
        client.community.SubmitPost(SubmitPostRequest(operation_id="o", text="x" * 300_000))

    assert (raised.value.code, pauses) == (grpc.StatusCode.RESOURCE_EXHAUSTED, [])


def test_the_pause_is_no_shorter_than_the_server_asks(server, pauses):
    server.script = [OVERLOADED, Outage("database")]

    with server.client() as client:
        client.community.GetPost(GetPostRequest())

    assert [pause >= asked for pause, asked in zip(pauses, [0.5, 1], strict=True)] == [True, True]


@pytest.mark.parametrize(("retry_for", "timeout"), [(60, None), (600, 60)])
def test_repeats_end_with_the_last_error_when_the_time_is_up(server, pauses, retry_for, timeout):
    server.script = [Outage("database")] * 1000

    with server.client(retry_for=retry_for) as client, pytest.raises(WaybillError) as raised:
        client.community.GetPost(GetPostRequest(), timeout=timeout)

    assert isinstance(raised.value, UnavailableError)
    assert len(pauses) > 5
    assert sum(pauses) <= 60
    assert max(pauses) <= 3


def test_a_reply_that_never_comes_is_asked_for_again(server):
    server.script = [stay_silent]

    with server.client(timeout=2) as client:
        client.community.SubmitPost(SubmitPostRequest(operation_id="o"))

    assert len(server.calls) >= 2


def test_the_default_deadline_allows_for_the_requests_wait(server):
    with server.client(timeout=100) as client:
        client.community.GetPost(GetPostRequest())
        client.community.GetPost(GetPostRequest(wait=timedelta(seconds=1000)))
        client.community.GetPost(GetPostRequest(wait=timedelta(seconds=1000)), timeout=300)

    assert [round(call.seconds, -2) for call in server.calls] == [100, 1100, 300]


def test_a_call_outlasts_a_restart_of_the_server(start_server):
    first, restarted = start_server(), []
    with first.client() as client:
        client.community.GetPost(GetPostRequest())
        first.stop()
        attempts = itertools.count()

        def restart_before_third_attempt():
            if next(attempts) == 2:
                restarted.append(start_server(address=first.address))
            return "token"

        client.acting_as(restart_before_third_attempt).community.GetPost(GetPostRequest())

    assert len(restarted[0].calls) == 1


def test_a_callable_is_asked_for_the_token_of_each_attempt(server, pauses):
    server.script = [OVERLOADED]

    with server.client(iter(["first", "second\n"]).__next__) as client:
        client.community.GetPost(GetPostRequest(), metadata=[("traceparent", "t")])

    assert [
        (call.metadata["authorization"], call.metadata["traceparent"]) for call in server.calls
    ] == [
        ("Bearer first", "t"),
        ("Bearer second", "t"),
    ]


def test_a_token_that_cannot_be_sent_is_not_quoted(server):
    with server.client("secret\nmore") as client, pytest.raises(ValueError, match="JWT") as raised:
        client.community.GetPost(GetPostRequest())

    assert "secret" not in str(raised.value)


def test_acting_for_another_shares_the_connection_and_leaves_it_open(server):
    with server.client("mine") as client:
        with client.acting_as("theirs") as other:
            other.community.GetPost(GetPostRequest())
        client.community.GetPost(GetPostRequest())

    theirs, mine = server.calls
    assert theirs.metadata["authorization"] == "Bearer theirs"
    assert mine.metadata["authorization"] == "Bearer mine"
    assert theirs.peer == mine.peer


def test_a_service_without_an_address_says_so(server):
    with server.client(community=None) as client:  # noqa: SIM117
        with pytest.raises(ValueError, match='community="host:port"'):
            client.community.GetPost(GetPostRequest())


def self_signed(folder, name):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    now = datetime.datetime.now(datetime.UTC)
    loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(hours=1))
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    cert_file, key_file = folder / f"{name}.pem", folder / f"{name}.key"
    cert_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
    return cert_file, key_file


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_connects_only_with_the_right_files(start_server, tmp_path, mutual):
    server_cert, server_key = self_signed(tmp_path, "server")
    cert, key = self_signed(tmp_path, "client")
    credentials = grpc.ssl_server_credentials(
        [(server_key.read_bytes(), server_cert.read_bytes())],
        cert.read_bytes() if mutual else None,
        require_client_auth=mutual,
    )
    server = start_server(credentials=credentials)

    def connects(tls):
        with server.client(tls=tls, retry_for=0) as client:
            try:
                client.community.GetPost(GetPostRequest())
            except WaybillError:
                return False
        return True

    assert connects(Tls(ca_file=server_cert, cert_file=cert, key_file=key))
    assert connects(Tls(ca_file=server_cert)) is not mutual
    assert not connects(Tls(cert_file=cert, key_file=key))
    assert not connects(None)


def test_a_certificate_without_its_key_is_refused(server, tmp_path):
    with pytest.raises(ValueError, match="both"):
        server.client(tls=Tls(cert_file=tmp_path / "client.pem"))
