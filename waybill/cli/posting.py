"""The post that `waybill upload --post` makes of its files."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from waybill.cli.files import check_readable, shown
from waybill.client import Client, WaybillError
from waybill.client.draft_record import MAX_ATTACHMENTS
from waybill.client.sources import opened
from waybill.devstack.errors import StackError
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import MEDIA_STATE_UPLOADED, Media

_MAX_WAIT_SECONDS = 10
_NEEDS_NOBODY = (pb.NEXT_ACTION_NONE, pb.NEXT_ACTION_WAIT)


@dataclass(frozen=True)
class PlannedPost:
    community_id: str
    text: str
    alt_texts: Sequence[str]
    has_posting_rights: bool
    operation_id: str
    retry: Sequence[str]

    def check(self, files: Sequence[Path]) -> None:
        """Before any upload. A blocked post would be no use: the command cannot edit it."""
        if len(files) > MAX_ATTACHMENTS:
            raise StackError(f"a post has at most {MAX_ATTACHMENTS} files, not {len(files)}")
        if not (files or self.text.strip()):
            raise StackError("a post needs a FILE or --text")
        if len(self.alt_texts) != len(files):
            counts = f"{len(self.alt_texts)} for {len(files)}"
            raise StackError(f"give one --alt-text for each file, in order, not {counts}")
        if files and not self.has_posting_rights:
            raise StackError("confirm with --posting-rights that you may post these files")
        seen: dict[str, Path] = {}
        for file, alt_text in zip(files, self.alt_texts, strict=True):
            check_readable(file)
            if not alt_text.strip():
                raise StackError(f"{shown(file)}: its --alt-text is blank")
            with opened(file) as source:
                digest = source.sha256()
            if digest in seen:
                raise StackError(f"{shown(file)}: is the same file as {shown(seen[digest])}")
            seen[digest] = file

    def submit(self, client: Client, media: Sequence[Media], wait: float) -> bool:
        """Print the post and its rooms. Returns whether nothing is left for a person to do."""
        if len(media) < len(self.alt_texts):
            raise StackError("nothing was posted, since a file failed")
        if any(each.state == MEDIA_STATE_UPLOADED for each in media):
            raise StackError("nothing was posted, since a file awaits inspection: run this again")
        try:
            post = self._send(client, media, timedelta(seconds=min(wait, _MAX_WAIT_SECONDS)))
        except WaybillError as error:
            raise StackError(f"the post: {error}") from None
        state = pb.ContentState.Name(post.content_state).removeprefix("CONTENT_STATE_")
        print(f"{post.post_id}  {state}  {post.receipt.message}")
        for each in post.announcements:
            state = pb.DeliveryState.Name(each.state).removeprefix("DELIVERY_STATE_")
            room = shown(f"{each.channel} {each.destination}".rstrip())
            print(f"{each.announcement_id}  {state}  {room}")
        is_up = post.content_state not in (pb.CONTENT_STATE_BLOCKED, pb.CONTENT_STATE_DELETED)
        return is_up and post.receipt.next_action in _NEEDS_NOBODY

    def _send(self, client: Client, media: Sequence[Media], wait: timedelta) -> pb.Post:
        request = pb.SubmitPostRequest(
            community_id=self.community_id,
            text=self.text,
            has_posting_rights=self.has_posting_rights,
            attachments=[
                pb.Attachment(media_id=each.media_id, alt_text=alt_text)
                for each, alt_text in zip(media, self.alt_texts, strict=True)
            ],
        )
        # Derived from the post, so that the same command never makes a second one.
        facts = [self.community_id, self.text, self.alt_texts, [each.media_id for each in media]]
        digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
        request.operation_id = self.operation_id or f"post-{digest}"
        request.wait.FromTimedelta(wait)
        post = client.community.SubmitPost(request).post
        for announcement_id in self.retry:
            retry = pb.RetryAnnouncementRequest(
                post_id=post.post_id, announcement_id=announcement_id, wait=wait
            )
            post = client.community.RetryAnnouncement(retry).post
        return post
