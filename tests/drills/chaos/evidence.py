"""Everything that the checker compares, gathered once all is quiet. It holds only plain data."""

import hashlib
import re
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from minio.error import S3Error

from tests.drills.chaos.communities import Room

BUCKETS = {"approval": "waybill-approval", "community": "waybill-community"}
_TABLES = {
    "approval": ("media", "media_events", "operations", "procrastinate_jobs"),
    "community": (
        *(
            "posts",
            "attachments",
            "announcements",
            "post_events",
            "operations",
            "procrastinate_jobs",
        ),
        *("revisions", "reports", "attempts", "media_states", "copies"),
    ),
}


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
    # Rows by "schema.table".
    tables: dict
    objects: list
    # The media of which the store holds parts of an unfinished upload.
    with_loose_parts: set
    # Those with a part that landed after its upload had ended, which only MinIO's sweep removes.
    with_stranded_parts: set
    stuck: list
    logs: dict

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

    def operations_on(self, resource_id, *rpcs):
        """Those that were acknowledged, in the order of the versions that they were based on."""
        calls = [call for call in self._by_resource[resource_id] if call.rpc in rpcs]
        return sorted(calls, key=lambda call: getattr(call.request, "expected_version", 0))

    def room_named(self, post_id, announcement_id):
        """By the ids that the post's author was given. Without one, the first."""
        (submit,) = self.operations_on(post_id, "SubmitPost")
        ids = [each.announcement_id for each in submit.replies[0].post.announcements]
        return Room(post_id, ids.index(announcement_id) if announcement_id else 0)

    @cached_property
    def _by_resource(self):
        return grouped(self.acknowledged, "resource_id")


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


def gather(rig, journal, clients, readers, stuck):
    with rig.database() as conn:
        tables = {
            f"{schema}.{name}": conn.execute(f"SELECT * FROM {schema}.{name}").fetchall()
            for schema, names in _TABLES.items()
            for name in names
        }
    feeds = defaultdict(list)
    for reader in readers:
        feeds[reader.rpc] += reader.events
    store = rig.minio()
    uploads = {row.media_id: list(_uploads_of(store, row)) for row in tables["approval.media"]}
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
        tables=tables,
        objects=list(_read_buckets(store)),
        with_loose_parts={media_id for media_id, parts in uploads.items() if any(parts)},
        with_stranded_parts={media_id for media_id, parts in uploads.items() if None in parts},
        stuck=stuck,
        logs=rig.stack.logs() | {"waybill dev": _without_sample_call(rig.stack.output())},
    )


def _without_sample_call(output):
    """`waybill dev` greets its user with one call to try, which has a token on purpose."""
    return re.sub(r".*grpcurl -plaintext .*", "", output, count=1)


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
