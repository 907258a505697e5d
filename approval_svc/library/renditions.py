"""Playback and captions on demand, and audited downloads."""

from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from approval_svc.bucket.links import Links
from approval_svc.bucket.store import MediaStore, captions_key, preview_key
from approval_svc.db.content import read_transcript
from approval_svc.db.counters import Counters
from approval_svc.db.hold_rows import purge_begun
from approval_svc.db.media_rows import MediaRecords, MediaRow, lock, require_live, require_visible
from approval_svc.db.previews import forget_preview
from approval_svc.domain.passages import as_webvtt
from approval_svc.domain.states import INSPECTED, MediaKind, MediaState, PlaybackState, Rendition
from approval_svc.jobs.media_jobs import PREVIEW, has_fresh_preview, preview_job
from shared.errors import ApiError, ErrorReason
from shared.jobs.queue import JobState, defer_once, find
from shared.rpc.identity import Caller, Role
from shared.storage import Link


class Playback(NamedTuple):
    row: MediaRow
    # None for a media that has not passed inspection.
    state: PlaybackState | None


class Renditions:
    def __init__(
        self, records: MediaRecords, store: MediaStore, links: Links, counters: Counters
    ) -> None:
        self._records = records
        self._store = store
        self._links = links
        self._counters = counters

    def retrieve(self, caller: Caller, media_id: UUID, wait: float) -> Playback:
        row = self._records.read(caller.tenant_id, media_id)
        return self._playback(row, lambda row: require_visible(caller, row), wait)

    def captions(self, caller: Caller, row: MediaRow) -> Link | None:
        """The object is a copy of the transcript, made whenever the store lacks it."""
        if row.kind is not MediaKind.VIDEO or caller.has(Role.SERVICE):
            return None
        with self._records.db.connect() as conn:
            transcript = read_transcript(conn, row)
        if not (transcript and transcript.cues):
            return None
        webvtt = as_webvtt(transcript.cues)
        key = captions_key(row, webvtt)
        if self._store.size(key) is None:
            self._store.put_bytes(key, webvtt, "text/vtt; charset=utf-8")
            with self._records.db.connect() as conn:
                is_current = read_transcript(conn, row) == transcript
            if purge_begun(current := self._records.reread(row)):
                self._store.remove_captions(row)
            elif is_current:
                self._store.remove_captions(row, keep=key)
            require_live(current)
        return self._links.captions(row, key)

    def download(
        self, caller: Caller, media_id: UUID, rendition: Rendition, wait: float
    ) -> tuple[MediaRow, Link]:
        if rendition is Rendition.ORIGINAL:
            caller.require(Role.LIBRARIAN)
        row = _require_downloadable(self._records.read(caller.tenant_id, media_id))
        if rendition is Rendition.PLAYBACK:
            row, state = self._playback(row, _require_downloadable, wait)
            if state is not PlaybackState.READY:
                raise _playback_not_ready(row, state)
        with self._records.db.transaction() as conn:
            # Under the lock, so that no download follows a deletion in the audit trail.
            current = _require_downloadable(lock(conn, row))
            current = self._records.record_download(conn, current, caller.actor_id, rendition)
        return current, self._links.download(row, rendition)

    def _playback(
        self, row: MediaRow, admit: Callable[[MediaRow], MediaRow], wait: float
    ) -> Playback:
        first = self._ensure_preview(admit(row))
        last = self._records.wakeups.wait_for(
            row.media_id,
            first,
            lambda: self._ensure_preview(admit(self._records.reread(row))),
            _is_settled,
            wait,
        )
        admit(last.row)
        if last.state:
            self._counters.count_preview(row.tenant_id, hit=first.state is PlaybackState.READY)
        return last

    def _ensure_preview(self, row: MediaRow) -> Playback:
        if row.state not in INSPECTED:
            return Playback(row, None)
        if has_fresh_preview(row, self._links):
            # The store, not the row, decides when a preview goes.
            if self._store.size(preview_key(row, row.preview_recipe)) is not None:
                return Playback(row, PlaybackState.READY)
            with self._records.db.connect() as conn:
                forget_preview(conn, row)
        job = preview_job(row)
        # Only the call that queues the job takes the row's lock, which claims would skip.
        with self._records.db.connect() as conn:
            state = find(conn, PREVIEW, job)
        if state is None:
            with self._records.db.transaction() as conn:
                row = require_live(lock(conn, row))
                if has_fresh_preview(row, self._links):
                    return Playback(row, PlaybackState.READY)
                state = defer_once(conn, PREVIEW, job)
        gave_up = state is JobState.FAILED
        return Playback(row, PlaybackState.FAILED if gave_up else PlaybackState.PENDING)


def _is_settled(playback: Playback) -> bool:
    inspecting = playback.row.state is MediaState.UPLOADED
    return not inspecting and playback.state is not PlaybackState.PENDING


def _require_downloadable(row: MediaRow) -> MediaRow:
    if require_live(row).state is not MediaState.APPROVED:
        raise ApiError(
            ErrorReason.NOT_DOWNLOADABLE,
            f"Only approved media can be downloaded, and this is {row.state}.",
            state=row.state,
            required_state=MediaState.APPROVED,
        )
    return row


def _playback_not_ready(row: MediaRow, state: PlaybackState | None) -> ApiError:
    message = (
        "The playback rendition could not be made. An operator can retry its job."
        if state is PlaybackState.FAILED
        else "The playback rendition is being made. Call again, with `wait`."
    )
    return ApiError(ErrorReason.MEDIA_NOT_READY, message, state=row.state, playback_state=state)
