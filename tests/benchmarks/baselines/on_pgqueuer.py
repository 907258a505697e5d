"""The job on PgQueuer: enqueued through psycopg, and run on asyncpg, aiohttp and uvloop."""

import asyncio
import json
from contextlib import contextmanager

import asyncpg
from pgqueuer import PgQueuer, Queries
from pgqueuer.db import SyncPsycopgDriver
from pgqueuer.queries import SyncQueries

from tests.benchmarks.baselines import front, job


def migrate(settings):
    async def install():
        connection = await asyncpg.connect(job.database_url())
        await Queries.from_asyncpg_connection(connection).install()
        await connection.close()

    job.create_tables()
    asyncio.run(install())


@contextmanager
def saver(settings):
    # Building one reads PgQueuer's settings from the environment, so each connection keeps its own.
    queries = {}

    def save(row, post):
        with pool.connection() as connection, connection.transaction():
            if connection not in queries:
                queries[connection] = SyncQueries(SyncPsycopgDriver(connection))
            enqueue, payload = queries[connection].enqueue, json.dumps(post).encode()
            return job.save(connection.execute, row, lambda: enqueue("announce", payload))

    with job.pool(settings) as pool:
        yield save


def work(settings):
    async def consume():
        queue = PgQueuer.from_asyncpg_connection(await asyncpg.connect(job.database_url()))
        async with job.announcer(settings) as announce:

            @queue.entrypoint("announce")
            async def run_job(queued):
                await announce(json.loads(queued.payload))

            await queue.run()

    return job.in_background(consume())


if __name__ == "__main__":
    front.main(saver=saver, work=work, migrate=migrate)
