"""The community service in this process, on real Postgres, with its worker driven step by step.

No approval service runs, as in an outage: `World.media` stores what its feed would have said.
"""

from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa
from uuid_utils.compat import uuid7

from community_svc import wiring
from community_svc.db import media_table
from community_svc.db.media_table import Media
from community_svc.db.tables import announcements, breakers, destination_pauses, retractions
from community_svc.domain.states import MediaState
from community_svc.settings import Settings
from shared.db.columns import Timestamp
from shared.process.background import Background
from tests.support.calls import COMMUNITY, InProcess, Tenant, new_id
from tests.support.loopback_http import free_port
from tests.support.settings import settings_from
from waybill.v1 import community_post_pb2 as pb


def community_settings(servers, **overrides):
    nobody_there = {"approval_address": f"127.0.0.1:{free_port()}"}
    return settings_from(Settings, servers.environment("community"), **nobody_there | overrides)


def content(post):
    return pb.ContentState.Name(post.content_state).removeprefix("CONTENT_STATE_")


def delivery(post):
    return pb.DeliveryState.Name(post.announcement.state).removeprefix("DELIVERY_STATE_")


@contextmanager
def running_world(servers, channel, config, tenant_id=None, **overrides):
    """`config` is a channels file that has `channel`, a name no other test uses."""
    service = wiring.Service(community_settings(servers, config=config, **overrides))
    background = Background()
    service.wakeups.start(background)
    try:
        yield World(service, servers.jwt_secret, channel, tenant_id)
    finally:
        background.stop(5)
        service.close()


class World:
    def __init__(self, service, jwt_secret, channel, tenant_id=None):
        self.service, self.channel = service, channel
        self.sender = service.sender(channel)
        self.look_up, self.update, self.retract = (f.run_once for f in service.follow_ups(channel))
        self._secret, self._transport = jwt_secret, InProcess(COMMUNITY, service.servicer())
        self.tenant = Tenant(jwt_secret, self._transport, tenant_id=tenant_id)
        self.author, self.member = self.tenant.actor("member"), self.tenant.actor("member")
        self.moderator, self.operator = map(self.tenant.actor, ("moderator", "operator"))
        self.community("hikers")

    def neighbour(self):
        """Another tenant's world, on the same service and channel."""
        return World(self.service, self._secret, self.channel)

    def new_tenant(self):
        return Tenant(self._secret, self._transport)

    def community(self, community_id, expected_version=0, **terms):
        defaults = {"channel": self.channel, "destination": community_id}
        return self.operator.PutCommunity(
            community={"community_id": community_id} | defaults | terms,
            expected_version=expected_version,
        ).community

    def media(self, owner=None, state="READY"):
        owner_id = (owner or self.author).id
        media = Media(uuid7(), self.tenant.id, 3, MediaState(state), owner_id, "PHOTO", 900, 40, 30)
        with self.service.db.connect() as conn:
            media_table.remember(conn, [media])
        return str(media.media_id)

    def submission(self, **fields):
        return {
            "operation_id": new_id(),
            "community_id": "hikers",
            "text": "On the summit",
            "media_id": None if "media_id" in fields else self.media(),
            "alt_text": "A cairn in fog",
            "has_posting_rights": True,
        } | fields

    def files(self, count, **options):
        return [{"media_id": self.media(**options), "alt_text": f"View {n}"} for n in range(count)]

    def post_of(self, files, **fields):
        return self.post(**{"media_id": "", "alt_text": "", "attachments": files} | fields)

    def post(self, **fields):
        return self.author.SubmitPost(**self.submission(**fields)).post

    def read(self, post):
        return self.moderator.GetPost(post_id=post.post_id).post

    def edit(self, post, **fields):
        return self.author.EditPost(
            operation_id=new_id(),
            post_id=post.post_id,
            expected_version=self.read(post).version,
            update_mask={"paths": list(fields)},
            **fields,
        ).post

    def delete(self, post):
        version = self.read(post).version
        return self.author.DeletePost(post_id=post.post_id, expected_version=version).post

    def moderate(self, post, action):
        seen = {"post_id": post.post_id, "expected_version": self.read(post).version}
        return self.moderator.ModeratePost(**seen, action=f"MODERATION_ACTION_{action}").post

    def attempts(self, post):
        return list(
            reversed(self.moderator.ListAnnouncementAttempts(post_id=post.post_id).attempts)
        )

    def send(self, slots=16):
        """One turn of a worker. Returns how many announcements it took."""
        claimed = self.sender.claim(slots)
        if ended := list(filter(None, map(self.sender.perform, claimed))):
            self.sender.record(ended)
        return len(claimed)

    def pass_time(self, seconds):
        """Move this channel's stored times into the past, as if the clock had run on."""
        with self.service.db.transaction() as conn:
            for table in (announcements, breakers, retractions, destination_pauses):
                times = [column for column in table.c if column.type is Timestamp]
                earlier = {column: column - timedelta(seconds=seconds) for column in times}
                conn.execute(
                    sa.update(table).where(table.c.channel == self.channel).values(earlier)
                )

    def waiting_for_locks(self):
        ours = "SELECT FROM pg_stat_activity WHERE datname = current_database()"
        return len(self.sql(f"{ours} AND wait_event_type = 'Lock'"))

    def sql(self, statement, **parameters):
        with self.service.db.connect() as conn:
            result = conn.execute(sa.text(statement), parameters)
            return result.all() if result.returns_rows else None
