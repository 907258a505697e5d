"""One tenant of the CommunityPost service as its contract describes it, in memory."""

from typing import ClassVar

from tests.unit.models.announcement_model import Announcement, Clock
from tests.unit.models.post_model import NOTHING, STAFF, Post, Revision, Terms
from tests.unit.models.specification import Model, require

COMMUNITIES = {
    "open": Terms(),
    "vetted": Terms(rooms=2, require_approval=True, allow_text_only=True),
    "mirrored": Terms(rooms=3, allow_text_only=True, update_messages=True),
    "reviewed": Terms(allow_text_only=True, update_messages=True, review_posts=True),
}


def rooms_of(community_id):
    return [f"{community_id}-{n}" for n in range(COMMUNITIES[community_id].rooms)]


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
        self.clock = Clock(window_ticks)
        self.posts, self.media = {}, {}

    def announcements(self, *states):
        """Each with its post."""
        every = [(post, each) for post in self.posts.values() for each in post.announcements]
        return [(post, each) for post, each in every if not states or each.state in states]

    def call(self, who, rpc, fields, created_id):
        media_ids = [file["media_id"] for file in fields.get("attachments", ())]
        require(who.has(self.ROLES[rpc]), "PERMISSION_DENIED")
        require(len(set(media_ids)) == len(media_ids), "INVALID_ARGUMENT")
        if rpc == "SubmitPost":
            require(media_ids or fields.get("media_id") or fields["text"], "INVALID_ARGUMENT")
        return super().call(who, rpc, fields, created_id)

    def SubmitPost(self, who, community_id, **content):
        has_a_file = content.get("media_id") or content["attachments"]
        require(has_a_file or community_id in COMMUNITIES, "INVALID_ARGUMENT")
        require(community_id in COMMUNITIES, "COMMUNITY_NOT_FOUND")
        rooms = [Announcement(destination) for destination in rooms_of(community_id)]
        post = Post(self.created_id, who.name, COMMUNITIES[community_id], rooms)
        revision = self._revise(who, post, NOTHING, **content)
        post.awaits_review = post.terms.review_posts
        self.posts[post.id] = post
        return post.changed("SUBMITTED", who.name, revision)

    def GetPost(self, who, post_id):
        post = self.posts[post_id]
        require(post.visible or post.is_insider(who), "POST_NOT_FOUND")
        return post

    def EditPost(self, who, post_id, expected_version, update_mask, **content):
        post = self._to_change(who, post_id, expected_version)
        revision = self._revise(who, post, post.pending or post.current, **content)
        # Taking back the rights to a file that is on show cannot wait for a moderator.
        urgent = not revision.has_posting_rights and revision.files.keys() & post.current.files
        if post.terms.review_posts and post.visible and not urgent:
            post.pending = revision
            return post.changed("EDIT_HELD", who.name)
        post.pending, post.awaits_review = None, post.terms.review_posts
        return post.changed("EDITED", who.name, revision)

    def DeletePost(self, who, post_id, expected_version):
        post = self._to_change(who, post_id, expected_version, "moderator")
        if who.name != post.author:
            _bar(post.media, True)
        return _delete(post, who.name)

    def ReportPost(self, who, post_id):
        post = self.GetPost(who, post_id)
        require(post.visible, "INVALID_TRANSITION", state=post.content)
        if who.name not in post.reporters:
            post.reporters.add(who.name)
            post.record("REPORTED", who.name)
        return post

    def ModeratePost(self, who, post_id, expected_version, action):
        post = self._to_change(who, post_id, expected_version, "moderator")
        match action.removeprefix("MODERATION_ACTION_"):
            case "DISMISS" if post.reporters:
                post.reporters = set()
                post.record("REPORTS_DISMISSED", who.name)
            case "HIDE" if not post.hidden:
                post.hidden, post.reporters = True, set()
                _bar(post.media, True)
                post.changed("HIDDEN", who.name)
            case "RESTORE" if post.hidden or post.barred:
                post.hidden, post.barred = False, set()
                _bar(post.media, False)
                post.changed("RESTORED", who.name)
            case "APPROVE":
                waits = post.awaits_review or post.pending
                require(waits, "INVALID_TRANSITION", state=post.content)
                revision, post.pending, post.awaits_review = post.pending, None, False
                post.changed("APPROVED", who.name, revision)
            case "DECLINE_EDIT":
                require(post.pending, "INVALID_TRANSITION", state=post.content)
                post.pending = None
                post.changed("EDIT_DECLINED", who.name)
        return post

    def RetryAnnouncement(
        self, who, post_id, announcement_id, expected_attempts, accept_duplicate_risk
    ):
        post = self.GetPost(who, post_id)
        require(post.is_insider(who), "PERMISSION_DENIED")
        target = _announcement(post, announcement_id, expected_attempts)
        require(post.visible, "INVALID_TRANSITION", state=post.content)
        if target.state in ("SENT", "QUEUED"):
            return post
        if target.state == "FAILED":
            target.queue()
            return post.record("RETRY_REQUESTED", who.name, target)
        require(target.state == "UNKNOWN" and not target.withdrawn, "INVALID_TRANSITION")
        require(accept_duplicate_risk, "DELIVERY_UNKNOWN", post_id=post.id)
        require(expected_attempts, "INVALID_ARGUMENT")
        target.queue(risk_accepted=True)
        return post.record("RISK_ACCEPTED", who.name, target)

    def ResolveAnnouncement(
        self, who, post_id, announcement_id, expected_attempts, resolution, message_id
    ):
        post = self.GetPost(who, post_id)
        target = _announcement(post, announcement_id, expected_attempts)
        abandon = resolution == "RESOLUTION_ABANDON"
        open_to_it = target.state == "UNKNOWN" or (abandon and target.state == "FAILED")
        require(open_to_it, "INVALID_TRANSITION", state=target.state)
        if abandon:
            target.move("ABANDONED")
            return post.record("ABANDONED", who.name, target)
        if resolution == "RESOLUTION_FOUND":
            target.receive(message_id)
            return post.record("MESSAGE_FOUND", who.name, target)
        return self.RetryAnnouncement(who, post_id, announcement_id, expected_attempts, True)

    def change_media(self, media, state):
        before = {post.id: (post.content, post.block) for post in self.posts.values()}
        media.state = state
        for post in self.posts.values():
            if (post.content, post.block) != before[post.id]:
                post.changed("MEDIA_CHANGED")

    def erase(self, name, pseudonym):
        for post in self.posts.values():
            if post.author == name:
                post.author = pseudonym
                if not post.deleted:
                    _delete(post, "")
            post.reporters = {pseudonym if each == name else each for each in post.reporters}
            post.trail = [
                (about, (event, pseudonym if by == name else by, *rest))
                for about, (event, by, *rest) in post.trail
            ]
        for media in self.media.values():
            if media.owner == name and media.state != "UPLOADING":
                self.change_media(media, "DELETED")

    def lift_bar(self, media):
        for post in self.posts.values():
            still_barred = {each for each in post.barred if each.barred}
            if media in post.barred and still_barred != post.barred:
                post.barred = still_barred
                post.changed("RESTORED")

    def start_attempts(self):
        allowed = [(p, each) for p, each in self.announcements() if each.may_start(self.clock)]
        for post, each in allowed:
            each.start(post.current, self.clock)
            post.record("ATTEMPT_STARTED", about=each)
        return {(post.id, each.destination) for post, each in allowed}

    def end_attempt(self, post, target, attempt, answer, landed, message_id):
        if landed and not (self.clock.window_ticks and target.landed):
            target.landed.append(target.carried)
        if answer == "receipt":
            target.receive(message_id)
        elif (target.state, target.attempts) == ("SENDING", attempt):
            target.go_without_receipt(answer, self.clock, visible=post.visible)
        post.record("ATTEMPT_ENDED", about=target)

    def pass_time(self, ticks):
        self.clock.now += ticks
        for post, each in self.announcements("SENDING"):
            each.go_without_receipt("unclear", self.clock, visible=post.visible)
            post.record("LEASE_EXPIRED", about=each)

    def _revise(self, who, post, base, attachments=None, media_id=None, alt_text=None, **rest):
        files = list(base.files.items())
        if attachments is not None:
            files = [(self.media[file["media_id"]], file["alt_text"]) for file in attachments]
        elif media_id is not None or alt_text is not None:
            media, old_alt_text = files[0] if files else (None, "")
            media = self.media.get(media_id, media)
            require(media, "INVALID_ARGUMENT")
            files[:1] = [(media, old_alt_text if alt_text is None else alt_text)]
        revision = Revision(
            post.current.revision + 1,
            rest.get("text", base.text),
            dict(files),
            rest.get("has_posting_rights", base.has_posting_rights),
        )
        require(len(revision.files) == len(files), "INVALID_ARGUMENT")
        require(files or (post.terms.allow_text_only and revision.text), "INVALID_ARGUMENT")
        added = [media for media in revision.files if media not in post.media]
        for media in added:
            in_library = media.state == "APPROVED" and who.has("viewer")
            require(media.state != "DELETED", "MEDIA_NOT_FOUND", media_id=media.id)
            require(media.owner == who.name or in_library, "MEDIA_NOT_FOUND", media_id=media.id)
            require(media.state != "UPLOADING", "MEDIA_NOT_READY", media_id=media.id)
        post.barred |= {media for media in added if media.barred}
        return revision

    def _to_change(self, who, post_id, expected_version, role=""):
        post = self.GetPost(who, post_id)
        require(who.name == post.author or who.has(role), "PERMISSION_DENIED")
        current = {"current_version": post.version, "state": post.content}
        require(expected_version == post.version, "VERSION_CONFLICT", **current)
        require(not post.deleted, "INVALID_TRANSITION", state="DELETED")
        return post


def _delete(post, actor):
    post.deleted, post.reporters = True, set()
    post.pending, post.awaits_review = None, False
    return post.changed("DELETED", actor, post.current._replace(text="", files={}))


def _bar(files, barred):
    for media in files:
        media.barred = barred


def _announcement(post, announcement_id, expected_attempts):
    named = [each for each in post.announcements if announcement_id in ("", each.id)]
    require(named, "ANNOUNCEMENT_NOT_FOUND")
    attempts = named[0].attempts
    require(expected_attempts in (0, attempts), "VERSION_CONFLICT", current_attempts=attempts)
    return named[0]
