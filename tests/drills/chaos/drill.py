"""One run: load and faults, then quiet, then the checks."""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

from tests.drills.chaos import checker, evidence, outcomes
from tests.drills.chaos.clients import Clients, FeedReader
from tests.drills.chaos.faults import Faults
from tests.drills.chaos.journal import Abandoned, Journal
from tests.drills.chaos.quiet import wait_for_quiet
from tests.drills.chaos.results import Result, Summary
from tests.drills.chaos.rig import running_rig
from tests.drills.chaos.telemetry import MetricsScraper
from tests.support.waiting import eventually

_FAULTS_AT_ONCE = 5
_EXTRA_ROUNDS = 5
_EXTRA_POSTS = 150
_STANDSTILL_SECONDS = 300
_RETRACTION_ROUNDS = 20
# Of the posts and faults, those that come before the upgrade.
_ON_THE_RELEASE = 0.1
_POSTS_TRACED = 1000
_EASY_SECONDS = 1.5


class Size(NamedTuple):
    posts: int
    uploads: int
    faults: int


FULL = Size(posts=12_500, uploads=200, faults=250)
SHORT = Size(posts=400, uploads=20, faults=20)


def run_drill(seed, size, folder, say=print):
    """`folder` gets the data and logs of every process."""
    started = os.times()
    share_traced = min(1, _POSTS_TRACED / size.posts)
    with running_rig(folder, seed, share_traced) as rig, closing(Journal(rig)) as journal:
        drill = _Drill(rig, journal, seed, size, say)
        drill.storm()
        say("The faults are over. Waiting for quiet.")
        found, counts, violations = drill.judge(drill.calm())
    *processor, elapsed = (now - then for now, then in zip(os.times(), started, strict=True))
    broken = sum(map(len, violations.values()))
    summary = Summary(
        [seed], *drill.reached, broken, round(elapsed), round(sum(processor)), counts["Faults"]
    )
    return Result(summary, counts, violations, found)


class _Drill:
    def __init__(self, rig, journal, seed, size, say):
        self._rig, self._journal, self._seed, self._size, self._say = rig, journal, seed, size, say
        self._clients = Clients(journal, rig.receiver, size.uploads / size.posts)
        self._faults = Faults(rig, self._clients, seed)
        self._scraper = MetricsScraper(rig.stack.metrics)
        self._readers = [
            FeedReader(tenant.crowd, rpc)
            for tenant in self._clients.tenants
            for rpc in ("ListPostEvents", "ListMediaEvents")
        ]
        self._posts_due = 2 * _ON_THE_RELEASE * size.posts
        self._over = threading.Event()

    @property
    def reached(self):
        return Size(self._clients.posts, self._clients.uploads, self._faults.inflicted.total())

    def storm(self):
        # More of them keep the services busy through the stalls, and let them work in batches.
        clients = 8 if self._size.posts <= SHORT.posts else 20
        randoms = [random.Random(f"{self._seed} client {n}") for n in range(clients)]
        chores = [
            *((0, self._act, each) for each in randoms),
            *((0.3, reader.catch_up) for reader in self._readers),
            (5, self._scraper.scrape, 1),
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
        for temper in self._rig.tempers:
            temper.behave()
        stuck = wait_for_quiet(self._rig)
        self._journal.settle_doubts()
        for _ in range(0 if stuck else _RETRACTION_ROUNDS):
            retried = sum(each.posts.retry_failed_retractions() for each in self._clients.tenants)
            stuck = wait_for_quiet(self._rig)
            if stuck or not retried:
                break
        self._journal.replay_the_erased()
        for tenant in self._clients.tenants:
            tenant.media.read_series()
        return stuck

    def judge(self, stuck):
        rig = self._rig
        self._catch_up_with_feeds()
        self._scraper.scrape(timeout=60)
        found = evidence.gather(
            rig, self._journal, self._clients, self._readers, self._scraper, stuck
        )
        violations = checker.check(found)
        violations["the run was as hard as it should be"] = self._shortfalls()
        counts = {
            "Faults": self._faults.inflicted,
            "Interventions": self._faults.interventions,
            "Requests that a chat system spoiled": sum((t.spoiled for t in rig.tempers), Counter()),
            "Outcomes": outcomes.count_in_database(rig),
            **outcomes.count_in_evidence(found),
            "Searched for private things": {
                "log lines": sum(log.count("\n") for log in found.logs.values()),
                "pages of metrics": sum(map(len, self._scraper.pages.values())),
                "spans": rig.traces.spans,
                "bytes": sum(len(place.content) for place in found.public.values()),
            },
        }
        return found, counts, violations

    def _act(self, random):
        """Clients that are ahead of the faults ease off, and leave the processor to restarts."""
        if self._clients.posts > self._posts_due:
            time.sleep(_EASY_SECONDS)
        self._clients.act(random)

    def _deal_faults(self):
        """Faults follow the clients' progress, so a slow machine gets as many as a fast one."""
        posts, _, faults = self._size
        early_posts, early_faults = posts * _ON_THE_RELEASE, int(faults * _ON_THE_RELEASE)
        self._inflict(self._faults.deal_to_the_release(early_faults), early_posts)
        self._await(lambda: self._clients.posts >= early_posts)
        self._faults.upgrade()
        self._say(f"Upgraded, at {self._clients.posts:,} posts.")
        self._posts_due = posts
        remaining = posts - self._clients.posts
        self._inflict(self._faults.deal(faults - early_faults), remaining)
        self._await(lambda: self._clients.posts >= self._size.posts)
        self._await(lambda: self._clients.uploads >= self._size.uploads)
        for _ in range(_EXTRA_ROUNDS):
            if self._shortfalls():
                self._posts_due = self._clients.posts + _EXTRA_POSTS
                self._inflict(self._faults.deal_gently(), _EXTRA_POSTS / 2)
                self._await(lambda: self._clients.posts >= self._posts_due)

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
