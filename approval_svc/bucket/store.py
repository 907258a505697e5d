"""The bucket: where each of a media's objects lives, and multipart uploads.

A row is committed before anything is written for it, and every key follows from the row. So
whatever a crash leaves in the bucket can be found again.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Literal
from uuid import UUID

import urllib3
from minio.datatypes import Part
from minio.error import S3Error

from approval_svc.db.media_rows import MediaRow
from approval_svc.domain.recipes import RECIPE_VERSION
from shared.errors import Outage
from shared.storage import Bucket, tenant_folder

Area = Literal["originals", "posters", "previews"]
# One listing holds this many parts, and their links fit one reply.
MAX_PARTS = 1000
_MOST_LISTED = 10 * MAX_PARTS


def folder(area: Area, tenant_id: str) -> str:
    return f"{area}/{tenant_folder(tenant_id)}/"


def original_key(row: MediaRow) -> str:
    return f"{folder('originals', row.tenant_id)}{row.media_id}"


def poster_key(row: MediaRow) -> str:
    return f"{folder('posters', row.tenant_id)}{row.media_id}.jpg"


def captions_key(row: MediaRow, webvtt: bytes) -> str:
    """Named by its content, so no late write can bring back corrected words. Beside the poster,
    where every release's reconciliation looks for what a purge left."""
    return f"{_captions_prefix(row)}{hashlib.sha256(webvtt).hexdigest()[:16]}.vtt"


def _captions_prefix(row: MediaRow) -> str:
    return f"{folder('posters', row.tenant_id)}{row.media_id}.captions-"


def thumbnail_key(row: MediaRow) -> str:
    return f"{folder('posters', row.tenant_id)}{row.media_id}.thumbnail.jpg"


def preview_key(row: MediaRow, recipe: int) -> str:
    return f"{folder('previews', row.tenant_id)}{row.media_id}.v{recipe}"


def media_id_in(key: str) -> UUID | None:
    try:
        return UUID(key.split("/")[2].partition(".")[0])
    except ValueError:
        return None


class MediaStore(Bucket):
    """minio keeps its multipart calls private. They are used here and nowhere else."""

    def start_upload(self, key: str) -> str:
        return self.client._create_multipart_upload(self.name, key, {})

    def parts(self, key: str, upload_id: str) -> list[Part] | None:
        """The parts received so far; None once the upload is sealed or aborted.

        SeaweedFS lists every attempt at a part, and an empty list for an upload that is over.
        """
        try:
            parts = self.client._list_parts(self.name, key, upload_id, _MOST_LISTED).parts
        except S3Error as error:
            if error.code != "NoSuchUpload":
                raise
            return None
        return parts if parts or self.unfinished_uploads(key) else None

    def seal(self, key: str, upload_id: str, parts: Sequence[Part]) -> None:
        """Make an object of exactly these parts. Does nothing if one has been replaced since it
        was listed, or the upload is over."""
        with _tolerating("NoSuchUpload", "InvalidPart"):
            self.client._complete_multipart_upload(self.name, key, upload_id, list(parts))

    def abort(self, key: str, upload_id: str) -> None:
        with _tolerating("NoSuchUpload"):
            self.client._abort_multipart_upload(self.name, key, upload_id)

    def unfinished_uploads(self, key: str) -> list[str]:
        # MinIO lists these by whole key only, not by folder.
        uploads = self.client._list_multipart_uploads(self.name, prefix=key).uploads
        return [each.upload_id for each in uploads if each.upload_id and each.object_name == key]

    def abort_all(self, key: str) -> None:
        for upload_id in self.unfinished_uploads(key):
            self.abort(key, upload_id)

    def erase(self, key: str) -> None:
        """In this order, an upload that is being sealed either fails or has its object removed."""
        self.abort_all(key)
        self.remove(key)

    def erase_renditions(self, row: MediaRow) -> None:
        self.remove(poster_key(row))
        self.remove_captions(row)
        self.remove(thumbnail_key(row))
        for recipe in range(1, max(RECIPE_VERSION, row.preview_recipe or 0) + 1):
            self.erase(preview_key(row, recipe))

    def remove_captions(self, row: MediaRow, keep: str = "") -> None:
        for key in list(self.keys(_captions_prefix(row), "")):
            if key != keep:
                self.remove(key)

    def remove_outdated_previews(self, row: MediaRow) -> None:
        for recipe in range(1, RECIPE_VERSION):
            self.remove(preview_key(row, recipe))

    def keys(self, prefix: str, after: str) -> Iterator[str]:
        for entry in self.client.list_objects(self.name, prefix, True, after or None):
            yield str(entry.object_name)

    def sha256(self, key: str) -> str:
        try:
            with closing(self.client.get_object(self.name, key)) as body:
                return hashlib.file_digest(body, "sha256").hexdigest()
        except urllib3.exceptions.HTTPError as error:
            raise Outage("object store") from error


@contextmanager
def _tolerating(*codes: str) -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code not in codes:
            raise
