"""Takes a file from CreateUpload to the end of its inspection."""

import time
import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta

from waybill.client.connection import Client
from waybill.client.errors import (
    InvalidTransitionError,
    MediaFailedError,
    MediaNotFoundError,
    TransferError,
    UploadIncompleteError,
)
from waybill.client.parts import send_parts
from waybill.client.retries import Backoff
from waybill.client.sources import PathOrStream, Source, opened
from waybill.v1 import media_approval_pb2 as pb

Progress = Callable[[int, int], object]

_WAIT_PER_CALL_SECONDS = 10.0


def upload(
    client: Client,
    source: PathOrStream | Source,
    *,
    operation_id: str | None = None,
    filename: str | None = None,
    title: str = "",
    tags: Sequence[str] = (),
    collection: str = "",
    references: Sequence[str] = (),
    sha256: bool | str = False,
    replaces_media_id: str = "",
    progress: Progress | None = None,
    parallel: int = 4,
    wait: float = 120.0,
) -> pb.Media:
    """Upload a whole file or stream, and return its media once inspected.

    To resume, call again with the same `operation_id`, bytes and fields: only missing parts are
    sent. `sha256` is a digest for the service to verify, or True to compute one. `progress` is
    called with the bytes sent and the total, on this thread; what it raises stops the upload.
    The media is still UPLOADED if its inspection takes longer than `wait` seconds. With
    `replaces_media_id` it is the next cut of that media.

    Raises TransferError if the bytes cannot be sent, and MediaFailedError if they cannot be used.
    """
    if parallel < 1:
        raise ValueError("parallel must be 1 or more.")
    if isinstance(tags, str) or isinstance(references, str):
        raise TypeError("tags and references are lists of strings.")
    with opened(source) as file:
        request = pb.CreateUploadRequest(
            operation_id=operation_id or str(uuid.uuid4()),
            filename=filename or file.name,
            size_bytes=file.size_bytes,
            title=title,
            tags=tags,
            collection=collection,
            references=references,
            sha256=file.sha256() if sha256 is True else sha256 or "",
            replaces_media_id=replaces_media_id,
        )
        media = _Transfer(client, request, file, parallel, progress).run()
    media = _await_inspection(client, media, wait)
    if media.state == pb.MEDIA_STATE_FAILED:
        raise MediaFailedError(f"The media cannot be used: {failure_name(media)}.", media)
    if media.state == pb.MEDIA_STATE_DELETED:
        raise MediaFailedError("The media has been deleted.", media)
    return media


class _Transfer:
    """Works in rounds. Each asks the service what is missing, which also gives fresh links, so a
    lost reply, an expired link and an earlier run are all mended in the same way."""

    def __init__(
        self,
        client: Client,
        request: pb.CreateUploadRequest,
        source: Source,
        parallel: int,
        progress: Progress | None,
    ) -> None:
        self._client = client
        self._request = request
        self._source = source
        self._parallel = parallel
        self._progress = progress
        self._sent_bytes = 0
        self._reported_bytes = -1

    def run(self) -> pb.Media:
        created = self._client.approval.CreateUpload(self._request)
        least_missing = len(created.parts)
        backoff = Backoff(self._client.retry_for)
        while created.media.state == pb.MEDIA_STATE_UPLOADING:
            fault = self._send(created.parts)
            if fault is None:
                self._source.ensure_unchanged()
                try:
                    return _complete(self._client, created.media, wait=0)
                except (UploadIncompleteError, InvalidTransitionError, MediaNotFoundError) as error:
                    # If it has expired or been deleted meanwhile, the next reply shows that.
                    fault = f"the service answered {error.reason}"
            created = self._client.approval.CreateUpload(self._request)
            if len(created.parts) < least_missing:
                least_missing = len(created.parts)
                backoff = Backoff(self._client.retry_for)
            elif created.media.state == pb.MEDIA_STATE_UPLOADING and not backoff.pause():
                raise TransferError(
                    f"The upload stopped: {fault}. It can be resumed.",
                    metadata={
                        "operation_id": self._request.operation_id,
                        "media_id": created.media.media_id,
                    },
                )
        return created.media

    def _send(self, parts: Sequence[pb.UploadPart]) -> str | None:
        self._sent_bytes = self._source.size_bytes - sum(part.size_bytes for part in parts)
        self._advance(0)
        return send_parts(
            parts,
            self._source,
            parallel=self._parallel,
            timeout=self._client.timeout,
            on_sent=self._advance,
        )

    def _advance(self, size_bytes: int) -> None:
        self._sent_bytes += size_bytes
        # While a part is sent again, the count stands still rather than run backwards.
        if self._progress and self._sent_bytes > self._reported_bytes:
            self._reported_bytes = self._sent_bytes
            self._progress(self._sent_bytes, self._source.size_bytes)


def _complete(client: Client, media: pb.Media, wait: float) -> pb.Media:
    request = pb.CompleteUploadRequest(
        operation_id=f"complete-{media.media_id}",
        media_id=media.media_id,
        wait=timedelta(seconds=wait),
    )
    return client.approval.CompleteUpload(request).media


def _await_inspection(client: Client, media: pb.Media, wait: float) -> pb.Media:
    deadline = time.monotonic() + wait
    # A busy server answers before its wait is up.
    backoff = Backoff(wait, deadline)
    while media.state == pb.MEDIA_STATE_UPLOADED and (left := deadline - time.monotonic()) > 0:
        media = _complete(client, media, min(left, _WAIT_PER_CALL_SECONDS))
        if media.state == pb.MEDIA_STATE_UPLOADED and not backoff.pause():
            break
    return media


def failure_name(media: pb.Media) -> str:
    known = pb.FailureReason.DESCRIPTOR.values_by_number.get(media.failure_reason)
    return known.name.removeprefix("FAILURE_REASON_") if known else f"reason {media.failure_reason}"
