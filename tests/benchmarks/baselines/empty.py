"""A `SubmitPost` that does nothing."""

from functools import partial

from community_svc.settings import Settings
from shared.process import commands
from tests.benchmarks.baselines.front import serving_only
from waybill.v1.community_post_pb2 import SubmitPostResponse
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceServicer


class Empty(CommunityPostServiceServicer):
    def SubmitPost(self, request, context):
        return SubmitPostResponse()


if __name__ == "__main__":
    commands.main("empty", Settings, serve=partial(serving_only, Empty()), work=None, migrate=None)
