"""A connection that dies without a word ends its call by itself, long before the deadline."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from approval_svc import wiring
from community_svc.attachments.approval_client import ApprovalClient
from shared.errors import Outage
from tests.support.approval import approval_settings
from tests.support.calls import token
from tests.support.community_world import community_settings
from tests.support.loopback_http import free_port
from tests.support.tcp_proxy import TcpProxy
from waybill.client import Client, WaybillError
from waybill.v1.media_approval_pb2 import ListMediaRequest

# A ping is due after 20 s. Left alone, gRPC then waits a minute for its answer.
DEADLINE = 70


def test_both_clients_give_up_on_a_silent_connection(servers):
    fresh, port = servers.fresh(), free_port()
    settings = approval_settings(fresh, listen=f"127.0.0.1:{port}")
    wiring.migrate(settings)
    with wiring.serve(settings), TcpProxy(port) as proxy, ThreadPoolExecutor(1) as pool:
        address, member = f"127.0.0.1:{proxy.port}", token(fresh.jwt_secret, "t", "a", ["member"])
        client = Client(approval=address, token=member, timeout=DEADLINE, retry_for=0)
        follower = ApprovalClient(
            community_settings(fresh, approval_address=address, approval_timeout_seconds=DEADLINE)
        )
        with client, closing(follower):
            client.approval.ListMedia(ListMediaRequest())
            follower.events("", 0)
            with proxy.silent():
                following = pool.submit(follower.events, "", 0)
                with pytest.raises(WaybillError) as error:
                    client.approval.ListMedia(ListMediaRequest())
                with pytest.raises(Outage) as outage:
                    following.result()

    assert error.value.code is outage.value.__cause__.code() is grpc.StatusCode.UNAVAILABLE
