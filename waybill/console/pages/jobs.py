"""Both services' background work, and retrying what gave up."""

from typing import Any

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from waybill.console import forms
from waybill.console.access import client, needs
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as media
from waybill.v1.common_pb2 import JOB_STATE_FAILED, JOB_STATE_QUEUED, JOB_STATE_RUNNING

routes = Blueprint("jobs", __name__)

# By the tab's name: the stub, and its requests for statistics, a list and a retry.
_SERVICES = {
    "": (
        "approval",
        media.MediaApprovalServiceGetQueueStatsRequest,
        media.MediaApprovalServiceListJobsRequest,
        media.MediaApprovalServiceRetryJobRequest,
    ),
    "posts": (
        "community",
        posts.CommunityPostServiceGetQueueStatsRequest,
        posts.CommunityPostServiceListJobsRequest,
        posts.CommunityPostServiceRetryJobRequest,
    ),
}


@routes.get("/jobs")
@needs("operator")
def overview() -> ResponseReturnValue:
    service, stats_request, list_request, _ = forms.choice("tab", _SERVICES)
    stub: Any = getattr(client, service)
    return render_template(
        "jobs.html",
        tab=forms.text("tab"),
        stats=stub.GetQueueStats(stats_request()),
        failed=stub.ListJobs(
            list_request(states=[JOB_STATE_FAILED], page_token=forms.page_token())
        ),
        unfinished=stub.ListJobs(
            list_request(states=[JOB_STATE_QUEUED, JOB_STATE_RUNNING], page_size=20)
        ),
    )


@routes.post("/jobs/<job_id>/retry")
@needs("operator")
def retry(job_id: str) -> ResponseReturnValue:
    service, _, _, retry_request = forms.choice("tab", _SERVICES)
    stub: Any = getattr(client, service)
    stub.RetryJob(retry_request(job_id=job_id, operation_id=forms.operation_id()))
    return forms.done("The job is queued again.")
