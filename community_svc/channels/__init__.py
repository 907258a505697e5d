"""Chat adapters and their configuration. They know no database and decide nothing about posts."""

from community_svc.channels.config import ConfigError, ConfiguredChannel, load_channels
from community_svc.channels.contract import (
    Announcement,
    Channel,
    Delivered,
    Envelope,
    Label,
    Outcome,
    Poster,
    Refused,
    Uncertain,
)

__all__ = [
    "Announcement",
    "Channel",
    "ConfigError",
    "ConfiguredChannel",
    "Delivered",
    "Envelope",
    "Label",
    "Outcome",
    "Poster",
    "Refused",
    "Uncertain",
    "load_channels",
]
