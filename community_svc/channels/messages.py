"""What the adapters share in writing messages and reading receipts."""

import hashlib
import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

from community_svc.channels.contract import File, Message
from community_svc.domain.outcomes import Label, Outcome, Refused, Uncertain

MAX_MESSAGE_ID_LENGTH = 255
# A look-up reads this much further back than asked, since the history has the other side's clock.
CLOCK_SKEW = timedelta(minutes=5)
NO_MESSAGE_ID = Refused("cannot retract without the message's id", retryable=False)
NO_ID_TO_UPDATE = Refused("cannot update without the message's id", retryable=False)
GONE = Refused("the message is no longer in the room", retryable=False)

# A reply's JSON object, or why there is none.
Answer = dict[str, Any] | Refused | Uncertain


def digest(*parts: object) -> str:
    """The same for the same parts, and safe in a header or a path."""
    return hashlib.sha256(json.dumps([str(part) for part in parts]).encode()).hexdigest()[:32]


def announcement_key(announcement: Message) -> str:
    parts = [announcement.post_id, announcement.revision, announcement.destination]
    # The first announcement's key is stored by receivers, and was made without a position.
    return "msg_" + digest(*parts, *([announcement.position] if announcement.position else []))


def tag(file: File) -> str:
    """Names a file within its post, and says nothing else of it."""
    return digest(file.media_id)[:10]


def retraction_key(label: Label, message_id: str | None) -> str:
    # A retraction sent on doubt may overtake its message. The one that follows the receipt must
    # not be dropped as its duplicate, so the message id is part of the key.
    return "retract_" + digest(label.key, message_id or "")


def label_for(announcement: Message, *, key: str, sender: str) -> Label:
    return Label(
        announcement.post_id, announcement.community_id, announcement.destination, key, sender
    )


def is_final(outcome: Outcome) -> bool:
    """Whether it is a refusal that asking again would not change."""
    return isinstance(outcome, Refused) and not outcome.retryable


def before_sending(step: str, answer: object) -> Refused:
    """However a preparatory call failed, the room has seen nothing."""
    if isinstance(answer, Refused):
        return replace(answer, detail=f"{step}: {answer.detail}")
    detail = answer.detail if isinstance(answer, Uncertain) else "unreadable reply"
    return Refused(f"{step}: {detail}", retryable=True, unreachable=True)


def failed_look_up(failure: Refused | Uncertain) -> Refused | Uncertain:
    """Only a rate limit is passed on as a refusal, so that the next search waits for it."""
    detail = f"look-up failed: {failure.detail}"
    if isinstance(failure, Refused) and failure.rate_limited:
        return replace(failure, detail=detail)
    return Uncertain(detail)


def encode(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def clean_id(value: object) -> str:
    """An id from a receiver, made safe to store; empty if it is not one."""
    if type(value) not in (str, int):
        return ""
    return "".join(filter(str.isprintable, str(value)[:MAX_MESSAGE_ID_LENGTH])).strip()


def integer(value: object) -> int | None:
    """A JSON number that is whole and of a sane size. `false` is not 0."""
    return value if type(value) is int and abs(value) < 2**64 else None


def mapping(value: object) -> dict[str, Any]:
    """What should be a JSON object; empty if it is not."""
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[dict[str, Any]]:
    """The objects in what should be a JSON list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
