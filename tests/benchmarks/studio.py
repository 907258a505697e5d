"""A running Waybill as the media benchmarks use it, and the MinIO that their baselines share."""

import sys
import time
from contextlib import contextmanager
from datetime import timedelta

import urllib3
from minio import Minio

from approval_svc.bucket.store import original_key
from tests.support.calls import new_id
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from tests.upgrade import release
from waybill.client import Client
from waybill.client.parts import send_parts
from waybill.client.sources import opened
from waybill.v1 import media_approval_pb2 as pb

BUCKET = "waybill-approval"
WAIT = timedelta(seconds=30)
PATIENCE_SECONDS = 1800


def timed(work, *arguments, **options):
    """The seconds that a call took, and its result."""
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def download(url):
    reply = urllib3.request("GET", url, timeout=60)
    assert reply.status == 200
    return reply.data


class Studio:
    def __init__(self, stack, client):
        self.stack, self.client = stack, client
        s3 = stack.s3
        self.minio = Minio(
            s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False, region="us-east-1"
        )

    def send(self, path, collection=""):
        """Create an upload and send its parts, without completing it."""
        with opened(path) as source:
            created = self.client.approval.CreateUpload(
                pb.CreateUploadRequest(
                    operation_id=new_id(),
                    filename=path.name,
                    size_bytes=source.size_bytes,
                    collection=collection,
                )
            )
            fault = send_parts(created.parts, source, parallel=4, timeout=60, on_sent=int)
        assert fault is None, fault
        return created.media

    def complete(self, media):
        """The media once it is READY."""
        request = pb.CompleteUploadRequest(media_id=media.media_id, wait=WAIT)

        def inspected():
            media = self.client.approval.CompleteUpload(request).media
            return media.state != pb.MEDIA_STATE_UPLOADED and media

        media = eventually(inspected, PATIENCE_SECONDS)
        assert media.state == pb.MEDIA_STATE_READY, media
        return media

    def playback(self, media):
        """The link to its playback, once that is made."""
        request = pb.RetrieveMediaRequest(media_id=media.media_id, wait=WAIT)

        def settled():
            reply = self.client.approval.RetrieveMedia(request)
            return reply.playback_state != pb.PLAYBACK_STATE_PENDING and reply

        reply = eventually(settled, PATIENCE_SECONDS)
        assert reply.playback_state == pb.PLAYBACK_STATE_READY, reply
        return reply.playback.url

    def link_to_copy(self, path):
        """Put the file where a baseline can read it."""
        self.minio.fput_object(BUCKET, f"baseline/{path.name}", str(path))
        return self.minio.presigned_get_object(BUCKET, f"baseline/{path.name}")

    def discard(self, media):
        """Check the original's size, and free its disk space."""
        assert self.minio.stat_object(BUCKET, original_key(media)).size == media.size_bytes
        self.minio.remove_object(BUCKET, original_key(media))


@contextmanager
def open_studio(python=(sys.executable,)):
    """`waybill dev` with its default settings, and a client."""
    with running_stack(python=python) as stack:
        token = stack.token("member", "operator", "reviewer", "librarian")
        with Client(community=stack.community, approval=stack.approval, token=token) as client:
            yield Studio(stack, client)


@contextmanager
def studios_beside_release():
    """This tree's and release 0.1's, by the names that `Comparison` has for their figures."""
    with open_studio() as ours, open_studio(release.python()) as theirs:
        yield {"ours": ours, "theirs": theirs}
