"""Puts the service's parts together, for `serve`, `work` and `migrate`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from community_svc.api.announcements import AnnouncementRpcs
from community_svc.api.callers import CallerRpcs
from community_svc.api.channels import ChannelRpcs
from community_svc.api.communities import CommunityRpcs
from community_svc.api.erasures import ErasureRpcs
from community_svc.api.moderation import ModerationRpcs
from community_svc.api.posts import PostRpcs
from community_svc.api.queues import QueueRpcs
from community_svc.api.replies import Replies
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.attachments.copies import COPY_PLAYBACK, COPY_POSTER, Copies
from community_svc.attachments.cut_footage import CutFootage
from community_svc.attachments.follower import REFRESH_MEDIA, Follower
from community_svc.attachments.permission import MediaPermission
from community_svc.channels import ConfigError
from community_svc.channels.watched_file import WatchedChannels
from community_svc.db.changes import Changes
from community_svc.db.post_writer import PostWriter, wakeup_key
from community_svc.db.tables import SCHEMA, post_events, post_log
from community_svc.outbox import old_attempts
from community_svc.outbox.batches import Batches
from community_svc.outbox.channel_control import ChannelControl
from community_svc.outbox.decisions import Announcements
from community_svc.outbox.follow_ups import FollowUps
from community_svc.outbox.look_ups import LookUps
from community_svc.outbox.policies import Policies
from community_svc.outbox.recovery import recover_lapsed
from community_svc.outbox.retractions import Retractions
from community_svc.outbox.send_loop import SendLoop
from community_svc.outbox.sender import Sender
from community_svc.outbox.updates import Updates
from community_svc.posts import stats
from community_svc.posts.communities import APPLY_TERMS, Communities
from community_svc.posts.edit import Edits
from community_svc.posts.erasure import PostTraces
from community_svc.posts.moderation import LIFT_BAR, Moderation
from community_svc.posts.new_posts import NewPosts
from community_svc.posts.read import Posts
from community_svc.posts.revisions import Revisions
from community_svc.posts.submit import Submits
from community_svc.settings import Settings
from shared import migrations
from shared.db import gauges
from shared.db.connections import Database
from shared.db.pruning import OldEvents, Pruner, turned_on
from shared.db.wakeups import Wakeups
from shared.erasure.admin import ErasureAdmin
from shared.erasure.worker import Eraser
from shared.errors import StartupError
from shared.jobs.admin import JobAdmin
from shared.jobs.runner import JobRunner
from shared.process.background import Background
from shared.rpc.guard import guard
from shared.rpc.server import serving
from shared.storage import Bucket, Signer
from waybill.v1.community_post_pb2 import DESCRIPTOR
from waybill.v1.community_post_pb2_grpc import add_CommunityPostServiceServicer_to_server

SERVICE = DESCRIPTOR.services_by_name["CommunityPostService"]
MIGRATIONS = Path(__file__).with_name("migrations")
_JOBS_AT_ONCE = 4
# Only keeps the follower from spinning when a busy server cuts its wait short.
_FOLLOWER_IDLE_SECONDS = 0.05


class Service:
    """The parts that the API and the worker share. Building them makes no network call."""

    def __init__(self, settings: Settings) -> None:
        try:
            self.channels = WatchedChannels(settings.config, settings.send_timeout_seconds)
        except ConfigError as error:
            raise StartupError(str(error)) from None
        self.settings = settings
        self.db = db = Database(settings, SCHEMA, event_table=post_events, always_by_index=True)
        self.wakeups = wakeups = Wakeups(db, SCHEMA, settings)
        self.approval = ApprovalClient(settings)
        self.policies = Policies(settings, self.channels)
        self.writer = PostWriter(wakeups, self.policies)
        self.copies = Copies(db, wakeups, self.approval, Bucket(settings))
        self.changes = changes = Changes(db, self.writer)
        self.revisions = Revisions(self.copies, self.policies)
        self.communities = Communities(db, changes, self.revisions, self.channels)
        self.moderation = Moderation(db, changes, self.revisions)
        self.permission = MediaPermission(db, self.approval)
        self.submits = Submits(db, wakeups, self.permission, NewPosts(db))
        self.follower = Follower(db, self.writer, self.approval, self.copies)
        self.traces = PostTraces(
            db, changes, self.revisions, self.follower, self.copies, self.policies
        )
        self.eraser = Eraser(db, wakeups, self.traces)

    def servicer(self) -> Any:
        db, settings, changes = self.db, self.settings, self.changes
        posts = Posts(db, self.wakeups, self.channels)
        replies = Replies(settings, Signer.for_reading(settings), posts)
        edits = Edits(db, changes, self.permission, self.revisions)
        announcements = Announcements(db, changes, self.channels)
        batches = Batches(db, self.writer, self.channels)
        return guard(
            [SERVICE],
            settings,
            CallerRpcs(),
            CommunityRpcs(settings, self.communities),
            PostRpcs(settings, self.submits, posts, edits, replies),
            ModerationRpcs(settings, self.moderation, replies),
            AnnouncementRpcs(settings, announcements, batches, replies),
            ChannelRpcs(settings, ChannelControl(db, self.wakeups, self.channels)),
            QueueRpcs(db, JobAdmin(db, settings)),
            ErasureRpcs(ErasureAdmin(db, self.wakeups, settings, self.traces)),
        )

    def pruners(self) -> dict[str, Pruner]:
        db, settings = self.db, self.settings
        return turned_on(
            db,
            events=(settings.event_retention_seconds, OldEvents(db, post_log).prune),
            attempts=(settings.attempt_retention_seconds, partial(old_attempts.prune, db)),
        )

    def sender(self, name: str) -> Sender:
        channel, policy = self.channels[name], self.policies[name]
        return Sender(self.db, self.writer, channel, policy, self.copies.read_poster)

    def follow_ups(self, name: str) -> list[FollowUps[Any]]:
        parts = (self.db, self.writer, self.channels[name], self.policies[name])
        return [LookUps(*parts), Updates(*parts), Retractions(*parts)]

    def recover_lapsed(self) -> int:
        return recover_lapsed(self.db, self.writer, self.policies)

    def close(self) -> None:
        self.approval.close()
        self.db.close()


def migrate(settings: Settings) -> None:
    migrations.upgrade(settings, SCHEMA, MIGRATIONS)


@contextmanager
def serve(settings: Settings) -> Iterator[None]:
    with closing(Service(settings)) as service, ExitStack() as stack:
        add_servicer = partial(add_CommunityPostServiceServicer_to_server, service.servicer())
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        background = Background()
        stack.callback(background.stop, settings.poll_seconds)
        background.repeat("watch channels", service.channels.reload, settings.poll_seconds)
        with serving(settings, SCHEMA, [SERVICE], add_servicer, service.wakeups):
            yield


@contextmanager
def work(settings: Settings) -> Iterator[None]:
    with closing(Service(settings)) as service, ExitStack() as stack:
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        db, wakeups, copies, poll = (
            service.db,
            service.wakeups,
            service.copies,
            settings.poll_seconds,
        )
        stack.enter_context(gauges.exported(db, partial(stats.gauges, channels=service.channels)))
        background = Background()
        stack.callback(background.stop, settings.shutdown_grace_seconds)
        wakeups.start(background)
        background.start("channels", partial(_run_channels, service, background))
        background.repeat("recover leases", service.recover_lapsed, poll)
        background.repeat("follow media", service.follower.run_once, _FOLLOWER_IDLE_SECONDS)
        background.repeat("sweep copies", copies.sweep, poll)
        background.repeat("check copies", CutFootage(db, service.approval).check_copies, poll)
        background.repeat("erase", service.eraser.run_once, poll)
        for name, pruner in service.pruners().items():
            background.repeat(f"prune {name}", pruner.run_once, poll)
        for handlers in (
            {
                COPY_POSTER: copies.copy_poster,
                APPLY_TERMS: service.communities.apply_terms,
                REFRESH_MEDIA: service.follower.refresh,
                LIFT_BAR: service.moderation.lift_bar,
            },
            {COPY_PLAYBACK: copies.copy_playback},
        ):
            JobRunner(db, settings, handlers, _JOBS_AT_ONCE).start(background)
        yield


def _run_channels(service: Service, worker: Background) -> None:
    """When the file changes, new threads start at once, and the old ones finish their sends."""
    running = _start_channels(service)
    while not worker.stopping.wait(service.settings.poll_seconds):
        if worker.survive("watch channels", service.channels.reload):
            running, replaced = _start_channels(service), running
            replaced.close()
    running.close()


def _start_channels(service: Service) -> ExitStack:
    stack, threads, poll = ExitStack(), Background(), service.settings.poll_seconds
    for name in service.channels:
        SendLoop(service.sender(name), service.wakeups, poll).start(threads)
        for each in service.follow_ups(name):
            wake = threading.Event()
            stack.enter_context(service.wakeups.subscribe(wakeup_key(each.route, name), wake))
            threads.repeat(f"{each.route} {name}", each.run_once, poll, wake)
    stack.callback(threads.stop, service.settings.shutdown_grace_seconds)
    return stack
