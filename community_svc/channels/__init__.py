"""Chat adapters and their configuration. They know no database and decide nothing about posts."""

from community_svc.channels.base import (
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
from community_svc.channels.config import ConfigError, ConfiguredChannel, load_channels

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
