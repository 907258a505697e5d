"""The background work on one media: its inspections and its preview. All are safe to run twice."""

import tempfile
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from prometheus_client import Histogram

from approval_svc.bucket.links import Links
from approval_svc.bucket.store import (
    MediaStore,
    original_key,
    poster_key,
    preview_key,
    thumbnail_key,
)
from approval_svc.db.collections import rules_for
from approval_svc.db.hold_rows import purge_begun
from approval_svc.db.media_rows import NOBODY, MediaRecords, MediaRow, lock, this
from approval_svc.db.previews import NO_PREVIEW
from approval_svc.db.tables import media
from approval_svc.decoding import Decoder, Inspection, Unusable
from approval_svc.domain.recipes import RECIPE_VERSION
from approval_svc.domain.states import (
    INSPECTED,
    FailureReason,
    MediaEventType,
    MediaKind,
    MediaState,
)
from approval_svc.jobs import originals
from approval_svc.settings import Settings
from shared.jobs.queue import Job, JobKind, defer_once
from shared.jobs.runner import GiveUp
from shared.thumbnails import thumbnail_of

INSPECT = JobKind("inspect", queue="inspections")
PREVIEW = JobKind("preview", queue="previews")
KINDS = (INSPECT.name, PREVIEW.name)

_TIME_TO_METADATA = Histogram(
    "waybill_time_to_metadata_seconds",
    "Time from CompleteUpload to READY",
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800),
)


def has_fresh_preview(row: MediaRow, links: Links) -> bool:
    """Whether the row names a preview of this recipe that would outlast a link to it."""
    return bool(
        (row.preview_recipe or 0) >= RECIPE_VERSION
        and row.preview_expire_time > row.now + links.playback_lifetime(row)
    )


def preview_job(row: MediaRow) -> Job:
    return Job(row.tenant_id, row.media_id, str(RECIPE_VERSION))


def prepare_for_review(conn: sa.Connection, row: MediaRow) -> None:
    """Queue what the collection wants made of a locked row that has become READY."""
    if rules_for(conn, row).prepare_playback:
        defer_once(conn, PREVIEW, preview_job(row))


def _as_shown(found: Inspection) -> dict[str, Any]:
    """The columns that depend on what a file hides."""
    seconds = found.duration_seconds
    return {
        "trimmed": found.trimmed,
        "width": found.width,
        "height": found.height,
        "duration": None if seconds is None else timedelta(seconds=seconds),
    }


class MediaJobs:
    def __init__(
        self, records: MediaRecords, store: MediaStore, links: Links, settings: Settings
    ) -> None:
        self._records = records
        self._store = store
        self._links = links
        self._settings = settings
        # One each, so that nothing can hold up a new upload's inspection.
        self._inspector = Decoder(settings.decoder_limits(), settings.inspect_concurrency)
        self._reinspector = Decoder(settings.decoder_limits())
        self._encoder = Decoder(settings.decoder_limits(), settings.preview_concurrency)

    def inspect(self, job: Job) -> None:
        """For a media that has passed inspection already, this only makes the poster again."""
        self._unless_deleted(job, self._inspect)

    def reinspect(self, job: Job) -> None:
        """Find out whether an earlier release showed footage that the file hides, and mend that."""
        self._unless_deleted(job, self._reinspect)

    def make_preview(self, job: Job) -> None:
        self._unless_deleted(job, self._make_preview)

    def close(self) -> None:
        self._inspector.close()
        self._reinspector.close()
        self._encoder.close()

    def _unless_deleted(self, job: Job, work: Callable[[MediaRow], None]) -> None:
        """Nothing outlives a purge, not even a failed job.

        A purge that has not begun by the end of the work removes what that wrote. Otherwise it may
        have come and gone, and the job cleans up itself: on its next run, if this one is killed.
        """
        assert job.media_id
        row = self._records.read(job.tenant_id, job.media_id)
        try:
            if row.state is not MediaState.DELETED:
                work(row)
        except Exception:
            if self._records.reread(row).state is not MediaState.DELETED:
                raise
        if purge_begun(self._records.reread(row)):
            self._store.erase_renditions(row)

    def _inspect(self, row: MediaRow) -> None:
        if row.state is MediaState.FAILED:
            return
        found = self._examine(row)
        if isinstance(found, Inspection):
            self._store_poster(row, found)
        elif row.state in INSPECTED:
            raise GiveUp(found)
        with self._records.db.transaction() as conn:
            row = lock(conn, row)
            if row.state is not MediaState.UPLOADED:
                return
            if isinstance(found, FailureReason):
                self._records.fail(conn, row, found)
                return
            self._records.record(
                conn,
                row,
                MediaEventType.INSPECTED,
                NOBODY,
                inspect_time=sa.func.now(),
                kind=MediaKind[found.kind.upper()],
                content_type=found.content_type,
                suggested_tags=found.suggested_tags,
                **_as_shown(found),
            )
            prepare_for_review(conn, row)
        _TIME_TO_METADATA.observe((row.now - row.complete_time).total_seconds())

    def _examine(self, row: MediaRow) -> Inspection | FailureReason:
        with originals.reading(self._store, self._links, row):
            if row.sha256 and self._store.sha256(original_key(row)) != row.sha256:
                return FailureReason.CHECKSUM_MISMATCH
            return self._decode(self._inspector, row)

    def _reinspect(self, row: MediaRow) -> None:
        with originals.reading(self._store, self._links, row):
            found = self._decode(self._reinspector, row)
        if isinstance(found, FailureReason):
            raise GiveUp(found)
        if found.trimmed:
            self._store_poster(row, found)
            self._store.remove_outdated_previews(row)
        else:
            self._store_thumbnail(row, found)
        with self._records.db.transaction() as conn:
            row = lock(conn, row)
            if not row.awaits_reinspection:
                return
            if not found.trimmed:
                conn.execute(sa.update(media).where(this(row)).values(trimmed=False))
                return
            corrected = _as_shown(found)
            if row.preview_recipe and row.preview_recipe < RECIPE_VERSION:
                corrected |= NO_PREVIEW
            self._records.record(conn, row, MediaEventType.UPDATED, NOBODY, **corrected)

    def _decode(self, decoder: Decoder, row: MediaRow) -> Inspection | FailureReason:
        source = originals.source(self._links, row, self._settings.inspect_timeout_seconds)
        try:
            return decoder.inspect(source, row.filename)
        except Unusable as unusable:
            return FailureReason[unusable.reason]

    def _store_poster(self, row: MediaRow, found: Inspection) -> None:
        self._store.put_bytes(poster_key(row), found.poster, "image/jpeg")
        self._store_thumbnail(row, found)

    def _store_thumbnail(self, row: MediaRow, found: Inspection) -> None:
        self._store.put_bytes(thumbnail_key(row), thumbnail_of(found.poster), "image/jpeg")

    def _make_preview(self, row: MediaRow) -> None:
        if has_fresh_preview(row, self._links):
            return
        seconds = self._settings.preview_timeout_seconds
        with (
            tempfile.TemporaryDirectory(prefix="waybill-preview-") as scratch,
            originals.reading(self._store, self._links, row),
        ):
            target = Path(scratch, "playback")
            try:
                made = self._encoder.make_playback(
                    originals.source(self._links, row, seconds), target, seconds
                )
            except Unusable as unusable:
                raise GiveUp(unusable.reason) from unusable
            row = self._records.reread(row)
            if row.state is MediaState.DELETED:
                return
            with target.open("rb") as file:
                key = preview_key(row, RECIPE_VERSION)
                self._store.put(key, file, target.stat().st_size, made.content_type)
        if row.preview_recipe and row.preview_recipe < RECIPE_VERSION:
            # While the row still names it. If the store refuses, its lifecycle rule is left.
            remove = partial(self._store.remove_outdated_previews, row)
            self._store.attempt(remove, media_id=row.media_id)
        with self._records.db.connect() as conn:
            conn.execute(
                sa.update(media)
                .where(this(row), ~media.c.purged)
                .values(
                    preview_recipe=RECIPE_VERSION,
                    preview_extension=made.extension,
                    # Counted from before the write, so the store's own expiry is never earlier.
                    preview_expire_time=row.now + timedelta(days=self._settings.preview_days),
                )
            )
        self._records.wakeups.send(row.media_id)
