"""What a reply says of a post, after any wait and with its links."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from community_svc.api import messages
from community_svc.db.changes import Result
from community_svc.domain import access
from community_svc.domain.states import (
    DeliveryState,
    Post,
)
from community_svc.posts.read import Posts
from community_svc.settings import Settings
from shared.rpc.identity import Caller
from shared.storage import Signer
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class Replies:
    settings: Settings
    signer: Signer
    posts: Posts

    def after_change(self, caller: Caller, result: Result, wait: float = 0) -> dict[str, Any]:
        post = self.posts.wait_for(caller, result.post, _is_not_on_its_way, wait)
        media = result.media
        if post.media_id and not (media and media.media_id == post.media_id):
            media = self.posts.media_of(post)[post.media_id]
        return {"post": messages.post(post, media, caller), "replayed": result.replayed}

    def with_links(self, caller: Caller, posts: Sequence[Post]) -> list[pb.Post]:
        known = self.posts.media_of(*posts)
        lifetime = timedelta(seconds=self.settings.link_seconds)
        shown = []
        for post in posts:
            media = known[post.media_id] if post.media_id else None
            shown.append(message := messages.post(post, media, caller))
            if media and access.gets_links(caller, post):
                messages.add_links(message.attachment, media, self.signer, lifetime)
        return shown


def _is_not_on_its_way(post: Post) -> bool:
    return post.delivery_state not in (DeliveryState.QUEUED, DeliveryState.SENDING)
