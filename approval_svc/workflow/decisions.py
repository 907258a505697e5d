"""Approving, rejecting, and taking either back."""

from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

import sqlalchemy as sa

from approval_svc.db.collections import rules_for
from approval_svc.db.media_rows import MediaRecords, MediaRow, Outcome, fetch, require_visible
from approval_svc.domain import search_terms
from approval_svc.domain.rules import Rules
from approval_svc.domain.states import (
    DECIDED,
    REVIEWABLE,
    MediaEventType,
    ReviewDecision,
    require_allowed,
)
from approval_svc.jobs.media_jobs import prepare_for_review
from approval_svc.workflow.claims import Claims, holds_claim, require_claim, require_reviewer
from shared import idempotency
from shared.errors import ApiError, ErrorReason, Transient, invalid_transition
from shared.idempotency import Operation
from shared.rpc.identity import Caller
from shared.versioning import require_version

_NOT_REOPENED = {"reopened_from": None, "reopener_id": None, "reopen_reason": ""}
_EVENTS = {
    ReviewDecision.APPROVE: MediaEventType.APPROVED,
    ReviewDecision.REJECT: MediaEventType.REJECTED,
}

Result = MediaRow | ApiError


@dataclass(frozen=True)
class Decisions:
    records: MediaRecords
    claims: Claims

    def decide(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        expected_version: int,
        decision: ReviewDecision,
        note: str,
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            require_version(expected_version, row.version, row.state)
            require_allowed(_EVENTS[decision], row.state)
            require_claim(caller, row)
            return self._decide(conn, caller, row, rules_for(conn, row), decision, note)

        return self.records.change(caller, operation, media_id, apply)

    def decide_many(
        self,
        caller: Caller,
        operation: Operation,
        versions: Mapping[UUID, int],
        decision: ReviewDecision,
        note: str,
    ) -> tuple[dict[UUID, Result], bool]:
        """Each media's result, and whether the call was a replay.

        The operation's record keeps each refusal's reason, so that a replay decides nothing anew.
        """
        results: dict[UUID, Result] = {}
        with self.records.db.transaction() as conn:
            if replay := idempotency.claim(conn, operation):
                reasons = zip(sorted(versions), replay.resource_id.split(","), strict=True)
                return {key: _replayed(conn, caller, key, reason) for key, reason in reasons}, True
            for media_id in sorted(versions):
                try:
                    row = require_visible(
                        caller, fetch(conn, caller.tenant_id, media_id, lock=True)
                    )
                    require_version(versions[media_id], row.version, row.state)
                    rules = rules_for(conn, row)
                    if not holds_claim(caller, row):
                        row = self.claims.take(conn, caller, row, rules)
                    results[media_id] = self._decide(conn, caller, row, rules, decision, note)
                except Transient:
                    raise
                except ApiError as refusal:
                    results[media_id] = refusal
            refusals = (r.reason if isinstance(r, ApiError) else "" for r in results.values())
            idempotency.attach(conn, operation, ",".join(refusals))
        return results, False

    def reopen(
        self,
        caller: Caller,
        operation: Operation,
        media_id: UUID,
        expected_version: int,
        reason: str,
    ) -> Outcome:
        def apply(conn: sa.Connection, row: MediaRow) -> MediaRow:
            require_version(expected_version, row.version, row.state)
            if row.state not in DECIDED and not (row.state in REVIEWABLE and row.sign_offs):
                raise invalid_transition("reopen", row.state, DECIDED)
            row = self.records.record(
                conn,
                row,
                MediaEventType.REOPENED,
                caller.actor_id,
                reopened_from=row.state if row.state in DECIDED else row.reopened_from,
                reopener_id=caller.actor_id,
                reopen_reason=reason,
                reviewer_id=None,
                review_time=None,
                review_note="",
                sign_offs=[],
            )
            prepare_for_review(conn, row)
            return row

        return self.records.change(caller, operation, media_id, apply)

    def _decide(
        self,
        conn: sa.Connection,
        caller: Caller,
        row: MediaRow,
        rules: Rules,
        decision: ReviewDecision,
        note: str,
    ) -> MediaRow:
        # Again, since the rules may have changed under the claim.
        require_reviewer(caller, row, rules)
        event = _EVENTS[decision]
        values: dict[str, object] = {
            "review_time": sa.func.now(),
            "review_note": note,
            **_NOT_REOPENED,
        }
        if decision is ReviewDecision.APPROVE:
            others = [each for each in row.sign_offs if each["reviewer_id"] != caller.actor_id]
            own = {"reviewer_id": caller.actor_id, "note": note, "time": row.now.isoformat()}
            if len(others) + 1 < rules.required_approvals:
                event, values = MediaEventType.SIGNED_OFF, {"reviewer_id": None}
            else:
                values["search_terms"] = search_terms.of_media(row._asdict())
            values["sign_offs"] = [*others, own]
        return self.records.record(conn, row, event, caller.actor_id, **values)


def _replayed(conn: sa.Connection, caller: Caller, media_id: UUID, reason: str) -> Result:
    if reason:
        return ApiError(ErrorReason.read(reason), "This was refused when the batch first ran.")
    return fetch(conn, caller.tenant_id, media_id)
