"""Compares a tenant's rows with its search terms and objects, then its objects with its rows.

No work in flight can pass for a fault. A row is committed before any of its objects is written,
and names an object only once that is there; a purge is final. So an object whose row is absent or
purged will never be wanted, however new it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import auto
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple, get_args
from uuid import UUID

import sqlalchemy as sa
import structlog
from minio.error import S3Error
from prometheus_client import Counter
from sqlalchemy.dialects.postgresql import TSVECTOR

from approval_svc.bucket.store import (
    Area,
    MediaStore,
    folder,
    media_id_in,
    original_key,
    poster_key,
    preview_key,
    thumbnail_key,
)
from approval_svc.custody import texts
from approval_svc.db import content
from approval_svc.db.media_rows import COLUMNS, MediaRecords, MediaRow, from_now, lock, this
from approval_svc.db.previews import forget_preview
from approval_svc.db.tables import HAS_OLD_TERMS, media, reconcile_progress
from approval_svc.domain import search_terms
from approval_svc.domain.states import INSPECTED, MediaState
from approval_svc.jobs.media_jobs import INSPECT
from approval_svc.settings import Settings
from shared import idempotency
from shared.db.paging import PageRequest, TokenText
from shared.enums import WireEnum
from shared.errors import InvalidArgument
from shared.idempotency import Operation
from shared.jobs import queue
from shared.jobs.queue import Job, JobState

log = structlog.get_logger()

_FINDINGS = Counter("waybill_reconcile_findings", "Faults found", ["kind", "repaired"])
_PERIODIC_BATCH = 100

# The rows, and then each folder of the bucket.
_AREAS: tuple[Area | Literal[""], ...] = ("", *get_args(Area))


class FindingKind(WireEnum):
    NOT_SEARCHABLE = auto()
    ORIGINAL_MISSING = auto()
    POSTER_MISSING = auto()
    PREVIEW_MISSING = auto()
    ORPHAN_OBJECT = auto()
    LEFTOVER_TEXT = auto()


class Finding(NamedTuple):
    kind: FindingKind
    media_id: UUID | None
    repaired: bool


class Position(NamedTuple):
    area: Area | Literal[""] = ""
    # The last media id, or name within the folder, that was examined.
    after: TokenText = ""


@dataclass
class Batch:
    findings: list[Finding] = field(default_factory=list)
    examined: int = 0
    # None at the tenant's end.
    next: Position | None = None


class Reconciler:
    def __init__(self, records: MediaRecords, store: MediaStore, settings: Settings) -> None:
        self._records = records
        self._db = records.db
        self._store = store
        self._settings = settings

    def on_demand(
        self, operation: Operation, page: PageRequest, *, repair: bool
    ) -> tuple[Batch, bool]:
        """The batch, and whether the call was a replay, which reports again and repairs nothing."""
        position = page.position(Position) or Position()
        with self._db.connect() as conn:
            replayed = idempotency.find(conn, operation) is not None
        repair = repair and not replayed
        batch = self._examine(operation.tenant_id, position, page.size, repair, periodic=False)
        with self._db.connect() as conn:
            return batch, idempotency.claim(conn, operation) is not None

    def run_once(self) -> int:
        """The next batch of the periodic pass over all tenants, if it is due and nobody has it."""
        progress = reconcile_progress
        with self._db.connect() as conn:
            turn = conn.execute(
                sa.update(progress)
                .where(progress.c.due_time <= sa.func.now())
                .values(due_time=from_now(self._settings.lease_seconds))
                .returning(progress)
            ).one_or_none()
        if turn is None:
            return 0
        batch = Batch()
        if tenant_id := turn.tenant_id or self._tenant_after(""):
            position = Position(turn.area, turn.after)
            repair = self._settings.reconcile_repair
            batch = self._examine(tenant_id, position, _PERIODIC_BATCH, repair, periodic=True)
            if batch.next is None:
                tenant_id = self._tenant_after(tenant_id)
        # A pause between batches too, so that a pass does not crowd out the store's real work.
        rest = self._settings.poll_seconds if tenant_id else self._settings.reconcile_seconds
        with self._db.connect() as conn:
            conn.execute(
                sa.update(progress)
                # By position, not by lease: a batch may well take longer than its lease.
                .where(progress.c.tenant_id == turn.tenant_id, progress.c.area == turn.area)
                .where(progress.c.after == turn.after)
                .values(
                    tenant_id=tenant_id,
                    due_time=from_now(rest),
                    **(batch.next or Position())._asdict(),
                )
            )
        return batch.examined

    def _tenant_after(self, tenant_id: str) -> str:
        query = sa.select(sa.func.min(media.c.tenant_id)).where(media.c.tenant_id > tenant_id)
        with self._db.connect() as conn:
            return conn.scalar(query) or ""

    def _examine(
        self, tenant_id: str, position: Position, size: int, repair: bool, *, periodic: bool
    ) -> Batch:
        """The periodic pass always removes what purged media left. An object with no row at all
        waits for `repair`, since it may be the database that is wrong, as after a restore."""
        batch, finish_purges = Batch(), repair or periodic

        def check(row: MediaRow) -> None:
            batch.findings += self._faults(row, repair)
            batch.findings += self._leftovers(row, repair or (finish_purges and row.purged))
            if row.purged and self._has_texts(row, finish_purges):
                batch.findings.append(
                    Finding(FindingKind.LEFTOVER_TEXT, row.media_id, finish_purges)
                )

        for area in _AREAS[_AREAS.index(position.area) :]:
            after = position.after if area == position.area else ""
            room = size - batch.examined
            if area:
                prefix = folder(area, tenant_id)
                keys = self._keys(prefix, after, room)
                batch.findings += self._orphans(tenant_id, keys, repair, finish_purges)
                names = [key.removeprefix(prefix) for key in keys]
            else:
                rows = self._rows(tenant_id, after, room)
                for row in rows:
                    if periodic:
                        # Nobody is there to be told, and the pass must reach the other rows.
                        self._store.attempt(partial(check, row), media_id=row.media_id)
                    else:
                        check(row)
                names = [str(row.media_id) for row in rows]
            batch.examined += len(names)
            if batch.examined == size:
                batch.next = Position(area, names[-1])
                break
        for finding in batch.findings:
            _FINDINGS.labels(finding.kind, str(finding.repaired).lower()).inc()
            log.warning("reconcile found a fault", tenant_id=tenant_id, **finding._asdict())
        return batch

    def _keys(self, prefix: str, after: str, limit: int) -> list[str]:
        try:
            return list(islice(self._store.keys(prefix, after and prefix + after), limit))
        except S3Error as error:
            # A name that the store refuses, such as "..", is none that it has listed.
            if after and error.response.status == 400:
                raise InvalidArgument(("page_token", "must come from a reply")) from None
            raise

    def _rows(self, tenant_id: str, after: str, limit: int) -> list[MediaRow]:
        query = sa.select(*COLUMNS).where(media.c.tenant_id == tenant_id)
        try:
            query = query.where(media.c.media_id > UUID(after)) if after else query
        except ValueError:
            raise InvalidArgument(("page_token", "must come from a reply")) from None
        with self._db.connect() as conn:
            return list(conn.execute(query.order_by(media.c.media_id).limit(limit)))

    def _faults(self, row: MediaRow, repair: bool) -> Iterator[Finding]:
        if row.complete_time is None:
            return
        if row.state is MediaState.DELETED:
            if row.postponed_purge_time and self._is_missing(row, original_key(row)):
                yield Finding(FindingKind.ORIGINAL_MISSING, row.media_id, False)
            return
        if row.state is MediaState.APPROVED and (
            self._has_wrong_terms(row, repair) | self._has_wrong_content_terms(row, repair)
        ):
            yield Finding(FindingKind.NOT_SEARCHABLE, row.media_id, repair)
        if lost := self._is_missing(row, original_key(row)):
            yield Finding(FindingKind.ORIGINAL_MISSING, row.media_id, False)
        sizes = [poster_key(row), thumbnail_key(row)] if row.has_thumbnail else [poster_key(row)]
        if row.state in INSPECTED and any(self._is_missing(row, key) for key in sizes):
            queued = repair and not lost and self._remake_poster(row)
            yield Finding(FindingKind.POSTER_MISSING, row.media_id, queued)
        cached = row.preview_recipe and row.now < row.preview_expire_time
        if cached and self._is_missing(row, preview_key(row, row.preview_recipe)):
            if repair:
                with self._db.connect() as conn:
                    forget_preview(conn, row)
            yield Finding(FindingKind.PREVIEW_MISSING, row.media_id, repair)

    def _has_wrong_terms(self, row: MediaRow, repair: bool) -> bool:
        terms = sa.cast(search_terms.of_media(row._asdict()), TSVECTOR)
        wrong = sa.and_(
            this(row),
            media.c.version == row.version,
            media.c.search_terms.is_distinct_from(terms),
            # Those are no fault, and workers rebuild them.
            sa.text(f"({HAS_OLD_TERMS}) IS NOT TRUE"),
        )
        mend = sa.update(media).where(wrong).values(search_terms=terms).returning(media.c.media_id)
        with self._db.connect() as conn:
            return bool(conn.scalar(mend if repair else sa.select(media.c.media_id).where(wrong)))

    def _has_wrong_content_terms(self, row: MediaRow, repair: bool) -> bool:
        with self._db.connect() as conn:
            if content.has_right_terms(conn, row):
                return False
        # Again with the lock, since its words may have changed between the two reads.
        with self._db.transaction() as conn:
            if lock(conn, row).purged or content.has_right_terms(conn, row):
                return False
            if repair:
                content.index(conn, row)
        return True

    def _is_missing(self, row: MediaRow, key: str) -> bool:
        if self._store.size(key) is not None:
            return False
        row = self._records.reread(row)
        return row.state is not MediaState.DELETED or row.postponed_purge_time is not None

    def _has_texts(self, row: MediaRow, repair: bool) -> bool:
        with self._db.transaction() as conn:
            if (found := texts.remain(conn, row)) and repair:
                texts.remove(conn, lock(conn, row))
        return found

    def _remake_poster(self, row: MediaRow) -> bool:
        with self._db.transaction() as conn:
            lock(conn, row)
            job = Job(row.tenant_id, row.media_id)
            return queue.defer_once(conn, INSPECT, job) is not JobState.FAILED

    def _leftovers(self, row: MediaRow, repair: bool) -> Iterator[Finding]:
        """Unfinished uploads that a crash kept the row from knowing of."""
        if row.state is MediaState.UPLOADING or row.upload_id:
            return
        key = original_key(row)
        for upload_id in self._store.unfinished_uploads(key):
            if repair:
                abort = partial(self._store.abort, key, upload_id)
                self._store.attempt(abort, media_id=row.media_id)
            # A part that landed after its upload had ended outlasts an abort, until MinIO's sweep.
            repaired = repair and upload_id not in self._store.unfinished_uploads(key)
            yield Finding(FindingKind.ORPHAN_OBJECT, row.media_id, repaired)
        if repair and row.purged:
            with self._db.connect() as conn:
                queue.forget(conn, row.media_id)

    def _orphans(
        self, tenant_id: str, keys: list[str], repair: bool, finish_purges: bool
    ) -> Iterator[Finding]:
        owners = {key: media_id_in(key) for key in keys}
        query = sa.select(media.c.media_id, media.c.purged).where(
            media.c.tenant_id == tenant_id, media.c.media_id.in_(set(filter(None, owners.values())))
        )
        with self._db.connect() as conn:
            is_purged = {row.media_id: row.purged for row in conn.execute(query)}
        for key, media_id in owners.items():
            if is_purged.get(media_id, True):
                remove = finish_purges if media_id in is_purged else repair
                removed = remove and self._store.attempt(
                    partial(self._store.remove, key), media_id=media_id
                )
                yield Finding(FindingKind.ORPHAN_OBJECT, media_id, removed)
