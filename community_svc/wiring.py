"""Puts the service's parts together, for `serve`, `work` and `migrate`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from community_svc.api.service import ROLES, SERVICE, CommunityApi
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.attachments.copies import COPY_PLAYBACK, COPY_POSTER, Copies
from community_svc.attachments.follower import Follower
from community_svc.attachments.permission import MediaPermission
from community_svc.channels import ConfigError, load_channels
from community_svc.db import post_rows
from community_svc.db.changes import Changes
from community_svc.db.tables import SCHEMA, post_events
from community_svc.outbox.decisions import Announcements
from community_svc.outbox.follow_ups import FollowUps
from community_svc.outbox.policies import Policies
from community_svc.outbox.recovery import recover_lapsed
from community_svc.outbox.send_loop import Lane
from community_svc.outbox.sender import Sender
from community_svc.posts import stats
from community_svc.posts.communities import APPLY_TERMS, Communities
from community_svc.posts.edit import Edits
from community_svc.posts.moderation import Moderation
from community_svc.posts.new_posts import NewPosts
from community_svc.posts.read import Posts
from community_svc.posts.submit import Submits
from community_svc.settings import Settings
from shared import migrations
from shared.db import gauges
from shared.db.connections import Database
from shared.db.wakeups import Signals
from shared.errors import StartupError
from shared.jobs.admin import JobAdmin
from shared.jobs.runner import JobRunner
from shared.process.background import Duties
from shared.rpc import guard
from shared.rpc.server import serving
from shared.storage import Bucket, Signer
from waybill.v1.community_post_pb2_grpc import add_CommunityPostServiceServicer_to_server

MIGRATIONS = Path(__file__).with_name("migrations")
_JOBS_AT_ONCE = 4
# Only keeps the follower from spinning when a busy server cuts its wait short.
_FOLLOWER_IDLE_SECONDS = 0.05


class Service:
    """The parts that the API and the worker share. Building them makes no network call."""

    def __init__(self, settings: Settings) -> None:
        try:
            self.channels = load_channels(settings.config, settings.send_timeout_seconds)
        except ConfigError as error:
            raise StartupError(str(error)) from None
        self.settings = settings
        self.db = db = Database(settings, SCHEMA, event_table=post_events, always_by_index=True)
        self.signals = signals = Signals(db, SCHEMA, settings)
        self.approval = ApprovalClient(settings)
        self.policies = Policies(settings, self.channels)
        self.ledger = post_rows.Ledger(signals, self.policies)
        self.copies = Copies(db, signals, self.approval, Bucket(settings))
        self.communities = Communities(db, self.ledger, self.channels)
        self.permission = MediaPermission(db, self.approval)
        self.submits = Submits(db, signals, self.permission, NewPosts(db))
        self.follower = Follower(db, self.ledger, self.approval, self.copies)

    def servicer(self) -> Any:
        db, settings = self.db, self.settings
        changes = Changes(db, self.ledger)
        api = CommunityApi(
            settings,
            db,
            Signer.for_reading(settings),
            self.communities,
            self.submits,
            Posts(db, self.signals),
            Edits(db, changes, self.permission, self.copies),
            Moderation(db, changes),
            Announcements(db, changes, self.ledger, self.communities),
            JobAdmin(db, settings),
        )
        return guard.guard(api, SERVICE, ROLES, settings)

    def sender(self, name: str) -> Sender:
        channel, policy = self.channels[name], self.policies[name]
        return Sender(self.db, self.ledger, channel, policy, self.copies.read_poster)

    def follow_ups(self, name: str) -> FollowUps:
        return FollowUps(self.db, self.ledger, self.channels[name], self.policies[name])

    def recover_lapsed(self) -> int:
        return recover_lapsed(self.db, self.ledger, self.policies)

    def close(self) -> None:
        self.approval.close()
        self.db.close()


def migrate(settings: Settings) -> None:
    migrations.upgrade(settings, SCHEMA, MIGRATIONS)


@contextmanager
def serve(settings: Settings) -> Iterator[None]:
    with closing(Service(settings)) as service:
        add_servicer = partial(add_CommunityPostServiceServicer_to_server, service.servicer())
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        with serving(settings, SCHEMA, SERVICE, add_servicer, service.signals):
            yield


@contextmanager
def work(settings: Settings) -> Iterator[None]:
    with closing(Service(settings)) as service, ExitStack() as stack:
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        db, signals, copies, poll = (
            service.db,
            service.signals,
            service.copies,
            settings.poll_seconds,
        )
        stack.enter_context(gauges.exported(db, partial(stats.gauges, channels=service.channels)))
        duties = Duties()
        stack.callback(duties.stop, settings.shutdown_grace_seconds)
        signals.start(duties)
        for name in service.channels:
            Lane(service.sender(name), signals, poll).start(duties)
            follow_ups = service.follow_ups(name)
            for duty, run_once in (("look", follow_ups.look_up), ("retract", follow_ups.retract)):
                wake = threading.Event()
                stack.enter_context(signals.subscribe(post_rows.signal_of(duty, name), wake))
                duties.repeat(f"{duty} {name}", run_once, poll, wake)
        duties.repeat("recover leases", service.recover_lapsed, poll)
        duties.repeat("follow media", service.follower.run_once, _FOLLOWER_IDLE_SECONDS)
        duties.repeat("sweep copies", copies.sweep, poll)
        for handlers in (
            {COPY_POSTER: copies.copy_poster, APPLY_TERMS: service.communities.apply_terms},
            {COPY_PLAYBACK: copies.copy_playback},
        ):
            JobRunner(db, settings, handlers, _JOBS_AT_ONCE).start(duties)
        yield
