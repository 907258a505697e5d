"""What a reply says of a post, after any wait and with its links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from community_svc.api import messages
from community_svc.attachments.copies import thumbnail_key
from community_svc.db.changes import Result
from community_svc.db.media_table import Media
from community_svc.domain import access
from community_svc.domain.post import Attachment, Post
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

    def after_change(
        self, caller: Caller, result: Result, wait: float = 0, for_one: UUID | None = None
    ) -> dict[str, Any]:
        """Waits for one announcement, or else for all, to be neither QUEUED nor SENDING."""

        def has_settled(post: Post) -> bool:
            awaited = [post.announcement(for_one)] if for_one else post.announcements
            return not any(each.on_its_way for each in awaited)

        post, media = self.posts.wait_for(caller, result.post, has_settled, wait), result.media
        if not media.keys() >= set(post.media_ids):
            media = self.posts.media_of(post)
        shown = messages.post(post, caller, partial(_without_links, media))
        return {"post": shown, "replayed": result.replayed}

    def with_links(self, caller: Caller, posts: Sequence[Post]) -> list[pb.Post]:
        media = self.posts.media_of(*posts)
        linked, plain = partial(self._with_links, media), partial(_without_links, media)
        return [
            messages.post(post, caller, linked if access.gets_links(caller, post) else plain)
            for post in posts
        ]

    def _with_links(self, known: Mapping[UUID, Media], file: Attachment) -> pb.Attachment:
        media = known[file.media_id]
        shown = messages.attachment(file, media)
        lifetime = timedelta(seconds=self.settings.link_seconds)
        if media.poster_key and not media.gone:
            shown.poster.CopyFrom(self.signer.cacheable(media.poster_key, lifetime).to_proto())
            small = thumbnail_key(media.poster_key)
            shown.thumbnail.CopyFrom(self.signer.cacheable(small, lifetime).to_proto())
        if media.playback_key and not media.gone:
            # Every seek is a new request, so the link has to outlast the clip.
            lifetime += media.duration or timedelta()
            shown.playback.CopyFrom(self.signer.cacheable(media.playback_key, lifetime).to_proto())
        return shown


def _without_links(known: Mapping[UUID, Media], file: Attachment) -> pb.Attachment:
    return messages.attachment(file, known[file.media_id])
