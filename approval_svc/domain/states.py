"""A media's states, and which event leads from which to which."""

from enum import auto
from typing import NamedTuple

from shared.enums import WireEnum
from shared.errors import invalid_transition


class MediaState(WireEnum):
    UPLOADING = auto()
    UPLOADED = auto()
    READY = auto()
    IN_REVIEW = auto()
    APPROVED = auto()
    REJECTED = auto()
    FAILED = auto()
    DELETED = auto()


class MediaEventType(WireEnum):
    UPLOAD_CREATED = auto()
    UPLOAD_COMPLETED = auto()
    INSPECTED = auto()
    FAILED = auto()
    REVIEW_STARTED = auto()
    APPROVED = auto()
    REJECTED = auto()
    UPDATED = auto()
    DOWNLOADED = auto()
    DELETED = auto()
    PURGED = auto()
    RELEASED = auto()
    REOPENED = auto()
    SIGNED_OFF = auto()
    COMMENT_ADDED = auto()
    COMMENT_UPDATED = auto()
    COMMENT_DELETED = auto()
    TRANSCRIPT_UPDATED = auto()


class FailureReason(WireEnum):
    UPLOAD_EXPIRED = auto()
    CHECKSUM_MISMATCH = auto()
    SIZE_MISMATCH = auto()
    EMPTY_FILE = auto()
    UNSUPPORTED_FORMAT = auto()
    NO_VIDEO_STREAM = auto()
    CORRUPT_FILE = auto()
    FILE_TOO_LARGE = auto()
    PICTURE_TOO_LARGE = auto()
    DECODER_TIMEOUT = auto()
    DECODER_CRASHED = auto()


class MediaKind(WireEnum):
    PHOTO = auto()
    VIDEO = auto()


class PlaybackState(WireEnum):
    PENDING = auto()
    READY = auto()
    FAILED = auto()


class ReviewDecision(WireEnum):
    APPROVE = auto()
    REJECT = auto()


class MatchSource(WireEnum):
    TITLE = auto()
    TAG = auto()
    SPEECH = auto()
    PICTURE = auto()


class Rendition(WireEnum):
    ORIGINAL = auto()
    PLAYBACK = auto()


LIVE = frozenset(MediaState) - {MediaState.DELETED}
REVIEWABLE = frozenset({MediaState.READY, MediaState.IN_REVIEW})
DECIDED = frozenset({MediaState.APPROVED, MediaState.REJECTED})
INSPECTED = REVIEWABLE | DECIDED


class Transition(NamedTuple):
    action: str
    sources: frozenset[MediaState] | set[MediaState]
    # None keeps the state.
    target: MediaState | None = None
    bumps_version: bool = True

    def require(self, state: MediaState) -> None:
        if state not in self.sources:
            raise invalid_transition(self.action, state, self.sources)


_State, _Event = MediaState, MediaEventType
_KNOWN_TO_RELEASE_0_1 = {
    _Event.UPLOAD_COMPLETED: Transition("complete an upload", {_State.UPLOADING}, _State.UPLOADED),
    _Event.INSPECTED: Transition("inspect", {_State.UPLOADED}, _State.READY),
    _Event.FAILED: Transition("fail", {_State.UPLOADING, _State.UPLOADED}, _State.FAILED),
    _Event.REVIEW_STARTED: Transition("start a review", REVIEWABLE, _State.IN_REVIEW),
    _Event.APPROVED: Transition("approve", {_State.IN_REVIEW}, _State.APPROVED),
    _Event.REJECTED: Transition("reject", {_State.IN_REVIEW}, _State.REJECTED),
    _Event.UPDATED: Transition("update", LIVE),
    _Event.DOWNLOADED: Transition("download", {_State.APPROVED}, bumps_version=False),
    _Event.DELETED: Transition("delete", LIVE, _State.DELETED),
    _Event.PURGED: Transition("purge", {_State.DELETED}, bumps_version=False),
}
# Stored as a kind of UPDATED, since release 0.1 fails on a type that it does not know.
SUBTYPES = {
    _Event.RELEASED: Transition("release a claim", {_State.IN_REVIEW}, _State.READY),
    _Event.REOPENED: Transition("reopen", INSPECTED, _State.READY),
    _Event.SIGNED_OFF: Transition("approve", {_State.IN_REVIEW}, _State.READY),
    **dict.fromkeys(
        (_Event.COMMENT_ADDED, _Event.COMMENT_UPDATED, _Event.COMMENT_DELETED),
        Transition("comment", INSPECTED, bumps_version=False),
    ),
    _Event.TRANSCRIPT_UPDATED: Transition("correct a transcript", INSPECTED, bumps_version=False),
}
TRANSITIONS = _KNOWN_TO_RELEASE_0_1 | SUBTYPES
RETRY_INSPECTION = Transition("retry an inspection", {_State.FAILED}, _State.UPLOADED)
DOWNLOAD_HELD = Transition("download", frozenset(_State), bumps_version=False)


def require_allowed(event: MediaEventType, state: MediaState) -> None:
    TRANSITIONS[event].require(state)
