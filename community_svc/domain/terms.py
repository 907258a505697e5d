"""A community's terms: where its posts are announced, and what they must meet."""

from typing import NamedTuple
from urllib.parse import quote
from uuid import UUID


class Address(NamedTuple):
    channel: str
    destination: str


class Terms(NamedTuple):
    """The first four, in this order, are in the fingerprint of every PutCommunity ever made."""

    channel: str
    destination: str
    require_approval: bool
    post_url_template: str
    allow_text_only: bool = False
    mirrors: tuple[Address, ...] = ()
    update_messages: bool = False
    review_posts: bool = False

    @property
    def addresses(self) -> tuple[Address, ...]:
        return Address(self.channel, self.destination), *self.mirrors


def post_url(template: str, community_id: str, post_id: UUID) -> str:
    return template.replace("{post_id}", str(post_id)).replace(
        "{community_id}", quote(community_id, safe="")
    )
