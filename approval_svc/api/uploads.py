"""The RPCs of an upload."""

import re
from dataclasses import dataclass

from approval_svc.api.descriptions import read_description
from approval_svc.api.replies import Replies
from approval_svc.bucket.links import Links
from approval_svc.db.counters import Counters
from approval_svc.settings import Settings
from approval_svc.workflow.uploads import NewUpload, Uploads
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class UploadRpcs:
    settings: Settings
    links: Links
    uploads: Uploads
    counters: Counters
    replies: Replies

    @allow(Role.MEMBER)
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
                **read_description(fields, self.settings),
            )
            replaced_id = fields.optional_uuid("replaces_media_id")
            largest = max(self.settings.max_video_bytes, self.settings.max_photo_bytes)
            fields.check(
                0 <= upload.size_bytes <= largest, "size_bytes", f"must be from 0 to {largest}"
            )
            fields.check(
                re.fullmatch("([0-9a-f]{64})?", upload.sha256),
                "sha256",
                "must be 64 hexadecimal digits",
            )
        meaning = (*upload, replaced_id) if replaced_id else upload
        operation = Operation.of(caller, operation_id, "CreateUpload", *meaning)
        outcome, unsent = self.uploads.create(caller, operation, upload, replaced_id)
        parts = [
            pb.UploadPart(
                part_number=part.number,
                offset=part.offset,
                size_bytes=part.size_bytes,
                link=self.links.part(outcome.row, part.number).to_proto(),
            )
            for part in unsent
        ]
        return pb.CreateUploadResponse(**self.replies.outcome(outcome, caller), parts=parts)

    @allow(Role.MEMBER)
    def CompleteUpload(
        self, request: pb.CompleteUploadRequest, caller: Caller
    ) -> pb.CompleteUploadResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
            operation = Operation.of(caller, fields.operation_id(), "CompleteUpload", media_id)
        with self.counters.counting_rejections(caller.tenant_id):
            outcome = self.uploads.complete(caller, operation, media_id, wait)
        return pb.CompleteUploadResponse(**self.replies.outcome(outcome, caller))
