"""CommunityPostService: protobuf in and out, and nothing else."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from community_svc.api import messages
from community_svc.domain import access
from community_svc.domain.receipts import NextAction, receipt_for
from community_svc.domain.states import (
    ContentState,
    DeliveryState,
    Post,
    ReportState,
    RetractionState,
)
from community_svc.outbox.decisions import RETRYABLE, Announcements, Batch, Resolution
from community_svc.posts import stats
from community_svc.posts.communities import Communities, Terms
from community_svc.posts.edit import Edits
from community_svc.posts.moderation import Moderation, ModerationAction
from community_svc.posts.read import PostFilter, Posts, Result
from community_svc.posts.submit import Submission, Submits
from community_svc.settings import Settings
from shared.db.connections import Database
from shared.jobs.admin import JobAdmin
from shared.rpc.fields import Fields
from shared.rpc.guard import RoleTable
from shared.rpc.identity import Caller, Role
from shared.storage import Signer
from waybill.v1 import community_post_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["CommunityPostService"]

ROLES: RoleTable = {
    "PutCommunity": [Role.OPERATOR],
    "GetCommunity": [Role.OPERATOR],
    "ListCommunities": [Role.OPERATOR],
    "SubmitPost": [Role.MEMBER],
    "GetPost": [Role.MEMBER, Role.MODERATOR, Role.OPERATOR],
    "ListPosts": [Role.MEMBER, Role.MODERATOR, Role.OPERATOR],
    "EditPost": [Role.MEMBER],
    "ListPostRevisions": [Role.MEMBER, Role.MODERATOR],
    "DeletePost": [Role.MEMBER, Role.MODERATOR],
    "ReportPost": [Role.MEMBER],
    "ListReports": [Role.MODERATOR],
    "ModeratePost": [Role.MODERATOR],
    "RetryAnnouncement": [Role.MEMBER, Role.MODERATOR, Role.OPERATOR],
    "ResolveAnnouncement": [Role.MODERATOR, Role.OPERATOR],
    "BatchRetryAnnouncements": [Role.MODERATOR, Role.OPERATOR],
    "RetryRetraction": [Role.MODERATOR, Role.OPERATOR],
    "ListAnnouncementAttempts": [Role.MODERATOR, Role.OPERATOR],
    "ListPostEvents": [Role.MODERATOR, Role.OPERATOR],
    "GetQueueStats": [Role.OPERATOR],
    "ListJobs": [Role.OPERATOR],
    "RetryJob": [Role.OPERATOR],
}

_URL_TEMPLATE = re.compile(r"(https?://([^\s{}]|\{post_id\}|\{community_id\})+)?")
_MAX_URL_TEMPLATE_LENGTH = 1000


@dataclass(frozen=True)
class CommunityApi:
    settings: Settings
    db: Database
    signer: Signer
    communities: Communities
    submits: Submits
    posts: Posts
    edits: Edits
    moderation: Moderation
    announcements: Announcements
    jobs: JobAdmin

    def PutCommunity(
        self, request: pb.PutCommunityRequest, caller: Caller
    ) -> pb.PutCommunityResponse:
        with Fields(request, self.settings) as fields:
            community_id = fields.text("community.community_id", required=True)
            terms = Terms(
                fields.text("community.channel", required=True),
                fields.text("community.destination"),
                request.community.require_approval,
                fields.text("community.post_url_template", _MAX_URL_TEMPLATE_LENGTH),
            )
            fields.check(
                _URL_TEMPLATE.fullmatch(terms.post_url_template),
                "community.post_url_template",
                "must be an http(s) URL whose only placeholders are {post_id} and {community_id}",
            )
            version = fields.positive("expected_version", required=False)
            operation_id = fields.operation_id()
        row, replayed = self.communities.put(caller, operation_id, community_id, terms, version)
        community = messages.message_of(pb.Community, row)
        return pb.PutCommunityResponse(community=community, replayed=replayed)

    def GetCommunity(
        self, request: pb.GetCommunityRequest, caller: Caller
    ) -> pb.GetCommunityResponse:
        with Fields(request, self.settings) as fields:
            community_id = fields.text("community_id", required=True)
        row = self.communities.get(caller, community_id)
        return pb.GetCommunityResponse(community=messages.message_of(pb.Community, row))

    def ListCommunities(
        self, request: pb.ListCommunitiesRequest, caller: Caller
    ) -> pb.ListCommunitiesResponse:
        with Fields(request, self.settings) as fields:
            wanted = fields.page(caller)
        page = self.communities.list(caller, wanted)
        return pb.ListCommunitiesResponse(
            communities=[messages.message_of(pb.Community, row) for row in page.items],
            next_page_token=page.next_token,
        )

    def SubmitPost(self, request: pb.SubmitPostRequest, caller: Caller) -> pb.SubmitPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, wait = fields.operation_id(required=True), fields.wait()
            submission = Submission(
                community_id=fields.text("community_id", required=True),
                text=fields.text("text", self.settings.max_caption_length),
                media_id=fields.uuid("media_id"),
                alt_text=fields.text("alt_text", self.settings.max_alt_text_length),
                has_posting_rights=request.has_posting_rights,
            )
        result = self.submits.submit(caller, operation_id, submission)
        return pb.SubmitPostResponse(**self._reply(caller, result, wait))

    def GetPost(self, request: pb.GetPostRequest, caller: Caller) -> pb.GetPostResponse:
        with Fields(request, self.settings) as fields:
            post_id, wait = fields.uuid("post_id"), fields.wait()
        post = self.posts.wait_for(caller, self.posts.get(caller, post_id), _awaits_nothing, wait)
        return pb.GetPostResponse(post=self._with_links(caller, [post])[0])

    def ListPosts(self, request: pb.ListPostsRequest, caller: Caller) -> pb.ListPostsResponse:
        with Fields(request, self.settings) as fields:
            wanted = PostFilter(
                fields.text("community_id"),
                fields.text("author_id"),
                fields.enums("content_states", ContentState),
                fields.enums("delivery_states", DeliveryState),
                fields.enums("retraction_states", RetractionState),
            )
            page_request = fields.page(caller)
        page = self.posts.list(caller, wanted, page_request)
        return pb.ListPostsResponse(
            posts=self._with_links(caller, page.items), next_page_token=page.next_token
        )

    def EditPost(self, request: pb.EditPostRequest, caller: Caller) -> pb.EditPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, wait = fields.operation_id(required=True), fields.wait()
            post_id, version = fields.uuid("post_id"), fields.positive("expected_version")
            readers: dict[str, Callable[[], object]] = {
                "text": lambda: fields.text("text", self.settings.max_caption_length),
                "alt_text": lambda: fields.text("alt_text", self.settings.max_alt_text_length),
                "media_id": lambda: fields.uuid("media_id"),
                "has_posting_rights": lambda: request.has_posting_rights,
            }
            content = {name: readers[name]() for name in fields.mask(*readers)}
        result = self.edits.edit(caller, operation_id, post_id, version, content)
        return pb.EditPostResponse(**self._reply(caller, result, wait))

    def ListPostRevisions(
        self, request: pb.ListPostRevisionsRequest, caller: Caller
    ) -> pb.ListPostRevisionsResponse:
        with Fields(request, self.settings) as fields:
            post_id, wanted = fields.uuid("post_id"), fields.page(caller)
        page = self.edits.revisions(caller, post_id, wanted)
        return pb.ListPostRevisionsResponse(
            revisions=[messages.message_of(pb.PostRevision, row) for row in page.items],
            next_page_token=page.next_token,
        )

    def DeletePost(self, request: pb.DeletePostRequest, caller: Caller) -> pb.DeletePostResponse:
        with Fields(request, self.settings) as fields:
            post_id, version = fields.uuid("post_id"), fields.positive("expected_version")
            operation_id = fields.operation_id()
        result = self.edits.delete(caller, operation_id, post_id, version)
        return pb.DeletePostResponse(**self._reply(caller, result))

    def ReportPost(self, request: pb.ReportPostRequest, caller: Caller) -> pb.ReportPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            reason = fields.text("reason", self.settings.max_note_length)
        row, replayed = self.moderation.report(caller, operation_id, post_id, reason)
        report = messages.message_of(pb.Report, row)
        # A replay can come after the post was hidden, and who closed a report is not a member's.
        for field in ("text", "alt_text", "resolver_id"):
            report.ClearField(field)
        return pb.ReportPostResponse(report=report, replayed=replayed)

    def ListReports(self, request: pb.ListReportsRequest, caller: Caller) -> pb.ListReportsResponse:
        with Fields(request, self.settings) as fields:
            post_id, community_id = fields.optional_uuid("post_id"), fields.text("community_id")
            states, wanted = fields.enums("states", ReportState), fields.page(caller)
        page = self.moderation.list_reports(caller, post_id, community_id, states, wanted)
        return pb.ListReportsResponse(
            reports=[messages.message_of(pb.Report, row) for row in page.items],
            next_page_token=page.next_token,
        )

    def ModeratePost(
        self, request: pb.ModeratePostRequest, caller: Caller
    ) -> pb.ModeratePostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            action = fields.enum("action", ModerationAction)
            version = fields.positive("expected_version", required=False)
        result = self.moderation.moderate(caller, operation_id, post_id, action, version)
        return pb.ModeratePostResponse(**self._reply(caller, result))

    def RetryAnnouncement(
        self, request: pb.RetryAnnouncementRequest, caller: Caller
    ) -> pb.RetryAnnouncementResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            attempts, wait = fields.positive("expected_attempts", required=False), fields.wait()
        accept_risk = request.accept_duplicate_risk
        result = self.announcements.retry(caller, operation_id, post_id, accept_risk, attempts)
        return pb.RetryAnnouncementResponse(**self._reply(caller, result, wait))

    def ResolveAnnouncement(
        self, request: pb.ResolveAnnouncementRequest, caller: Caller
    ) -> pb.ResolveAnnouncementResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            attempts, message_id = fields.positive("expected_attempts"), fields.text("message_id")
            resolution = fields.enum("resolution", Resolution)
        result = self.announcements.resolve(
            caller, operation_id, post_id, attempts, resolution, message_id
        )
        return pb.ResolveAnnouncementResponse(**self._reply(caller, result))

    def BatchRetryAnnouncements(
        self, request: pb.BatchRetryAnnouncementsRequest, caller: Caller
    ) -> pb.BatchRetryAnnouncementsResponse:
        allowed = RETRYABLE if request.accept_duplicate_risk else {DeliveryState.FAILED}
        with Fields(request, self.settings) as fields:
            operation_id = fields.operation_id()
            states = fields.enums("states", DeliveryState) or allowed
            fields.check(states <= RETRYABLE, "states", "must be FAILED or UNKNOWN")
            fields.check(
                states & RETRYABLE <= allowed, "accept_duplicate_risk", "is required with UNKNOWN"
            )
            start, end = fields.time("start_time"), fields.time("end_time", required=True)
            fields.check(not (start and end) or start < end, "start_time", "must precede end_time")
            channel, community_id = fields.text("channel"), fields.text("community_id")
        batch = Batch(channel, community_id, sorted(states), start, end)
        if request.validate_only:
            counts, replayed = self.announcements.count_batch(caller, batch), False
        else:
            counts, replayed = self.announcements.retry_batch(caller, operation_id, batch)
        return pb.BatchRetryAnnouncementsResponse(
            failed_count=counts[DeliveryState.FAILED],
            unknown_count=counts[DeliveryState.UNKNOWN],
            replayed=replayed,
        )

    def RetryRetraction(
        self, request: pb.RetryRetractionRequest, caller: Caller
    ) -> pb.RetryRetractionResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
        result = self.announcements.retry_retraction(caller, operation_id, post_id)
        return pb.RetryRetractionResponse(**self._reply(caller, result))

    def ListAnnouncementAttempts(
        self, request: pb.ListAnnouncementAttemptsRequest, caller: Caller
    ) -> pb.ListAnnouncementAttemptsResponse:
        with Fields(request, self.settings) as fields:
            post_id, wanted = fields.uuid("post_id"), fields.page(caller)
        page = self.announcements.attempts(caller, post_id, wanted)
        return pb.ListAnnouncementAttemptsResponse(
            attempts=map(messages.attempt, page.items), next_page_token=page.next_token
        )

    def ListPostEvents(
        self, request: pb.ListPostEventsRequest, caller: Caller
    ) -> pb.ListPostEventsResponse:
        with Fields(request, self.settings) as fields:
            post_id, wait = fields.optional_uuid("post_id"), fields.wait()
            wanted = fields.page(caller, "after")
        page = self.posts.events(caller, post_id, wanted, wait)
        return pb.ListPostEventsResponse(
            events=[messages.message_of(pb.PostEvent, row) for row in page.items],
            cursor=page.next_token,
        )

    def GetQueueStats(
        self, request: pb.CommunityPostServiceGetQueueStatsRequest, caller: Caller
    ) -> pb.CommunityPostServiceGetQueueStatsResponse:
        with self.db.connect() as conn:
            return stats.read(conn, caller.tenant_id)

    def ListJobs(
        self, request: pb.CommunityPostServiceListJobsRequest, caller: Caller
    ) -> pb.CommunityPostServiceListJobsResponse:
        page = self.jobs.list_jobs(request, caller)
        return pb.CommunityPostServiceListJobsResponse(
            jobs=page.items, next_page_token=page.next_token
        )

    def RetryJob(
        self, request: pb.CommunityPostServiceRetryJobRequest, caller: Caller
    ) -> pb.CommunityPostServiceRetryJobResponse:
        job, replayed = self.jobs.retry_job(request, caller)
        return pb.CommunityPostServiceRetryJobResponse(job=job, replayed=replayed)

    def _reply(self, caller: Caller, result: Result, wait: float = 0) -> dict[str, Any]:
        post = self.posts.wait_for(caller, result.post, _is_not_on_its_way, wait)
        media = result.media
        if post.media_id and not (media and media.media_id == post.media_id):
            media = self.posts.media_of(post)[post.media_id]
        return {"post": messages.post(post, media, caller), "replayed": result.replayed}

    def _with_links(self, caller: Caller, posts: Sequence[Post]) -> list[pb.Post]:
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


def _awaits_nothing(post: Post) -> bool:
    return receipt_for(post)[1] is not NextAction.WAIT
