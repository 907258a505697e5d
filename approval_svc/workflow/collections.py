"""Setting and reading the rules of collections."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from approval_svc.db.collections import named, read, rules_in
from approval_svc.db.tables import collections
from approval_svc.domain.rules import Rules
from shared import idempotency, versioning
from shared.db.connections import Database
from shared.db.paging import Page, PageRequest, paginate
from shared.db.rows import Row
from shared.idempotency import Operation


@dataclass(frozen=True)
class Collections:
    db: Database

    def put(
        self, operation: Operation, collection_id: str, rules: Rules, expected_version: int
    ) -> tuple[Row | None, bool]:
        """The collection, and whether the call was a replay."""
        tenant_id = operation.tenant_id
        write: sa.Update | sa.Insert
        if expected_version:
            write = versioning.bump(collections, expected_version)
            write = write.where(named(tenant_id, collection_id))
        else:
            write = insert(collections).values(tenant_id=tenant_id, collection_id=collection_id)
            write = write.on_conflict_do_nothing().returning(collections)
        with self.db.transaction() as conn:
            if idempotency.claim(conn, operation, "collection_id", collection_id):
                return read(conn, tenant_id, collection_id), True
            if written := conn.execute(write.values(rules._asdict())).one_or_none():
                return written, False
            existing = read(conn, tenant_id, collection_id)
            # Creating what is already there, as a set-up script does on each run, is no conflict.
            if expected_version or rules != rules_in(existing):
                raise versioning.conflict(existing.version if existing else 0)
            return existing, False

    def get(self, tenant_id: str, collection_id: str) -> Row | None:
        with self.db.connect() as conn:
            return read(conn, tenant_id, collection_id)

    def list(self, tenant_id: str, page: PageRequest) -> Page[Row]:
        query = sa.select(collections).where(collections.c.tenant_id == tenant_id)
        with self.db.connect() as conn:
            return paginate(conn, query, page, collections.c.collection_id, ascending=True)
