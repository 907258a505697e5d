"""From CreateUpload to a sealed original.

A media has one multipart upload in its life, and only the service can complete it. That is why
the bytes cannot change once they are sealed.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa
from minio.datatypes import Part
from uuid_utils.compat import uuid7

from approval_svc.bucket.store import MAX_PARTS, MediaStore, original_key
from approval_svc.db.media_rows import (
    COLUMNS,
    MediaRecords,
    MediaRow,
    Outcome,
    fetch,
    from_now,
    in_state,
    lock,
    require_live,
    this,
)
from approval_svc.db.tables import media
from approval_svc.domain.states import FailureReason, MediaEventType, MediaState, require_allowed
from approval_svc.jobs.media_jobs import INSPECT
from approval_svc.settings import MIB, Settings
from approval_svc.workflow.cuts import next_cut
from shared import idempotency
from shared.errors import ApiError, ErrorReason, Outage, not_found
from shared.idempotency import Operation
from shared.jobs.queue import Job, defer
from shared.process import deadline
from shared.rpc.identity import Caller

# More uploads than can be in the middle of their creation at once.
_NEAR_THE_LIMIT = 1000
_PARTS_NAMED = 20
_SEAL_PAUSE_SECONDS = 0.05


class NewUpload(NamedTuple):
    """These fields, in this order, are the fingerprint of every CreateUpload ever made."""

    filename: str
    size_bytes: int
    title: str
    tags: list[str]
    collection: str
    references: list[str]
    sha256: str


@dataclass(frozen=True)
class PlannedPart:
    number: int
    offset: int
    size_bytes: int


def _latest_attempts(row: MediaRow, listed: Sequence[Part]) -> list[Part]:
    """One of each number. The store's times are whole seconds, so the right size breaks a tie."""

    def rank(part: Part) -> tuple[object, ...]:
        left = row.size_bytes - (part.part_number - 1) * row.part_bytes
        return part.part_number, part.last_modified, part.size == min(row.part_bytes, left)

    return list({part.part_number: part for part in sorted(listed, key=rank)}.values())


def unsent_parts(row: MediaRow, received: Sequence[Part]) -> list[PlannedPart]:
    """Those that the store lacks, or has with the wrong size."""
    sizes = {part.part_number: part.size for part in received}
    plan = (
        PlannedPart(number, offset, min(row.part_bytes, row.size_bytes - offset))
        for number, offset in enumerate(range(0, row.size_bytes, row.part_bytes), start=1)
    )
    return [part for part in plan if sizes.get(part.number) != part.size_bytes]


class Uploads:
    def __init__(self, records: MediaRecords, store: MediaStore, settings: Settings) -> None:
        self._records = records
        self._db = records.db
        self._store = store
        self._settings = settings

    def create(
        self, caller: Caller, operation: Operation, upload: NewUpload, replaced_id: UUID | None
    ) -> tuple[Outcome, list[PlannedPart]]:
        """The media, and the parts that are still to be sent."""
        row, replayed = self._register(caller, operation, upload, replaced_id)
        if _is_open(row) and row.size_bytes and not row.upload_id:
            row = self._start_at_store(row)
        if not _is_open(row) or not row.upload_id:
            return Outcome(row, replayed), []
        received = self._received(row) if replayed else []
        return Outcome(row, replayed), [] if received is None else unsent_parts(row, received)

    def complete(
        self, caller: Caller, operation: Operation, media_id: UUID, wait: float
    ) -> Outcome:
        with self._db.connect() as conn:
            replayed = idempotency.find(conn, operation) is not None
            row = fetch(conn, caller.tenant_id, media_id)
        if not replayed:
            if require_live(row).uploader_id != caller.actor_id:
                raise not_found(ErrorReason.MEDIA_NOT_FOUND)
            failure = self._seal(row) if row.state is MediaState.UPLOADING else None
            if failure is FailureReason.UPLOAD_EXPIRED:
                self._expire(row)
            row, replayed = self._records.change(
                caller, operation, media_id, lambda conn, row: self._conclude(conn, row, failure)
            )
        return Outcome(self._records.after_inspection(row, wait), replayed)

    def _register(
        self, caller: Caller, operation: Operation, upload: NewUpload, replaced_id: UUID | None
    ) -> Outcome:
        media_id = uuid7()
        part_bytes = math.ceil(upload.size_bytes / MAX_PARTS / MIB) * MIB
        with self._db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "media_id", media_id):
                return Outcome(fetch(conn, caller.tenant_id, UUID(replay.resource_id)), True)
            self._require_room(conn, caller.tenant_id)
            given = upload._asdict()
            row = self._records.create(
                conn,
                tenant_id=caller.tenant_id,
                media_id=media_id,
                uploader_id=caller.actor_id,
                operation_id=operation.operation_id,
                part_bytes=max(part_bytes, self._settings.min_part_bytes),
                upload_expire_time=from_now(self._settings.upload_life_seconds),
                **(next_cut(conn, caller, replaced_id, given) if replaced_id else given),
            )
        return Outcome(row)

    def _require_room(self, conn: sa.Connection, tenant_id: str) -> None:
        limit = self._settings.max_unfinished_uploads
        count = sa.select(sa.func.count()).where(
            media.c.tenant_id == tenant_id, in_state(MediaState.UPLOADING)
        )
        if conn.execute(count).scalar_one() < limit - _NEAR_THE_LIMIT:
            return
        # Only a tenant that is close to its limit pays for an exact count, by taking turns.
        turn = sa.func.hashtextextended(f"uploads of {tenant_id}", 0)
        conn.execute(sa.select(sa.func.pg_advisory_xact_lock(turn)))
        if conn.execute(count).scalar_one() >= limit:
            raise ApiError(
                ErrorReason.UPLOAD_LIMIT_REACHED,
                f"The tenant has {limit} unfinished uploads. Complete or delete some first.",
                limit=limit,
            )

    def _start_at_store(self, row: MediaRow) -> MediaRow:
        upload_id = self._store.start_upload(original_key(row))
        with self._db.connect() as conn:
            started = conn.execute(
                sa.update(media)
                .where(this(row), in_state(MediaState.UPLOADING), media.c.upload_id.is_(None))
                .values(upload_id=upload_id)
                .returning(*COLUMNS)
            ).one_or_none()
        if started:
            return started
        # A twin of this call, or a deletion, came first.
        self._store.abort(original_key(row), upload_id)
        return self._records.reread(row)

    def _seal(self, row: MediaRow) -> FailureReason | None:
        """Have the store hold the finished object, or say why it never will.

        Whether it does is always read from the store, so it makes no difference whether this
        call sealed it, a twin did, or an earlier call that then crashed.
        """
        if not _is_open(row):
            return FailureReason.UPLOAD_EXPIRED
        if not row.size_bytes:
            return FailureReason.EMPTY_FILE
        if not row.upload_id:
            raise _incomplete(row, [])
        key = original_key(row)
        end = time.monotonic() + deadline.remaining(self._settings.s3_timeout_seconds)
        while True:
            received = self._received(row)
            whole = received is not None and not unsent_parts(row, received)
            if received and whole:
                self._announce_seal(row)
                self._store.seal(key, row.upload_id, received)
            if (size := self._store.size(key)) is not None:
                return None if size == row.size_bytes else FailureReason.SIZE_MISMATCH
            if not whole and not self._may_be_in_mid_seal(row, received):
                if received is None:
                    return FailureReason.UPLOAD_EXPIRED
                raise _incomplete(row, received)
            if time.monotonic() > end:
                raise Outage("object store")
            time.sleep(_SEAL_PAUSE_SECONDS)

    def _received(self, row: MediaRow) -> list[Part] | None:
        listed = self._store.parts(original_key(row), row.upload_id)
        return listed and _latest_attempts(row, listed)

    def _announce_seal(self, row: MediaRow) -> None:
        with self._db.connect() as conn:
            conn.execute(sa.update(media).where(this(row)).values(seal_start_time=sa.func.now()))

    def _may_be_in_mid_seal(self, row: MediaRow, received: Sequence[Part] | None) -> bool:
        """While the store seals an upload, its parts vanish before its object appears."""
        if received and len(received) == math.ceil(row.size_bytes / row.part_bytes):
            return False
        row = self._records.reread(row)
        if row.state is not MediaState.UPLOADING:
            # A twin has just finished, and the next look will find its object.
            return require_live(row).complete_time is not None
        if row.seal_start_time is None:
            return False
        # The store goes on with a seal that its caller has given up on, for however long it takes.
        longest = timedelta(seconds=self._settings.s3_timeout_seconds)
        return received is None or row.now - row.seal_start_time < longest

    def _expire(self, row: MediaRow) -> None:
        """Ahead of the sweep, and apart from the transaction that the refusal rolls back."""
        with self._db.transaction() as conn:
            row = lock(conn, row)
            if row.state is MediaState.UPLOADING:
                self._records.fail(conn, row, FailureReason.UPLOAD_EXPIRED)

    def _conclude(
        self, conn: sa.Connection, row: MediaRow, failure: FailureReason | None
    ) -> MediaRow:
        if row.failure_reason is FailureReason.UPLOAD_EXPIRED:
            require_allowed(MediaEventType.UPLOAD_COMPLETED, row.state)
        if row.state is not MediaState.UPLOADING:
            return row
        if failure:
            return self._records.fail(conn, row, failure)
        defer(conn, INSPECT, Job(row.tenant_id, row.media_id))
        return self._records.record(
            conn,
            row,
            MediaEventType.UPLOAD_COMPLETED,
            row.uploader_id,
            upload_id=None,
            complete_time=sa.func.now(),
        )


def _is_open(row: MediaRow) -> bool:
    return row.state is MediaState.UPLOADING and row.now < row.upload_expire_time


def _incomplete(row: MediaRow, received: Sequence[Part]) -> ApiError:
    present = {part.part_number for part in received}
    unsent = [part.number for part in unsent_parts(row, received)]
    received_bytes = sum(part.size or 0 for part in received)

    def first_few(*, are_present: bool) -> str:
        return ",".join([str(n) for n in unsent if (n in present) == are_present][:_PARTS_NAMED])

    return ApiError(
        ErrorReason.UPLOAD_INCOMPLETE,
        f"Parts are missing or have the wrong size: the store has {received_bytes} bytes, and "
        f"size_bytes is {row.size_bytes}. Repeat CreateUpload for links to the parts to send.",
        missing_parts=first_few(are_present=False),
        wrong_size_parts=first_few(are_present=True),
        expected_bytes=row.size_bytes,
        received_bytes=received_bytes,
    )
