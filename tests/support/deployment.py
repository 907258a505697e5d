"""Both services and the chat inbox, running somewhere, as their users reach them."""

from datetime import timedelta

import grpc
import urllib3

from tests.support.calls import APPROVAL, COMMUNITY, REVIEW, OverChannel, Tenant, new_id
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2_grpc, media_approval_pb2, media_approval_pb2_grpc
from waybill.v1.media_review_pb2_grpc import MediaReviewServiceStub

WAIT = timedelta(seconds=30)
_RECONNECT_QUICKLY = [("grpc.max_reconnect_backoff_ms", 500)]


class Deployment:
    def __init__(self, community, approval, inbox, jwt_secret):
        self.community, self.approval = community, approval
        self.inbox_url, self.jwt_secret = inbox, jwt_secret
        self.channels = [
            grpc.insecure_channel(address, _RECONNECT_QUICKLY) for address in (community, approval)
        ]
        self._transports = (
            OverChannel(
                COMMUNITY, community_post_pb2_grpc.CommunityPostServiceStub(self.channels[0])
            ),
            OverChannel(
                APPROVAL, media_approval_pb2_grpc.MediaApprovalServiceStub(self.channels[1])
            ),
            OverChannel(REVIEW, MediaReviewServiceStub(self.channels[1])),
        )

    def tenant(self, tenant_id=None):
        return Tenant(self.jwt_secret, *self._transports, tenant_id=tenant_id)

    def close(self):
        for channel in self.channels:
            channel.close()


def put_parts(parts, content):
    for part in parts:
        body = content[part.offset : part.offset + part.size_bytes]
        assert urllib3.request("PUT", part.link.url, body=body).status == 200


def send_file(member, content, filename="file", **fields):
    """Create an upload and PUT its parts, without completing it."""
    created = member.CreateUpload(
        operation_id=new_id(), filename=filename, size_bytes=len(content), **fields
    )
    put_parts(created.parts, content)
    return created.media


def upload(member, content, filename="file", **fields):
    """The media once a running worker has inspected it."""
    media_id = send_file(member, content, filename, **fields).media_id

    def inspected():
        media = member.CompleteUpload(media_id=media_id, wait=WAIT).media
        return media.state != media_approval_pb2.MEDIA_STATE_UPLOADED and media

    return eventually(inspected, timeout=120)


def review(reviewer, media, decision="APPROVE"):
    claimed = reviewer.StartReview(media_id=media.media_id, expected_version=media.version).media
    return reviewer.ReviewMedia(
        media_id=media.media_id,
        expected_version=claimed.version,
        decision=f"REVIEW_DECISION_{decision}",
    ).media
