"""The job that each queue is given: save a post, send a signed webhook, save the receipt."""

import asyncio
import json
import os
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime

import aiohttp
import asyncpg
import psycopg
import uvloop
from psycopg_pool import ConnectionPool
from standardwebhooks import Webhook

from tests.benchmarks.receiver import SECRET

RECEIPTS = """
    SELECT post_id::text, message_id FROM posts WHERE community_id = %s AND message_id IS NOT NULL
"""
_TABLES = """
    CREATE TABLE posts (
        post_id uuid PRIMARY KEY,
        tenant_id text NOT NULL,
        author_id text NOT NULL,
        operation_id text NOT NULL,
        fingerprint bytea NOT NULL,
        community_id text NOT NULL,
        text text NOT NULL,
        alt_text text NOT NULL,
        media_id uuid NOT NULL,
        has_posting_rights boolean NOT NULL,
        create_time timestamptz NOT NULL DEFAULT now(),
        message_id text,
        UNIQUE (tenant_id, author_id, operation_id)
    );
    CREATE INDEX ON posts (community_id, post_id)
"""
_INSERT = """
    INSERT INTO posts VALUES (
        %(post_id)s, %(tenant_id)s, %(author_id)s, %(operation_id)s, %(fingerprint)s,
        %(community_id)s, %(text)s, %(alt_text)s, %(media_id)s, %(has_posting_rights)s)
    ON CONFLICT DO NOTHING
"""
_FIND = """
    SELECT post_id::text, fingerprint FROM posts
    WHERE (tenant_id, author_id, operation_id) = (%(tenant_id)s, %(author_id)s, %(operation_id)s)
"""
_SIGNER = Webhook(SECRET)


def database_url():
    return os.environ["BASELINE_DATABASE_URL"]


def receiver_url():
    return os.environ["BASELINE_RECEIVER_URL"]


def create_tables():
    with psycopg.connect(database_url()) as connection:
        connection.execute(_TABLES)


def save(execute, row, enqueue):
    """In a transaction: insert the post and `enqueue()`, unless its operation id has a post.

    Returns that post's id and fingerprint.
    """
    if not execute(_INSERT, row).rowcount:
        return execute(_FIND, row).fetchone()
    enqueue()
    return row["post_id"], row["fingerprint"]


def pool(settings):
    size = settings.database_pool_size
    return ConnectionPool(database_url(), min_size=size, kwargs={"autocommit": True}, open=False)


def webhook(post):
    """The body and headers of a post's announcement."""
    now = datetime.now(UTC)
    body = json.dumps({"type": "post.announced", "timestamp": now.isoformat(), "data": post})
    return body, {
        "content-type": "application/json",
        "webhook-id": post["post_id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": _SIGNER.sign(post["post_id"], now, body),
    }


@asynccontextmanager
async def announcer(settings):
    """Gives the body of the job, for the queues that run on asyncio."""
    size = settings.database_pool_size
    timeout = aiohttp.ClientTimeout(settings.send_timeout_seconds)
    async with (
        asyncpg.create_pool(database_url(), min_size=size, max_size=size, reset=_no_reset) as db,
        aiohttp.ClientSession(timeout=timeout, raise_for_status=True) as http,
    ):

        async def announce(post):
            body, headers = webhook(post)
            async with http.post(receiver_url(), data=body, headers=headers) as reply:
                message_id = (await reply.json())["message_id"]
            await db.execute(
                "UPDATE posts SET message_id = $1 WHERE post_id = $2", message_id, post["post_id"]
            )

        yield announce


async def _no_reset(connection):
    """The job changes no session state, so asyncpg's round trip to reset it is saved."""


@contextmanager
def in_background(worker):
    """Run a coroutine on uvloop during the block."""
    loop = uvloop.new_event_loop()
    task = loop.create_task(worker)

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    threading.Thread(target=run, daemon=True).start()
    yield
    loop.call_soon_threadsafe(task.cancel)
