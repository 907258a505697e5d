"""An operator's RPCs on queues and jobs."""

from dataclasses import dataclass

from approval_svc.api import messages
from approval_svc.db.counters import Counters
from approval_svc.db.media_rows import MediaRecords
from approval_svc.library import stats
from approval_svc.settings import Settings
from approval_svc.workflow.retries import Retries
from shared.idempotency import Operation
from shared.jobs.admin import JobAdmin
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class QueueRpcs:
    settings: Settings
    records: MediaRecords
    counters: Counters
    job_admin: JobAdmin
    retries: Retries

    @allow(Role.OPERATOR)
    def GetQueueStats(
        self, request: pb.MediaApprovalServiceGetQueueStatsRequest, caller: Caller
    ) -> pb.MediaApprovalServiceGetQueueStatsResponse:
        figures = stats.of_tenant(self.records.db, self.counters, caller.tenant_id)
        return pb.MediaApprovalServiceGetQueueStatsResponse(**figures)

    @allow(Role.OPERATOR)
    def ListJobs(
        self, request: pb.MediaApprovalServiceListJobsRequest, caller: Caller
    ) -> pb.MediaApprovalServiceListJobsResponse:
        page = self.job_admin.list_jobs(request, caller)
        return pb.MediaApprovalServiceListJobsResponse(
            jobs=page.items, next_page_token=page.next_token
        )

    @allow(Role.OPERATOR)
    def RetryJob(
        self, request: pb.MediaApprovalServiceRetryJobRequest, caller: Caller
    ) -> pb.MediaApprovalServiceRetryJobResponse:
        job, replayed = self.job_admin.retry_job(request, caller)
        return pb.MediaApprovalServiceRetryJobResponse(job=job, replayed=replayed)

    @allow(Role.OPERATOR)
    def RetryInspection(
        self, request: pb.RetryInspectionRequest, caller: Caller
    ) -> pb.RetryInspectionResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
            operation = Operation.of(caller, fields.operation_id(), "RetryInspection", media_id)
        with self.counters.counting_rejections(caller.tenant_id):
            row, replayed = self.retries.retry_inspection(caller, operation, media_id, wait)
        return pb.RetryInspectionResponse(media=messages.verdict(row), replayed=replayed)
