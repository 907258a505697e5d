"""The words for states, events, lengths and sizes."""

import re
import unicodedata
import uuid
from typing import Any

from flask import Flask
from google.protobuf.duration_pb2 import Duration
from markupsafe import Markup

from waybill.console.access import me

# A state's name means the same in every enum: its label, and the colour of its badge.
_STATES = {
    "UPLOADING": ("Uploading", "quiet"),
    "UPLOADED": ("Being checked", "busy"),
    "READY": ("Awaiting review", "waiting"),
    "IN_REVIEW": ("In review", "busy"),
    "APPROVED": ("Approved", "good"),
    "REJECTED": ("Rejected", "bad"),
    "FAILED": ("Failed", "bad"),
    "VISIBLE": ("Visible", "good"),
    "PENDING_APPROVAL": ("Awaiting approval", "waiting"),
    "BLOCKED": ("Blocked", "bad"),
    "NOT_APPLICABLE": ("Not announced", "quiet"),
    "QUEUED": ("Queued", "busy"),
    "SENDING": ("Sending", "busy"),
    "SENT": ("Announced", "good"),
    "UNKNOWN": ("Unconfirmed", "waiting"),
    "ABANDONED": ("Given up", "quiet"),
    "RUNNING": ("Running", "busy"),
    "DONE": ("Done", "good"),
    "UP": ("Up", "good"),
    "DOWN": ("Down", "bad"),
    "DELIVERED": ("Delivered", "good"),
    "REFUSED": ("Refused", "bad"),
    "UNCERTAIN": ("No clear answer", "waiting"),
    "OPEN": ("Open", "waiting"),
}
_CAUSES = {
    "UPLOAD_EXPIRED": "The upload was not finished in time.",
    "CHECKSUM_MISMATCH": "The file was damaged on its way.",
    "SIZE_MISMATCH": "The file was damaged on its way.",
    "EMPTY_FILE": "The file is empty.",
    "UNSUPPORTED_FORMAT": "This is not a photo or video in a supported format.",
    "NO_VIDEO_STREAM": "The file has sound only.",
    "CORRUPT_FILE": "The file is damaged or cut off.",
    "FILE_TOO_LARGE": "The file is too large.",
    "PICTURE_TOO_LARGE": "The picture has too many pixels.",
    "DECODER_TIMEOUT": "The file took too long to read.",
    "DECODER_CRASHED": "The file could not be read.",
    "HIDDEN_BY_MODERATOR": "Hidden by a moderator.",
    "POSTING_RIGHTS_NOT_CONFIRMED": "The right to post it was not confirmed.",
    "ALT_TEXT_REQUIRED": "A file has no description.",
    "MEDIA_DELETED": "One of its files was deleted.",
    "MEDIA_REJECTED": "One of its files was rejected.",
    "REFUSED": "The chat system refused it.",
    "TEMPORARILY_UNAVAILABLE": "The chat system could not be reached.",
    "RATE_LIMITED": "The chat system asked for a pause.",
    "NO_CONFIRMATION": "The request left, and no answer came back.",
    "LEASE_EXPIRED": "The worker stopped while it was sending.",
    "RETRACTION_FAILED": "The chat system would not remove it.",
    "DELIVERY_UNKNOWN": "It is not known whether it arrived.",
    "CHANNEL_GONE": "Its channel is no longer set up.",
}
# Any other event is told by its own name, as in "approved it".
_DEEDS = {
    "UPLOAD_CREATED": "began the upload",
    "UPLOAD_COMPLETED": "finished the upload",
    "FAILED": "could not use the file",
    "REVIEW_STARTED": "claimed it for review",
    "UPDATED": "changed its details",
    "SIGNED_OFF": "signed it off",
    "COMMENT_ADDED": "commented",
    "COMMENT_UPDATED": "resolved or reopened a comment",
    "COMMENT_DELETED": "deleted a comment",
    "TRANSCRIPT_UPDATED": "corrected its transcript",
    "SUBMITTED": "posted it",
    "HIDDEN": "hid it",
    "REPORTS_DISMISSED": "dismissed its reports",
    "MEDIA_CHANGED": "applied a change to one of its files",
    "ATTEMPT_STARTED": "began to announce it",
    "ATTEMPT_ENDED": "recorded the chat system's answer",
    "LEASE_EXPIRED": "lost track of an announcement",
    "MESSAGE_FOUND": "found its message in the chat",
    "RETRY_REQUESTED": "asked to announce it again",
    "RISK_ACCEPTED": "accepted the risk of a duplicate",
    "ABANDONED": "gave up its announcement",
    "RETRACTED": "took its message back",
    "RETRACTION_FAILED": "could not take its message back",
    "RETRACTION_RETRIED": "asked again to take its message back",
    "EDIT_HELD": "made an edit that waits for a moderator",
    "EDIT_DECLINED": "declined an edit",
    "MESSAGE_UPDATED": "updated its message",
    "UPDATE_FAILED": "could not update its message",
}


def install(app: Flask) -> None:
    of_messages = (named, cause, deed, title_of, line_key, state_label, state_tone)
    for function in (*of_messages, who, clock, in_seconds, span, counted, marked):
        app.add_template_filter(function)
    app.add_template_global(uuid.uuid4, "new_id")


def named(message: Any, field: str = "state") -> str:
    """An enum field's value without its prefix, such as "IN_REVIEW". Empty if unset or unknown."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    number = getattr(message, field)
    prefix = values[0].name.removesuffix("UNSPECIFIED")
    return str(values[number].name.removeprefix(prefix)) if number and number in values else ""


def state_label(name: str) -> str:
    return _STATES[name][0] if name in _STATES else _plain(name).capitalize() or "Other"


def state_tone(name: str) -> str:
    return _STATES[name][1] if name in _STATES else "quiet"


def cause(message: Any, field: str) -> str:
    return _CAUSES.get(named(message, field), "")


def deed(event: Any) -> str:
    name = named(event, "type") or "CHANGED"
    return _DEEDS.get(name, _plain(name) if "_" in name else f"{_plain(name)} it")


def who(actor_id: str) -> str:
    return "You" if actor_id == me.actor_id else actor_id or "Waybill"


def told(event: Any) -> str:
    return f"{who(event.actor_id)} {deed(event)}."


def title_of(media: Any) -> str:
    return str(media.title or media.filename or "Untitled")


def in_seconds(duration: Duration) -> float:
    return duration.ToNanoseconds() / 1e9


def clock(duration: Duration) -> str:
    minutes, seconds = divmod(duration.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def span(duration: Duration) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if duration.seconds >= length:
            return counted(duration.seconds // length, unit)
    return counted(duration.seconds, "second")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def line_key(cue: Any) -> str:
    """By its times and not its place, so that a form that is sent twice hits no neighbour."""
    return f"{cue.offset.ToNanoseconds()}-{cue.end_offset.ToNanoseconds()}"


def marked(snippet: str, query: str) -> Markup:
    """With the query's words highlighted, though not the small ones of a question."""
    words = re.findall(r"\w+", _folded(query))
    telling = [word for word in words if len(word) > 3 or not word.isalpha()]
    starts = tuple(telling if len(words) > 3 and telling else words)
    return Markup().join(
        Markup("<mark>{}</mark>").format(piece) if _folded(piece).startswith(starts) else piece
        for piece in re.split(r"(\w+)", snippet)
    )


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _plain(name: str) -> str:
    return name.lower().replace("_", " ")
