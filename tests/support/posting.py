"""A community with its people, on a running deployment."""

from contextlib import closing, contextmanager

from tests.support.calls import new_id
from tests.support.deployment import Deployment, upload
from tests.support.make_media import photo
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as pb

CAPTION, ALT_TEXT = "On the summit", "A cairn in fog"
# Short enough to wait out, and long enough for a busy machine to finish a healthy send.
QUICK = {
    "WAYBILL_SEND_TIMEOUT_SECONDS": 4,
    "WAYBILL_LEASE_SECONDS": 7,
    "WAYBILL_BACKOFF_SECONDS": 0.3,
    "WAYBILL_MAX_BACKOFF_SECONDS": 1,
    "WAYBILL_POLL_SECONDS": 0.5,
}


def states(post):
    """The names of all the states that a post is in, such as {"VISIBLE", "SENT"}."""
    retraction = post.announcement.retraction_state
    return {
        pb.ContentState.Name(post.content_state).removeprefix("CONTENT_STATE_"),
        pb.BlockReason.Name(post.block_reason).removeprefix("BLOCK_REASON_"),
        pb.DeliveryState.Name(post.announcement.state).removeprefix("DELIVERY_STATE_"),
        "RETRACTED" if retraction == pb.RETRACTION_STATE_RETRACTED else "UNSPECIFIED",
    } - {"UNSPECIFIED"}


@contextmanager
def drill_stack(config=None, *, replicas=1, **variables):
    """A stack with quick timings, and `stack.tenant()` to call it."""
    with running_stack(QUICK | variables, config, replicas=replicas) as stack:
        endpoints = (stack.community, stack.approval, stack.inbox, stack.jwt_secret)
        with closing(Deployment(*endpoints)) as deployment:
            stack.tenant = deployment.tenant
            yield stack


class Club:
    def __init__(self, tenant, channel="inbox", destination=None, **terms):
        self.tenant, self.id = tenant, f"club-{new_id()[:8]}"
        self.destination = destination or self.id
        self.author = tenant.actor("member", name="member-1")
        self.moderator, self.operator, self.reviewer = map(
            tenant.actor, ("moderator", "operator", "reviewer")
        )
        self._media, self._version = None, 0
        self.point_at(channel, self.destination, **terms)

    def point_at(self, channel, destination, **terms):
        community = {"community_id": self.id, "channel": channel, "destination": destination}
        self._version = self.operator.PutCommunity(
            community=community | terms, expected_version=self._version
        ).community.version

    @property
    def media(self):
        """The photo that posts show unless they name another."""
        self._media = self._media or upload(self.author, photo())
        return self._media

    def submission(self, **fields):
        return {
            "operation_id": new_id(),
            "community_id": self.id,
            "text": CAPTION,
            "media_id": fields.get("media_id") or self.media.media_id,
            "alt_text": ALT_TEXT,
            "has_posting_rights": True,
        } | fields

    def post(self, **fields):
        return self.author.SubmitPost(**self.submission(**fields)).post

    def read(self, post):
        return self.moderator.GetPost(post_id=post.post_id).post

    def until(self, post, *wanted):
        """The post, once it is in all these states."""
        seen = []

        def arrived():
            seen[:] = [self.read(post)]
            return states(seen[0]) >= set(wanted)

        try:
            eventually(arrived, timeout=120, interval=0.1)
        except AssertionError:
            raise AssertionError(f"never {wanted}:\n{seen[0]}{self.attempts(post)}") from None
        return seen[0]

    def with_links(self, post):
        """The post, once the community has both its copies."""

        def copied():
            now = self.read(post)
            return now.attachment.poster.url and now.attachment.playback.url and now

        return eventually(copied, timeout=120, interval=0.1)

    def let_the_outbox_turn(self):
        """Announce another post. Anything here that was due before it has then been taken."""
        return self.until(self.post(text="A later post"), "SENT")

    def delete(self, post):
        version = self.read(post).version
        return self.author.DeletePost(post_id=post.post_id, expected_version=version).post

    def take_media_away(self, media, how):
        """`how` is the block reason that should follow."""
        named = {"media_id": media.media_id}
        version = self.reviewer.GetMedia(**named).media.version
        if how == "MEDIA_DELETED":
            self.author.DeleteMedia(**named, expected_version=version)
        else:
            version = self.reviewer.StartReview(**named, expected_version=version).media.version
            decision = "REVIEW_DECISION_REJECT"
            self.reviewer.ReviewMedia(**named, expected_version=version, decision=decision)

    def attempts(self, post):
        """Oldest first."""
        listed = self.moderator.ListAnnouncementAttempts(post_id=post.post_id).attempts
        return list(reversed(listed))

    def trail(self, post):
        return self.moderator.ListPostEvents(post_id=post.post_id, page_size=200).events
