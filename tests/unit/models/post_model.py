"""A post as the contract describes it: its states follow from separate facts."""

from dataclasses import dataclass, field
from typing import NamedTuple

STAFF = "moderator operator"
# What needs most attention comes first.
NEXT_ACTIONS = {
    "UNKNOWN": "CHECK_CHANNEL",
    "FAILED": "RETRY_ANNOUNCEMENT",
    "QUEUED": "WAIT",
    "SENDING": "WAIT",
}


class Terms(NamedTuple):
    rooms: int = 1
    require_approval: bool = False
    allow_text_only: bool = False
    update_messages: bool = False
    review_posts: bool = False


@dataclass(eq=False)
class Media:
    id: str
    owner: str
    state: str
    barred: bool = False


class Revision(NamedTuple):
    revision: int
    text: str
    # Alt texts by Media, in order.
    files: dict
    has_posting_rights: bool

    @property
    def words(self):
        return self.text, list(self.files.values())

    def shown(self, prefix=""):
        media_ids, alt_texts = [media.id for media in self.files], list(self.files.values())
        values = {
            "text": self.text,
            "attachments.media_id": media_ids,
            "attachments.alt_text": alt_texts,
            "media_id": next(iter(media_ids), ""),
            "alt_text": next(iter(alt_texts), ""),
        }
        return {prefix + path: value for path, value in values.items()}


NOTHING = Revision(0, "", {}, False)


@dataclass(eq=False)
class Post:
    id: str
    author: str
    terms: Terms
    announcements: list
    current: Revision = NOTHING
    pending: Revision | None = None
    awaits_review: bool = False
    # The files that were barred when they were added.
    barred: set = field(default_factory=set)
    hidden: bool = False
    deleted: bool = False
    version: int = 0
    reporters: set = field(default_factory=set)
    trail: list = field(default_factory=list)

    @property
    def media(self):
        return set(self.current.files) | set((self.pending or NOTHING).files)

    @property
    def block(self):
        files = self.current.files
        states = {media.state for media in files}
        blocks = (
            ("HIDDEN_BY_MODERATOR", self.hidden or self.barred & set(files)),
            ("POSTING_RIGHTS_NOT_CONFIRMED", files and not self.current.has_posting_rights),
            ("ALT_TEXT_REQUIRED", not all(alt_text.strip() for alt_text in files.values())),
            ("MEDIA_DELETED", "DELETED" in states),
            ("MEDIA_REJECTED", "REJECTED" in states),
        )
        return next((reason for reason, holds in blocks if holds and not self.deleted), "")

    @property
    def content(self):
        if self.deleted or self.block:
            return "DELETED" if self.deleted else "BLOCKED"
        unapproved = any(media.state != "APPROVED" for media in self.current.files)
        waits = self.awaits_review or (self.terms.require_approval and unapproved)
        return "PENDING_APPROVAL" if waits else "VISIBLE"

    @property
    def visible(self):
        return self.content == "VISIBLE"

    @property
    def next_action(self):
        if self.visible:
            states = {each.state for each in self.announcements}
            at_rest = "WAIT" if self.pending else "NONE"
            return next((act for state, act in NEXT_ACTIONS.items() if state in states), at_rest)
        if self.deleted or self.block == "HIDDEN_BY_MODERATOR":
            return "NONE"
        return "EDIT" if self.block else "WAIT"

    def is_insider(self, who):
        return who.name == self.author or who.has(STAFF)

    def as_shown_to(self, who):
        told = (self.pending or NOTHING).shown("pending_revision.") | {
            "announcement.state": self.announcements[0].state,
            "announcements.destination": [each.destination for each in self.announcements],
            "announcements.state": [each.state for each in self.announcements],
            "announcements.attempts": [each.attempts for each in self.announcements],
            "receipt.next_action": self.next_action,
        }
        return (
            {"post_id": self.id, "version": self.version, "author_id": self.author}
            | {"content_state": self.content, "block_reason": self.block}
            | {"revision": self.current.revision}
            | (NOTHING if self.deleted else self.current).shown()
            | {
                path: value if self.is_insider(who) else type(value)()
                for path, value in told.items()
            }
        )

    def record(self, event, actor="", about=None):
        about = about or self.announcements[0]
        facts = (event, actor, self.version, self.content, about.state, about.attempts)
        self.trail.append((about, facts))
        return self

    def count(self, event, about):
        return sum(each is about and facts[0] == event for each, facts in self.trail)

    def changed(self, event, actor="", revision=None):
        before, self.current = self.current, revision or self.current
        self.barred &= self.media
        self.version += 1
        lost_a_file = not before.files.keys() <= self.current.files.keys()
        for each in self.announcements:
            each.follow(visible=self.visible, lost_a_file=lost_a_file)
        return self.record(event, actor)
