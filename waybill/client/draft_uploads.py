"""Uploads a draft's files, one at a time, and notes how far each has come."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from waybill.client.connection import Client
from waybill.client.draft_record import Attachment, Upload, check_count, file_fields
from waybill.client.draft_saving import SavedDraft
from waybill.client.errors import DraftError, MediaFailedError, MediaNotFoundError
from waybill.client.sources import PathOrStream, Source, opened
from waybill.client.uploads import upload
from waybill.v1.media_approval_pb2 import MEDIA_STATE_UPLOADED, GetMediaRequest, Media


class _File(NamedTuple):
    source: Source
    digest: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Uploads:
    draft: SavedDraft
    client: Client
    # Arguments of `upload`: those that describe the media, and those that steer the transfer.
    fields: Mapping[str, Any]
    options: Mapping[str, Any]

    def replace_first(self, source: PathOrStream) -> Media:
        with self._noting_failure(), opened(source) as stream:
            file = self._read(stream)
            if file.digest in self._by_digest(self.draft.record.content.more_files):
                raise _twice(file)
            self.draft.change(upload=self._started(file))
            media = self._send(file)
        if media.state != MEDIA_STATE_UPLOADED:
            self._finish(media, {"media_id": media.media_id})
        return media

    def append(self, sources: Sequence[tuple[PathOrStream, str]]) -> None:
        check_count(len(sources))
        with ExitStack() as cleanup:
            with self._noting_failure():
                files = [(self._read(cleanup.enter_context(opened(s))), alt) for s, alt in sources]
                missing = self._missing(files)
            if missing:
                self.draft.change(upload=self._started(missing[0][0]))
            elif files:
                self.draft.change(upload=None)
            while missing:
                file, alt_text = missing.pop(0)
                with self._noting_failure():
                    media = self._send(file)
                if media.state == MEDIA_STATE_UPLOADED:
                    return
                attachments = [*self.draft.record.content.attachments, (media.media_id, alt_text)]
                # In one save, so that a crash between two files leaves nothing fit to submit.
                following = self._started(missing[0][0]) if missing else None
                self._finish(media, file_fields(attachments), following)

    def _missing(self, files: list[tuple[_File, str]]) -> list[tuple[_File, str]]:
        """Those that the draft does not have yet, if the post can take them."""
        attachments = self.draft.record.content.attachments
        attached, seen, missing = self._by_digest(attachments), set(), []
        for file, alt_text in files:
            same = attached.get(file.digest)
            if file.digest in seen or (same and same.alt_text != alt_text):
                raise _twice(file)
            seen.add(file.digest)
            if not same:
                missing.append((file, alt_text))
        check_count(len(attachments) + len(missing))
        return missing

    def _by_digest(self, attachments: Sequence[Attachment]) -> dict[str, Attachment]:
        found = {}
        for each in attachments:
            # Another's file, from the library, may be closed to this call.
            with suppress(MediaNotFoundError):
                media = self.client.approval.GetMedia(GetMediaRequest(media_id=each.media_id)).media
                found[media.operation_id.rpartition("/")[2]] = each
        return found

    def _read(self, source: Source) -> _File:
        digest, given = source.sha256(), self.fields
        own = {"filename": given["filename"] or source.name, "sha256": given["sha256"] and digest}
        return _File(source, digest, {**given, **own})

    def _started(self, file: _File) -> Upload:
        fingerprint = hashlib.sha256(json.dumps([file.digest, file.fields]).encode()).hexdigest()
        last = self.draft.record.upload
        if last and last.fingerprint == fingerprint and last.status != "failed":
            return last.model_copy(update={"status": "running"})
        # The media keeps this id, and so tells which bytes it has.
        operation_id = f"{self.draft.record.new_operation_id()}/{file.digest}"
        return Upload(operation_id=operation_id, fingerprint=fingerprint, status="running")

    def _send(self, file: _File) -> Media:
        started = self.draft.record.upload
        assert started
        arguments = {**file.fields, **self.options}
        return upload(self.client, file.source, operation_id=started.operation_id, **arguments)

    def _finish(
        self, media: Media, fields: dict[str, Any], following: Upload | None = None
    ) -> None:
        started = self.draft.record.upload
        assert started
        self.draft.change(
            upload=following or started.model_copy(update={"status": "done"}),
            author_id=media.uploader_id,
            **self.draft.edited(fields),
        )

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """Also of a file that cannot be opened: the author does not want the post without it."""
        try:
            yield
        except DraftError:
            raise
        except Exception as error:
            last = self.draft.record.upload or Upload(
                operation_id="", fingerprint="", status="failed"
            )
            for_good = isinstance(error, MediaFailedError) or last.status == "failed"
            status = "failed" if for_good else "stopped"
            self.draft.change(upload=last.model_copy(update={"status": status}))
            raise


def _twice(file: _File) -> DraftError:
    return DraftError(f"A post cannot have the same file twice: {file.source.name!r}.")
