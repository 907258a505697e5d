"""One tenant's people, who keep a journal of every call that has an operation id."""

from string import Template
from typing import NamedTuple

import psycopg

from tests.support import make_media
from tests.support.calls import APPROVAL, COMMUNITY, new_id
from tests.support.deployment import WAIT, put_parts
from tests.support.posting import states
from tests.support.waiting import eventually
from waybill.v1.media_approval_pb2 import MEDIA_STATE_UPLOADED

TENANT = "acme"
PHOTO = make_media.photo()
# Whoever is not named here has the role that they are named after.
_ROLES = {"neighbour": "member"}


class Call(NamedTuple):
    who: str
    rpc: str
    fields: dict
    # Only for an RPC that both services have.
    service: object = None


class People:
    def __init__(self, site):
        self.site = site
        self.tenant = site.tenant()
        self.tenant.id = TENANT
        self.journal = []
        # By operation id, the text whose SHA-256 is its fingerprint.
        self.meanings = {}

    def send(self, call):
        actor = self.tenant.actor(_ROLES.get(call.who, call.who), name=call.who)
        return getattr(actor.at(call.service) if call.service else actor, call.rpc)(**call.fields)

    def ask(self, who, rpc, at=None, **fields):
        return self.send(Call(who, rpc, fields, at))

    def do(self, who, rpc, meaning=None, at=None, **fields):
        """In `meaning`, $name stands for a field whose value the service chose, such as an id."""
        call = Call(who, rpc, {"operation_id": new_id()} | fields, at)
        reply = self.send(call)
        self.journal.append(call)
        if meaning:
            self.meanings[call.fields["operation_id"]] = Template(meaning).substitute(fields)
        return reply

    def sql(self, statement, *parameters):
        with psycopg.connect(self.site.servers.database_url) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def uploaded(self, content=PHOTO, **fields):
        created = self.do("member", "CreateUpload", size_bytes=len(content), **fields)
        put_parts(created.parts, content)
        return self.do("member", "CompleteUpload", media_id=created.media.media_id).media

    def inspected(self, content=PHOTO, **fields):
        return self.after_inspection(self.uploaded(content, **fields))

    def after_inspection(self, media):
        def inspected():
            now = self.ask("member", "CompleteUpload", media_id=media.media_id, wait=WAIT).media
            return now.state != MEDIA_STATE_UPLOADED and now

        return eventually(inspected)

    def decided(self, media, decision="APPROVE"):
        claimed = self.do("reviewer", "StartReview", **current(media)).media
        verdict = {"decision": f"REVIEW_DECISION_{decision}", "note": "Seen twice"}
        return self.do("reviewer", "ReviewMedia", **current(claimed), **verdict).media

    def community(self, name, expected_version=0, **terms):
        """Its room has the same name."""
        community = {"community_id": name, "channel": "team", "destination": name} | terms
        self.do("operator", "PutCommunity", community=community, expected_version=expected_version)

    def post(self, community_id, media, **fields):
        content = {"text": "First rose 🌹", "alt_text": "A red rose", "has_posting_rights": True}
        where = {"community_id": community_id, "media_id": media.media_id}
        return self.do("member", "SubmitPost", **where | content | fields).post

    def until(self, post, *wanted):
        """The post, once it is in all these states."""

        def arrived():
            now = self.ask("moderator", "GetPost", post_id=post.post_id).post
            retraction = now.announcement.retraction_state
            return {*states(now), retraction} >= set(wanted) and now

        arrived.__qualname__ = f"the wait for {wanted}"
        return eventually(arrived)

    def jobs(self):
        return [
            (service, job)
            for service in (COMMUNITY, APPROVAL)
            for job in self.ask("operator", "ListJobs", service).jobs
        ]


def current(resource):
    """The fields that name a post or a media at the version that was read."""
    key = "post_id" if resource.DESCRIPTOR.name == "Post" else "media_id"
    return {key: getattr(resource, key), "expected_version": resource.version}
