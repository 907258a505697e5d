"""Reading and correcting a video's transcript."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.collections import rules_for
from approval_svc.db.content import Transcript, read_transcript, write_transcript
from approval_svc.db.media_rows import MediaRecords, MediaRow, fetch, require_visible
from approval_svc.domain.passages import Passage
from approval_svc.domain.states import INSPECTED, MediaEventType, MediaKind
from approval_svc.jobs.understanding import TRANSCRIBE
from shared import idempotency, versioning
from shared.errors import ApiError, ErrorReason, InvalidArgument
from shared.idempotency import Operation
from shared.jobs.queue import Job, JobState, find
from shared.rpc.identity import Caller


class Correction(NamedTuple):
    """These fields, in this order, are in the fingerprint of UpdateTranscript."""

    expected_version: int
    language: str
    cues: Sequence[Passage]


@dataclass(frozen=True)
class Transcripts:
    records: MediaRecords

    def get(self, caller: Caller, media_id: UUID) -> tuple[Transcript | None, bool]:
        """The transcript, and whether one is yet to come."""
        with self.records.db.connect() as conn:
            row = require_visible(caller, fetch(conn, caller.tenant_id, media_id))
            # Asked first, since a job writes before it ends.
            coming = row.kind is MediaKind.VIDEO and _is_coming(conn, row)
            transcript = read_transcript(conn, row)
        return transcript, coming and not transcript

    def update(
        self, caller: Caller, operation: Operation, media_id: UUID, new: Correction
    ) -> tuple[Transcript | None, bool]:
        """The transcript, and whether the call was a replay."""
        with self.records.db.transaction() as conn:
            replayed = idempotency.claim(conn, operation, "media_id", media_id) is not None
            row = require_visible(caller, fetch(conn, caller.tenant_id, media_id, lock=True))
            if not replayed:
                _require_fit(row, new.cues)
                old = read_transcript(conn, row)
                version = old.version if old else 0
                must_name_it = new.expected_version or (old and old.corrected)
                if must_name_it and new.expected_version != version:
                    raise versioning.conflict(version)
                language = new.language or (old.language if old else "")
                write_transcript(conn, row, language, new.cues, corrected=True)
                self.records.record(conn, row, MediaEventType.TRANSCRIPT_UPDATED, caller.actor_id)
            return read_transcript(conn, row), replayed


def _is_coming(conn: sa.Connection, row: MediaRow) -> bool:
    if not row.understanding_queued:
        return rules_for(conn, row).understand
    state = find(conn, TRANSCRIBE, Job(row.tenant_id, row.media_id))
    return state in (JobState.QUEUED, JobState.RUNNING)


def _require_fit(row: MediaRow, cues: Sequence[Passage]) -> None:
    if row.state not in INSPECTED:
        message = "Only a video that has passed inspection has a transcript."
        raise ApiError(ErrorReason.MEDIA_NOT_READY, message, state=row.state)
    if row.kind is not MediaKind.VIDEO:
        raise InvalidArgument(("media_id", "must be that of a video"))
    for index, cue in enumerate(cues):
        if row.duration and cue.offset > row.duration:
            rule = f"must be within the clip's {row.duration.total_seconds()} seconds"
            raise InvalidArgument((f"cues[{index}].offset", rule))
