"""Checks the channel and the community that a request names."""

from collections.abc import Mapping

import sqlalchemy as sa

from community_svc.channels import ConfiguredChannel
from community_svc.db import community_rows
from community_svc.db.tables import announcements
from shared.errors import InvalidArgument

Channels = Mapping[str, ConfiguredChannel]


def require_usable(channels: Channels, tenant_id: str, field: str, name: str) -> ConfiguredChannel:
    usable = {each: channel for each, channel in channels.items() if channel.allows(tenant_id)}
    if name not in usable:
        choices = ", ".join(sorted(usable)[:20]) or "none is configured"
        raise InvalidArgument((field, f"must be a channel that this tenant may use ({choices})"))
    return usable[name]


def require_known(
    conn: sa.Connection, channels: Channels, tenant_id: str, channel: str, community_id: str
) -> None:
    """For filters. They may be empty, or name a channel that is gone and has left its posts."""
    if community_id:
        community_rows.read(conn, tenant_id, community_id)
    left = sa.select(announcements.c.post_id).filter_by(tenant_id=tenant_id, channel=channel)
    if channel and not conn.scalar(left.limit(1)):
        require_usable(channels, tenant_id, "channel", channel)
