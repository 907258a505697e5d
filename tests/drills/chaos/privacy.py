"""Searches everything that Waybill gives out about itself for what must never be in it."""

import re
from typing import NamedTuple

import psutil

from tests.drills.chaos import markers

_PATTERNS = {
    **{kind: markers.PREFIX + kind for kind in (*markers.TEXTS, "secret")},
    "signed URL": "x-amz-(?:signature|credential)",
    # How a JWT's header, {"alg":…, starts in base64.
    "token": "eyjhbgcioi",
}


class Place(NamedTuple):
    content: bytes
    # Something harmless that it must hold, or else the search has looked at nothing.
    proof: bytes = b""


def find(content):
    """For each kind of private thing in `content`, its first occurrence in context."""
    lowered = content.lower()
    found = {kind: re.search(pattern.encode(), lowered) for kind, pattern in _PATTERNS.items()}
    return {kind: content[max(0, m.start() - 80) : m.end() + 40] for kind, m in found.items() if m}


def public_places(rig, logs, feeds, tables, scraper):
    processes = scraper.pages.keys()
    places = {
        f"the log of {name}": Place(log.encode(), b'"started"' if name in processes else b"")
        for name, log in logs.items()
    }
    for name, pages in scraper.pages.items():
        places[f"the metrics of {name}"] = Place(b"".join(pages), b"waybill_")
    places["the traces"] = Place(b"".join(rig.traces.exports), b"send announcement")
    for rpc, events in feeds.items():
        content = b"".join(event.SerializeToString() for event in events)
        places[f"the feed of {rpc}"] = Place(content, b"member-")
    for table in ("community.post_events", "approval.media_events"):
        places[table] = Place(repr(tables[table]).encode(), b"member-")
    places["community.attempts"] = Place(repr(tables["community.attempts"]).encode(), b"DELIVERED")
    return places


def rightful_places(rig, tables, journal):
    """Where each kind belongs. The same search must find it there."""
    arrivals = b"".join(each.body for sent in rig.receiver.announcements.values() for each in sent)
    media = repr(tables["approval.media"]).encode()
    uploads = [call for call in journal.calls if call.rpc == "CreateUpload" and call.replies]
    environment = psutil.Process(rig.stack.pids["community_worker"]).environ()
    return {
        **dict.fromkeys(["caption", "alttext"], arrivals),
        **dict.fromkeys(["title", "tag", "filename"], media),
        "note": media + repr(tables["community.reports"]).encode(),
        "secret": repr(environment).encode(),
        "signed URL": b"".join(call.replies[0].SerializeToString() for call in uploads),
        "token": journal.token(uploads[0].person).encode(),
    }


def nothing_leaked(evidence):
    for name, place in evidence.public.items():
        for kind, context in find(place.content).items():
            yield f"{kind} in {name}: {context!r}"


def no_blind_spot(evidence):
    for name, place in evidence.public.items():
        if place.proof not in place.content:
            yield f"{name} lacks {place.proof!r}"
    for kind in _PATTERNS:
        if kind not in find(evidence.rightful[kind]):
            yield f"no {kind} where it belongs"
