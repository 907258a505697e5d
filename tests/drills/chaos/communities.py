"""The communities that each tenant has. Their terms stay the same for the whole run."""

from typing import NamedTuple


class Terms(NamedTuple):
    # Of its own room, and then of each mirror.
    channels: tuple[str, ...]
    require_approval: bool = False
    allow_text_only: bool = False
    update_messages: bool = False
    review_posts: bool = False


COMMUNITIES = {
    "open-plain": Terms(("plain",)),
    "open-deduplicating": Terms(("deduplicating",)),
    "gated-plain": Terms(("plain",), require_approval=True),
    "gated-mirrored": Terms(("deduplicating", "plain"), require_approval=True),
    "mirrored": Terms(
        ("plain", "deduplicating", "plain"), allow_text_only=True, update_messages=True
    ),
    "reviewed": Terms(
        ("deduplicating", "plain"), allow_text_only=True, update_messages=True, review_posts=True
    ),
}


class Room(NamedTuple):
    """Names one announcement."""

    post_id: str
    # 0 for the community's own room.
    position: int

    def __str__(self):
        return f"post {self.post_id} in room {self.position}"


def addresses_of(community_id):
    return [
        {"channel": channel, "destination": f"{community_id}/{position}"}
        for position, channel in enumerate(COMMUNITIES[community_id].channels)
    ]


def room_at(post_id, destination):
    return Room(post_id, int(destination.rpartition("/")[2]))


def as_request(community_id):
    own, *mirrors = addresses_of(community_id)
    switches = COMMUNITIES[community_id]._asdict()
    del switches["channels"]
    return {"community_id": community_id, "mirrors": mirrors} | own | switches
