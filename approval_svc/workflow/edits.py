"""Changes of a media's title, tags and references."""

from collections.abc import Mapping
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.media_rows import MediaRecords, MediaRow, Outcome
from approval_svc.domain import search_terms
from approval_svc.domain.states import MediaEventType, MediaState
from shared.idempotency import Operation
from shared.rpc.identity import Caller
from shared.versioning import require_version


def edit(
    records: MediaRecords,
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
        return records.record(conn, row, MediaEventType.UPDATED, caller.actor_id, **values)

    return records.change(caller, operation, media_id, apply)
