"""Checks the name of a channel in a request."""

from collections.abc import Mapping

import sqlalchemy as sa

from community_svc.channels import ConfiguredChannel
from community_svc.db.tables import announcements
from shared.errors import InvalidArgument

Channels = Mapping[str, ConfiguredChannel]


def require_usable(channels: Channels, tenant_id: str, field: str, name: str) -> None:
    usable = [each for each, channel in channels.items() if channel.allows(tenant_id)]
    if name not in usable:
        choices = ", ".join(sorted(usable)[:20]) or "none is configured"
        raise InvalidArgument((field, f"must be a channel that this tenant may use ({choices})"))


def require_known(conn: sa.Connection, channels: Channels, tenant_id: str, name: str) -> None:
    """For a filter, which may also name a channel that is gone but has left unsent posts."""
    unsent = sa.exists().where(
        sa.text("delivery_state <> 'SENT'"),
        announcements.c.tenant_id == tenant_id,
        announcements.c.channel == name,
    )
    if not conn.scalar(sa.select(unsent)):
        require_usable(channels, tenant_id, "channel", name)
