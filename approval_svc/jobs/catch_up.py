"""Brings the media that an earlier release stored up to date, while everything else goes on.

A row itself shows that it is due, so what that release writes during a rollout or after a rollback
is caught as well.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa
import structlog

from approval_svc.db.media_rows import from_now, this
from approval_svc.db.tables import HAS_OLD_TERMS, MAY_BE_TRIMMED, media
from approval_svc.domain import search_terms
from approval_svc.settings import Settings
from shared.db.connections import Database
from shared.jobs.queue import Job
from shared.jobs.runner import GiveUp, TryLater

log = structlog.get_logger()

# Few, since an edit of one waits for them all.
_REINDEX_BATCH = 50
_RETRY_UNREADABLE_SECONDS = 3600

_KEY = media.c["tenant_id", "media_id"]
_TEXTS = media.c["title", "tags", "filename", "suggested_tags", "collection"]


@dataclass(frozen=True)
class CatchUp:
    db: Database
    settings: Settings
    reinspect: Callable[[Job], None]

    def rebuild_search_terms(self) -> int:
        due = (
            sa.select(*_KEY, *_TEXTS)
            .where(sa.text(HAS_OLD_TERMS))
            .order_by(media.c.media_id.desc())
            .limit(_REINDEX_BATCH)
            .with_for_update(key_share=True, skip_locked=True)
        )
        with self.db.transaction() as conn:
            rows = conn.execute(due).all()
            for row in rows:
                terms = search_terms.of_media(row._asdict())
                conn.execute(sa.update(media).where(this(row)).values(search_terms=terms))
        return len(rows)

    def reinspect_one(self) -> int:
        due = (
            sa.select(*_KEY)
            .where(sa.text(MAY_BE_TRIMMED), media.c.reinspect_time <= sa.func.now())
            .order_by(media.c.reinspect_time)
            .limit(1)
            .with_for_update(key_share=True, skip_locked=True)
        )
        with self.db.transaction() as conn:
            if not (row := conn.execute(due).one_or_none()):
                return 0
            postpone = sa.update(media).where(this(row))
            conn.execute(postpone.values(reinspect_time=from_now(self.settings.lease_seconds)))
        try:
            self.reinspect(Job(row.tenant_id, row.media_id))
        except TryLater:
            return 0
        except GiveUp as cause:
            log.warning("could not inspect a media again", **row._asdict(), cause=str(cause))
            with self.db.connect() as conn:
                conn.execute(postpone.values(reinspect_time=from_now(_RETRY_UNREADABLE_SECONDS)))
        return 1
