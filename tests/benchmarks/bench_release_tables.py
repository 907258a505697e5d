"""Those calls of `bench_scale` that release 0.1 can answer, at 100,000 rows, beside that release.

Each side is seeded by its own scripts, and neither has transcripts. No worker runs.
"""

import random
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.benchmarks import bench_scale, seeding
from tests.benchmarks.measure import RELEASE, Comparison
from tests.benchmarks.queries import Queries
from tests.benchmarks.rig import running_rig
from tests.support.servers import running_servers
from tests.upgrade import release
from waybill.devstack.accounts import SERVICES

CALLS = (
    *("Search, rare word", "Search, common word", "Search, word of any frequency"),
    *("Search, prefix", "Search, CJK", "Search, word and tag"),
    *("ListMedia by reference", "ListPosts by community and author", "ClaimNextReview"),
    *("ListMediaEvents", "ListPostEvents"),
)
_SEED = """
import runpy, sys
runpy.run_path("seeding.py")["seed"](sys.argv[1], sys.argv[2], int(sys.argv[3]))
"""


def run(options):
    rows, calls = (5000, 10) if options.smoke else (100_000, 60)
    with (
        running_servers() as servers,
        bench_scale.seeded(servers, rows, transcripts=False) as ours,
        running_rig(python=release.python()) as rig,
    ):
        worker = psutil.Process(rig.supervisor.pids()["approval_worker"])
        worker.suspend()
        try:
            theirs = _seeded_by_release(rig, rows)
            for name in CALLS:
                _, *rounds = (
                    bench_scale.p95s(calls, ours=ours[name], theirs=theirs[name])
                    for _ in range(1 + options.rounds)
                )
                figures = map(list, zip(*rounds, strict=True))
                yield Comparison(f"{name}, p95", RELEASE, "ms", *figures, at_most=1.1)
        finally:
            worker.resume()


def _seeded_by_release(rig, rows):
    url, tree = rig.servers.database_url, f"{release.COMMIT}:tests/benchmarks"
    with tempfile.TemporaryDirectory() as folder:
        scripts = subprocess.check_output(["git", "archive", tree], cwd=release.ROOT)
        subprocess.run(["tar", "-x"], input=scripts, cwd=folder, check=True)
        for service in SERVICES:
            release.run(Path(folder), "-c", _SEED, url, service, str(rows))
    rig.database.execute("VACUUM ANALYZE")
    rig.database.execute("CHECKPOINT")
    positions = {service: seeding.feed_positions(url, service) for service in SERVICES}
    return Queries(rig.tenant, rows, random.Random(1)).by_name(positions)
