"""The RPCs for reports and moderators."""

from dataclasses import dataclass

from community_svc.api import messages
from community_svc.api.replies import Replies
from community_svc.domain.states import ReportState
from community_svc.posts.moderation import Moderation, ModerationAction
from community_svc.settings import Settings
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class ModerationRpcs:
    settings: Settings
    moderation: Moderation
    replies: Replies

    @allow(Role.MEMBER)
    def ReportPost(self, request: pb.ReportPostRequest, caller: Caller) -> pb.ReportPostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            reason = fields.text("reason", self.settings.max_note_length)
        row, replayed = self.moderation.report(caller, operation_id, post_id, reason)
        report = messages.report(row)
        # A replay can come after the post was hidden, and who closed a report is not a member's.
        for field in ("text", "alt_text", "alt_texts", "resolver_id"):
            report.ClearField(field)
        return pb.ReportPostResponse(report=report, replayed=replayed)

    @allow(Role.MODERATOR)
    def ListReports(self, request: pb.ListReportsRequest, caller: Caller) -> pb.ListReportsResponse:
        with Fields(request, self.settings) as fields:
            post_id, community_id = fields.optional_uuid("post_id"), fields.text("community_id")
            states, wanted = fields.enums("states", ReportState), fields.page(caller)
        page = self.moderation.list_reports(caller, post_id, community_id, states, wanted)
        return pb.ListReportsResponse(
            reports=[messages.report(row) for row in page.items],
            next_page_token=page.next_token,
        )

    @allow(Role.MODERATOR)
    def ModeratePost(
        self, request: pb.ModeratePostRequest, caller: Caller
    ) -> pb.ModeratePostResponse:
        with Fields(request, self.settings) as fields:
            operation_id, post_id = fields.operation_id(), fields.uuid("post_id")
            action = fields.enum("action", ModerationAction)
            judges_words = action in (ModerationAction.APPROVE, ModerationAction.DECLINE_EDIT)
            version = fields.positive("expected_version", required=judges_words)
        result = self.moderation.moderate(caller, operation_id, post_id, action, version)
        return pb.ModeratePostResponse(**self.replies.after_change(caller, result))
