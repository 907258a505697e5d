"""A post as the message that an adapter renders."""

from collections.abc import Callable

from community_svc.channels import File, Message, Poster
from community_svc.domain.terms import post_url
from community_svc.outbox.claims import Due

PosterReader = Callable[[str], Poster | None]


def message_of(due: Due, posters: int = 0, read_poster: PosterReader | None = None) -> Message:
    """With the first so many posters, which come from the object store."""
    post, files = due.post, []
    for index, attachment in enumerate(post.content.attachments):
        media = due.media[attachment.media_id]
        key = media.poster_key if index < posters else None
        files.append(
            File(
                kind=(media.kind or "").lower(),
                alt_text=attachment.alt_text,
                size_bytes=media.size_bytes or 0,
                width=media.width or 0,
                height=media.height or 0,
                poster=read_poster(key) if key and read_poster else None,
                media_id=attachment.media_id,
            )
        )
    return Message(
        post_id=post.post_id,
        revision=post.revision,
        community_id=post.community_id,
        destination=due.announcement.destination,
        author_id=post.author_id,
        text=post.content.text,
        files=tuple(files),
        post_url=post_url(due.post_url_template, post.community_id, post.post_id),
        create_time=post.create_time,
        serial=due.serial,
        position=due.announcement.position,
    )
