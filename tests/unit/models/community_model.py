"""One tenant of the CommunityPost service as its contract describes it, in memory.

Time passes in ticks. One tick outlasts a lease and any backoff.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from tests.unit.models.specification import Model, require

STAFF = "moderator operator"
MAX_TRIES = 3
NEXT_ACTIONS = {
    "QUEUED": "WAIT",
    "SENDING": "WAIT",
    "FAILED": "RETRY_ANNOUNCEMENT",
    "UNKNOWN": "CHECK_CHANNEL",
}


@dataclass
class Media:
    id: str
    owner: str
    state: str


@dataclass
class Post:
    id: str
    author: str
    community: str
    text: str
    alt_text: str
    media: Media
    has_posting_rights: bool
    hidden: bool = False
    deleted: bool = False
    version: int = 1
    reporters: set = field(default_factory=set)

    delivery: str = "NOT_APPLICABLE"
    attempts: int = 0
    tries: int = 0
    # Ticks: of the next and the latest attempt, and of the first that may have landed.
    due: int | None = None
    started: int = 0
    doubt: int | None = None
    risk_accepted: bool = False
    withdrawn: bool = False
    receipts: set = field(default_factory=set)
    announced_text: str = ""
    landed: list = field(default_factory=list)
    trail: list = field(default_factory=list)

    @property
    def block(self):
        blocks = (
            ("HIDDEN_BY_MODERATOR", self.hidden),
            ("POSTING_RIGHTS_NOT_CONFIRMED", not self.has_posting_rights),
            ("ALT_TEXT_REQUIRED", not self.alt_text.strip()),
            ("MEDIA_DELETED", self.media.state == "DELETED"),
            ("MEDIA_REJECTED", self.media.state == "REJECTED"),
        )
        return next((reason for reason, holds in blocks if holds and not self.deleted), "")

    @property
    def content(self):
        if self.deleted or self.block:
            return "DELETED" if self.deleted else "BLOCKED"
        waits = self.community == "vetted" and self.media.state != "APPROVED"
        return "PENDING_APPROVAL" if waits else "VISIBLE"

    @property
    def visible(self):
        return self.content == "VISIBLE"

    @property
    def next_action(self):
        if self.visible:
            return NEXT_ACTIONS.get(self.delivery, "NONE")
        return "NONE" if self.deleted or self.hidden else "EDIT" if self.block else "WAIT"

    def is_insider(self, who):
        return who.name == self.author or who.has(STAFF)

    def as_shown_to(self, who):
        told = {
            "announcement.state": self.delivery,
            "announcement.attempts": self.attempts,
            "receipt.next_action": self.next_action,
        }
        content = {"text": self.text, "alt_text": self.alt_text, "media_id": self.media.id}
        return (
            {"post_id": self.id, "version": self.version, "author_id": self.author}
            | {"content_state": self.content, "block_reason": self.block}
            | (_blank(content) if self.deleted else content)
            | (told if self.is_insider(who) else _blank(told))
        )

    def record(self, event, actor=""):
        self.trail.append((event, actor, self.version, self.content, self.delivery, self.attempts))
        return self

    def move(self, delivery, due=None):
        self.delivery, self.due, self.risk_accepted = delivery, due, False

    def queue(self, *, risk_accepted=False):
        self.move("QUEUED", due=0)
        self.tries, self.risk_accepted = 0, risk_accepted

    def changed(self, event, actor="", *, new_media=False):
        """Only a visible post is announced, and a message that is out is taken back."""
        self.version += event != "SUBMITTED"
        if self.delivery in ("SENDING", "SENT") or self.doubt is not None:
            if new_media or not self.visible:
                self.withdrawn = True
                self.move("UNKNOWN" if self.delivery == "QUEUED" else self.delivery)
        elif self.visible and self.delivery in ("NOT_APPLICABLE", "CANCELLED"):
            self.queue()
        elif not self.visible and self.delivery in ("QUEUED", "FAILED"):
            self.move("CANCELLED")
        return self.record(event, actor)

    def receive(self, message_id):
        self.receipts.add(message_id)
        self.doubt = None
        self.move("SENT")


class CommunityModel(Model):
    ROLES: ClassVar = {
        "SubmitPost": "member",
        "GetPost": f"member {STAFF}",
        "EditPost": "member",
        "DeletePost": "member moderator",
        "ReportPost": "member",
        "ModeratePost": "moderator",
        "RetryAnnouncement": f"member {STAFF}",
        "ResolveAnnouncement": STAFF,
    }

    def __init__(self, window_ticks):
        super().__init__()
        self.window_ticks = window_ticks
        self.now = 0
        self.posts, self.media = {}, {}

    def having(self, *deliveries):
        return [post for post in self.posts.values() if post.delivery in deliveries]

    def SubmitPost(self, who, community_id, media_id, **content):
        require(community_id in ("open", "vetted"), "COMMUNITY_NOT_FOUND")
        media = self._postable(who, media_id)
        post = Post(self.created_id, who.name, community_id, media=media, **content)
        self.posts[post.id] = post
        return post.changed("SUBMITTED", who.name)

    def GetPost(self, who, post_id):
        post = self.posts[post_id]
        require(post.visible or post.is_insider(who), "POST_NOT_FOUND")
        return post

    def EditPost(self, who, post_id, expected_version, update_mask, media_id=None, **content):
        post = self._to_change(who, post_id, expected_version)
        if new_media := media_id not in (None, post.media.id):
            post.media = self._postable(who, media_id)
        vars(post).update(content)
        return post.changed("EDITED", who.name, new_media=new_media)

    def DeletePost(self, who, post_id, expected_version):
        post = self._to_change(who, post_id, expected_version, "moderator")
        post.deleted, post.reporters = True, set()
        return post.changed("DELETED", who.name)

    def ReportPost(self, who, post_id):
        post = self.GetPost(who, post_id)
        require(post.visible, "INVALID_TRANSITION", state=post.content)
        if who.name not in post.reporters:
            post.reporters.add(who.name)
            post.record("REPORTED", who.name)
        return post

    def ModeratePost(self, who, post_id, expected_version, action):
        post = self._to_change(who, post_id, expected_version, "moderator")
        if action.endswith("DISMISS") and post.reporters:
            post.reporters = set()
            post.record("REPORTS_DISMISSED", who.name)
        elif action.endswith("HIDE") and not post.hidden:
            post.hidden, post.reporters = True, set()
            post.changed("HIDDEN", who.name)
        elif action.endswith("RESTORE") and post.hidden:
            post.hidden = False
            post.changed("RESTORED", who.name)
        return post

    def RetryAnnouncement(self, who, post_id, expected_attempts, accept_duplicate_risk):
        post = self.GetPost(who, post_id)
        require(post.is_insider(who), "PERMISSION_DENIED")
        _check_attempts(post, expected_attempts or post.attempts)
        require(post.visible, "INVALID_TRANSITION", state=post.content)
        if post.delivery in ("SENT", "QUEUED"):
            return post
        if post.delivery == "FAILED":
            post.queue()
            return post.record("RETRY_REQUESTED", who.name)
        require(post.delivery == "UNKNOWN" and not post.withdrawn, "INVALID_TRANSITION")
        require(accept_duplicate_risk, "DELIVERY_UNKNOWN", post_id=post.id)
        require(expected_attempts, "INVALID_ARGUMENT")
        post.queue(risk_accepted=True)
        return post.record("RISK_ACCEPTED", who.name)

    def ResolveAnnouncement(self, who, post_id, expected_attempts, resolution, message_id):
        post = self.GetPost(who, post_id)
        _check_attempts(post, expected_attempts)
        abandon = resolution == "RESOLUTION_ABANDON"
        open_to_it = post.delivery == "UNKNOWN" or (abandon and post.delivery == "FAILED")
        require(open_to_it, "INVALID_TRANSITION", state=post.delivery)
        if abandon:
            post.move("ABANDONED")
            return post.record("ABANDONED", who.name)
        if resolution == "RESOLUTION_FOUND":
            post.receive(message_id)
            return post.record("MESSAGE_FOUND", who.name)
        return self.RetryAnnouncement(who, post_id, expected_attempts, True)

    def change_media(self, media, state):
        before = {post.id: (post.content, post.block) for post in self.posts.values()}
        media.state = state
        for post in self.posts.values():
            if (post.content, post.block) != before[post.id]:
                post.changed("MEDIA_CHANGED")

    def start_attempts(self):
        due = [p for p in self.posts.values() if p.due is not None and p.due <= self.now]
        allowed = [p for p in due if p.doubt is None or p.risk_accepted or self._in_window(p)]
        for post in allowed:
            if post.doubt is None:
                post.announced_text = post.text
            post.attempts, post.started = post.attempts + 1, self.now
            post.move("SENDING")
            post.record("ATTEMPT_STARTED")
        return {post.id for post in allowed}

    def end_attempt(self, post, attempt, answer, landed, message_id):
        if landed and not (self.window_ticks and post.landed):
            post.landed.append(post.announced_text)
        if answer == "receipt":
            post.receive(message_id)
        elif (post.delivery, post.attempts) == ("SENDING", attempt):
            self._go_without_receipt(post, answer)
        post.record("ATTEMPT_ENDED")

    def pass_time(self, ticks):
        self.now += ticks
        for post in self.having("SENDING"):
            self._go_without_receipt(post, "unclear")
            post.record("LEASE_EXPIRED")

    def _go_without_receipt(self, post, answer):
        post.tries += 1
        due = self.now + 1 if answer != "never" and post.tries < MAX_TRIES else None
        if answer == "unclear" and post.doubt is None:
            post.doubt = post.started
        if post.doubt is not None:
            post.move("UNKNOWN", due if self._in_window(post) and not post.withdrawn else None)
        else:
            post.withdrawn = False
            post.move(*("FAILED", due) if post.visible else ("CANCELLED",))

    def _in_window(self, post):
        return self.now - post.doubt < self.window_ticks

    def _postable(self, who, media_id):
        media = self.media[media_id]
        in_library = media.state == "APPROVED" and who.has("viewer")
        require(media.state != "DELETED", "MEDIA_NOT_FOUND")
        require(media.owner == who.name or in_library, "MEDIA_NOT_FOUND")
        require(media.state != "UPLOADING", "MEDIA_NOT_READY")
        return media

    def _to_change(self, who, post_id, expected_version, role=""):
        post = self.GetPost(who, post_id)
        require(who.name == post.author or who.has(role), "PERMISSION_DENIED")
        current = {"current_version": post.version, "state": post.content}
        require(expected_version == post.version, "VERSION_CONFLICT", **current)
        require(not post.deleted, "INVALID_TRANSITION", state="DELETED")
        return post


def _check_attempts(post, expected):
    require(expected == post.attempts, "VERSION_CONFLICT", current_attempts=post.attempts)


def _blank(values):
    return {name: type(value)() for name, value in values.items()}
