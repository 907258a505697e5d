"""Times the community's `migrate` from release 0.1: `python -m tests.benchmarks.migration`.

The posts are those that `bench_scale` made at that release. Locks are sampled every 5 ms.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from tests.benchmarks.seeding import seed
from tests.support.installation import Installation
from tests.support.servers import running_servers
from tests.upgrade import release

# Those that keep a reader or a writer waiting.
_LOCKS = """
    SELECT DISTINCT virtualtransaction, relname FROM pg_locks JOIN pg_class ON oid = relation
    WHERE granted AND locktype = 'relation' AND relkind IN ('r', 'p') AND NOT relispartition
      AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
"""


def main(posts):
    show = ["git", "show", f"{release.COMMIT}:tests/benchmarks/seed_community.sql"]
    script = subprocess.check_output(show, cwd=release.ROOT, text=True)
    with running_servers() as servers, tempfile.TemporaryDirectory() as folder:
        with release.Release(servers, Path(folder)) as old:
            old.migrate()
        seed(servers.database_url, "community", posts, script)
        with (
            psycopg.connect(servers.database_url, autocommit=True) as database,
            Installation(servers, Path(folder)) as new,
            ThreadPoolExecutor() as pool,
        ):
            database.execute("VACUUM ANALYZE community.posts, community.media_states")
            held, started = Counter(), time.monotonic()
            migration, last = pool.submit(new.run, "community migrate"), started
            while not migration.done():
                time.sleep(0.005)
                locks, now = database.execute(_LOCKS).fetchall(), time.monotonic()
                held.update(dict.fromkeys(locks, now - last))
                last = now
            assert migration.result().returncode == 0, migration.result().stderr
            copied = database.execute("SELECT count(*) FROM community.announcements").fetchone()
    print(f"{copied[0]:,} announcements in {last - started:.0f} s. Blocking locks, longest first:")
    for (_, table), seconds in held.most_common():
        print(f"  {table}: {seconds * 1000:.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
