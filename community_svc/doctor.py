"""`waybill doctor community`"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from uuid import uuid4

import grpc
import sqlalchemy as sa

from community_svc.attachments.approval_client import ApprovalClient
from community_svc.channels import ConfigError
from community_svc.channels.config import ConfiguredChannel, load_channels
from community_svc.db.tables import SCHEMA, communities
from community_svc.settings import Settings
from community_svc.wiring import MIGRATIONS
from shared import migrations
from shared.db.sessions import Address
from shared.doctor import bucket, database, keys, report
from shared.doctor.report import Finding
from shared.errors import ApiError, Outage, StartupError

_ROOMS_TRIED = 10
# The checks that mean something when there is no room to ask about.
_OF_THE_CHANNEL = ("connection", "credentials")
_MEND = {
    "connection": "Check its address in the channels file, and the network.",
    "credentials": "Check its token or secret in the channels file.",
    "membership": "Invite the bot, or correct the community's destination.",
    "permissions": "Grant them to the bot.",
}


def examine_approval(settings: Settings) -> Iterator[Finding]:
    where = f"The approval service at {settings.approval_address}"
    with closing(ApprovalClient(settings)) as approval:
        try:
            approval.get("doctor", uuid4())
        except Outage as outage:
            cause = outage.__cause__
            if isinstance(cause, grpc.RpcError) and cause.code() is grpc.StatusCode.UNAUTHENTICATED:
                raise StartupError(
                    f"{where} refuses this one. Give both the same WAYBILL_SERVICE_SECRET."
                ) from None
            raise StartupError(
                f"{where} does not serve. Start it, or check WAYBILL_APPROVAL_ADDRESS and "
                "WAYBILL_APPROVAL_TLS_CA_FILE."
            ) from None
        except ApiError:
            yield Finding(True, f"{where} accepts this one's key.")


def examine_channels(settings: Settings) -> Iterator[Finding]:
    try:
        channels = load_channels(settings.config, settings.send_timeout_seconds)
    except ConfigError as error:
        raise StartupError(str(error)) from None
    if not channels:
        yield Finding(None, "There is none, so nothing is announced. Set WAYBILL_CONFIG.")
    rooms = _rooms(settings)
    for name in sorted(rooms.keys() - channels.keys()):
        yield Finding(False, f"A community uses {name!r}. Add it to the channels file.")
    for name, channel in channels.items():
        yield from _channel(channel, sorted(rooms[name]))


def _channel(channel: ConfiguredChannel, rooms: list[str]) -> Iterator[Finding]:
    seen = set()
    for room in rooms[:_ROOMS_TRIED] or [""]:
        for check in channel.adapter.check(room):
            is_general = check.name in _OF_THE_CHANNEL
            place = channel.name if is_general else f"{channel.name}, room {room!r}"
            mend = _MEND.get(check.name, "") if check.ok is False else ""
            text = f"{place}: {check.name}: {check.detail.removesuffix('.')}. {mend}"
            if (room or is_general) and text not in seen:
                seen.add(text)
                yield Finding(check.ok, text)
    if len(rooms) > _ROOMS_TRIED:
        more = len(rooms) - _ROOMS_TRIED
        yield Finding(None, f"{channel.name}: {more} more rooms were not tried. Use CheckChannel.")


def _rooms(settings: Settings) -> defaultdict[str, set[str]]:
    """The destinations in use on each channel. A database that fails has its own finding."""
    rooms = defaultdict(set)
    query = sa.select(communities.c.channel, communities.c.destination, communities.c.mirrors)
    with suppress(StartupError):
        migrations.require_current(settings, SCHEMA, MIGRATIONS)
        with migrations.connect(Address(settings, SCHEMA), SCHEMA) as conn:
            for *first, mirrors in conn.execute(query):
                for channel, destination in (first, *mirrors):
                    if channel:
                        rooms[channel].add(destination)
    return rooms


if __name__ == "__main__":
    report.main(
        Settings,
        {
            "database": partial(database.examine, schema=SCHEMA, scripts=MIGRATIONS),
            "bucket": bucket.examine,
            "keys": keys.examine,
            "approval": examine_approval,
            "channels": examine_channels,
        },
    )
