"""What look-ups, updates and retractions share. Each is safe to repeat, so a claim is only a later
due time, and a crash only a delay.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from community_svc.channels import ConfiguredChannel
from community_svc.db import post_rows
from community_svc.db.post_writer import PostWriter
from community_svc.db.tables import announcements
from community_svc.domain import delivery
from community_svc.domain.delivery import Policy
from community_svc.domain.outcomes import Delivered, Outcome
from community_svc.domain.post import Announcement, Post
from community_svc.domain.routes import Route
from community_svc.outbox import pacing
from shared.db.connections import Database

T = TypeVar("T")

AT_ONCE = 8


@dataclass(frozen=True)
class FollowUps(ABC, Generic[T]):
    route: ClassVar[Route]

    db: Database
    writer: PostWriter
    channel: ConfiguredChannel
    policy: Policy

    def run_once(self) -> int:
        # Most polls find nothing, and need no transaction for that.
        with self.db.connect() as conn:
            if not conn.execute(self._due).first():
                return 0
        with self.db.transaction() as conn:
            claimed = list(self._claim(conn))
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return len(list(pool.map(self._perform, claimed)))

    @cached_property
    @abstractmethod
    def _due(self) -> sa.Select[*tuple[Any, ...]]:
        """Locks the next few, and waits for none."""

    @abstractmethod
    def _claim(self, conn: sa.Connection) -> Iterable[T]: ...

    @abstractmethod
    def _perform(self, claimed: T) -> None: ...

    def _due_by(
        self, time: sa.ColumnElement[datetime], *also: sa.ColumnElement[bool]
    ) -> post_rows.FreeAnnouncements:
        due = (announcements.c.channel == self.channel.name) & (time <= sa.func.now())
        wanted = sa.and_(due, ~pacing.is_paused(self.route), *also)
        return post_rows.free_announcements(wanted, time, AT_ONCE)

    def _message_id(self, post: Post, announcement: Announcement, known: str | None) -> Outcome:
        """A person may have seen the message, and given no id for it."""
        if known or not self.channel.adapter.can_look_up:
            return Delivered(known or "")
        return self.channel.adapter.look_up(delivery.label_of(announcement), post.create_time)

    def _pause_if_asked(self, conn: sa.Connection, of: Announcement, outcome: Outcome) -> None:
        pacing.pause_as_asked(conn, self.channel.name, self.route, [(of, outcome)], self.policy)
