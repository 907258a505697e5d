"""Claims: who is reviewing a media."""

from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.collections import may_review, rules_for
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
from approval_svc.domain.rules import Rules
from approval_svc.domain.states import MediaEventType, MediaState, require_allowed
from approval_svc.settings import Settings
from shared import idempotency
from shared.errors import ApiError, ErrorReason
from shared.idempotency import Operation
from shared.rpc.identity import Caller, Role
from shared.versioning import require_version

_OLDEST = (
    sa.select(*COLUMNS)
    .where(media.c.tenant_id == sa.bindparam("tenant_id"), UNCLAIMED)
    .where(may_review(sa.bindparam("actor_id", type_=sa.String)))
    .order_by(media.c.media_id)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_OLDEST_IN_COLLECTION = _OLDEST.where(media.c.collection == sa.bindparam("collection"))


class Claims:
    def __init__(self, records: MediaRecords, settings: Settings) -> None:
        self._records = records
        self._expiry = from_now(settings.claim_seconds)

    def start(
        self, caller: Caller, operation: Operation, media_id: UUID, expected_version: int
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            if holds_claim(caller, row):
                renew = sa.update(media).values(claim_expire_time=self._expiry)
                return conn.execute(renew.where(this(row)).returning(*COLUMNS)).one()
            require_version(expected_version, row.version, row.state)
            return self.take(conn, caller, row, rules_for(conn, row))

        return self._records.change(caller, operation, media_id, apply)

    def take(self, conn: sa.Connection, caller: Caller, row: MediaRow, rules: Rules) -> MediaRow:
        """Claim a locked row that the caller does not hold. A refusal has written nothing."""
        require_allowed(MediaEventType.REVIEW_STARTED, row.state)
        require_reviewer(caller, row, rules)
        if row.state is MediaState.IN_REVIEW and row.now < row.claim_expire_time:
            raise _claimed_by_another(row)
        return self._claim(conn, caller, row)

    def claim_next(
        self, caller: Caller, operation: Operation, collection: str
    ) -> tuple[MediaRow | None, bool]:
        """The media, if any was waiting, and whether the call was a replay.

        A call that finds nothing leaves no record, or a page that polls would add rows for ever.
        """
        oldest = _OLDEST_IN_COLLECTION if collection else _OLDEST
        whose = {"tenant_id": caller.tenant_id, "actor_id": caller.actor_id}
        with self._records.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation, "media_id"):
                # Empty only in a record of an earlier release.
                found = replay.resource_id
                return fetch(conn, caller.tenant_id, UUID(found)) if found else None, True
            if row := conn.execute(oldest, whose | {"collection": collection}).one_or_none():
                idempotency.attach(conn, operation, row.media_id)
                return self._claim(conn, caller, row), False
            conn.execute(sa.delete(idempotency.operations).where(operation.where()))
        return None, False

    def release(
        self, caller: Caller, operation: Operation, media_id: UUID, expected_version: int
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            require_version(expected_version, row.version, row.state)
            require_allowed(MediaEventType.RELEASED, row.state)
            if not caller.has(Role.LIBRARIAN):
                require_claim(caller, row)
            return self._records.record(
                conn, row, MediaEventType.RELEASED, caller.actor_id, reviewer_id=None
            )

        return self._records.change(caller, operation, media_id, apply)

    def _claim(self, conn: sa.Connection, caller: Caller, row: MediaRow) -> MediaRow:
        return self._records.record(
            conn,
            row,
            MediaEventType.REVIEW_STARTED,
            caller.actor_id,
            reviewer_id=caller.actor_id,
            claim_expire_time=self._expiry,
        )


def holds_claim(caller: Caller, row: MediaRow) -> bool:
    """A claim that has lapsed still counts until someone takes it over."""
    return row.state is MediaState.IN_REVIEW and row.reviewer_id == caller.actor_id


def require_claim(caller: Caller, row: MediaRow) -> None:
    if not holds_claim(caller, row):
        raise _claimed_by_another(row)


def require_reviewer(caller: Caller, row: MediaRow, rules: Rules) -> None:
    signers = [sign_off["reviewer_id"] for sign_off in row.sign_offs]
    rules.require_reviewer(caller.actor_id, row.uploader_id, signers)


def _claimed_by_another(row: MediaRow) -> ApiError:
    return ApiError(
        ErrorReason.REVIEW_CLAIMED,
        "Another reviewer holds the claim. After claim_expire_time, StartReview takes it over.",
        reviewer_id=row.reviewer_id,
        claim_expire_time=row.claim_expire_time.isoformat().replace("+00:00", "Z"),
    )
