"""The link to a post that its announcement carries."""

from urllib.parse import quote
from uuid import UUID


def post_url(template: str, community_id: str, post_id: UUID) -> str:
    return template.replace("{post_id}", str(post_id)).replace(
        "{community_id}", quote(community_id, safe="")
    )
