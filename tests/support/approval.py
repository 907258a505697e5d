"""The approval service in this process, on real Postgres and MinIO, with no worker unless asked."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from uuid import UUID

import psycopg
from psycopg.rows import namedtuple_row

from approval_svc import wiring
from approval_svc.domain.recipes import RECIPE_VERSION
from approval_svc.settings import Settings
from shared.errors import Outage
from shared.jobs.queue import Job
from shared.process.background import Background
from shared.rpc.identity import Role, mint_service_token
from tests.support.calls import APPROVAL, REVIEW, InProcess, Refusal, Tenant
from tests.support.deployment import review, send_file
from tests.support.make_media import photo
from tests.support.settings import settings_from
from waybill.v1 import media_approval_pb2 as pb

PHOTO = photo()


def state_of(media):
    return pb.MediaState.Name(media.state).removeprefix("MEDIA_STATE_")


def failure_of(media):
    return pb.FailureReason.Name(media.failure_reason).removeprefix("FAILURE_REASON_")


def ids(media):
    return [each.media_id for each in media]


def delete(actor, media, **fields):
    current = actor.GetMedia(media_id=media.media_id).media
    return actor.DeleteMedia(media_id=media.media_id, expected_version=current.version, **fields)


def at_version(media):
    return {"media_id": media.media_id, "expected_version": media.version}


def pages(call, **fields):
    """Every reply of a paged RPC."""
    replies = [call(**fields)]
    while replies[-1].next_page_token:
        replies.append(call(**fields, page_token=replies[-1].next_page_token))
    return replies


def together(count, call):
    """Each call's reply, or the reason for its refusal."""

    def attempt(_):
        try:
            return call()
        except Refusal as refusal:
            return refusal.reason

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


def store_goes_away():
    raise Outage("object store")


def approval_settings(servers, **overrides):
    return settings_from(Settings, servers.environment("approval"), **overrides)


class Desk:
    """A new tenant with someone in each role, and the levers that a worker would pull."""

    def __init__(self, servers, parts, jobs):
        self.servers, self.parts, self.jobs = servers, parts, jobs
        self.settings, self.store = parts.settings, parts.store
        servicer = parts.servicer()
        transports = (InProcess(service, servicer) for service in (APPROVAL, REVIEW))
        self.tenant = Tenant(servers.jwt_secret, *transports)
        for role in set(Role) - {Role.MODERATOR, Role.SERVICE}:
            setattr(self, role, self.tenant.actor(role))
        bearer = mint_service_token(servers.service_secret, "community", self.tenant.id)
        self.service = self.tenant.bearing(bearer)

    def neighbour(self):
        return Desk(self.servers, self.parts, self.jobs)

    def uploaded(self, content=PHOTO, filename="file", *, by=None, **fields):
        member = by or self.member
        media = send_file(member, content, filename, **fields)
        return member.CompleteUpload(media_id=media.media_id).media

    def inspected(self, *arguments, **fields):
        media = self.uploaded(*arguments, **fields)
        self.run(self.jobs.inspect, media)
        return self.get(media)

    def approved(self, *arguments, **fields):
        return review(self.reviewer, self.inspected(*arguments, **fields))

    def job(self, media):
        return Job(self.tenant.id, UUID(media.media_id))

    def run(self, handler, media):
        """Do a job's work and drop its row, as a worker would."""
        handler(self.job(media))
        self.sql("DELETE FROM procrastinate_jobs WHERE args ->> 'media_id' = %s", media.media_id)

    def sweep(self):
        retention = self.parts.retention
        for run_once in (retention.expire_uploads, retention.discard_uploads, retention.purge):
            while run_once():
                pass

    def reconcile_periodically(self):
        """The periodic pass's next batch, once it has come round to this tenant."""
        self.sql(
            "UPDATE reconcile_progress SET tenant_id = %s, area = '', after = '', due_time = now()",
            self.tenant.id,
        )
        self.parts.reconciler.run_once()

    def get(self, media):
        return self.librarian.GetMedia(media_id=media.media_id).media

    def trail(self, media):
        events = self.operator.ListMediaEvents(media_id=media.media_id).events
        return [pb.MediaEventType.Name(e.type).removeprefix("MEDIA_EVENT_TYPE_") for e in events]

    def sql(self, statement, *parameters):
        with psycopg.connect(self.parts.db.conninfo, row_factory=namedtuple_row) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def row(self, media):
        [row] = self.sql("SELECT * FROM media WHERE media_id = %s", media.media_id)
        return row

    def let_pass(self, column, media):
        """Move one of the media's deadlines into the past."""
        statement = f"UPDATE media SET {column} = now() - interval '1 minute' WHERE media_id = %s"
        self.sql(statement, media.media_id)

    def key(self, area, media):
        if area == "thumbnail":
            return f"posters/{self.tenant.id}/{media.media_id}.thumbnail.jpg"
        suffix = {"originals": "", "posters": ".jpg", "previews": f".v{RECIPE_VERSION}"}[area]
        return f"{area}/{self.tenant.id}/{media.media_id}{suffix}"

    def remains(self, media):
        """What the bucket and the job tables hold of this media."""
        objects = self.servers.minio().list_objects(self.store.name, recursive=True)
        jobs = self.sql(
            "SELECT id FROM procrastinate_jobs WHERE args::text LIKE %s", f"%{media.media_id}%"
        )
        keys = [each.object_name for each in objects if media.media_id in each.object_name]
        return sorted(
            ["thumbnail" if ".thumbnail" in key else key.partition("/")[0] for key in keys]
            + ["upload" for _ in self.store.unfinished_uploads(self.key("originals", media))]
            + ["job" for _ in jobs]
        )


@contextmanager
def open_desk(servers, jobs, **overrides):
    background = Background()
    with closing(wiring.Parts(approval_settings(servers, **overrides))) as parts:
        parts.wakeups.start(background)
        try:
            yield Desk(servers, parts, jobs)
        finally:
            background.stop(grace_seconds=0)


def intercept(monkeypatch, target, name, *, before=None, after=None):
    """Have something happen just before or after the next call of a real method."""
    real = getattr(target, name)

    def once(*arguments, **options):
        monkeypatch.setattr(target, name, real)
        if before:
            before()
        result = real(*arguments, **options)
        if after:
            after()
        return result

    monkeypatch.setattr(target, name, once)
