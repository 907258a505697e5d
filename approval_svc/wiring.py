"""Puts the service together, for each of its three commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from approval_svc.api.collections import CollectionRpcs
from approval_svc.api.comments import CommentRpcs
from approval_svc.api.custody import CustodyRpcs
from approval_svc.api.erasures import ErasureRpcs
from approval_svc.api.events import EventRpcs
from approval_svc.api.holds import HoldRpcs
from approval_svc.api.library import LibraryRpcs
from approval_svc.api.queues import QueueRpcs
from approval_svc.api.replies import Replies
from approval_svc.api.review import ReviewRpcs
from approval_svc.api.understanding import UnderstandingRpcs
from approval_svc.api.uploads import UploadRpcs
from approval_svc.bucket import lifecycle
from approval_svc.bucket.links import Links
from approval_svc.bucket.store import MediaStore
from approval_svc.custody.erasure import MediaTraces
from approval_svc.custody.holds import Holds
from approval_svc.custody.reconcile import Reconciler
from approval_svc.custody.retention import Retention
from approval_svc.db.counters import Counters
from approval_svc.db.hold_rows import EVENT_IS_HELD
from approval_svc.db.media_rows import MediaRecords
from approval_svc.db.tables import SCHEMA, media_events
from approval_svc.jobs.catch_up import CatchUp
from approval_svc.jobs.media_jobs import INSPECT, PREVIEW, MediaJobs
from approval_svc.jobs.understanding import UnderstandingJobs, queue_next
from approval_svc.library import stats
from approval_svc.library.lists import EVENTS
from approval_svc.library.renditions import Renditions
from approval_svc.settings import Settings
from approval_svc.workflow.claims import Claims
from approval_svc.workflow.collections import Collections
from approval_svc.workflow.comments import Comments
from approval_svc.workflow.decisions import Decisions
from approval_svc.workflow.retries import Retries
from approval_svc.workflow.transcripts import Transcripts
from approval_svc.workflow.uploads import Uploads
from shared import migrations
from shared.db import gauges
from shared.db.connections import Database
from shared.db.pruning import OldEvents, Pruner, turned_on
from shared.db.wakeups import Wakeups
from shared.erasure.admin import ErasureAdmin
from shared.erasure.worker import Eraser
from shared.errors import Transient
from shared.jobs import old_jobs
from shared.jobs.admin import JobAdmin
from shared.jobs.runner import JobRunner
from shared.process.background import Background
from shared.rpc.guard import guard
from shared.rpc.server import serving
from waybill.v1 import media_approval_pb2, media_review_pb2
from waybill.v1.media_approval_pb2_grpc import add_MediaApprovalServiceServicer_to_server
from waybill.v1.media_review_pb2_grpc import add_MediaReviewServiceServicer_to_server

SERVICES = (
    media_approval_pb2.DESCRIPTOR.services_by_name["MediaApprovalService"],
    media_review_pb2.DESCRIPTOR.services_by_name["MediaReviewService"],
)
MIGRATIONS = Path(__file__).with_name("migrations")


class Parts:
    """What an API process and a worker are made of. Nothing connects until it is used."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings, SCHEMA, event_table=media_events)
        self.wakeups = Wakeups(self.db, "approval_signals", settings)
        self.records = MediaRecords(self.db, self.wakeups)
        self.store = MediaStore(settings)
        self.links = Links(settings)
        self.counters = Counters(self.db)
        self.retention = Retention(self.records, self.store, settings)
        self.reconciler = Reconciler(self.records, self.store, settings)
        self.traces = MediaTraces(self.records)
        self.eraser = Eraser(self.db, self.wakeups, self.traces)

    def servicer(self) -> Any:
        settings, records, counters = self.settings, self.records, self.counters
        replies = Replies(self.links)
        uploads = Uploads(records, self.store, settings)
        claims = Claims(records, settings)
        retries = Retries(records, self.store)
        renditions = Renditions(records, self.store, self.links, counters)
        return guard(
            SERVICES,
            settings,
            UploadRpcs(settings, self.links, uploads, counters, replies),
            LibraryRpcs(settings, records, self.links, renditions, replies),
            ReviewRpcs(settings, records, claims, Decisions(records, claims), counters, replies),
            CollectionRpcs(settings, Collections(self.db)),
            CommentRpcs(settings, Comments(records)),
            UnderstandingRpcs(settings, records, Transcripts(records), replies),
            HoldRpcs(settings, Holds(records, self.store), self.links),
            CustodyRpcs(settings, self.retention, self.reconciler, counters, replies),
            ErasureRpcs(ErasureAdmin(self.db, self.wakeups, settings, self.traces)),
            EventRpcs(settings, records),
            QueueRpcs(settings, records, counters, JobAdmin(self.db, settings), retries),
        )

    def jobs(self) -> MediaJobs:
        return MediaJobs(self.records, self.store, self.links, self.settings)

    def pruners(self) -> dict[str, Pruner]:
        db, settings = self.db, self.settings
        return turned_on(
            db,
            events=(settings.event_retention_seconds, OldEvents(db, EVENTS, EVENT_IS_HELD).prune),
            jobs=(settings.job_retention_seconds, partial(old_jobs.prune, db, PREVIEW)),
        )

    def understanding(self) -> UnderstandingJobs:
        return UnderstandingJobs(self.records, self.store, self.links, self.settings)

    def close(self) -> None:
        with suppress(Transient):
            self.counters.save()
        self.db.close()


@contextmanager
def serve(settings: Settings) -> Iterator[None]:
    with closing(Parts(settings)) as parts:
        add_servicer = partial(_add_servicer, parts.servicer())
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        with _background(settings) as background:
            background.repeat("save counters", parts.counters.save, settings.poll_seconds)
            with serving(settings, SCHEMA, SERVICES, add_servicer, parts.wakeups):
                yield


@contextmanager
def work(settings: Settings) -> Iterator[None]:
    migrations.require_current(settings, SCHEMA, MIGRATIONS)
    with (
        closing(Parts(settings)) as parts,
        closing(parts.jobs()) as jobs,
        closing(parts.understanding()) as understanding,
        gauges.exported(parts.db, stats.gauges),
        _background(settings) as background,
    ):
        parts.wakeups.start(background, listen=False)
        for handlers, concurrency in (
            ({INSPECT: jobs.inspect}, settings.inspect_concurrency),
            ({PREVIEW: jobs.make_preview}, settings.preview_concurrency),
            (understanding.handlers, settings.understand_concurrency),
        ):
            if concurrency:
                JobRunner(parts.db, settings, handlers, concurrency).start(background)
        background.repeat("understand", partial(queue_next, parts.db), settings.poll_seconds)
        background.repeat("expire uploads", parts.retention.expire_uploads, settings.poll_seconds)
        background.repeat("discard uploads", parts.retention.discard_uploads, settings.poll_seconds)
        background.repeat("purge", parts.retention.purge, settings.poll_seconds)
        background.repeat("reconcile", parts.reconciler.run_once, settings.poll_seconds)
        background.repeat("erase", parts.eraser.run_once, settings.poll_seconds)
        for name, pruner in parts.pruners().items():
            background.repeat(f"prune {name}", pruner.run_once, settings.poll_seconds)
        catch_up = CatchUp(parts.db, settings, jobs.reinspect)
        background.repeat("reindex", catch_up.rebuild_search_terms, settings.poll_seconds)
        background.repeat("reinspect", catch_up.reinspect_one, settings.poll_seconds)
        yield


def migrate(settings: Settings) -> None:
    migrations.upgrade(settings, SCHEMA, MIGRATIONS)
    lifecycle.expire_previews_after(MediaStore(settings), settings.preview_days)


def _add_servicer(servicer: Any, server: grpc.Server) -> None:
    add_MediaApprovalServiceServicer_to_server(servicer, server)
    add_MediaReviewServiceServicer_to_server(servicer, server)


@contextmanager
def _background(settings: Settings) -> Iterator[Background]:
    background = Background()
    try:
        yield background
    finally:
        background.stop(settings.shutdown_grace_seconds)
