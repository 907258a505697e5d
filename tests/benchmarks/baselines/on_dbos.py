"""The job on DBOS: a queued workflow, enqueued in the post's transaction.

Sending and saving are one step, which saves a checkpoint and promises what the other queues do.
"""

from contextlib import contextmanager

import sqlalchemy as sa
import urllib3
from dbos import DBOS, DBOSClient, run_dbos_database_migrations

from tests.benchmarks.baselines import front, job

_OPTIONS = {"queue_name": "announcements", "workflow_name": "announce"}
# A queue takes its free slots once a poll: these allow 640 jobs a second, far more than DBOS runs.
_QUEUE = {"worker_concurrency": 64, "polling_interval_sec": 0.1}


def migrate(settings):
    job.create_tables()
    run_dbos_database_migrations(job.database_url())


@contextmanager
def saver(settings):
    url = sa.make_url(job.database_url()).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, pool_size=settings.database_pool_size, max_overflow=0)
    client = DBOSClient(system_database_url=job.database_url())

    def save(row, post):
        with engine.begin() as conn:
            return job.save(
                conn.exec_driver_sql,
                row,
                lambda: client.enqueue_in_transaction(conn, _OPTIONS, post),
            )

    yield save


@contextmanager
def work(settings):
    http = urllib3.PoolManager(
        maxsize=_QUEUE["worker_concurrency"], timeout=settings.send_timeout_seconds
    )
    DBOS(config={"name": "baseline", "system_database_url": job.database_url()})

    @DBOS.step()
    def send_and_save(post):
        body, headers = job.webhook(post)
        reply = http.request("POST", job.receiver_url(), body=body, headers=headers)
        with pool.connection() as connection:
            connection.execute(
                "UPDATE posts SET message_id = %s WHERE post_id = %s",
                (reply.json()["message_id"], post["post_id"]),
            )

    @DBOS.workflow(name=_OPTIONS["workflow_name"])
    def announce(post):
        send_and_save(post)

    with job.pool(settings) as pool:
        DBOS.launch()
        DBOS.register_queue(_OPTIONS["queue_name"], **_QUEUE)
        yield
        DBOS.destroy()


if __name__ == "__main__":
    front.main(saver=saver, work=work, migrate=migrate)
