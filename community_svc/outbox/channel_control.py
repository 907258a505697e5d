"""An operator's view of the channels, and their pauses."""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from community_svc.channels import ConfiguredChannel
from community_svc.channels.contract import Check
from community_svc.db import breaker_rows, post_rows
from community_svc.db.post_writer import wakeup_key
from community_svc.db.tables import channel_pauses
from community_svc.domain.breakers import WHOLE_CHANNEL, Breakers
from community_svc.domain.routes import Route
from community_svc.outbox.channel_names import Channels, require_usable
from shared import idempotency
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.idempotency import Operation
from shared.rpc.identity import Caller


class Status(NamedTuple):
    channel: ConfiguredChannel
    paused: bool
    # The channel's, and those of the tenant's own rooms.
    breakers: Breakers


@dataclass(frozen=True)
class ChannelControl:
    db: Database
    wakeups: Wakeups
    channels: Channels

    def statuses(self, caller: Caller) -> list[Status]:
        usable = [
            each for _, each in sorted(self.channels.items()) if each.allows(caller.tenant_id)
        ]
        with self.db.connect() as conn:
            return [_status(conn, caller, channel) for channel in usable]

    def pause(self, caller: Caller, operation_id: str, name: str) -> tuple[Status, bool]:
        """The channel, and whether the call was a replay."""
        channel = require_usable(self.channels, caller.tenant_id, "channel", name)
        operation = Operation.of(caller, operation_id, "PauseChannel", name)
        with self.db.transaction() as conn:
            if not (replay := idempotency.claim(conn, operation, "channel", name)):
                pause = insert(channel_pauses).values(channel=name, tenant_id=caller.tenant_id)
                conn.execute(pause.on_conflict_do_nothing())
            return _status(conn, caller, channel), bool(replay)

    def resume(self, caller: Caller, operation_id: str, name: str) -> tuple[Status, bool]:
        channel = require_usable(self.channels, caller.tenant_id, "channel", name)
        operation = Operation.of(caller, operation_id, "ResumeChannel", name)
        with self.db.transaction() as conn:
            if not (replay := idempotency.claim(conn, operation, "channel", name)):
                conn.execute(
                    sa.delete(channel_pauses).filter_by(channel=name, tenant_id=caller.tenant_id)
                )
                with breaker_rows.changing(conn, name) as known:
                    now = post_rows.now(conn)
                    for key, breaker in _seen_by(caller, known).items():
                        if breaker.down:
                            known[key] = breaker._replace(next_probe_time=now)
                keys = (wakeup_key(route, name) for route in (Route.SEND, Route.UPDATE))
                self.wakeups.send_after_commit(conn, *keys)
            return _status(conn, caller, channel), bool(replay)

    def check(self, caller: Caller, name: str, destination: str) -> list[Check]:
        channel = require_usable(self.channels, caller.tenant_id, "channel", name)
        return channel.adapter.check(destination)


def _status(conn: sa.Connection, caller: Caller, channel: ConfiguredChannel) -> Status:
    pause = sa.select(channel_pauses).filter_by(channel=channel.name, tenant_id=caller.tenant_id)
    known = breaker_rows.read(conn, channel.name)
    return Status(channel, bool(conn.execute(pause).all()), _seen_by(caller, known))


def _seen_by(caller: Caller, known: Breakers) -> Breakers:
    return {
        key: breaker
        for key, breaker in known.items()
        if key == WHOLE_CHANNEL or key.tenant_id == caller.tenant_id
    }
