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


def public_places(rig, evidence, scraper):
    processes = scraper.pages.keys()
    places = {
        f"the log of {name}": Place(log.encode(), b'"started"' if name in processes else b"")
        for name, log in evidence.logs.items()
    }
    for name, pages in scraper.pages.items():
        places[f"the metrics of {name}"] = Place(b"".join(pages), b"waybill_")
    places["the traces"] = Place(b"".join(rig.traces.exports), b"send announcement")
    for rpc, events in evidence.feeds.items():
        content = b"".join(event.SerializeToString() for event in events)
        places[f"the feed of {rpc}"] = Place(content, b"member-")
    for table in ("community.post_events", "approval.media_events"):
        places[table] = Place(repr(evidence.tables[table]).encode(), b"member-")
    places["community.attempts"] = Place(
        repr(evidence.tables["community.attempts"]).encode(), b"DELIVERED"
    )
    return places


def rightful_places(rig, evidence, journal):
    """Where each kind belongs. The same search must find it there."""
    arrivals = b"".join(each.body for sent in evidence.announcements.values() for each in sent)
    media = repr(evidence.tables["approval.media"]).encode()
    uploads = [call for call in evidence.acknowledged if call.rpc == "CreateUpload"]
    environment = psutil.Process(rig.stack.pids["community_worker"]).environ()
    return {
        **dict.fromkeys(["caption", "alttext"], arrivals),
        **dict.fromkeys(["title", "tag", "filename"], media),
        "note": media + repr(evidence.tables["community.reports"]).encode(),
        "secret": repr(environment).encode(),
        "signed URL": b"".join(call.replies[0].SerializeToString() for call in uploads),
        "token": journal.token(uploads[0].person).encode(),
    }


def check(public, rightful):
    leaks = [
        f"{kind} in {name}: {context!r}"
        for name, place in public.items()
        for kind, context in find(place.content).items()
    ]
    blind_spots = [
        *(f"{name} lacks {p.proof!r}" for name, p in public.items() if p.proof not in p.content),
        *(f"no {kind} where it belongs" for kind in _PATTERNS if kind not in find(rightful[kind])),
    ]
    return {
        "nothing private is in a log, metric, trace or event": leaks,
        "the privacy search finds what is there": blind_spots,
    }
