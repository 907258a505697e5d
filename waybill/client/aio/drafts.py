"""`upload` and `Draft` to await. They run the blocking ones, and take their signatures."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from waybill import client as blocking
from waybill.client.aio.connection import BlockingClient, Client
from waybill.client.aio.threads import in_thread, on_task
from waybill.client.private_files import Save
from waybill.v1.community_post_pb2 import Post

P = ParamSpec("P")
T = TypeVar("T")


def _for_thread(options: dict[str, Any]) -> dict[str, Any]:
    """The caller's functions run in the caller's task, so they may be async."""
    callbacks = [name for name in ("progress", "save") if callable(options.get(name))]
    return options | {name: on_task(options[name]) for name in callbacks}


def _described_as(original: Callable[..., Any]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    return wraps(original)


def _function(
    function: Callable[Concatenate[blocking.Client, P], T],
) -> Callable[Concatenate[Client, P], Coroutine[Any, Any, T]]:
    @_described_as(function)
    async def awaitable(client: Client, *arguments: Any, **options: Any) -> T:
        lent = BlockingClient(client)
        return await in_thread(lambda: function(lent, *arguments, **_for_thread(options)))

    return awaitable


def _constructor(
    construct: Callable[P, blocking.Draft],
) -> Callable[P, Coroutine[Any, Any, "Draft"]]:
    @wraps(construct, assigned=["__doc__"], updated=[])
    async def awaitable(*arguments: Any, **options: Any) -> "Draft":
        return Draft(await in_thread(lambda: construct(*arguments, **_for_thread(options))))

    return awaitable


def _method(
    method: Callable[Concatenate[blocking.Draft, P], T],
) -> Callable[Concatenate["Draft", P], Coroutine[Any, Any, T]]:
    @_described_as(method)
    async def awaitable(self: "Draft", *arguments: Any, **options: Any) -> T:
        async with self._turn:
            return await in_thread(lambda: method(self._draft, *arguments, **_for_thread(options)))

    return awaitable


def _method_with_client(
    method: Callable[Concatenate[blocking.Draft, blocking.Client, P], T],
) -> Callable[Concatenate["Draft", Client, P], Coroutine[Any, Any, T]]:
    @_described_as(method)
    async def awaitable(self: "Draft", client: Client, *arguments: Any, **options: Any) -> T:
        return await _method(method)(self, BlockingClient(client), *arguments, **options)

    return awaitable


upload = _function(blocking.upload)


class Draft:
    """`waybill.client.Draft`, with whatever saves or calls to be awaited. Such steps take turns.

    Make one with `await Draft.create(...)`, which takes the arguments of that class.
    """

    def __init__(self, draft: blocking.Draft, /, **misplaced: object) -> None:
        if misplaced or not isinstance(draft, blocking.Draft):
            raise TypeError("A new draft is saved at once: use `await Draft.create(...)`.")
        self._draft = draft
        self._turn = asyncio.Lock()

    create = staticmethod(_constructor(blocking.Draft))
    load = staticmethod(_constructor(blocking.Draft.load))

    @classmethod
    def from_json(cls, saved: str | bytes, *, save: Save | None = None) -> Self:
        return cls(blocking.Draft.from_json(saved, **_for_thread({"save": save})))

    def to_json(self) -> str:
        return self._draft.to_json()

    @property
    def state(self) -> blocking.DraftState:
        return self._draft.state

    @property
    def content(self) -> blocking.Content:
        return self._draft.content

    @property
    def operation_id(self) -> str:
        return self._draft.operation_id

    @property
    def post(self) -> Post | None:
        return self._draft.post

    edit = _method(blocking.Draft.edit)
    discard_upload = _method(blocking.Draft.discard_upload)
    upload = _method_with_client(blocking.Draft.upload)
    attach = _method_with_client(blocking.Draft.attach)
    submit = _method_with_client(blocking.Draft.submit)
    retry_announcement = _method_with_client(blocking.Draft.retry_announcement)
