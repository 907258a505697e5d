"""An operator's RPCs on queues and jobs."""

from dataclasses import dataclass

from community_svc.posts import stats
from shared.db.connections import Database
from shared.jobs.admin import JobAdmin
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb


@dataclass(frozen=True)
class QueueRpcs:
    db: Database
    jobs: JobAdmin

    @allow(Role.OPERATOR)
    def GetQueueStats(
        self, request: pb.CommunityPostServiceGetQueueStatsRequest, caller: Caller
    ) -> pb.CommunityPostServiceGetQueueStatsResponse:
        with self.db.connect() as conn:
            return stats.read(conn, caller.tenant_id)

    @allow(Role.OPERATOR)
    def ListJobs(
        self, request: pb.CommunityPostServiceListJobsRequest, caller: Caller
    ) -> pb.CommunityPostServiceListJobsResponse:
        page = self.jobs.list_jobs(request, caller)
        return pb.CommunityPostServiceListJobsResponse(
            jobs=page.items, next_page_token=page.next_token
        )

    @allow(Role.OPERATOR)
    def RetryJob(
        self, request: pb.CommunityPostServiceRetryJobRequest, caller: Caller
    ) -> pb.CommunityPostServiceRetryJobResponse:
        job, replayed = self.jobs.retry_job(request, caller)
        return pb.CommunityPostServiceRetryJobResponse(job=job, replayed=replayed)
