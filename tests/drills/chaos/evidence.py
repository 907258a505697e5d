"""Everything that the checker compares, gathered once all is quiet. It holds only plain data."""

import hashlib
import re
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

from minio.error import S3Error
from psycopg.rows import kwargs_row

from tests.drills.chaos import privacy
from tests.drills.chaos.communities import Room
from tests.drills.chaos.journal import GUEST, PSEUDONYM

BUCKETS = {"approval": "waybill-approval", "community": "waybill-community"}
_TABLES = """
    SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname IN ('approval', 'community') AND relkind IN ('r', 'p') AND NOT relispartition
"""


class StoredObject(NamedTuple):
    service: str
    key: str
    sha256: str

    @property
    def media_id(self):
        found = re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", self.key)
        return found and found[0]


@dataclass
class Evidence:
    # What the clients did and were told.
    calls: list
    unanswered: dict
    files: dict
    downloads: list
    feeds: dict
    # The receiver's record, by Room.
    announcements: dict
    updates: dict
    retractions: dict
    unverified_requests: int
    # For each other channel: its destination, and the text of each message in it, by id.
    chat_rooms: dict
    chat_messages: dict
    # Rows by "schema.table".
    tables: dict
    objects: list
    # The media of which the store holds parts of an unfinished upload.
    with_loose_parts: set
    # Those with a part that landed after its upload had ended, which only MinIO's sweep removes.
    with_stranded_parts: set
    stuck: list
    logs: dict
    # For the privacy search.
    public: dict
    rightful: dict

    @cached_property
    def posts(self):
        return {row.post_id: row for row in self.tables["community.posts"]}

    @cached_property
    def rooms(self):
        """The rows of the announcements."""
        rows = self.tables["community.announcements"]
        return {Room(row.post_id, row.position): row for row in rows}

    @cached_property
    def attempts(self):
        return _by_room(self.tables["community.attempts"])

    @cached_property
    def room_trails(self):
        """An event about the whole post is in the first room's."""
        return _by_room(event for trail in self.post_trails.values() for event in trail)

    @cached_property
    def media(self):
        return {row.media_id: row for row in self.tables["approval.media"]}

    @cached_property
    def post_trails(self):
        return trails(self.tables["community.post_events"], "post_id")

    @cached_property
    def media_trails(self):
        return trails(self.tables["approval.media_events"], "media_id")

    @cached_property
    def acknowledged(self):
        """The operations that got a reply."""
        return [call for call in self.calls if call.operation_id and call.replies]

    @cached_property
    def operations_on_record(self):
        return {
            service: {row.operation_id for row in self.tables[f"{service}.operations"]}
            for service in BUCKETS
        }

    @cached_property
    def of_the_erased(self):
        """The ids of their posts and media. An erasure ends the retries of their calls, so not all
        that they did was acknowledged."""
        owners = {key: row.author_id for key, row in self.posts.items()}
        owners |= {key: row.uploader_id for key, row in self.media.items()}
        return {key for key, owner in owners.items() if is_erased(owner)}

    def acknowledged_of(self, rpc):
        return self._by_rpc[rpc]

    def operations_on(self, resource_id, *rpcs):
        """Those that were acknowledged, in the order of the versions that they were based on."""
        calls = [call for call in self._by_resource[resource_id] if call.rpc in rpcs]
        return sorted(calls, key=lambda call: getattr(call.request, "expected_version", 0))

    def room_named(self, post_id, announcement_id):
        """By the ids that clients were given. Without one, the first."""
        return Room(post_id, self._positions.get(announcement_id, 0))

    @cached_property
    def _positions(self):
        posts = (
            call.replies[0].post for call in self.acknowledged if hasattr(call.replies[0], "post")
        )
        return {
            each.announcement_id: position
            for post in posts
            for position, each in enumerate(post.announcements)
        }

    @cached_property
    def _by_rpc(self):
        return grouped(self.acknowledged, "rpc")

    @cached_property
    def _by_resource(self):
        return grouped(self.acknowledged, "resource_id")


def is_erased(actor_id):
    return actor_id.startswith((GUEST, PSEUDONYM))


def grouped(items, attribute):
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item, attribute)].append(item)
    return groups


def _by_room(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[Room(row.post_id, row.position)].append(row)
    return groups


def trails(events, id_field):
    return grouped(sorted(events, key=lambda event: event.sequence), id_field)


def gather(rig, journal, clients, readers, scraper, stuck):
    with rig.database() as conn:
        rows = conn.cursor(row_factory=kwargs_row(SimpleNamespace))
        tables = {
            name: rows.execute(f"SELECT * FROM {name}").fetchall()
            for (name,) in conn.execute(_TABLES).fetchall()
        }
    for event in tables["approval.media_events"]:
        event.type = event.subtype or event.type
    feeds = defaultdict(list)
    for reader in readers:
        feeds[reader.rpc] += reader.events
    store = rig.minio()
    uploads = {row.media_id: list(_uploads_of(store, row)) for row in tables["approval.media"]}
    logs = rig.stack.logs()
    return Evidence(
        calls=journal.calls,
        unanswered=journal.unanswered,
        files=clients.files,
        downloads=clients.downloads,
        feeds=feeds,
        announcements=dict(rig.receiver.announcements),
        updates=dict(rig.receiver.updates),
        retractions=dict(rig.receiver.retractions),
        unverified_requests=rig.receiver.unverified,
        chat_rooms=rig.chat_rooms,
        chat_messages={channel: gateway.shown() for channel, gateway in rig.gateways.items()},
        tables=tables,
        objects=list(_read_buckets(store)),
        with_loose_parts={media_id for media_id, parts in uploads.items() if any(parts)},
        with_stranded_parts={media_id for media_id, parts in uploads.items() if None in parts},
        stuck=stuck,
        logs=logs,
        public=privacy.public_places(rig, logs, feeds, tables, scraper),
        rightful=privacy.rightful_places(rig, tables, journal),
    )


def _read_buckets(store):
    for service, bucket in BUCKETS.items():
        for entry in store.list_objects(bucket, recursive=True):
            with closing(store.get_object(bucket, entry.object_name)) as body:
                sha256 = hashlib.sha256(body.read()).hexdigest()
            yield StoredObject(service, entry.object_name, sha256)


def _uploads_of(store, media):
    """The parts of each unfinished upload, or None for one that MinIO lists but cannot open."""
    # No listing of objects shows these, and MinIO lists them only by their whole key.
    bucket, key = BUCKETS["approval"], f"originals/{media.tenant_id}/{media.media_id}"
    for upload in store._list_multipart_uploads(bucket, prefix=key).uploads:
        try:
            yield store._list_parts(bucket, key, upload.upload_id).parts
        except S3Error as error:
            if error.code != "NoSuchUpload":
                raise
            yield None
