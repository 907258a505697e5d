"""Uploads and posts from asyncio: upload_and_post.py COMMUNITY APPROVAL COMMUNITY_ID FILE <token"""

import asyncio
import json
import sys
from importlib.metadata import distributions

from waybill.client import aio
from waybill.v1.community_post_pb2 import DeliveryState


async def main(community, approval, community_id, file):
    async with aio.Client(community=community, approval=approval, token=input()) as client:
        draft = await aio.Draft.create(
            community_id, text="First roses", alt_text="A red rose", has_posting_rights=True
        )
        media = await draft.upload(client, file, sha256=True)
        post = await draft.submit(client, wait=30)
    return {
        "media_id": media.media_id,
        "post_id": post.post_id,
        "author_id": post.author_id,
        "delivery_state": DeliveryState.Name(post.announcement.state),
        "installed": {each.name.lower(): each.version for each in distributions()},
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
