"""The job on Procrastinate: an async task, 16 at once, deferred in the post's transaction."""

from contextlib import contextmanager

from procrastinate import App, PsycopgConnector, SyncPsycopgConnector

from tests.benchmarks.baselines import front, job


def _sync_app():
    return App(connector=SyncPsycopgConnector(conninfo=job.database_url(), min_size=1)).open()


def migrate(settings):
    job.create_tables()
    with _sync_app() as app:
        app.schema_manager.apply_schema()


@contextmanager
def saver(settings):
    def save(row, post):
        with pool.connection() as connection, connection.transaction():
            task = app.configure_task("announce", connection=connection)
            return job.save(connection.execute, row, lambda: task.defer(**post))

    with _sync_app() as app, job.pool(settings) as pool:
        yield save


def work(settings):
    size = settings.database_pool_size
    app = App(connector=PsycopgConnector(conninfo=job.database_url(), min_size=size))

    async def consume():
        async with app.open_async(), job.announcer(settings) as announce:

            @app.task(name="announce")
            async def run_job(**post):
                await announce(post)

            await app.run_worker_async(concurrency=16, install_signal_handlers=False)

    return job.in_background(consume())


if __name__ == "__main__":
    front.main(saver=saver, work=work, migrate=migrate)
