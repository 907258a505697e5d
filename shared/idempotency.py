"""`operation_id`: a record that commits with the change it names, so a repeat has no effect."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa

from shared.db.columns import NAMING, required, time_now
from shared.errors import ApiError, ErrorReason, actor_erased
from shared.rpc.identity import Caller

# Each service has this table in its own schema.
operations = sa.Table(
    "operations",
    sa.MetaData(naming_convention=NAMING),
    required("tenant_id"),
    required("actor_id"),
    required("operation_id"),
    required("fingerprint", sa.LargeBinary),
    # Such as "post_id". Empty for an operation on no single resource.
    required("resource_field"),
    required("resource_id"),
    time_now("create_time"),
    sa.PrimaryKeyConstraint("tenant_id", "actor_id", "operation_id"),
)
_CLAIM = sa.text("""
    INSERT INTO operations
        (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)
    SELECT :tenant_id, :actor_id, :operation_id, :fingerprint, :resource_field, :resource_id
    FROM pg_advisory_xact_lock(CAST(:lock_key AS bigint))
    ON CONFLICT DO NOTHING
""")


@dataclass(frozen=True)
class Operation:
    tenant_id: str
    actor_id: str
    # Empty when the caller gave none: then nothing is recorded or replayed.
    operation_id: str
    fingerprint: bytes

    @classmethod
    def of(cls, caller: Caller, operation_id: str, rpc: str, *meaning: object) -> Self:
        """Fingerprints are stored for good, so an RPC's `meaning` may never change for the
        requests that it already accepts. Append a new field only when it is set."""
        canonical = json.dumps([rpc, *meaning], default=str, sort_keys=True, separators=(",", ":"))
        fingerprint = hashlib.sha256(canonical.encode()).digest()
        return cls(caller.tenant_id, caller.actor_id, operation_id, fingerprint)

    @property
    def lock_key(self) -> int:
        """Of the advisory lock that whoever records this operation holds. Unlike the wait for an
        uncommitted twin's row, the wait for this lock can be declined."""
        name = "\0".join((self.tenant_id, self.actor_id, self.operation_id))
        return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)

    def lock(self) -> sa.Function[Any]:
        return sa.func.pg_advisory_xact_lock(sa.literal(self.lock_key, sa.BigInteger))

    def where(self) -> sa.ColumnElement[bool]:
        return sa.and_(
            operations.c.tenant_id == self.tenant_id,
            operations.c.actor_id == self.actor_id,
            operations.c.operation_id == self.operation_id,
        )


@dataclass(frozen=True)
class Replay:
    resource_id: str


def find(conn: sa.Connection, operation: Operation) -> Replay | None:
    """The committed record of this operation, if there is one."""
    if not operation.operation_id:
        return None
    record = conn.execute(sa.select(operations).where(operation.where())).one_or_none()
    if record is None:
        return None
    if record.fingerprint != operation.fingerprint:
        field, resource_id = record.resource_field, record.resource_id
        raise ApiError(
            ErrorReason.OPERATION_ID_REUSED,
            "This operation_id was used for a different request. Use a new id for a new change.",
            **({field: resource_id} if field and resource_id else {}),
        )
    return Replay(record.resource_id)


def claim(
    conn: sa.Connection, operation: Operation, resource_field: str = "", resource_id: object = ""
) -> Replay | None:
    """Record the operation in this transaction, or return its earlier record.

    Call it before taking any row lock. A concurrent twin waits here until the first has ended.
    """
    if not operation.operation_id:
        # Otherwise the table's trigger does this.
        conn.execute(sa.select(sa.func.refuse_erased(operation.tenant_id, operation.actor_id, "")))
        return None
    record = vars(operation) | {"resource_field": resource_field, "resource_id": str(resource_id)}
    inserted = conn.execute(_CLAIM, record | {"lock_key": operation.lock_key}).rowcount
    return None if inserted else find_again(conn, operation)


def find_again(conn: sa.Connection, operation: Operation) -> Replay:
    """A record that was there a moment ago. Only its actor's erasure removes one."""
    if replay := find(conn, operation):
        return replay
    raise actor_erased()


def attach(conn: sa.Connection, operation: Operation, resource_id: object) -> None:
    """Name the resource of an operation that was claimed before the resource was known."""
    if operation.operation_id:
        conn.execute(
            sa.update(operations).where(operation.where()).values(resource_id=str(resource_id))
        )
