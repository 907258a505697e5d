"""MediaApprovalService: protobuf in, a use case, protobuf out."""

import re
from dataclasses import dataclass, replace
from typing import Any

from approval_svc.api import messages
from approval_svc.bucket.links import Links
from approval_svc.custody.reconcile import Reconciler
from approval_svc.custody.retention import Retention
from approval_svc.db.counters import Counters
from approval_svc.db.media_rows import MediaRecords, MediaRow, Outcome, require_visible
from approval_svc.domain.states import MediaState, PlaybackState, Rendition, ReviewDecision
from approval_svc.library import lists, stats
from approval_svc.library.renditions import Renditions
from approval_svc.library.search import search
from approval_svc.settings import Settings
from approval_svc.workflow.review import Review
from approval_svc.workflow.uploads import NewUpload, Uploads
from shared.db.paging import Page, PageRequest, scope_of
from shared.enums import wire
from shared.idempotency import Operation
from shared.jobs.admin import JobAdmin
from shared.rpc.fields import DEFAULT_PAGE_SIZE, Fields
from shared.rpc.guard import RoleTable
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["MediaApprovalService"]

_EDITORS = {Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER}
_READERS = _EDITORS | {Role.MEMBER, Role.VIEWER, Role.SERVICE}
_FEED_READERS = {Role.OPERATOR, Role.TAGGER, Role.SERVICE}
ROLES: RoleTable = {
    "CreateUpload": {Role.MEMBER},
    "CompleteUpload": {Role.MEMBER},
    "GetMedia": _READERS,
    "RetrieveMedia": _READERS,
    "ListMedia": _EDITORS | {Role.MEMBER},
    "SearchMedia": {Role.VIEWER, Role.LIBRARIAN},
    "StartReview": {Role.REVIEWER},
    "ClaimNextReview": {Role.REVIEWER},
    "ReviewMedia": {Role.REVIEWER},
    "UpdateMedia": _EDITORS,
    "DownloadMedia": {Role.VIEWER, Role.LIBRARIAN},
    "DeleteMedia": {Role.MEMBER, Role.LIBRARIAN},
    "ListMediaEvents": _FEED_READERS | {Role.REVIEWER},
    "ListHeldBackMediaEvents": {Role.SERVICE},
    "GetQueueStats": {Role.OPERATOR},
    "ListJobs": {Role.OPERATOR},
    "RetryJob": {Role.OPERATOR},
    "Reconcile": {Role.OPERATOR},
}


@dataclass(frozen=True)
class MediaApprovalApi:
    settings: Settings
    records: MediaRecords
    links: Links
    uploads: Uploads
    renditions: Renditions
    review: Review
    retention: Retention
    reconciler: Reconciler
    counters: Counters
    job_admin: JobAdmin

    def CreateUpload(
        self, request: pb.CreateUploadRequest, caller: Caller
    ) -> pb.CreateUploadResponse:
        with Fields(request, self.settings) as fields:
            operation_id = fields.operation_id(required=True)
            upload = NewUpload(
                filename=fields.text("filename", self.settings.max_filename_length),
                size_bytes=request.size_bytes,
                collection=fields.text("collection"),
                sha256=request.sha256.lower(),
                **self._description(fields),
            )
            largest = max(self.settings.max_video_bytes, self.settings.max_photo_bytes)
            fields.check(
                0 <= upload.size_bytes <= largest, "size_bytes", f"must be from 0 to {largest}"
            )
            fields.check(
                re.fullmatch("([0-9a-f]{64})?", upload.sha256),
                "sha256",
                "must be 64 hexadecimal digits",
            )
        operation = Operation.of(caller, operation_id, "CreateUpload", *upload)
        outcome, unsent = self.uploads.create(caller, operation, upload)
        parts = [
            pb.UploadPart(
                part_number=part.number,
                offset=part.offset,
                size_bytes=part.size_bytes,
                link=self.links.part(outcome.row, part.number).to_proto(),
            )
            for part in unsent
        ]
        return pb.CreateUploadResponse(**self._outcome(outcome, caller), parts=parts)

    def CompleteUpload(
        self, request: pb.CompleteUploadRequest, caller: Caller
    ) -> pb.CompleteUploadResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
            operation = Operation.of(caller, fields.operation_id(), "CompleteUpload", media_id)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.uploads.complete(caller, operation, media_id, wait)
        return pb.CompleteUploadResponse(**self._outcome(outcome, caller))

    def GetMedia(self, request: pb.GetMediaRequest, caller: Caller) -> pb.GetMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
        row = require_visible(caller, self.records.read(caller.tenant_id, media_id))
        return pb.GetMediaResponse(media=self._media(row, caller))

    def RetrieveMedia(
        self, request: pb.RetrieveMediaRequest, caller: Caller
    ) -> pb.RetrieveMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
        row, state = self.renditions.retrieve(caller, media_id, wait)
        ready = state is PlaybackState.READY
        return pb.RetrieveMediaResponse(
            media=self._media(row, caller),
            playback=self.links.playback(caller, row).to_proto() if ready else None,
            playback_state=wire(state),
        )

    def ListMedia(self, request: pb.ListMediaRequest, caller: Caller) -> pb.ListMediaResponse:
        with Fields(request, self.settings) as fields:
            wanted = lists.MediaFilter(
                states=fields.enums("states", MediaState),
                collection=fields.text("collection"),
                reference=fields.text("reference", self.settings.max_tag_length),
                uploader_id=fields.text("uploader_id"),
            )
            page = fields.page(caller)
        found = lists.list_media(self.records.db, caller, wanted, page)
        return pb.ListMediaResponse(**self._page(found, caller))

    def SearchMedia(self, request: pb.SearchMediaRequest, caller: Caller) -> pb.SearchMediaResponse:
        with Fields(request, self.settings) as fields:
            text = fields.text("query", self.settings.max_query_length)
            tags, collection = self._labels(fields, "tags"), fields.text("collection")
            page = fields.page(caller)
        found = search(self.records.db, caller.tenant_id, text, tags, collection, page)
        return pb.SearchMediaResponse(**self._page(found, caller))

    def StartReview(self, request: pb.StartReviewRequest, caller: Caller) -> pb.StartReviewResponse:
        with Fields(request, self.settings) as fields:
            change = fields.uuid("media_id"), fields.positive("expected_version")
            operation = Operation.of(caller, fields.operation_id(), "StartReview", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.start(caller, operation, *change)
        return pb.StartReviewResponse(**self._outcome(outcome, caller))

    def ClaimNextReview(
        self, request: pb.ClaimNextReviewRequest, caller: Caller
    ) -> pb.ClaimNextReviewResponse:
        with Fields(request, self.settings) as fields:
            operation_id, collection = fields.operation_id(required=True), fields.text("collection")
        operation = Operation.of(caller, operation_id, "ClaimNextReview", collection)
        row, replayed = self.review.claim_next(caller, operation, collection)
        return pb.ClaimNextReviewResponse(
            media=self._media(row, caller) if row else None, replayed=replayed
        )

    def ReviewMedia(self, request: pb.ReviewMediaRequest, caller: Caller) -> pb.ReviewMediaResponse:
        with Fields(request, self.settings) as fields:
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                fields.enum("decision", ReviewDecision),
                fields.text("note", self.settings.max_note_length),
            )
            operation = Operation.of(caller, fields.operation_id(), "ReviewMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.decide(caller, operation, *change)
        return pb.ReviewMediaResponse(**self._outcome(outcome, caller))

    def UpdateMedia(self, request: pb.UpdateMediaRequest, caller: Caller) -> pb.UpdateMediaResponse:
        with Fields(request, self.settings) as fields:
            description = self._description(fields)
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                {name: description[name] for name in fields.mask(*description)},
            )
            operation = Operation.of(caller, fields.operation_id(), "UpdateMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.review.update(caller, operation, *change)
        return pb.UpdateMediaResponse(**self._outcome(outcome, caller))

    def DownloadMedia(
        self, request: pb.DownloadMediaRequest, caller: Caller
    ) -> pb.DownloadMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
            rendition = fields.enum("rendition", Rendition)
        row, link = self.renditions.download(caller, media_id, rendition, wait)
        return pb.DownloadMediaResponse(link=link.to_proto(), media=self._media(row, caller))

    def DeleteMedia(self, request: pb.DeleteMediaRequest, caller: Caller) -> pb.DeleteMediaResponse:
        with Fields(request, self.settings) as fields:
            change = (
                fields.uuid("media_id"),
                fields.positive("expected_version"),
                fields.text("reason", self.settings.max_note_length),
            )
            operation = Operation.of(caller, fields.operation_id(), "DeleteMedia", *change)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.retention.delete(caller, operation, *change)
        return pb.DeleteMediaResponse(**self._outcome(outcome, caller))

    def ListMediaEvents(
        self, request: pb.ListMediaEventsRequest, caller: Caller
    ) -> pb.ListMediaEventsResponse:
        if not request.media_id:
            caller.require(*_FEED_READERS)
            if caller.has(Role.SERVICE):
                # Neither this feed nor its cursor belongs to the token's tenant.
                caller = replace(caller, tenant_id="")
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.optional_uuid("media_id"), fields.wait()
            page = fields.page(caller, "after")
        if not caller.tenant_id and not request.page_size:
            # The community service takes a shorter page for the feed's end.
            page = replace(page, size=DEFAULT_PAGE_SIZE)
        tenant_id = caller.tenant_id or None
        found = lists.list_events(self.records, tenant_id, media_id, page, wait)
        return pb.ListMediaEventsResponse(
            events=map(messages.event, found.items),
            cursor=found.next_token,
            held_back=not media_id and lists.is_feed_held_back(self.records.db, tenant_id),
        )

    def ListHeldBackMediaEvents(
        self, request: pb.ListHeldBackMediaEventsRequest, caller: Caller
    ) -> pb.ListHeldBackMediaEventsResponse:
        scope = scope_of(request.DESCRIPTOR.name)
        page = PageRequest(DEFAULT_PAGE_SIZE, request.after, scope, "after")
        found = lists.list_held_back_events(self.records.db, page)
        return pb.ListHeldBackMediaEventsResponse(
            events=map(messages.event, found.items), cursor=found.next_token
        )

    def GetQueueStats(
        self, request: pb.MediaApprovalServiceGetQueueStatsRequest, caller: Caller
    ) -> pb.MediaApprovalServiceGetQueueStatsResponse:
        figures = stats.of_tenant(self.records.db, self.counters, caller.tenant_id)
        return pb.MediaApprovalServiceGetQueueStatsResponse(**figures)

    def ListJobs(
        self, request: pb.MediaApprovalServiceListJobsRequest, caller: Caller
    ) -> pb.MediaApprovalServiceListJobsResponse:
        page = self.job_admin.list_jobs(request, caller)
        return pb.MediaApprovalServiceListJobsResponse(
            jobs=page.items, next_page_token=page.next_token
        )

    def RetryJob(
        self, request: pb.MediaApprovalServiceRetryJobRequest, caller: Caller
    ) -> pb.MediaApprovalServiceRetryJobResponse:
        job, replayed = self.job_admin.retry_job(request, caller)
        return pb.MediaApprovalServiceRetryJobResponse(job=job, replayed=replayed)

    def Reconcile(self, request: pb.ReconcileRequest, caller: Caller) -> pb.ReconcileResponse:
        with Fields(request, self.settings) as fields:
            page = fields.page(caller)
            meaning = request.repair, request.page_size, request.page_token
            operation = Operation.of(caller, fields.operation_id(), "Reconcile", *meaning)
        batch, replayed = self.reconciler.on_demand(operation, page, repair=request.repair)
        return pb.ReconcileResponse(
            findings=[
                pb.Finding(kind=kind.wire, media_id=str(media_id or ""), repaired=repaired)
                for kind, media_id, repaired in batch.findings
            ],
            examined=batch.examined,
            next_page_token=page.token_for(batch.next) if batch.next else "",
            replayed=replayed,
        )

    def _description(self, fields: Fields) -> dict[str, Any]:
        return {
            "title": fields.text("title", self.settings.max_title_length),
            "tags": self._labels(fields, "tags"),
            "references": self._labels(fields, "references"),
        }

    def _labels(self, fields: Fields, name: str) -> list[str]:
        return fields.texts(name, self.settings.max_tags, self.settings.max_tag_length)

    def _media(self, row: MediaRow, caller: Caller) -> pb.Media:
        return messages.media(row, caller, self.links)

    def _outcome(self, outcome: Outcome, caller: Caller) -> dict[str, Any]:
        return {"media": self._media(outcome.row, caller), "replayed": outcome.replayed}

    def _page(self, page: Page[MediaRow], caller: Caller) -> dict[str, Any]:
        media = [self._media(row, caller) for row in page.items]
        return {"media": media, "next_page_token": page.next_token}
