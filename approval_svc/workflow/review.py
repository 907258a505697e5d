"""Claims, decisions and edits."""

from collections.abc import Mapping
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.media_rows import (
    COLUMNS,
    UNCLAIMED,
    MediaRecords,
    MediaRow,
    Outcome,
    fetch,
    from_now,
    this,
)
from approval_svc.db.tables import media
from approval_svc.domain import search_terms
from approval_svc.domain.states import MediaEventType, MediaState, ReviewDecision, require_allowed
from approval_svc.settings import Settings
from shared import idempotency
from shared.errors import ApiError, ErrorReason
from shared.idempotency import Operation
from shared.rpc.identity import Caller
from shared.versioning import require_version


class Review:
    def __init__(self, records: MediaRecords, settings: Settings) -> None:
        self._records = records
        self._claim_expiry = from_now(settings.claim_seconds)

    def start(
        self, caller: Caller, operation: Operation, media_id: UUID, expected_version: int
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            claimed = row.state is MediaState.IN_REVIEW
            if claimed and row.reviewer_id == caller.actor_id:
                renew = sa.update(media).values(claim_expire_time=self._claim_expiry)
                return conn.execute(renew.where(this(row)).returning(*COLUMNS)).one()
            require_version(expected_version, row.version, row.state)
            if claimed and row.now < row.claim_expire_time:
                raise _claimed_by_another(row)
            return self._claim(conn, caller, row)

        return self._records.change(caller, operation, media_id, apply)

    def claim_next(
        self, caller: Caller, operation: Operation, collection: str
    ) -> tuple[MediaRow | None, bool]:
        """The media, if any was waiting, and whether the call was a replay.

        A call that finds nothing leaves no record, or a page that polls would add rows for ever.
        """
        oldest_unclaimed = (
            sa.select(*COLUMNS)
            .where(media.c.tenant_id == caller.tenant_id, UNCLAIMED)
            .where(media.c.collection == collection if collection else sa.true())
            .order_by(media.c.media_id)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        with self._records.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "media_id"):
                # Empty only in a record of an earlier release.
                found = replay.resource_id
                return fetch(conn, caller.tenant_id, UUID(found)) if found else None, True
            if row := conn.execute(oldest_unclaimed).one_or_none():
                idempotency.attach(conn, operation, row.media_id)
                return self._claim(conn, caller, row), False
            conn.execute(sa.delete(idempotency.operations).where(operation.where()))
        return None, False

    def decide(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        expected_version: int,
        decision: ReviewDecision,
        note: str,
    ) -> Outcome:
        approve = decision is ReviewDecision.APPROVE
        event = MediaEventType.APPROVED if approve else MediaEventType.REJECTED

        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            require_version(expected_version, row.version, row.state)
            require_allowed(event, row.state)
            # A claim that has lapsed still counts until someone takes it over.
            if row.reviewer_id != caller.actor_id:
                raise _claimed_by_another(row)
            return self._records.record(
                conn,
                row,
                event,
                caller.actor_id,
                review_time=sa.func.now(),
                review_note=note,
                search_terms=search_terms.of_media(row._asdict()) if approve else None,
            )

        return self._records.change(caller, operation, media_id, apply)

    def update(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        expected_version: int,
        changes: Mapping[str, object],
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            require_version(expected_version, row.version, row.state)
            values = dict(changes)
            if row.state is MediaState.APPROVED:
                values["search_terms"] = search_terms.of_media(row._asdict() | values)
            return self._records.record(
                conn, row, MediaEventType.UPDATED, caller.actor_id, rendition=None, **values
            )

        return self._records.change(caller, operation, media_id, apply)

    def _claim(self, conn: sa.Connection, caller: Caller, row: MediaRow) -> MediaRow:
        return self._records.record(
            conn,
            row,
            MediaEventType.REVIEW_STARTED,
            caller.actor_id,
            reviewer_id=caller.actor_id,
            claim_expire_time=self._claim_expiry,
        )


def _claimed_by_another(row: MediaRow) -> ApiError:
    return ApiError(
        ErrorReason.REVIEW_CLAIMED,
        "Another reviewer holds the claim. After claim_expire_time, StartReview takes it over.",
        reviewer_id=row.reviewer_id,
        claim_expire_time=row.claim_expire_time.isoformat().replace("+00:00", "Z"),
    )
