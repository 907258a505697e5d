import pickle
import subprocess
import sys

import grpc
import pytest
from google.rpc import code_pb2, error_details_pb2, status_pb2

import waybill.client
from shared.errors import ApiError, ErrorReason, InvalidArgument
from waybill.client import InvalidArgumentError, WaybillError
from waybill.v1 import errors_pb2
from waybill.v1.media_approval_pb2 import GetMediaRequest

REASONS = [
    name.removeprefix("ERROR_REASON_") for name, number in errors_pb2.ErrorReason.items() if number
]


@pytest.fixture(params=["blocking", "asyncio"])
def flavour(request):
    return request.param


def error_for(server, answer):
    server.script = [answer]
    with server.client(retry_for=0) as client, pytest.raises(WaybillError) as raised:
        client.approval.GetMedia(GetMediaRequest())
    return raised.value


def status_with(**info):
    status = status_pb2.Status(code=code_pb2.FAILED_PRECONDITION, message="Not now.")
    status.details.add().Pack(error_details_pb2.ErrorInfo(**info))
    return status


@pytest.mark.parametrize("reason", REASONS)
def test_every_reason_has_an_exported_class_of_its_own(server, reason):
    sent = ApiError(ErrorReason[reason], "Do this next.", state="READY")

    error = error_for(server, sent)

    name = reason.title().replace("_", "") + "Error"
    assert name in waybill.client.__all__
    assert type(error) is getattr(waybill.client, name)
    assert (error.reason, str(error)) == (reason, "Do this next.")
    assert error.metadata == {"state": "READY"}
    assert error.code.value[0] == sent.to_status().code


def test_an_invalid_request_names_each_field_with_all_of_its_faults(server):
    sent = InvalidArgument(("title", "is too long"), ("tags", "are many"), ("tags", "hold NUL"))

    error = error_for(server, sent)

    assert error.violations == {"title": "is too long", "tags": "are many; hold NUL"}


def test_a_reason_from_a_newer_server_gives_the_base_class_and_keeps_its_name(server):
    newer = status_with(domain="waybill", reason="LEGAL_HOLD", metadata={"until": "never"})

    error = error_for(server, newer)

    assert type(error) is WaybillError
    assert (error.reason, error.metadata) == ("LEGAL_HOLD", {"until": "never"})


def test_a_reason_from_another_domain_is_not_taken_for_ours(server):
    error = error_for(server, status_with(domain="proxy.example", reason="POST_NOT_FOUND"))

    assert (type(error), error.reason) == (WaybillError, None)


def test_an_error_of_grpc_itself_gives_the_base_class_with_its_code(server):
    error = error_for(server, grpc.StatusCode.UNIMPLEMENTED)

    assert type(error) is WaybillError
    assert (error.reason, error.code) == (None, grpc.StatusCode.UNIMPLEMENTED)


def test_an_error_survives_the_trip_between_processes(server):
    error = error_for(server, InvalidArgument(("title", "is too long")))

    copy = pickle.loads(pickle.dumps(error))

    assert (type(copy), str(copy), vars(copy)) == (InvalidArgumentError, str(error), vars(error))


def test_importing_the_client_loads_nothing_of_the_servers():
    program = "import sys, waybill.client.aio; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert "waybill.client.drafts" in loaded
    assert not {"av", "PIL", "sqlalchemy", "rattler", "psycopg", "minio", "shared"} & set(loaded)
