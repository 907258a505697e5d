"""Counts of what leaves no row behind, for Prometheus and, by tenant, for GetQueueStats.

They gather in memory and are saved in the background, so that no call waits for a busy counter
row. A process that is killed loses its last moment's counts.
"""

import collections
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from prometheus_client import Counter
from sqlalchemy.dialects.postgresql import insert

from approval_svc.db.tables import counters
from shared.db.connections import Database
from shared.errors import ApiError, ErrorReason

_PREVIEWS = Counter("waybill_preview_requests", "Requests for a playback: hit or miss", ["result"])
_REJECTED = Counter("waybill_rejected_transitions", "Changes refused for version, state or claim")
_REJECTIONS = {
    ErrorReason.VERSION_CONFLICT,
    ErrorReason.INVALID_TRANSITION,
    ErrorReason.REVIEW_CLAIMED,
}


class Counters:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._unsaved: collections.Counter[tuple[str, str]] = collections.Counter()
        self._counting = threading.Lock()
        self._saving = threading.Lock()
        for result in ("hit", "miss"):
            _PREVIEWS.labels(result)

    def count_preview(self, tenant_id: str, *, hit: bool) -> None:
        _PREVIEWS.labels("hit" if hit else "miss").inc()
        self._count(tenant_id, "preview_hits" if hit else "preview_misses")

    @contextmanager
    def counting_rejections(self, tenant_id: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.reason in _REJECTIONS:
                _REJECTED.inc()
                self._count(tenant_id, "rejected_transitions")
            raise

    def totals(self, tenant_id: str) -> dict[str, int]:
        self.save()
        query = sa.select(counters.c.name, counters.c.total).where(
            counters.c.tenant_id == tenant_id
        )
        with self._db.connect() as conn:
            return {row.name: row.total for row in conn.execute(query)}

    def save(self) -> None:
        if not self._unsaved:
            return
        with self._db.connect() as conn, self._saving:
            with self._counting:
                batch = self._unsaved.copy()
            if not batch:
                return
            # In order, so that two processes cannot deadlock.
            add = insert(counters).values([(*key, total) for key, total in sorted(batch.items())])
            conn.execute(
                add.on_conflict_do_update(
                    counters.primary_key, set_={"total": counters.c.total + add.excluded.total}
                )
            )
            with self._counting:
                self._unsaved -= batch

    def _count(self, tenant_id: str, name: str) -> None:
        with self._counting:
            self._unsaved[tenant_id, name] += 1
