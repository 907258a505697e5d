"""Callers that cost little, since they share the cores with what they measure."""

import asyncio
import time
from typing import NamedTuple

import grpc
import uvloop

from tests.support.calls import COMMUNITY, new_id
from waybill.v1 import community_post_pb2 as pb

CALLERS = 64
SUBMIT_POST = f"/{COMMUNITY.full_name}/SubmitPost"


class Member(NamedTuple):
    token: str
    media_id: str

    @property
    def metadata(self):
        return (("authorization", f"Bearer {self.token}"),)

    def submission(self, community_id, **fields):
        return pb.SubmitPostRequest(
            operation_id=new_id(),
            community_id=community_id,
            text="On the summit at last, after six hours of scree and one wrong turn in the fog",
            media_id=self.media_id,
            alt_text="A cairn with a red flag on it, above the clouds",
            has_posting_rights=True,
            **fields,
        )


def submit(address, members, community_id, count, media_ids=None):
    """Make `count` calls, with one in flight for each member. Any error ends the run.

    Returns the monotonic time of the first call. Requests are encoded before it, and replies
    are not decoded. `media_ids` lists, for each member, the media to post in place of their photo.
    """
    share, extra = divmod(count, len(members))
    media_ids = media_ids or [[member.media_id] * (share + 1) for member in members]
    requests = [
        [
            member._replace(media_id=media_id).submission(community_id).SerializeToString()
            for media_id in media_ids[n][: share + (n < extra)]
        ]
        for n, member in enumerate(members)
    ]

    async def call_in_turn(rpc, member, own_requests):
        for request in own_requests:
            await rpc(request, metadata=member.metadata)

    async def call_together():
        async with grpc.aio.insecure_channel(address) as channel:
            await channel.channel_ready()
            rpc = channel.unary_unary(SUBMIT_POST)
            started = time.monotonic()
            await asyncio.gather(*map(call_in_turn, [rpc] * len(members), members, requests))
            return started

    return uvloop.run(call_together())
