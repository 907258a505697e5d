"""A message on its way, and what can come of sending it."""

from dataclasses import dataclass
from uuid import UUID


@dataclass(frozen=True)
class Label:
    """What identifies a message. It holds no caption, so it outlives a deleted post."""

    post_id: UUID
    community_id: str
    destination: str
    key: str
    sender: str


@dataclass(frozen=True)
class Envelope:
    """Stored before a send, and reused unchanged while any attempt may have landed."""

    label: Label
    body: bytes


@dataclass(frozen=True)
class Delivered:
    message_id: str


@dataclass(frozen=True)
class Refused:
    """Proof that no message appeared: the request never left, or the reply is a known refusal."""

    # Safe to store and log: no secret, URL, caption, NUL or lone surrogate.
    detail: str
    retryable: bool
    rate_limited: bool = False
    retry_after_seconds: float | None = None
    # What must wait: by default, every kind of request to this room.
    all_rooms: bool = False
    this_route_only: bool = False
    # No connection could be made, or a preparatory call got no proper answer.
    unreachable: bool = False


@dataclass(frozen=True)
class Uncertain:
    """Everything that is neither a receipt nor a refusal."""

    detail: str


Outcome = Delivered | Refused | Uncertain
