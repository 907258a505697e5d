"""How a Procrastinate worker reaches Postgres: through our connections, and patiently.

With its own connector, a connection that goes silent blocks it for good. And after one failed
query it sends no more heartbeats, or takes no new job until its longest one has ended.
"""

import asyncio
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, LiteralString

from procrastinate.connector import BaseAsyncConnector, BaseConnector, Notify

from shared.db.connections import Database
from shared.db.wakeups import listen
from shared.errors import Transient

_PAUSE_SECONDS = 0.5
_LOOK_FOR_JOBS = '{"type": "job_inserted"}'


class PatientConnector(BaseAsyncConnector):
    """Repeats a query until it is answered or the process is stopping.

    A query whose answer was lost may so run twice. At worst that takes a job which nobody then
    runs, and the runner's rescue frees it.
    """

    def __init__(self, db: Database, stopping: threading.Event) -> None:
        self._db = db
        self._stopping = stopping

    def get_sync_connector(self) -> BaseConnector:
        return self

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    async def execute_query_one_async(
        self, query: LiteralString, **arguments: Any
    ) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_all_async(
        self, query: LiteralString, **arguments: Any
    ) -> list[dict[str, Any]]:
        while True:
            try:
                return await asyncio.to_thread(self._execute, query, arguments)
            except Transient:
                if self._stopping.is_set():
                    raise
            await asyncio.sleep(_PAUSE_SECONDS)

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        (channel,) = channels
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        async def look_for_jobs() -> None:
            await on_notification(channel=channel, payload=_LOOK_FOR_JOBS)

        def hear(_payload: str | None) -> None:
            asyncio.run_coroutine_threadsafe(look_for_jobs(), loop)

        try:
            while True:
                with suppress(Transient):
                    await asyncio.to_thread(listen, self._db, channel, hear, cancelled)
                await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            cancelled.set()

    def _execute(self, query: LiteralString, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        with self._db.connect() as conn:
            result = conn.exec_driver_sql(query, arguments)
            return [dict(row) for row in result.mappings()] if result.returns_rows else []
