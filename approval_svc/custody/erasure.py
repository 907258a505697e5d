"""Erases a person from the media.

Each media that names them is first listed in `erasure_media`, and deleted if it is theirs. It
leaves the list, and loses their id, once no hold keeps it and its purge, if it needs one, has
ended. Until then a hold on the uploader must still be able to find it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from approval_svc.custody import texts
from approval_svc.db.hold_rows import (
    ACTIVE,
    IS_HELD,
    covering,
    lock_holds,
    purge_begun,
    purge_clocks,
)
from approval_svc.db.media_rows import COLUMNS, NOBODY, MediaRecords, MediaRow, this
from approval_svc.db.tables import (
    BY_A_PERSON,
    IS_SIGNED,
    comments,
    erasure_media,
    holds,
    media,
    media_events,
)
from approval_svc.domain import carried_words, search_terms
from approval_svc.domain.states import MediaEventType, MediaState
from approval_svc.jobs.media_jobs import INSPECT
from shared.erasure.records import MOST_NAMED, Erasure, named, rename
from shared.jobs import queue
from shared.jobs.queue import Job, JobState

_CHUNK = 50
# A job that was running during the purge may still write a rendition, which it then removes.
_HAS_JOBS = (
    sa.exists()
    .where(
        queue.argument("media_id") == sa.cast(media.c.media_id, sa.Text),
        queue.in_states({JobState.QUEUED, JobState.RUNNING}),
    )
    .select_from(queue.jobs)
)


@dataclass(frozen=True)
class MediaTraces:
    records: MediaRecords

    def erase_some(self, conn: sa.Connection, erasure: Erasure) -> bool:
        lock_holds(conn, erasure.tenant_id, shared=True)
        gone = media.c.purged & ~_HAS_JOBS
        ready = _listed(erasure).where(~IS_HELD, gone | (media.c.uploader_id != erasure.actor_id))
        if rows := _lock(conn, erasure, ready):
            self._erase_from(conn, erasure, rows)
            return True
        # Once it is done, whatever else has this id is a newcomer's.
        if not erasure.done_time and (rows := _lock(conn, erasure, _unlisted(erasure))):
            self._list(conn, erasure, rows)
            return True
        released = _holds_that_name(erasure), ~ACTIVE
        rename(conn, erasure, holds.c.uploader_id, *released, reason="")
        rename(conn, erasure, holds.c.placer_id, *released, reason="")
        rename(conn, erasure, holds.c.releaser_id, *released)
        return False

    def settle(self, erasure: Erasure) -> bool:
        with self.records.db.connect() as conn:
            return not conn.scalar(sa.select(_listed(erasure).where(~IS_HELD).exists()))

    def are_held(self, conn: sa.Connection, erasure: Erasure) -> bool:
        in_a_hold = sa.exists().where(_holds_that_name(erasure))
        return bool(conn.scalar(sa.select(_listed(erasure).exists() | in_a_hold)))

    def report(self, conn: sa.Connection, erasure: Erasure) -> dict[str, Any]:
        count = sa.select(sa.func.count())
        counts = {
            "media_count": conn.scalar(count.where(named(media.c.uploader_id, erasure))),
            "comment_count": conn.scalar(count.where(named(comments.c.author_id, erasure))),
        }
        if not erasure.actor_id:
            return counts
        listed = _listed(erasure).add_columns(IS_HELD.label("held"), media.c.uploader_id).subquery()
        theirs = listed.c.uploader_id == erasure.actor_id
        keeps_media = _listed(erasure).where(covering(media.c)).exists()
        keeping = sa.select(holds.c.hold_id).where(holds.c.tenant_id == erasure.tenant_id, ACTIVE)
        keeping = keeping.where(_holds_that_name(erasure) | keeps_media).order_by(holds.c.hold_id)
        return counts | {
            "pending_media_count": conn.scalar(count.where(theirs, ~listed.c.held)),
            "held_media_count": conn.scalar(count.where(listed.c.held)),
            "hold_ids": [str(hold_id) for hold_id in conn.scalars(keeping.limit(MOST_NAMED))],
        }

    def _list(self, conn: sa.Connection, erasure: Erasure, rows: Sequence[MediaRow]) -> None:
        entries = [{"erasure_id": erasure.erasure_id, "media_id": row.media_id} for row in rows]
        conn.execute(sa.insert(erasure_media).values(entries))
        for row in rows:
            if row.uploader_id != erasure.actor_id:
                continue
            if purge_begun(row):
                if not row.purge_start_time:
                    # Release 0.1's purge leaves thumbnails and captions. Any job removes them.
                    queue.defer_once(conn, INSPECT, Job(row.tenant_id, row.media_id))
                continue
            at_once = purge_clocks(conn, row, row.now)
            if row.state is MediaState.DELETED:
                conn.execute(sa.update(media).where(this(row)).values(at_once))
            else:
                queue.forget(conn, row.media_id)
                deletion = {"deleter_id": NOBODY, "delete_time": row.now, **at_once}
                self.records.record(conn, row, MediaEventType.DELETED, NOBODY, **deletion)

    def _erase_from(self, conn: sa.Connection, erasure: Erasure, rows: Sequence[MediaRow]) -> None:
        for row in rows:
            if row.uploader_id == erasure.actor_id:
                # Release 0.1 may have purged it, and knows only some of the texts.
                texts.remove(conn, row)
                conn.execute(sa.update(holds).where(covering(row)).values(reason=""))
                rename(conn, erasure, holds.c.uploader_id, covering(row))
            else:
                self._erase_from_anothers(conn, erasure, row)
        media_ids = [row.media_id for row in rows]
        places: dict[sa.ColumnElement[str], dict[str, object]] = {
            media.c.uploader_id: {"operation_id": "", "collection": ""},
            media.c.reviewer_id: {"review_note": ""},
            media.c.reopener_id: {"reopen_reason": ""},
            media.c.deleter_id: {"delete_reason": ""},
            comments.c.author_id: {"text": "", "deleted": True},
            comments.c.resolver_id: {},
            media_events.c.actor_id: {},
        }
        for column, emptied in places.items():
            of = column.table.c
            where = of.tenant_id == erasure.tenant_id, of.media_id.in_(media_ids)
            rename(conn, erasure, column, *where, **emptied)
        unlist = sa.delete(erasure_media).filter_by(erasure_id=erasure.erasure_id)
        conn.execute(unlist.where(erasure_media.c.media_id.in_(media_ids)))

    def _erase_from_anothers(self, conn: sa.Connection, erasure: Erasure, row: MediaRow) -> None:
        """Their decisions and sign-offs stand, without the notes."""
        if row.state is MediaState.IN_REVIEW and row.reviewer_id == erasure.actor_id:
            row = self.records.record(conn, row, MediaEventType.RELEASED, NOBODY, reviewer_id=None)
        nameless = {"reviewer_id": erasure.pseudonym, "note": ""}
        sign_offs = [
            each | nameless if each["reviewer_id"] == erasure.actor_id else each
            for each in row.sign_offs
        ]
        carried = dict(row.carried_words)
        words = carried.pop(erasure.actor_id, ())
        values = carried_words.without(words, row.title, row.tags)
        if (values["title"], values["tags"]) != (row.title, row.tags):
            if row.state is MediaState.APPROVED:
                values["search_terms"] = search_terms.of_media(row._asdict() | values)
            if row.state is not MediaState.DELETED:
                self.records.record(conn, row, MediaEventType.UPDATED, NOBODY, **values)
        values |= {"sign_offs": sign_offs, "carried_words": carried}
        conn.execute(sa.update(media).where(this(row)).values(values))


def _lock(conn: sa.Connection, erasure: Erasure, wanted: sa.Select[UUID]) -> Sequence[MediaRow]:
    if not (media_ids := conn.scalars(wanted.limit(_CHUNK)).all()):
        return []
    chunk = media.c.tenant_id == erasure.tenant_id, media.c.media_id.in_(media_ids)
    query = sa.select(*COLUMNS).where(*chunk).order_by(media.c.media_id)
    return conn.execute(query.with_for_update()).all()


def _listed(erasure: Erasure) -> sa.Select[UUID]:
    return sa.select(media.c.media_id).where(
        erasure_media.c.erasure_id == erasure.erasure_id,
        media.c.tenant_id == erasure.tenant_id,
        media.c.media_id == erasure_media.c.media_id,
    )


def _unlisted(erasure: Erasure) -> sa.Select[UUID]:
    """The media that name the person. Their own come first, and so are the first to vanish."""

    def by(column: sa.ColumnElement[str]) -> sa.Select[UUID]:
        return sa.select(column.table.c.media_id).where(named(column, erasure, erasure.actor_id))

    of_tenant = sa.select(media.c.media_id).where(media.c.tenant_id == erasure.tenant_id)
    later_cuts = of_tenant.where(media.c.series_id.is_not(None))
    places = sa.union_all(
        *map(by, media.c["uploader_id", "reviewer_id", "reopener_id", "deleter_id"]),
        *map(by, comments.c["author_id", "resolver_id"]),
        of_tenant.where(IS_SIGNED, media.c.sign_offs.contains([{"reviewer_id": erasure.actor_id}])),
        later_cuts.where(media.c.carried_words.has_key(erasure.actor_id)),
        by(media_events.c.actor_id).where(BY_A_PERSON),
    ).subquery()
    is_listed = sa.exists().where(
        erasure_media.c.erasure_id == erasure.erasure_id,
        erasure_media.c.media_id == places.c.media_id,
    )
    return sa.select(places.c.media_id).where(~is_listed)


def _holds_that_name(erasure: Erasure) -> sa.ColumnElement[bool]:
    people = holds.c["uploader_id", "placer_id", "releaser_id"]
    return sa.and_(
        holds.c.tenant_id == erasure.tenant_id,
        sa.or_(*(column == erasure.actor_id for column in people)),
        holds.c.create_time <= erasure.done_time if erasure.done_time else sa.true(),
    )
