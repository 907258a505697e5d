"""What every chat adapter offers: it sends, looks up and retracts, and decides nothing else."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Protocol
from uuid import UUID

from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain


@dataclass(frozen=True)
class Poster:
    jpeg: bytes


@dataclass(frozen=True)
class Announcement:
    """What to say, from the post and its community as they now are."""

    post_id: UUID
    revision: int
    community_id: str
    destination: str
    author_id: str
    text: str
    alt_text: str
    post_url: str
    create_time: datetime
    # From a database sequence: a uint32 that no other recent message has.
    serial: int
    # Set only for a channel that `shows_poster`.
    poster: Poster | None = None


class Channel(Protocol):
    """Thread-safe. Each call is bounded in time, and reports a fault instead of raising it."""

    shows_poster: ClassVar[bool]
    # Whether `prepare` and `can_deduplicate` make no network call, and so may run in a transaction.
    prepares_offline: ClassVar[bool]
    can_look_up: ClassVar[bool]
    # Whether `retract` works without a message id.
    retracts_on_doubt: ClassVar[bool]

    def prepare(self, announcement: Announcement) -> Envelope | Refused:
        """Render the message. May call the chat system, but shows its members nothing."""

    def send(self, envelope: Envelope) -> Outcome:
        """Make exactly one request, which ends within the send timeout."""

    def can_deduplicate(self, label: Label) -> bool:
        """Whether a resend now would fall in the same dedupe scope as the first attempt."""

    def look_up(self, label: Label, since: datetime) -> Delivered | Uncertain:
        """Search the history back to `since`. Not finding the message proves nothing."""

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        """Take the message back. Safe to repeat; Delivered means that it is gone."""
