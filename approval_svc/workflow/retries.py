"""A second inspection, for a file that failed its first."""

from uuid import UUID

from approval_svc.bucket.store import MediaStore, original_key
from approval_svc.db.media_rows import MediaRecords, MediaRow, Outcome, fetch, lock, require_live
from approval_svc.domain.states import RETRY_INSPECTION
from approval_svc.jobs.media_jobs import INSPECT
from shared import idempotency
from shared.errors import ApiError, ErrorReason
from shared.idempotency import Operation
from shared.jobs.queue import Job, defer
from shared.rpc.identity import Caller


class Retries:
    def __init__(self, records: MediaRecords, store: MediaStore) -> None:
        self._records = records
        self._store = store

    def retry_inspection(
        self, caller: Caller, operation: Operation, media_id: UUID, wait: float
    ) -> Outcome:
        with self._records.db.connect() as conn:
            replayed = idempotency.find(conn, operation) is not None
            row = fetch(conn, caller.tenant_id, media_id)
        # Asked outside the transaction, which must not span a network call.
        is_stored = replayed or self._store.size(original_key(row)) is not None
        with self._records.db.transaction() as conn:
            replayed = idempotency.claim(conn, operation, "media_id", media_id) is not None
            row = lock(conn, row)
            if not replayed:
                RETRY_INSPECTION.require(require_live(row).state)
                if not (row.complete_time and is_stored):
                    raise _original_missing(row)
                defer(conn, INSPECT, Job(row.tenant_id, media_id))
                row = self._records.undo_failure(conn, row, caller.actor_id)
        return Outcome(self._records.after_inspection(row, wait), replayed)


def _original_missing(row: MediaRow) -> ApiError:
    message = (
        "The object store has lost this media's file. Restore it from a backup, or upload it again."
        if row.complete_time
        else f"No file was stored, since the upload ended as {row.failure_reason}. Upload it again."
    )
    return ApiError(ErrorReason.ORIGINAL_MISSING, message, failure_reason=row.failure_reason)
