"""The approval service's processes are killed and frozen from outside."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from minio import Minio

from tests.support.approval import PHOTO, delete, state_of
from tests.support.calls import APPROVAL, Refusal, refused
from tests.support.deployment import WAIT, Deployment, send_file, upload
from tests.support.make_media import clip
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb

SETTINGS = {
    "WAYBILL_LEASE_SECONDS": 3,
    "WAYBILL_SEND_TIMEOUT_SECONDS": 1,
    "WAYBILL_S3_TIMEOUT_SECONDS": 3,
    "WAYBILL_RETENTION_SECONDS": 2,
    # An outage that counted as a failure would end a job at once.
    "WAYBILL_JOB_MAX_FAILURES": 1,
}


@pytest.fixture(scope="module")
def stack():
    with running_stack(SETTINGS) as running:
        yield running


@pytest.fixture
def staff(stack):
    with closing(Deployment(stack.community, stack.approval, stack.inbox, stack.jwt_secret)) as it:
        yield it.tenant().actor("member", "operator").at(APPROVAL)
    for name in ("minio", "approval_worker"):
        stack.resume(name)


def objects_of(stack, media):
    s3 = stack.s3
    client = Minio(s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False)
    names = [o.object_name for o in client.list_objects("waybill-approval", recursive=True)]
    return [name for name in names if media.media_id in name]


def state_now(staff, media):
    return state_of(staff.GetMedia(media_id=media.media_id).media)


def stall_an_inspection(stack, staff):
    """A media whose job is running, against a store that does not answer."""
    stack.pause("approval_worker")
    media = staff.CompleteUpload(media_id=send_file(staff, clip()).media_id).media
    stack.pause("minio")
    stack.resume("approval_worker")
    eventually(lambda: staff.ListJobs(states=["JOB_STATE_RUNNING"]).jobs)
    return media


def test_a_crash_between_sealing_and_commit_is_mended_by_calling_again(stack, staff):
    media = send_file(staff, PHOTO)
    with psycopg.connect(stack.database_url) as administrator, ThreadPoolExecutor() as pool:
        # The call gets as far as queueing the inspection.
        administrator.execute("LOCK TABLE approval.procrastinate_jobs IN EXCLUSIVE MODE")
        call = pool.submit(staff.CompleteUpload, media_id=media.media_id)
        eventually(lambda: objects_of(stack, media))
        killed = stack.kill("approval_api")
        assert isinstance(call.exception(), Refusal)
    stack.wait_for_restart("approval_api", killed)
    assert state_now(staff, media) == "UPLOADING"

    assert state_of(staff.CompleteUpload(media_id=media.media_id, wait=WAIT).media) == "READY"


def test_an_outage_of_the_store_is_retried_and_never_blamed_on_the_file(stack, staff):
    unsealed = send_file(staff, PHOTO)
    media = stall_an_inspection(stack, staff)
    with refused("UNAVAILABLE") as error:
        staff.CompleteUpload(media_id=unsealed.media_id)
    assert error.value.metadata == {"dependency": "object store"}
    [job] = eventually(lambda: [job for job in staff.ListJobs().jobs if job.attempts])
    assert job.last_error == "the object store is not answering"
    assert state_now(staff, media) == "UPLOADED"

    stack.restart("minio")

    eventually(lambda: state_now(staff, media) == "READY")
    assert state_of(staff.CompleteUpload(media_id=unsealed.media_id, wait=WAIT).media) == "READY"


def test_a_killed_workers_inspection_and_encode_are_picked_up_again(stack, staff):
    opened = upload(staff, clip(codec="mpeg4"))
    media = stall_an_inspection(stack, staff)
    staff.RetrieveMedia(media_id=opened.media_id)
    eventually(lambda: len(staff.ListJobs(states=["JOB_STATE_RUNNING"]).jobs) == 2)

    stack.kill("approval_worker")
    stack.resume("minio")

    eventually(lambda: not staff.ListJobs().jobs)
    assert state_now(staff, media) == "READY"
    assert staff.RetrieveMedia(media_id=opened.media_id).playback_state == pb.PLAYBACK_STATE_READY


def test_a_media_deleted_while_its_worker_dies_leaves_only_its_trail(stack, staff):
    media = stall_an_inspection(stack, staff)
    delete(staff, media)
    stack.kill("approval_worker")
    stack.resume("minio")

    def trail():
        return staff.ListMediaEvents(media_id=media.media_id).events

    eventually(lambda: trail()[-1].type == pb.MEDIA_EVENT_TYPE_PURGED)
    eventually(lambda: not staff.ListJobs().jobs)
    assert objects_of(stack, media) == []
    assert (trail()[-2].type, trail()[-2].actor_id) == (pb.MEDIA_EVENT_TYPE_DELETED, staff.id)
