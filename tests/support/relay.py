"""Loopback proxies between `waybill.client` and a running deployment, which spoil chosen calls.

with Relay(deployment) as relay, relay.client(member.token) as client:
    relay.lose_replies("SubmitPost")  # The service commits; the client hears UNAVAILABLE.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import grpc
import urllib3

from tests.support.calls import APPROVAL, COMMUNITY, REVIEW
from tests.support.loopback_http import LoopbackServer, Response
from waybill.client import Client
from waybill.v1.media_approval_pb2 import CreateUploadResponse

_UNLIMITED = [("grpc.max_receive_message_length", -1)]


class StoreRelay(LoopbackServer):
    """Forwards PUTs of parts. `spoil(part_number, forward)` may answer in its own way, and None
    hangs up."""

    def __init__(self):
        self.origin = None
        self.stored = []
        self.spoil = lambda part_number, forward: forward()
        super().__init__()

    def answer(self, request):
        part_number = int(parse_qs(urlsplit(request.target).query)["partNumber"][0])

        def forward(alter=lambda target: target):
            target = alter(request.target)
            reply = urllib3.request("PUT", self.origin + target, body=request.body, retries=False)
            if reply.status == 200:
                self.stored.append(part_number)
            return Response(reply.status, reply.data)

        return self.spoil(part_number, forward)


class Relay(grpc.GenericRpcHandler):
    """Both services at one address. Upload links are pointed at `store`."""

    def __init__(self, deployment):
        self.calls = []
        self.store = StoreRelay()
        self.lost_requests, self.lost_replies = Counter(), Counter()
        self._upstreams = {
            COMMUNITY.full_name: grpc.insecure_channel(deployment.community),
            APPROVAL.full_name: grpc.insecure_channel(deployment.approval),
            REVIEW.full_name: grpc.insecure_channel(deployment.approval),
        }
        self._server = grpc.server(ThreadPoolExecutor(4), [self], options=_UNLIMITED)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def client(self, token, **options):
        return Client(community=self.address, approval=self.address, token=token, **options)

    def lose_requests(self, rpc, times=1):
        self.lost_requests[rpc] += times

    def lose_replies(self, rpc, times=1):
        self.lost_replies[rpc] += times

    def service(self, details):
        _, service, rpc = details.method.split("/")
        upstream = self._upstreams[service].unary_unary(details.method)

        def relay(request, context):
            self.calls.append(rpc)
            _lose_one(self.lost_requests, rpc, context)
            token = [pair for pair in context.invocation_metadata() if pair.key == "authorization"]
            try:
                reply = upstream(request, metadata=token, timeout=120, wait_for_ready=True)
            except grpc.RpcError as error:
                _lose_one(self.lost_replies, rpc, context)
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())
            _lose_one(self.lost_replies, rpc, context)
            return self._redirect_links(reply) if rpc == "CreateUpload" else reply

        return grpc.unary_unary_rpc_method_handler(relay)

    def _redirect_links(self, reply):
        created = CreateUploadResponse.FromString(reply)
        for part in created.parts:
            link = urlsplit(part.link.url)
            self.store.origin = f"{link.scheme}://{link.netloc}"
            part.link.url = f"{self.store.url}{link.path}?{link.query}"
        return created.SerializeToString()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.stop(None).wait()
        self.store.close()
        for channel in self._upstreams.values():
            channel.close()


def _lose_one(losses, rpc, context):
    if losses[rpc]:
        losses[rpc] -= 1
        context.abort(grpc.StatusCode.UNAVAILABLE, "the connection was lost")
