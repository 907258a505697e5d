"""Puts the service together, for each of its three commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from approval_svc.api.service import ROLES, SERVICE, MediaApprovalApi
from approval_svc.bucket.links import Links
from approval_svc.bucket.store import MediaStore
from approval_svc.custody.reconcile import Reconciler
from approval_svc.custody.retention import Retention
from approval_svc.db.counters import Tallies
from approval_svc.db.media_rows import Ledger
from approval_svc.db.tables import SCHEMA, media_events
from approval_svc.jobs.media_jobs import INSPECT, PREVIEW, MediaJobs
from approval_svc.library import stats
from approval_svc.library.renditions import Renditions
from approval_svc.settings import Settings
from approval_svc.workflow.review import Review
from approval_svc.workflow.uploads import Uploads
from shared import migrations
from shared.db import gauges
from shared.db.connections import Database
from shared.db.wakeups import Signals
from shared.errors import Transient
from shared.jobs.admin import JobAdmin
from shared.jobs.runner import JobRunner
from shared.process.background import Duties
from shared.rpc.guard import guard
from shared.rpc.server import serving
from waybill.v1.media_approval_pb2_grpc import add_MediaApprovalServiceServicer_to_server

MIGRATIONS = Path(__file__).with_name("migrations")


class Parts:
    """What an API process and a worker are made of. Nothing connects until it is used."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings, SCHEMA, event_table=media_events)
        self.signals = Signals(self.db, "approval_signals", settings)
        self.ledger = Ledger(self.db, self.signals)
        self.store = MediaStore(settings)
        self.links = Links(settings)
        self.tallies = Tallies(self.db)
        self.retention = Retention(self.ledger, self.store, settings)
        self.reconciler = Reconciler(self.ledger, self.store, settings)

    def servicer(self) -> Any:
        api = MediaApprovalApi(
            self.settings,
            self.ledger,
            self.links,
            Uploads(self.ledger, self.store, self.settings),
            Renditions(self.ledger, self.store, self.links, self.tallies),
            Review(self.ledger, self.settings),
            self.retention,
            self.reconciler,
            self.tallies,
            JobAdmin(self.db, self.settings),
        )
        return guard(api, SERVICE, ROLES, self.settings)

    def jobs(self) -> MediaJobs:
        return MediaJobs(self.ledger, self.store, self.links, self.settings)

    def close(self) -> None:
        with suppress(Transient):
            self.tallies.save()
        self.db.close()


@contextmanager
def serve(settings: Settings) -> Iterator[None]:
    with closing(Parts(settings)) as parts:
        add_servicer = partial(add_MediaApprovalServiceServicer_to_server, parts.servicer())
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        with _duties(settings) as duties:
            duties.repeat("save tallies", parts.tallies.save, settings.poll_seconds)
            with serving(settings, SCHEMA, SERVICE, add_servicer, parts.signals):
                yield


@contextmanager
def work(settings: Settings) -> Iterator[None]:
    migrations.require_current(settings, SCHEMA, MIGRATIONS)
    with (
        closing(Parts(settings)) as parts,
        closing(parts.jobs()) as jobs,
        gauges.exported(parts.db, stats.gauges),
        _duties(settings) as duties,
    ):
        parts.signals.start(duties, listen=False)
        for handlers, concurrency in (
            ({INSPECT: jobs.inspect}, settings.inspect_concurrency),
            ({PREVIEW: jobs.make_preview}, settings.preview_concurrency),
        ):
            JobRunner(parts.db, settings, handlers, concurrency).start(duties)
        duties.repeat("expire uploads", parts.retention.expire_uploads, settings.poll_seconds)
        duties.repeat("discard uploads", parts.retention.discard_uploads, settings.poll_seconds)
        duties.repeat("purge", parts.retention.purge, settings.poll_seconds)
        duties.repeat("reconcile", parts.reconciler.run_once, settings.poll_seconds)
        yield


def migrate(settings: Settings) -> None:
    migrations.upgrade(settings, SCHEMA, MIGRATIONS)
    MediaStore(settings).expire_previews_after(settings.preview_days)


@contextmanager
def _duties(settings: Settings) -> Iterator[Duties]:
    duties = Duties()
    try:
        yield duties
    finally:
        duties.stop(settings.shutdown_grace_seconds)
