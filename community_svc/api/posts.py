"""The RPCs that write and read posts, and their events."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from community_svc.api import messages
from community_svc.api.replies import Replies
from community_svc.domain.content import is_blank
from community_svc.domain.post import Attachment, Content, Post
from community_svc.domain.receipts import NextAction, receipt_for
from community_svc.domain.states import ContentState, DeliveryState, RetractionState
from community_svc.posts.edit import Edits
from community_svc.posts.read import PostFilter, Posts
from community_svc.posts.submit import Submits
from community_svc.settings import Settings
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class PostRpcs:
    settings: Settings
    submits: Submits
    posts: Posts
    edits: Edits
    replies: Replies

    @allow(Role.MEMBER)
    def SubmitPost(self, request: pb.SubmitPostRequest, caller: Caller) -> pb.SubmitPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, wait = fields.operation_id(required=True), fields.wait()
            community_id = fields.text("community_id", required=True)
            text = fields.text("text", self.settings.max_caption_length)
            if request.attachments:
                files = self._attachments(fields, request.media_id or request.alt_text)
            elif request.media_id or request.alt_text or is_blank(text):
                files = [self._file(fields)]
            else:
                files = []
        attachments = tuple(Attachment(*file) for file in files)
        content = Content(text, attachments, request.has_posting_rights)
        result = self.submits.submit(caller, operation_id, community_id, content)
        return pb.SubmitPostResponse(**self.replies.after_change(caller, result, wait))

    @allow(Role.MEMBER, Role.MODERATOR, Role.OPERATOR)
    def GetPost(self, request: pb.GetPostRequest, caller: Caller) -> pb.GetPostResponse:
        with Fields(request, self.settings) as fields:
            post_id, wait = fields.uuid("post_id"), fields.wait()
        post = self.posts.wait_for(caller, self.posts.get(caller, post_id), _awaits_nothing, wait)
        return pb.GetPostResponse(post=self.replies.with_links(caller, [post])[0])

    @allow(Role.MEMBER, Role.MODERATOR, Role.OPERATOR)
    def ListPosts(self, request: pb.ListPostsRequest, caller: Caller) -> pb.ListPostsResponse:
        with Fields(request, self.settings) as fields:
            wanted = PostFilter(
                fields.text("community_id"),
                fields.text("author_id"),
                fields.enums("content_states", ContentState),
                fields.enums("delivery_states", DeliveryState),
                fields.enums("retraction_states", RetractionState),
                fields.text("channel"),
                request.awaiting_review,
            )
            page_request = fields.page(caller)
        page = self.posts.list(caller, wanted, page_request)
        return pb.ListPostsResponse(
            posts=self.replies.with_links(caller, page.items), next_page_token=page.next_token
        )

    @allow(Role.MEMBER)
    def EditPost(self, request: pb.EditPostRequest, caller: Caller) -> pb.EditPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, wait = fields.operation_id(required=True), fields.wait()
            post_id, version = fields.uuid("post_id"), fields.positive("expected_version")
            readers: dict[str, Callable[[], object]] = {
                "text": lambda: fields.text("text", self.settings.max_caption_length),
                "alt_text": lambda: fields.text("alt_text", self.settings.max_alt_text_length),
                "media_id": lambda: fields.uuid("media_id"),
                "has_posting_rights": lambda: request.has_posting_rights,
                "attachments": lambda: self._attachments(
                    fields, {"media_id", "alt_text"} & {*mask}
                ),
            }
            mask = fields.mask(*readers)
            content = {name: readers[name]() for name in mask}
        result = self.edits.edit(caller, operation_id, post_id, version, content)
        return pb.EditPostResponse(**self.replies.after_change(caller, result, wait))

    @allow(Role.MEMBER, Role.MODERATOR)
    def ListPostRevisions(
        self, request: pb.ListPostRevisionsRequest, caller: Caller
    ) -> pb.ListPostRevisionsResponse:
        with Fields(request, self.settings) as fields:
            post_id, wanted = fields.uuid("post_id"), fields.page(caller)
        page = self.edits.list_revisions(caller, post_id, wanted)
        return pb.ListPostRevisionsResponse(
            revisions=[messages.revision(row) for row in page.items],
            next_page_token=page.next_token,
        )

    @allow(Role.MEMBER, Role.MODERATOR)
    def DeletePost(self, request: pb.DeletePostRequest, caller: Caller) -> pb.DeletePostResponse:
        with Fields(request, self.settings) as fields:
            post_id, version = fields.uuid("post_id"), fields.positive("expected_version")
            operation_id = fields.operation_id()
        result = self.edits.delete(caller, operation_id, post_id, version)
        return pb.DeletePostResponse(**self.replies.after_change(caller, result))

    @allow(Role.MODERATOR, Role.OPERATOR, Role.CUSTODIAN)
    def ListPostEvents(
        self, request: pb.ListPostEventsRequest, caller: Caller
    ) -> pb.ListPostEventsResponse:
        with Fields(request, self.settings) as fields:
            post_id, wait = fields.optional_uuid("post_id"), fields.wait()
            wanted = fields.page(caller, "after")
        page = self.posts.events(caller, post_id, wanted, wait)
        ends_feed = not post_id and len(page.items) < wanted.size
        return pb.ListPostEventsResponse(
            events=[messages.event(row) for row in page.items],
            cursor=page.next_token,
            held_back=ends_feed and self.posts.is_feed_held_back(caller),
        )

    def _attachments(self, fields: Fields, short_form: object) -> list[tuple[UUID, str]]:
        fields.check(not short_form, "attachments", "must not come with media_id or alt_text")
        entries = fields.each("attachments", self.settings.max_attachments)
        files = [self._file(entry) for entry in entries]
        valid = [media_id for media_id, _ in files if media_id.int]
        fields.check(len(set(valid)) == len(valid), "attachments", "must not name a media twice")
        return files

    def _file(self, fields: Fields) -> tuple[UUID, str]:
        return fields.uuid("media_id"), fields.text("alt_text", self.settings.max_alt_text_length)


def _awaits_nothing(post: Post) -> bool:
    return receipt_for(post)[1] is not NextAction.WAIT
