"""What every chat adapter offers. It reports what came of each call, and decides nothing else."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Protocol
from uuid import UUID

from community_svc.domain.outcomes import Envelope, Label, Outcome, Refused


@dataclass(frozen=True)
class Poster:
    jpeg: bytes


@dataclass(frozen=True)
class File:
    # "photo" or "video".
    kind: str
    alt_text: str
    size_bytes: int
    width: int
    height: int
    # Only for a send, and only for the first `Channel.max_posters`. The bucket may have lost one.
    poster: Poster | None = None
    # An edit may add files or reorder them, so an update knows a sent poster's file by this.
    media_id: UUID | None = None


@dataclass(frozen=True)
class Message:
    """What to say in one room, from the post and its community as they now are."""

    post_id: UUID
    revision: int
    community_id: str
    destination: str
    author_id: str
    text: str
    # Up to ten. With none, there is text.
    files: tuple[File, ...]
    post_url: str
    create_time: datetime
    # From a database sequence: a uint32 that no other recent message or update has.
    serial: int
    # Which of the post's announcements this is. Two may share a receiver and a destination.
    position: int = 0

    @property
    def alt_text(self) -> str:
        return self.files[0].alt_text if self.files else ""


@dataclass(frozen=True)
class Check:
    name: str
    # None if it cannot be told.
    ok: bool | None
    # As safe to store and log as a refusal's.
    detail: str


class Channel(Protocol):
    """Thread-safe. Each call is bounded in time, and reports a fault instead of raising it."""

    # How many posters one message can show.
    max_posters: ClassVar[int]
    # Whether `prepare` and `can_deduplicate` need no poster and make no network call, and so may
    # run in a transaction.
    prepares_offline: ClassVar[bool]
    can_look_up: ClassVar[bool]
    can_update: ClassVar[bool]
    # Whether `retract` works without a message id.
    retracts_on_doubt: ClassVar[bool]

    def prepare(self, message: Message) -> Envelope | Refused:
        """Render the message. May call the chat system, but shows its members nothing."""

    def send(self, envelope: Envelope) -> Outcome:
        """Make exactly one request, which ends within the send timeout."""

    def can_deduplicate(self, label: Label) -> bool:
        """Whether a resend now would fall in the same dedupe scope as the first attempt."""

    def look_up(self, label: Label, since: datetime) -> Outcome:
        """Search the history back to `since`. Not finding the message proves nothing.

        A refusal is of the search alone, as under a rate limit.
        """

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        """Replace the words of a sent message, and leave its pictures. Safe to repeat."""

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        """Take the message back. Safe to repeat; Delivered means that it is gone."""

    def check(self, destination: str) -> list[Check]:
        """Credentials, membership and permissions, without posting. It stops where it must."""

    def probe(self) -> bool | None:
        """Whether a harmless read is answered, if only by a refusal. None if no read can tell.

        True does not promise that a send would be answered too.
        """
