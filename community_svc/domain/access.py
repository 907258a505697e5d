"""Who may see a post, and who may change it."""

from community_svc.domain.post import Post
from shared.errors import ApiError, ErrorReason, not_found
from shared.rpc.identity import Caller, Role

STAFF = (Role.MODERATOR, Role.OPERATOR)


def is_author(caller: Caller, post: Post) -> bool:
    return caller.has(Role.MEMBER) and post.author_id == caller.actor_id


def sees_announcement(caller: Caller, post: Post) -> bool:
    return is_author(caller, post) or caller.has(*STAFF)


def gets_links(caller: Caller, post: Post) -> bool:
    """An operator handles deliveries, which needs no look at members' media."""
    member_sees = caller.has(Role.MEMBER) and (post.visible or is_author(caller, post))
    return member_sees or caller.has(Role.MODERATOR)


def may_see(caller: Caller, post: Post) -> bool:
    return post.tenant_id == caller.tenant_id and (post.visible or sees_announcement(caller, post))


def visible_to(caller: Caller, post: Post | None) -> Post:
    if not (post and may_see(caller, post)):
        raise not_found(ErrorReason.POST_NOT_FOUND)
    return post


def require_author_or(caller: Caller, post: Post, *roles: Role) -> None:
    if not (is_author(caller, post) or caller.has(*roles)):
        raise ApiError(
            ErrorReason.PERMISSION_DENIED,
            f"Only the post's {' or '.join(['author', *roles])} may do this.",
            required_roles=",".join(roles),
        )
