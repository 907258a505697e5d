"""One run: load and faults, then quiet, then the checks."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from tests.drills.chaos import checker, evidence, outcomes, privacy
from tests.drills.chaos.clients import Clients, FeedReader
from tests.drills.chaos.faults import Faults
from tests.drills.chaos.journal import Abandoned, Journal
from tests.drills.chaos.quiet import wait_for_quiet
from tests.drills.chaos.rig import running_rig
from tests.drills.chaos.telemetry import MetricsScraper
from tests.support.waiting import eventually

_CLIENTS = 8
_FAULTS_AT_ONCE = 4
_EXTRA_ROUNDS = 3
_STANDSTILL_SECONDS = 300
_VIOLATIONS_SHOWN = 5


class Size(NamedTuple):
    posts: int
    uploads: int
    faults: int


FULL = Size(posts=10_000, uploads=500, faults=200)
SHORT = Size(posts=400, uploads=25, faults=20)


@dataclass
class Result:
    seed: int
    size: Size
    seconds: float
    counts: dict[str, dict[str, int]]
    violations: dict[str, list[str]]

    @property
    def passed(self):
        return not any(self.violations.values())

    def __str__(self):
        lines = []
        for heading, counts in self.counts.items():
            lines += [heading, *(f"{n:>9,}  {name}" for name, n in sorted(counts.items())), ""]
        for promise, violations in self.violations.items():
            lines.append(f"{f'{len(violations):,} BROKEN' if violations else 'held':>9}  {promise}")
            lines += [f"{'':11}- {violation}" for violation in violations[:_VIOLATIONS_SHOWN]]
        posts, uploads, faults = self.size
        summary = (
            f"Seed {self.seed}: {posts:,} posts, {uploads:,} uploads, {faults:,} faults, "
            f"{sum(map(len, self.violations.values())):,} violations, {self.seconds:.0f} s"
        )
        return "\n".join([*lines, "", summary])


def run_drill(seed, size, folder, say=print):
    """`folder` gets the data and logs of every process."""
    started = time.monotonic()
    with running_rig(folder, seed) as rig, closing(Journal(rig)) as journal:
        drill = _Drill(rig, journal, seed, size, say)
        drill.storm()
        say("The faults are over. Waiting for quiet.")
        counts, violations = drill.judge(drill.calm())
        return Result(seed, drill.reached, time.monotonic() - started, counts, violations)


class _Drill:
    def __init__(self, rig, journal, seed, size, say):
        self._rig, self._journal, self._seed, self._size, self._say = rig, journal, seed, size, say
        self._faults = Faults(rig, seed)
        self._clients = Clients(journal, rig.receiver, size.uploads / size.posts)
        self._scraper = MetricsScraper(rig.stack.metrics)
        self._readers = [
            FeedReader(tenant.crowd, rpc)
            for tenant in self._clients.tenants
            for rpc in ("ListPostEvents", "ListMediaEvents")
        ]
        self._over = threading.Event()

    @property
    def reached(self):
        return Size(self._clients.posts, self._clients.uploads, self._faults.inflicted.total())

    def storm(self):
        randoms = [random.Random(f"{self._seed} client {n}") for n in range(_CLIENTS)]
        chores = [
            *((0, self._clients.act, each) for each in randoms),
            *((0.3, reader.catch_up) for reader in self._readers),
            (3, self._scraper.scrape, 1),
            (30, lambda: self._say("{:,} posts, {:,} uploads, {:,} faults".format(*self.reached))),
        ]
        with ThreadPoolExecutor(len(chores)) as threads:
            running = [threads.submit(self._guarded, self._repeat, *chore) for chore in chores]
            try:
                self._guarded(self._deal_faults)
            finally:
                self._over.set()
        for chore in running:
            chore.result()

    def calm(self):
        """Returns the work that is stuck."""
        self._rig.receiver.behave()
        stuck = wait_for_quiet(self._rig)
        self._journal.settle_doubts()
        while not stuck:
            retried = sum(each.posts.retry_failed_retractions() for each in self._clients.tenants)
            stuck = wait_for_quiet(self._rig)
            if not retried:
                break
        return stuck

    def judge(self, stuck):
        rig = self._rig
        self._catch_up_with_feeds()
        self._scraper.scrape(timeout=60)
        found = evidence.gather(rig, self._journal, self._clients, self._readers, stuck)
        public = privacy.public_places(rig, found, self._scraper)
        violations = {
            **checker.check(found),
            **privacy.check(public, privacy.rightful_places(rig, found, self._journal)),
            "the run was as hard as it should be": self._shortfalls(),
        }
        counts = {
            "Faults": self._faults.inflicted,
            "Requests that the receiver spoiled": rig.receiver.spoiled,
            "Outcomes": outcomes.count_in_database(rig),
            **outcomes.count_in_evidence(found),
            "Searched for private things": {
                "log lines": sum(log.count("\n") for log in found.logs.values()),
                "pages of metrics": sum(map(len, self._scraper.pages.values())),
                "spans": rig.traces.spans,
                "bytes": sum(len(place.content) for place in public.values()),
            },
        }
        return counts, violations

    def _deal_faults(self):
        """Faults follow the clients' progress, so a slow machine gets as many as a fast one."""
        self._inflict(self._faults.deal(self._size.faults), self._size.posts)
        self._await(lambda: self._clients.posts >= self._size.posts)
        self._await(lambda: self._clients.uploads >= self._size.uploads)
        for _ in range(_EXTRA_ROUNDS):
            if self._shortfalls():
                self._inflict(self._faults.deal(1), SHORT.posts)

    def _inflict(self, faults, over_posts):
        first_post, slots = self._clients.posts, threading.Semaphore(_FAULTS_AT_ONCE)
        with ThreadPoolExecutor(_FAULTS_AT_ONCE) as threads:
            running = []
            for number, fault in enumerate(faults, start=1):
                due = first_post + over_posts * number / (len(faults) + 1)
                self._await(lambda due=due: self._clients.posts >= due)
                slots.acquire()
                running.append(threads.submit(self._guarded, self._faults.inflict, fault))
                running[-1].add_done_callback(lambda _: slots.release())
        for fault in running:
            fault.result()

    def _shortfalls(self):
        return [
            *(
                f"only {reached} of {wanted} {name}"
                for name, reached, wanted in zip(
                    Size._fields, self.reached, self._size, strict=True
                )
                if reached < wanted
            ),
            *(f"never happened: {name}" for name in outcomes.not_yet_seen(self._rig)),
        ]

    def _catch_up_with_feeds(self):
        """An open transaction holds the feeds back, so first let those that are open now end."""
        with self._rig.database() as conn:
            (newest,) = conn.execute("SELECT pg_current_xact_id()::text").fetchone()

        def all_have_ended():
            with self._rig.database() as conn:
                query = "SELECT pg_snapshot_xmin(pg_current_snapshot()) > %s::xid8"
                return conn.execute(query, [newest]).fetchone()[0]

        eventually(all_have_ended)
        for reader in self._readers:
            reader.catch_up()

    def _await(self, condition):
        eventually(lambda: self._journal.abandoned.is_set() or condition(), _STANDSTILL_SECONDS)

    def _repeat(self, pause, action, *arguments):
        while not self._over.wait(pause):
            action(*arguments)

    def _guarded(self, action, *arguments):
        """A failure in one thread ends them all, and is the one that gets reported."""
        try:
            with suppress(Abandoned):
                if not self._journal.abandoned.is_set():
                    action(*arguments)
        except BaseException:
            self._journal.abandoned.set()
            raise
