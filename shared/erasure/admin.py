"""What custodians ask of erasures. Both services' erasure RPCs are these."""

import hashlib
import secrets
from dataclasses import dataclass
from uuid import UUID

import sqlalchemy as sa
from google.protobuf.message import Message
from sqlalchemy.dialects.postgresql import insert
from uuid_utils.compat import uuid7

from shared import idempotency
from shared.db.connections import Database
from shared.db.paging import Page, paginate
from shared.db.rows import as_fields
from shared.db.wakeups import Wakeups
from shared.erasure.records import Erasure, ErasureState, Traces, erasures
from shared.errors import ErrorReason, not_found
from shared.idempotency import Operation
from shared.process.settings import ServiceSettings
from shared.rpc.fields import Fields
from shared.rpc.identity import Caller
from waybill.v1 import common_pb2

_SHOWN = ("erasure_id", "actor_id", "requester_id", "create_time", "done_time")


@dataclass(frozen=True)
class ErasureAdmin:
    db: Database
    wakeups: Wakeups
    settings: ServiceSettings
    traces: Traces

    def erase_actor(self, request: Message, caller: Caller) -> tuple[common_pb2.Erasure, bool]:
        """The erasure, and whether the call was a replay."""
        with Fields(request, self.settings) as fields:
            actor_id, wait = fields.text("actor_id", required=True), fields.wait()
            operation_id = fields.operation_id()
        if actor_id in operation_id:
            # Its record stays, and must not be what keeps the id.
            operation_id = hashlib.sha256(operation_id.encode()).hexdigest()
        operation = Operation.of(caller, operation_id, "EraseActor", actor_id)
        with self.db.transaction() as conn:
            replay = idempotency.claim(conn, operation, "erasure_id")
            erasure_id = UUID(replay.resource_id) if replay else _begin(conn, caller, actor_id)
            idempotency.attach(conn, operation, erasure_id)
            erasure = _read(conn, caller, erasure_id)
        return self._after_waiting(caller, erasure, wait), bool(replay)

    def get_erasure(self, request: Message, caller: Caller) -> common_pb2.Erasure:
        with Fields(request, self.settings) as fields:
            erasure_id, wait = fields.uuid("erasure_id"), fields.wait()
        with self.db.connect() as conn:
            erasure = _read(conn, caller, erasure_id)
        return self._after_waiting(caller, erasure, wait)

    def list_erasures(self, request: Message, caller: Caller) -> Page[common_pb2.Erasure]:
        with Fields(request, self.settings) as fields:
            wanted = fields.page(caller)
        query = sa.select(erasures).filter_by(tenant_id=caller.tenant_id)
        with self.db.connect() as conn:
            page = paginate(conn, query, wanted, erasures.c.erasure_id)
            return Page([self._to_proto(conn, each) for each in page.items], page.next_token)

    def _after_waiting(self, caller: Caller, seen: Erasure, wait: float) -> common_pb2.Erasure:
        def read() -> Erasure:
            with self.db.connect() as conn:
                return _read(conn, caller, seen.erasure_id)

        erasure = self.wakeups.wait_for(seen.erasure_id, seen, read, lambda it: it.done_time, wait)
        with self.db.connect() as conn:
            return self._to_proto(conn, erasure)

    def _to_proto(self, conn: sa.Connection, erasure: Erasure) -> common_pb2.Erasure:
        state = ErasureState.DONE if erasure.done_time else ErasureState.RUNNING
        counts = self.traces.report(conn, erasure)
        return common_pb2.Erasure(state=state.wire, **as_fields(erasure, *_SHOWN), **counts)


def _begin(conn: sa.Connection, caller: Caller, actor_id: str) -> UUID:
    """A new erasure, or else the person's running one."""
    new = insert(erasures).values(
        tenant_id=caller.tenant_id,
        erasure_id=uuid7(),
        actor_id=actor_id,
        pseudonym=f"erased-{secrets.token_hex(12)}",
        requester_id=caller.actor_id,
    )
    # An update that changes nothing, for the sake of the row that it returns.
    either = new.on_conflict_do_update(
        index_elements=["tenant_id", "actor_id"],
        index_where=erasures.c.done_time.is_(None),
        set_={"pseudonym": erasures.c.pseudonym},
    )
    erasure_id: UUID = conn.execute(either.returning(erasures.c.erasure_id)).scalar_one()
    return erasure_id


def _read(conn: sa.Connection, caller: Caller, erasure_id: UUID) -> Erasure:
    query = sa.select(erasures).filter_by(tenant_id=caller.tenant_id, erasure_id=erasure_id)
    if erasure := conn.execute(query).one_or_none():
        return erasure
    raise not_found(ErrorReason.ERASURE_NOT_FOUND)
