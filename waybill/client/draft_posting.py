"""Brings a post into line with its draft, whatever was lost on the way."""

from dataclasses import dataclass
from datetime import timedelta

import grpc

from waybill.client.connection import Client
from waybill.client.draft_calls import find_post, is_refusal, make
from waybill.client.draft_record import Call, Content, SavedPost
from waybill.client.draft_saving import SavedDraft
from waybill.client.errors import VersionConflictError, WaybillError
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class Posting:
    draft: SavedDraft
    client: Client

    def submit(self, wait: float) -> pb.Post:
        self._catch_up()
        record = self.draft.record
        if record.unsettled and record.unsettled.content != record.content:
            self._settle_earlier_call()
        known = self.draft.record.post
        try:
            return self._send_content(wait)
        except VersionConflictError:
            # An approval or a moderator also moves the version on. Only another edit is a conflict.
            if known is None or _was_edited(known, self.refresh()):
                raise
            return self._send_content(wait)

    def end_doubt(self) -> None:
        if self.draft.record.unsettled:
            self._catch_up()
            self._settle_earlier_call()

    def refresh(self, wait: float = 0.0) -> pb.Post:
        known = self.draft.record.post
        assert known
        request = pb.GetPostRequest(post_id=known.restore().post_id, wait=timedelta(seconds=wait))
        post = self.client.community.GetPost(request).post
        self._follow(post, known.content)
        return post

    def retry_announcement(
        self, announcement_id: str, accept_duplicate_risk: bool, wait: float
    ) -> pb.Post:
        record = self.draft.record
        assert record.post
        seen = record.post.restore()
        chosen = announcement_id or seen.receipt.announcement_id
        attempts = {each.announcement_id: each.attempts for each in seen.announcements}
        request = pb.RetryAnnouncementRequest(
            operation_id=record.new_operation_id(),
            post_id=seen.post_id,
            announcement_id=chosen,
            accept_duplicate_risk=accept_duplicate_risk,
            # The risk is accepted for the attempt that the author saw, and for no later one.
            expected_attempts=attempts.get(chosen, seen.announcement.attempts),
            wait=timedelta(seconds=wait),
        )
        post = self.client.community.RetryAnnouncement(request).post
        # An edit made elsewhere is left for `submit` to report.
        if not _was_edited(record.post, post):
            self._follow(post, record.post.content)
        return post

    def _send_content(self, wait: float) -> pb.Post:
        record = self.draft.record
        if not record.unsettled and record.post and record.post.content == record.content:
            return self.refresh(wait)
        call = record.unsettled or Call(operation_id=record.operation_id, content=record.content)
        self.draft.change(unsettled=call)
        return self._settle(call, wait)

    def _settle(self, call: Call, wait: float) -> pb.Post:
        """Make the call, or replay it. It stays unsettled unless its outcome is certain."""
        record = self.draft.record
        try:
            post = make(self.client, call, record.post, timedelta(seconds=wait))
        except WaybillError as error:
            if is_refusal(error):
                # Limits are checked before replays, and may have been lowered since a first try.
                self.draft.may_have_unknown_post = True
                # The next EditPost may name another version, and so be another request.
                next_id = record.new_operation_id() if record.post else record.operation_id
                self.draft.change(unsettled=None, operation_id=next_id)
            raise
        self._follow(post, call.content)
        return post

    def _settle_earlier_call(self) -> None:
        """Its refusal is of no interest, since what it said is about to be replaced."""
        if call := self.draft.record.unsettled:
            try:
                self._settle(call, wait=0)
            except WaybillError:
                if self.draft.record.unsettled:
                    raise

    def _follow(self, post: pb.Post, before: Content) -> None:
        """Take over what the post says, except in the fields that were edited since `before`."""
        said = Content.of(post) or before
        content = said.with_edits(before, self.draft.record.content)
        self.draft.change(unsettled=None, content=content, post=SavedPost.of(post, said))

    def _catch_up(self) -> None:
        """Another copy of this draft, restored from any save, may have been submitted."""
        record = self.draft.record
        if record.post or not self.draft.may_have_unknown_post:
            return
        post = find_post(self.client, record)
        if not post or (record.unsettled and record.unsettled.operation_id == post.operation_id):
            return
        content = record.content.model_copy(update={"community_id": post.community_id})
        said = Content.of(post) or content
        self.draft.change(
            content=content,
            operation_id=record.new_operation_id(),
            unsettled=None,
            post=SavedPost.of(post, said),
        )
        # Nothing tells which of the two is the newer.
        if said != content:
            raise VersionConflictError(
                "This draft already has a post, which says something else: see `post`. "
                "Submit again to overwrite it.",
                code=grpc.StatusCode.ABORTED,
                metadata={"current_version": str(post.version)},
            )


def _was_edited(known: SavedPost, post: pb.Post) -> bool:
    """An edit that waits keeps its revision when it is approved, and when it is changed."""
    revisions = {p.pending_revision.revision or p.revision for p in (known.restore(), post)}
    return len(revisions) > 1 or Content.of(post) not in (known.content, None)
