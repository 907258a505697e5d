"""What people do with posts. Each method is one action, chosen and shaped by `random`."""

from datetime import UTC, datetime, timedelta

from tests.drills.chaos.communities import COMMUNITIES, Room
from tests.drills.chaos.crowd import version_of
from tests.drills.chaos.journal import name_of
from tests.drills.chaos.markers import marker

_USABLE = ("READY", "IN_REVIEW", "APPROVED")


class PostClients:
    def __init__(self, crowd, receiver):
        self._crowd = crowd
        self._journal = crowd.journal
        self._receiver = receiver

    def submit(self, random):
        recent = self._crowd.media.recent(12)
        usable = [media for media in recent if name_of(media, "state") in _USABLE]
        if not (among := usable if random.random() < 0.97 else recent):
            return
        first, communities = random.choice(among), self._crowd.communities
        (community_id,) = random.choices(list(communities), [t.share for t in communities.values()])
        others = [m for m in among if m is not first and m.uploader_id == first.uploader_id]
        most = random.choice([1, 1, 1, 2, 3]) if self._journal.upgraded else 1
        media_ids = [m.media_id for m in (first, *others)][:most]
        if communities[community_id].allow_text_only and random.random() < 0.3:
            media_ids = []
        author = self._crowd.member(first.uploader_id or self._crowd.members[0].actor_id)
        self.post(random, author, community_id, media_ids)

    def post(self, random, author, community_id, media_ids):
        call = self._journal.prepare(
            author,
            "SubmitPost",
            community_id=community_id,
            wait=timedelta(seconds=0.3 if random.random() < 0.02 else 0),
            **_content(random, media_ids, self._takes_released_form(random, len(media_ids) == 1)),
        )
        replies = self._crowd.race(*[call] * (2 if random.random() < 0.05 else 1))
        if not (post := next((reply.post for reply in replies if reply), None)):
            for media_id in media_ids:
                self._crowd.ask(self._crowd.librarian, "GetMedia", media_id=media_id)
        elif _is_hidden(post) and random.random() < 0.5:
            # It repeats a barred file. Without such restores, few files would be left to post.
            self._moderate(random, post, "RESTORE")

    def edit(self, random):
        if post := self._pick(random):
            self._edit(random, post)

    def reword(self, random):
        """Where edits reach the messages, and in quick succession, so that the updates race."""
        recent = self._crowd.posts.recent(30)
        among = [
            post
            for post in recent
            if COMMUNITIES[post.community_id].update_messages
            and name_of(post, "content_state") == "VISIBLE"
        ]
        post = among and random.choice(among)
        for _ in range(random.choice([1, 2, 3]) if post else 0):
            post = _latest(self._edit(random, post), post)

    def review_words(self, random):
        found = self._journal.read_page(
            self._crowd.operator, "ListPosts", awaiting_review=True, page_size=5
        )
        if found.posts:
            post = random.choice(found.posts)
            declines = post.HasField("pending_revision") and random.random() < 0.3
            self._moderate(random, post, "DECLINE_EDIT" if declines else "APPROVE")

    def delete(self, random):
        if post := self._pick(random):
            people = [self._crowd.member(post.author_id), self._crowd.newcomer("moderator")]
            self._change(random, post, "DeletePost", lambda: random.choice(people))

    def moderate(self, random):
        if not (post := self._pick(random)):
            return
        for _ in range(random.choice([1, 2])):
            post = self._moderate(random, post, "RESTORE" if _is_hidden(post) else "HIDE")

    def report(self, random):
        if post := self._pick(random):
            reporter = self._crowd.newcomer("member")
            self._crowd.ask(reporter, "ReportPost", post_id=post.post_id, reason=marker("note"))

    def tend_announcement(self, random):
        """Decide about one that is UNKNOWN or FAILED, at times against another moderator."""
        state = random.choice(["UNKNOWN", "UNKNOWN", "FAILED"])
        found = self._journal.read_page(
            self._crowd.operator,
            "ListPosts",
            delivery_states=[f"DELIVERY_STATE_{state}"],
            content_states=["CONTENT_STATE_VISIBLE", "CONTENT_STATE_BLOCKED"],
            page_size=5,
        )
        if troubled := _announcements(found.posts, "state", state):
            room, announcement = random.choice(troubled)
            self._crowd.send_carelessly(random, lambda: self._decision(room, announcement, random))

    def retry_in_bulk(self, random):
        now = datetime.now(UTC)
        self._crowd.ask(
            self._moderator(),
            "BatchRetryAnnouncements",
            community_id=random.choice(list(self._crowd.communities)),
            start_time=now - timedelta(seconds=15),
            end_time=now,
            accept_duplicate_risk=random.random() < 0.5,
        )

    def overstep(self, random):
        """An error path must keep a caption as private as the ordinary one does."""
        if post := self._pick(random):
            self._crowd.ask(
                self._crowd.member(post.author_id),
                "EditPost",
                post_id=post.post_id,
                expected_version=post.version,
                text=marker("caption") + random.choice(["\0", "!" * 2000]),
            )

    def retry_failed_retractions(self):
        """Returns how many it found."""
        found = self._journal.read_page(
            self._crowd.operator, "ListPosts", retraction_states=["RETRACTION_STATE_FAILED"]
        )
        for room, failed in _announcements(found.posts, "retraction_state", "FAILED"):
            target = {"post_id": room.post_id, "announcement_id": failed.announcement_id}
            self._crowd.ask(self._moderator(), "RetryRetraction", **target)
        return len(found.posts)

    def _edit(self, random, post):
        own = [m.media_id for m in self._crowd.media.recent(12) if m.uploader_id == post.author_id]
        latest = post.pending_revision if post.HasField("pending_revision") else post
        attached = [file.media_id for file in latest.attachments]

        def prepare():
            media_ids = attached
            if (others := [each for each in own if each not in attached]) and random.random() < 0.2:
                kept = random.randrange(3) if self._journal.upgraded else 0
                media_ids = [*attached[:kept], random.choice(others)]
            fits = len(attached) == len(media_ids) == 1
            content = _content(random, media_ids, self._takes_released_form(random, fits))
            return self._journal.prepare(
                self._crowd.member(post.author_id),
                "EditPost",
                post_id=post.post_id,
                expected_version=version_of(post, random),
                update_mask={"paths": list(content)},
                **content,
            )

        return self._crowd.send_carelessly(random, prepare)

    def _moderate(self, random, post, action):
        action = f"MODERATION_ACTION_{action}"
        return _latest(
            self._change(random, post, "ModeratePost", self._moderator, action=action), post
        )

    def _decision(self, room, announcement, random):
        target = {"post_id": room.post_id, "expected_attempts": announcement.attempts}
        if room.position or random.random() < 0.5:
            target["announcement_id"] = announcement.announcement_id
        roll = random.random()
        if roll < 0.55:
            rpc, choice = "RetryAnnouncement", {"accept_duplicate_risk": roll < 0.4}
        elif roll < 0.65:
            rpc, choice = "ResolveAnnouncement", {"resolution": "RESOLUTION_ABANDON"}
        else:
            message_id = self._receiver.message_id_of(room)
            resolution = "RESOLUTION_FOUND" if message_id else "RESOLUTION_NOT_FOUND"
            rpc = "ResolveAnnouncement"
            choice = {"resolution": resolution, "message_id": message_id}
        return self._journal.prepare(self._moderator(), rpc, **target, **choice)

    def _change(self, random, post, rpc, someone, **fields):
        return self._crowd.send_carelessly(
            random,
            lambda: self._journal.prepare(
                someone(),
                rpc,
                post_id=post.post_id,
                expected_version=version_of(post, random),
                **fields,
            ),
        )

    def _pick(self, random):
        post = self._crowd.posts.pick(random, recent=8)
        if post and random.random() < 0.5:
            fresh = self._crowd.ask(self._crowd.operator, "GetPost", post_id=post.post_id)
            return fresh and fresh.post
        return post

    def _takes_released_form(self, random, fits):
        return fits and (not self._journal.upgraded or random.random() < 0.5)

    def _moderator(self):
        return self._crowd.newcomer("moderator")


def _content(random, media_ids, released_form):
    content = {"text": f"{marker('caption')} süß 🐈", "has_posting_rights": random.random() < 0.95}
    files = [
        {"media_id": media_id, "alt_text": marker("alttext") if random.random() < 0.96 else ""}
        for media_id in media_ids
    ]
    if released_form:
        return content | files[0]
    return content | ({"attachments": files} if files else {})


def _announcements(posts, field, value):
    return [
        (Room(post.post_id, position), announcement)
        for post in posts
        for position, announcement in enumerate(post.announcements)
        if name_of(announcement, field) == value
    ]


def _is_hidden(post):
    return name_of(post, "block_reason") == "HIDDEN_BY_MODERATOR"


def _latest(replies, post):
    return next((reply.post for reply in replies if reply), post)
