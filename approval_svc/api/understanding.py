"""The RPCs on transcripts and similar media."""

import re
from dataclasses import dataclass
from datetime import timedelta

from approval_svc.api.replies import Replies
from approval_svc.db import likeness
from approval_svc.db.content import Transcript
from approval_svc.db.media_rows import MediaRecords, fetch, require_visible
from approval_svc.domain.passages import MAX_LENGTH, Passage
from approval_svc.settings import Settings
from approval_svc.workflow.transcripts import Correction, Transcripts
from shared.idempotency import Operation
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_review_pb2 as pb

_STAFF = (Role.REVIEWER, Role.LIBRARIAN)
_MAX_CUES = 10_000
_LANGUAGE = re.compile(r"([A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*)?")


@dataclass(frozen=True)
class UnderstandingRpcs:
    settings: Settings
    records: MediaRecords
    transcripts: Transcripts
    replies: Replies

    @allow(*_STAFF, Role.TAGGER, Role.MEMBER, Role.VIEWER)
    def GetTranscript(
        self, request: pb.GetTranscriptRequest, caller: Caller
    ) -> pb.GetTranscriptResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
        transcript, pending = self.transcripts.get(caller, media_id)
        return pb.GetTranscriptResponse(transcript=_message(transcript), pending=pending)

    @allow(*_STAFF)
    def UpdateTranscript(
        self, request: pb.UpdateTranscriptRequest, caller: Caller
    ) -> pb.UpdateTranscriptResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
            new = Correction(
                expected_version=fields.positive("expected_version", required=False),
                language=fields.text("language", 35),
                cues=_read_cues(fields),
            )
            fields.check(_LANGUAGE.fullmatch(new.language), "language", "must be a BCP 47 tag")
            operation_id = fields.operation_id()
            operation = Operation.of(caller, operation_id, "UpdateTranscript", media_id, *new)
        transcript, replayed = self.transcripts.update(caller, operation, media_id, new)
        return pb.UpdateTranscriptResponse(transcript=_message(transcript), replayed=replayed)

    @allow(*_STAFF)
    def ListSimilarMedia(
        self, request: pb.ListSimilarMediaRequest, caller: Caller
    ) -> pb.ListSimilarMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
        with self.records.db.connect() as conn:
            row = require_visible(caller, fetch(conn, caller.tenant_id, media_id))
            others = likeness.similar(conn, row)
        return pb.ListSimilarMediaResponse(
            similar=[
                pb.SimilarMedia(media=self.replies.media(other, caller), identical=other.identical)
                for other in others
            ]
        )


def _read_cues(fields: Fields) -> list[Passage]:
    cues, previous = [], timedelta()
    for cue in fields.each("cues", _MAX_CUES):
        offset, end_offset = (cue.duration(name) or timedelta() for name in Passage._fields[:2])
        text = cue.text("text", MAX_LENGTH)
        cue.check(text.strip(), "text", "is required")
        cue.check(offset >= previous, "offset", "must not be before that of the cue before")
        cue.check(end_offset > offset, "end_offset", "must be after offset")
        cues.append(Passage(offset, end_offset, text))
        previous = offset
    return cues


def _message(transcript: Transcript | None) -> pb.Transcript | None:
    if transcript is None:
        return None
    fields = transcript._asdict()
    fields["cues"] = [cue._asdict() for cue in transcript.cues]
    return pb.Transcript(**fields)
