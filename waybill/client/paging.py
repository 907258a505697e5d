"""Reads a list or a feed page by page. The fields of its messages say how, for any RPC."""

import copy
import uuid
from collections.abc import Callable, Iterator, MutableSequence
from typing import Any, TypeVar, cast

from google.protobuf.message import Message

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)


def pages(rpc: Callable[[Request], Reply], request: Request) -> Iterator[Reply]:
    """Each reply of a paged RPC, or of a feed up to its present end, fetched when it is needed."""
    following: Request | None = first_request(request)
    while following is not None:
        reply = rpc(following)
        following = next_request(request, reply)
        yield reply


def items(rpc: Callable[[Request], Message], request: Request) -> Iterator[Any]:
    """What those pages list: posts, media, events and so on."""
    for page in pages(rpc, request):
        yield from listed(page)


def is_feed(request: Message) -> bool:
    return "after" in request.DESCRIPTOR.fields_by_name


def first_request(request: Request) -> Request:
    if not (is_feed(request) or "page_token" in request.DESCRIPTOR.fields_by_name):
        raise TypeError(f"A {request.DESCRIPTOR.name} has no pages.")
    return request


def next_request(first: Request, reply: Any) -> Request | None:
    following: Any = copy.deepcopy(first)
    if is_feed(first):
        if not listed(reply):
            return None
        following.after = reply.cursor
    else:
        if not reply.next_page_token:
            return None
        following.page_token = reply.next_page_token
        # Each page is an operation of its own, which the same first request replays.
        if operation_id := getattr(first, "operation_id", ""):
            name = f"{operation_id}/{reply.next_page_token}"
            following.operation_id = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
    return cast(Request, following)


def listed(reply: Message) -> list[Any]:
    """The reply's first repeated field."""
    # A field's descriptor tells that in one way in protobuf 5, and in another in protobuf 7.
    values = (getattr(reply, field.name) for field in reply.DESCRIPTOR.fields)
    return list(next(value for value in values if isinstance(value, MutableSequence)))
