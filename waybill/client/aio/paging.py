"""`pages`, `items` and `follow` for `async for`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from google.protobuf.message import Message

from waybill.client.aio.threads import in_thread, resolved
from waybill.client.errors import WaybillError
from waybill.client.feeds import Position
from waybill.client.paging import Reply, Request, first_request, listed, next_request
from waybill.client.private_files import Save, store


async def pages(
    rpc: Callable[[Request], Awaitable[Reply]], request: Request
) -> AsyncIterator[Reply]:
    """Like `waybill.client.pages`."""
    following: Request | None = first_request(request)
    while following is not None:
        reply = await rpc(following)
        following = next_request(request, reply)
        yield reply


async def items(
    rpc: Callable[[Request], Awaitable[Message]], request: Request
) -> AsyncIterator[Any]:
    """Like `waybill.client.items`."""
    async for page in pages(rpc, request):
        for item in listed(page):
            yield item


async def follow(
    rpc: Callable[[Request], Awaitable[Message]], request: Request, *, save: Save | None = None
) -> AsyncIterator[Any]:
    """Like `waybill.client.follow`. A function for `save` may be async."""
    position = await in_thread(lambda: Position(request, save))
    while True:
        try:
            reply: Any = await rpc(position.request)
        except WaybillError as error:
            await asyncio.sleep(position.pause_after(error))
            continue
        for event in listed(reply):
            yield event
        if reply.cursor != position.request.after:
            await _store(save, reply.cursor)
        await asyncio.sleep(position.advance(reply))


async def _store(save: Save | None, cursor: str) -> None:
    if callable(save):
        await resolved(save(cursor))
    elif save is not None:
        await in_thread(lambda: store(save, cursor))
