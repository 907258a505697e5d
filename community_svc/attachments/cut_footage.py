"""Replaces the copies that show footage which their media's owner had cut away.

Release 0.1 made such renditions of trimmed files. This asks about each copy and does not go by the
media feed, since that release may have read past the correction there before it was replaced.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import sqlalchemy as sa

from community_svc.attachments.approval_client import ApprovalClient
from community_svc.attachments.copies import COPY_PLAYBACK, COPY_POSTER, keys_of
from community_svc.db import media_table
from community_svc.db.tables import copies, media_states
from shared.db.connections import Database
from shared.errors import ApiError, ErrorReason
from shared.jobs import queue
from shared.jobs.queue import Job

_BATCH = 50
_ASK_AGAIN_AFTER = timedelta(seconds=5)


@dataclass(frozen=True)
class CutFootage:
    db: Database
    approval: ApprovalClient

    def check_copies(self) -> int:
        """Counts only answers, so that it rests while the approval service has yet to find out."""
        answered = 0
        for (tenant_id, media_id), keys in self._take_due().items():
            if (trimmed := self._is_trimmed(tenant_id, media_id)) is None:
                continue
            with self.db.transaction() as conn:
                if trimmed:
                    _replace(conn, media_id, keys)
                conn.execute(
                    sa.update(copies).where(copies.c.key.in_(keys)).values(check_time=None)
                )
            answered += 1
        return answered

    def _take_due(self) -> dict[tuple[str, UUID], list[str]]:
        due = (
            sa.select(copies.c.key)
            .where(copies.c.check_time <= sa.func.now(), copies.c.sweep_time.is_(None))
            .order_by(copies.c.check_time, copies.c.media_id)
            .limit(_BATCH)
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
        take = (
            sa.update(copies)
            .where(copies.c.key.in_(due), copies.c.media_id == media_states.c.media_id)
            .values(check_time=sa.func.now() + _ASK_AGAIN_AFTER)
            .returning(media_states.c.tenant_id, copies.c.media_id, copies.c.key)
        )
        keys = defaultdict(list)
        with self.db.connect() as conn:
            for tenant_id, media_id, key in conn.execute(take):
                keys[tenant_id, media_id].append(key)
        return keys

    def _is_trimmed(self, tenant_id: str, media_id: UUID) -> bool | None:
        try:
            answer = self.approval.get(tenant_id, media_id)
        except ApiError as error:
            if error.reason is ErrorReason.MEDIA_NOT_FOUND:
                return False  # There is nothing to copy again, and the feed retires these.
            raise
        return answer.trimmed if answer.HasField("trimmed") else None


def _replace(conn: sa.Connection, media_id: UUID, keys: list[str]) -> None:
    """Members get no link until the new copy is there."""
    media = media_table.lock(conn, media_id)[media_id]
    for column, kind in (("poster_key", COPY_POSTER), ("playback_key", COPY_PLAYBACK)):
        if (key := getattr(media, column)) in keys:
            this_media = media_states.c.media_id == media_id
            conn.execute(sa.update(media_states).where(this_media).values({column: None}))
            retired = {"retired": True, "sweep_time": sa.func.now()}
            conn.execute(sa.update(copies).where(copies.c.key.in_(keys_of(key))).values(retired))
            queue.defer(conn, kind, Job(media.tenant_id, media_id))
