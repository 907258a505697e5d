"""The communities and collections that each tenant has. Their terms stay as they were put."""

from typing import NamedTuple

# Every kind of channel but the webhook. Each channel is named after its kind.
CHATS = ("matrix", "slack", "discord", "discord_webhook", "telegram", "tencent")
# The approvals that each collection's media needs.
COLLECTIONS = {"": 1, "four-eyes": 2}


class Terms(NamedTuple):
    # Of its own room, and then of each mirror.
    channels: tuple[str, ...]
    # Of the posts, in percent.
    share: int
    require_approval: bool = False
    allow_text_only: bool = False
    update_messages: bool = False
    review_posts: bool = False


_EDITABLE = {"allow_text_only": True, "update_messages": True}
# Those that the release can have.
RELEASED = {
    "open-plain": Terms(("plain",), 26),
    "open-deduplicating": Terms(("deduplicating",), 26),
    "gated-plain": Terms(("plain",), 14, require_approval=True),
}
COMMUNITIES = RELEASED | {
    "gated-mirrored": Terms(("deduplicating", "plain"), 10, require_approval=True),
    "mirrored": Terms(("plain", "deduplicating", "plain"), 11, **_EDITABLE),
    "reviewed": Terms(("deduplicating", "plain"), 11, **_EDITABLE, review_posts=True),
    "everywhere": Terms(CHATS, 2, **_EDITABLE),
}


class Room(NamedTuple):
    """Names one announcement."""

    post_id: str
    # 0 for the community's own room.
    position: int

    def __str__(self):
        return f"post {self.post_id} in room {self.position}"


def addresses_of(community_id, chat_rooms):
    """`chat_rooms` has the destination on each of CHATS."""
    return [
        {"channel": channel, "destination": chat_rooms.get(channel, f"{community_id}/{position}")}
        for position, channel in enumerate(COMMUNITIES[community_id].channels)
    ]


def room_at(post_id, destination):
    return Room(post_id, int(destination.rpartition("/")[2]))


def as_request(community_id, chat_rooms):
    own, *mirrors = addresses_of(community_id, chat_rooms)
    switches = COMMUNITIES[community_id]._asdict()
    del switches["channels"], switches["share"]
    link = {"post_url_template": "https://example.com/posts/{post_id}"}
    return {"community_id": community_id, "mirrors": mirrors} | own | switches | link
