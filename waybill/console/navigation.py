"""The menu. It shows the pages that the person's roles can use."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

from flask import Flask, request

from waybill.console.access import may


class Entry(NamedTuple):
    section: str
    label: str
    icon: str
    endpoint: str


_ENTRIES = (
    Entry("Media", "Review", "review", "review.queue"),
    Entry("Media", "Library", "library", "library.search"),
    Entry("Media", "All files", "files", "library.everything"),
    Entry("Media", "My uploads", "upload", "uploads.mine"),
    Entry("Posts", "Feed", "feed", "posts.feed"),
    Entry("Posts", "Moderation", "shield", "moderation.queue"),
    Entry("Operations", "Deliveries", "send", "deliveries.unsettled"),
    Entry("Operations", "Channels", "signal", "channels.overview"),
    Entry("Operations", "Communities", "people", "communities.overview"),
    Entry("Operations", "Collections", "folder", "collections.overview"),
    Entry("Operations", "Jobs", "gear", "jobs.overview"),
    Entry("Operations", "Holds", "lock", "holds.overview"),
    Entry("Operations", "Erasures", "erase", "erasures.overview"),
)


def install(app: Flask, links: Mapping[str, str]) -> None:
    app.add_template_global(menu)
    app.add_template_global(this_page)
    app.jinja_env.globals["outside_links"] = links


def menu() -> list[Entry]:
    return [entry for entry in _ENTRIES if may(entry.endpoint)]


def this_page(**changes: str | None) -> str:
    """This page's address with other filters, and so from its first page unless told otherwise."""
    query = {**request.args.to_dict(), "page": None, **changes}
    kept = urlencode({name: value for name, value in query.items() if value})
    return quote(request.path) + (kept and f"?{kept}")
