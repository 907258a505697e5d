"""What people do with posts. Each method is one action, chosen and shaped by `random`."""

from datetime import UTC, datetime, timedelta

from tests.drills.chaos.crowd import COMMUNITIES, version_of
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
        media = random.choice(among)
        call = self._journal.prepare(
            self._crowd.member(media.uploader_id or self._crowd.members[0].actor_id),
            "SubmitPost",
            community_id=random.choice(list(COMMUNITIES)),
            media_id=media.media_id,
            wait=timedelta(seconds=0.3 if random.random() < 0.02 else 0),
            **_content(random),
        )
        if not any(self._crowd.race(*[call] * (2 if random.random() < 0.05 else 1))):
            self._crowd.ask(self._crowd.librarian, "GetMedia", media_id=media.media_id)

    def edit(self, random):
        if not (post := self._pick(random)):
            return
        own = [m for m in self._crowd.media.recent(12) if m.uploader_id == post.author_id]

        def prepare():
            content = _content(random)
            if own and random.random() < 0.2:
                content["media_id"] = random.choice(own).media_id
            return self._journal.prepare(
                self._crowd.member(post.author_id),
                "EditPost",
                post_id=post.post_id,
                expected_version=version_of(post, random),
                update_mask={"paths": list(content)},
                **content,
            )

        self._crowd.send_carelessly(random, prepare)

    def delete(self, random):
        if post := self._pick(random):
            people = [self._crowd.member(post.author_id), self._crowd.newcomer("moderator")]
            self._change(random, post, "DeletePost", lambda: random.choice(people))

    def moderate(self, random):
        if not (post := self._pick(random)):
            return
        for _ in range(random.choice([1, 2])):
            hidden = name_of(post, "block_reason") == "HIDDEN_BY_MODERATOR"
            action = "MODERATION_ACTION_" + ("RESTORE" if hidden else "HIDE")
            replies = self._change(random, post, "ModeratePost", self._moderator, action=action)
            post = next((reply.post for reply in replies if reply), post)

    def report(self, random):
        if post := self._pick(random):
            reporter = self._crowd.newcomer("member")
            self._crowd.ask(reporter, "ReportPost", post_id=post.post_id, reason=marker("note"))

    def tend_announcement(self, random):
        """Decide about one that is UNKNOWN or FAILED, at times against another moderator."""
        state = "DELIVERY_STATE_" + random.choice(["UNKNOWN", "UNKNOWN", "FAILED"])
        found = self._journal.read_page(
            self._crowd.operator,
            "ListPosts",
            delivery_states=[state],
            content_states=["CONTENT_STATE_VISIBLE", "CONTENT_STATE_BLOCKED"],
            page_size=5,
        )
        if found.posts:
            post = random.choice(found.posts)
            self._crowd.send_carelessly(random, lambda: self._decision(post, random))

    def retry_in_bulk(self, random):
        now = datetime.now(UTC)
        self._crowd.ask(
            self._moderator(),
            "BatchRetryAnnouncements",
            community_id=random.choice(list(COMMUNITIES)),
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
        for post in found.posts:
            self._crowd.ask(self._moderator(), "RetryRetraction", post_id=post.post_id)
        return len(found.posts)

    def _decision(self, post, random):
        target = {"post_id": post.post_id, "expected_attempts": post.announcement.attempts}
        roll = random.random()
        if roll < 0.55:
            rpc, choice = "RetryAnnouncement", {"accept_duplicate_risk": roll < 0.4}
        elif roll < 0.65:
            rpc, choice = "ResolveAnnouncement", {"resolution": "RESOLUTION_ABANDON"}
        else:
            message_id = self._receiver.message_id_of(post.post_id)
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

    def _moderator(self):
        return self._crowd.newcomer("moderator")


def _content(random):
    return {
        "text": f"{marker('caption')} süß 🐈",
        "alt_text": marker("alttext") if random.random() < 0.95 else "",
        "has_posting_rights": random.random() < 0.95,
    }
