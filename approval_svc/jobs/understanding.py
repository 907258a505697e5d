"""The background work on what is said and shown in a media. All of it is safe to run twice."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from approval_svc.bucket.links import Links
from approval_svc.bucket.store import MediaStore, original_key
from approval_svc.db import content, likeness
from approval_svc.db.collections import rules_for
from approval_svc.db.media_rows import MediaRecords, MediaRow, lock, this
from approval_svc.db.tables import AWAITS_UNDERSTANDING, collections, media
from approval_svc.decoding import Decoder, Source, Unusable
from approval_svc.domain.states import MatchSource, MediaKind, MediaState
from approval_svc.jobs import originals
from approval_svc.settings import Settings
from approval_svc.understanding import tasks
from shared.db.connections import Database
from shared.jobs import queue
from shared.jobs.queue import Job, JobKind, JobState
from shared.jobs.runner import GiveUp, TryLater

T = TypeVar("T")

SKETCH = JobKind("sketch", queue="understanding")
TRANSCRIBE = JobKind("transcribe", queue="understanding")
READ_TEXT = JobKind("read_text", queue="understanding")
KINDS = (SKETCH.name, TRANSCRIBE.name, READ_TEXT.name)

# Of one tenant. Few, so that a new upload does not wait for a whole collection.
MOST_WAITING = 30
_RETRY_UNAVAILABLE_SECONDS = 120


def queue_next(db: Database) -> int:
    """Queue the jobs of each tenant's newest media that has had none, if few are waiting.

    A row itself shows that it is due. So this finds new uploads, whichever release inspected them,
    and what a collection held before it had `understand`.
    """
    due = (
        sa.select(media.c.media_id)
        .where(media.c.tenant_id == collections.c.tenant_id)
        .where(media.c.collection == collections.c.collection_id, sa.text(AWAITS_UNDERSTANDING))
        .order_by(media.c.media_id.desc())
        .limit(1)
        .lateral()
    )
    waiting = sa.select(sa.func.count()).where(
        sa.column("queue_name") == SKETCH.queue,
        queue.argument("tenant_id") == collections.c.tenant_id,
        queue.in_states({JobState.QUEUED}),
    )
    newest = (
        sa.select(collections.c.tenant_id, due.c.media_id)
        .join_from(collections, due, sa.true())
        .where(collections.c.understand, waiting.scalar_subquery() < MOST_WAITING)
        .ext(distinct_on(collections.c.tenant_id))
        .order_by(collections.c.tenant_id, due.c.media_id.desc())
    )
    with db.connect() as conn:
        found = conn.execute(newest).all()
    for row in found:
        with db.transaction() as conn:
            mark = sa.update(media).where(this(row), sa.text(AWAITS_UNDERSTANDING))
            if kind := conn.scalar(mark.values(understanding_queued=True).returning(media.c.kind)):
                for each in SKETCH, TRANSCRIBE, READ_TEXT:
                    if each is not TRANSCRIBE or kind is MediaKind.VIDEO:
                        queue.defer(conn, each, Job(row.tenant_id, row.media_id))
    return len(found)


class UnderstandingJobs:
    def __init__(
        self, records: MediaRecords, store: MediaStore, links: Links, settings: Settings
    ) -> None:
        self._records = records
        self._db = records.db
        self._store = store
        self._links = links
        self._models = settings.for_models()
        self._seconds = settings.understand_timeout_seconds
        self._niceness = settings.understand_niceness
        self._children = Decoder(settings.decoder_limits(), settings.understand_concurrency)
        self.handlers: dict[JobKind, Callable[[Job], object]] = {
            SKETCH: partial(self._if_wanted, self._sketch),
            TRANSCRIBE: partial(self._if_wanted, self._transcribe),
            READ_TEXT: partial(self._if_wanted, self._read_text),
        }

    def close(self) -> None:
        self._children.close()

    def _if_wanted(self, work: Callable[[MediaRow], None], job: Job) -> None:
        assert job.media_id
        row = self._records.read(job.tenant_id, job.media_id)
        if row.state is MediaState.DELETED:
            return
        with self._db.connect() as conn:
            if not rules_for(conn, row).understand:
                # Due again, should the collection ask for it once more.
                conn.execute(sa.update(media).where(this(row)).values(understanding_queued=False))
                return
        try:
            with originals.reading(self._store, self._links, row):
                work(row)
        except Exception:
            # Nothing outlives a deletion, not even a failed job.
            if self._records.reread(row).state is not MediaState.DELETED:
                raise

    def _transcribe(self, row: MediaRow) -> None:
        with self._db.connect() as conn:
            if content.read_transcript(conn, row):
                return
        language, cues = self._run(tasks.transcribe, self._source(row), self._models)
        with self._unless_deleted(row) as conn:
            content.write_transcript(conn, row, language, cues, corrected=False)

    def _read_text(self, row: MediaRow) -> None:
        lines = self._run(tasks.read_text, self._source(row), self._models)
        with self._unless_deleted(row) as conn:
            content.write_passages(conn, row, MatchSource.PICTURE, lines)

    def _sketch(self, row: MediaRow) -> None:
        made = self._run(tasks.sketch, self._source(row))
        digest = row.sha256 or self._store.sha256(original_key(row))
        # Committed before the search, so that of two at the same time one finds the other.
        with self._unless_deleted(row) as conn:
            likeness.save(conn, row, digest, made.sketch, made.keys)
        with self._db.connect() as conn:
            candidates = likeness.candidates(conn, row, made.keys_to_seek)
        if candidates and (alike := self._run(tasks.compare, made.frames, candidates)):
            with self._unless_deleted(row) as conn:
                likeness.pair(conn, row, alike)

    def _source(self, row: MediaRow) -> Source:
        return originals.source(self._links, row, self._seconds)

    def _run(self, task: Callable[..., T], *arguments: object) -> T:
        try:
            nicely: Callable[..., T] = partial(tasks.nicely, self._niceness, task)
            return self._children.run(nicely, self._seconds, *arguments)
        except tasks.Unavailable as cause:
            raise TryLater(str(cause), _RETRY_UNAVAILABLE_SECONDS) from None
        except Unusable as unusable:
            raise GiveUp(unusable.reason) from unusable

    @contextmanager
    def _unless_deleted(self, row: MediaRow) -> Iterator[sa.Connection]:
        """A transaction with the media's lock, which its purge comes after."""
        with self._db.transaction() as conn:
            if lock(conn, row).state is MediaState.DELETED:
                raise GiveUp("the media was deleted")
            yield conn
