"""The community's own copies of a posted media's poster and playback.

Previews expire, and posts must outlive an outage of the approval service. Each copy has a key of
its own, recorded before it is written and adopted or retired under the media's lock, so a slow or
killed writer can neither overwrite a good copy nor leave one that the sweep does not know of.
"""

from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import BinaryIO, cast

import sqlalchemy as sa
import urllib3
from minio.error import S3Error
from sqlalchemy.dialects.postgresql import insert
from uuid_utils.compat import uuid7

from community_svc.attachments import news
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.channels import Poster
from community_svc.db import media_table
from community_svc.db.media_table import Media
from community_svc.db.post_writer import wakeup_key
from community_svc.db.tables import announcements, attachments, copies, media_states
from community_svc.domain.routes import Route
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.errors import ApiError, ErrorReason, Outage
from shared.jobs import queue
from shared.jobs.queue import Job, JobKind
from shared.jobs.runner import GiveUp, TryLater
from shared.process import deadline
from shared.storage import Bucket, tenant_folder
from shared.thumbnails import thumbnail_of
from waybill.v1 import media_approval_pb2

COPY_POSTER = JobKind("copy_poster", queue="quick")
COPY_PLAYBACK = JobKind("copy_playback", queue="playback")
COPY_JOBS = (COPY_POSTER, COPY_PLAYBACK)

_LONGEST_WRITE = timedelta(hours=1)
_SWEEP_AGAIN_AFTER = timedelta(seconds=30)
_SWEEP_BATCH = 50
_PLAYBACK_WAIT_SECONDS = 2
# Only a poster whose key ends so has a thumbnail; release 0.1's have neither. A column could fall
# out of step with `poster_key`, which that release sets and clears too.
_FULL_SIZE = ".full"


def thumbnail_key(poster_key: str) -> str:
    """The poster's own key, if it has none."""
    stem = poster_key.removesuffix(_FULL_SIZE)
    return poster_key if stem == poster_key else f"{stem}.thumbnail"


def keys_of(key: str) -> set[str]:
    """A copy's objects, which are recorded, adopted and retired together."""
    return {key, thumbnail_key(key)}


@dataclass(frozen=True)
class Copies:
    db: Database
    wakeups: Wakeups
    approval: ApprovalClient
    bucket: Bucket

    def order_or_retire(self, conn: sa.Connection, *locked: Media) -> None:
        """Call after changing a media's state or its posts, while still holding its lock.

        A submit orders them in its own statement.
        """
        is_posted = sa.exists().where(attachments.c.media_id == media_states.c.media_id)
        among = media_states.c.media_id.in_([media.media_id for media in locked])
        posted = set(conn.scalars(sa.select(media_states.c.media_id).where(among, is_posted)))
        for media in locked:
            wanted = not media.gone and media.media_id in posted
            if wanted == media.copies_ordered:
                continue
            conn.execute(
                sa.update(media_states)
                .where(media_states.c.media_id == media.media_id)
                .values(copies_ordered=wanted, poster_key=None, playback_key=None)
            )
            if wanted:
                for kind in COPY_JOBS:
                    queue.defer(conn, kind, Job(media.tenant_id, media.media_id))
            else:
                queue.forget(conn, media.media_id, *COPY_JOBS)
                conn.execute(
                    sa.update(copies)
                    .where(copies.c.media_id == media.media_id)
                    .values(retired=True, sweep_time=sa.func.now())
                )

    def copy_poster(self, job: Job) -> None:
        self._copy(job, "poster")

    def copy_playback(self, job: Job) -> None:
        self._copy(job, "playback")

    def read_poster(self, key: str) -> Poster | None:
        """None if the bucket has lost it, as in a restore: the announcement goes without."""
        try:
            with closing(self.bucket.client.get_object(self.bucket.name, key)) as response:
                return Poster(response.read())
        except S3Error as error:
            if error.code != "NoSuchKey":
                raise
            return None
        except urllib3.exceptions.HTTPError as error:
            raise Outage("object store") from error

    def sweep(self) -> int:
        """Remove the copies that were retired, or never adopted. One that the store keeps goes to
        the back of the line."""
        due = (
            sa.select(copies.c.key)
            .where(copies.c.sweep_time <= sa.func.now())
            .order_by(copies.c.sweep_time)
        )
        with self.db.connect() as conn:
            taken = conn.execute(
                sa.update(copies)
                .where(copies.c.key.in_(due.limit(_SWEEP_BATCH).with_for_update(skip_locked=True)))
                .values(retired=True, sweep_time=sa.func.now() + _SWEEP_AGAIN_AFTER)
                .returning(copies.c.key, copies.c.write_deadline <= sa.func.now())
            ).all()
        for key, writer_is_done in taken:
            if self.bucket.attempt(partial(self.bucket.remove, key), key=key) and writer_is_done:
                with self.db.connect() as conn:
                    conn.execute(sa.delete(copies).where(copies.c.key == key))
        return len(taken)

    def remove_retired(self, tenant_id: str) -> None:
        """Now, for someone who must know that they are gone. Their rows are left to the sweep."""
        retired = sa.select(copies.c.key).where(
            copies.c.sweep_time.is_not(None),
            copies.c.retired,
            copies.c.key.startswith(f"{tenant_folder(tenant_id)}/", autoescape=True),
        )
        with self.db.connect() as conn:
            keys = conn.scalars(retired).all()
        for key in keys:
            self.bucket.remove(key)

    def _copy(self, job: Job, rendition: str) -> None:
        assert job.media_id
        with self.db.connect() as conn:
            media = media_table.read(conn, job.media_id)[job.media_id]
        if not _lacks(media, rendition) or not (source := self._source(media, rendition)):
            return
        answer, url = source
        key = f"{tenant_folder(media.tenant_id)}/{media.media_id}/{rendition}-{uuid7()}"
        key += _FULL_SIZE if rendition == "poster" else ""
        until = sa.func.now() + _LONGEST_WRITE
        with self.db.transaction() as conn:
            if not _lacks(media_table.lock(conn, media.media_id)[media.media_id], rendition):
                return
            if answer.trimmed and (told := news.of_answer(answer)):
                media_table.correct_facts(conn, told)
            # A service that knows whether a file is trimmed also leaves the cut footage out.
            check_time = None if answer.HasField("trimmed") else sa.func.now()
            record = {"media_id": media.media_id, "check_time": check_time}
            times = {"write_deadline": until, "sweep_time": until}
            rows = [{"key": each, **record, **times} for each in keys_of(key)]
            conn.execute(sa.insert(copies).values(rows))
        with deadline.within(_LONGEST_WRITE.total_seconds() / 2):
            self._transfer(url, key)
        self._adopt_or_retire(media, rendition, key)

    def _source(self, media: Media, rendition: str) -> tuple[media_approval_pb2.Media, str] | None:
        """The answer and its link. None if the media is deleted: the feed is about to say so."""
        try:
            if rendition == "poster":
                told = self.approval.get(media.tenant_id, media.media_id)
                return told, told.poster.url
            answer = self.approval.retrieve(media.tenant_id, media.media_id, _PLAYBACK_WAIT_SECONDS)
        except ApiError as error:
            if error.reason is ErrorReason.MEDIA_NOT_FOUND:
                return None
            raise
        if answer.playback_state == media_approval_pb2.PLAYBACK_STATE_FAILED:
            raise GiveUp("the approval service could not make the playback; retry its job first")
        if not answer.playback.url:
            raise TryLater("the playback is still being made")
        return answer.media, answer.playback.url

    def _transfer(self, url: str, key: str) -> None:
        try:
            with closing(self.bucket.http.request("GET", url, preload_content=False)) as source:
                if source.status != 200:
                    raise TryLater(f"the rendition's link answered {source.status}")
                size, kind = int(source.headers["Content-Length"]), source.headers["Content-Type"]
                if not key.endswith(_FULL_SIZE):
                    self.bucket.put(key, cast(BinaryIO, source), size, kind)
                    return
                poster = source.read()
            self.bucket.put_bytes(key, poster, kind)
            self.bucket.put_bytes(thumbnail_key(key), thumbnail_of(poster), kind)
        except urllib3.exceptions.HTTPError as error:
            raise Outage("object store") from error

    def _adopt_or_retire(self, media: Media, rendition: str, key: str) -> None:
        with self.db.transaction() as conn:
            media = media_table.lock(conn, media.media_id)[media.media_id]
            keys = keys_of(key)
            adopt = sa.update(copies).where(copies.c.key.in_(keys), ~copies.c.retired)
            written = {"write_deadline": sa.func.now()}
            if _lacks(media, rendition) and conn.execute(
                adopt.values(**written, sweep_time=None)
            ).rowcount == len(keys):
                conn.execute(
                    sa.update(media_states)
                    .where(media_states.c.media_id == media.media_id)
                    .values({f"{rendition}_key": key})
                )
                waiting = sa.select(announcements.c.channel).where(
                    announcements.c.post_id == attachments.c.post_id,
                    attachments.c.media_id == media.media_id,
                )
                for channel in conn.scalars(waiting.distinct()):
                    self.wakeups.send_after_commit(conn, wakeup_key(Route.SEND, channel))
                return
            retired = {**written, "retired": True, "sweep_time": sa.func.now()}
            conn.execute(
                insert(copies)
                .values([{"key": each, "media_id": media.media_id, **retired} for each in keys])
                .on_conflict_do_update(index_elements=["key"], set_=retired)
            )
        if _lacks(media, rendition):
            raise TryLater("the copy was retired while it was being written", seconds=0)


def _lacks(media: Media, rendition: str) -> bool:
    return media.copies_ordered and not media.gone and not getattr(media, f"{rendition}_key")
